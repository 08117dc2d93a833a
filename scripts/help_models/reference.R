# What plain R prints and predicts for the models that gather.R saved. It uses nothing of rbridge.
# Usage: Rscript reference.R FILE...   Each FILE gets FILE.json beside it.

local({
  quietly <- function(value) {
    found <- NULL
    try(silent = TRUE, utils::capture.output(found <- suppressMessages(suppressWarnings(value))))
    found
  }
  lines_of <- function(printing) {
    as.list(quietly(utils::capture.output(invisible(printing))))
  }
  # The numbers of a vector, matrix, frame or list that has something for each of `n` rows.
  by_row <- function(value, n) {
    if (is.list(value) && !is.data.frame(value)) {
      value <- Find(function(part) is.atomic(part) && NROW(part) == n, unclass(value))
    }
    if (is.data.frame(value)) value <- Find(is.atomic, as.list(value))
    if (!is.atomic(value) || !length(value) || NROW(value) != n) {
      return(NULL)
    }
    if (is.factor(value) || is.character(value)) {
      return(I(as.character(value)[seq_len(n)]))
    }
    I(as.double(unclass(value))[seq_len(n)])
  }

  describe <- function(fit, data) {
    generic <- function(name) get(name, globalenv())
    estimates <- quietly(generic("coef")(fit))
    values <- quietly(generic("residuals")(fit))
    if (!is.atomic(values)) values <- NULL
    predict_for <- function(rows) {
      # Such a method would let `newdata` vanish in its dots.
      own <- names(formals(utils::getS3method("predict", class(fit)[1L], TRUE) %||% identity))
      if ("data" %in% own && !"newdata" %in% own) {
        return(quietly(generic("predict")(fit, data = rows)))
      }
      quietly(generic("predict")(fit, newdata = rows)) %||% quietly(generic("predict")(fit, rows))
    }
    # New rows have no outcome, unless R cannot do without it.
    sides <- quietly(unclass(stats::formula(fit)))
    outcome <- if (is.call(sides) && length(sides) == 3L) all.vars(sides[[2L]])
    predict_all <- function() {
      found <- predict_for(data[setdiff(names(data), outcome)]) %||% predict_for(data)
      by_row(if (inherits(found, "ranger.prediction")) found$predictions else found, nrow(data))
    }
    predicted <- if (length(data)) predict_all()
    # Predictions that are drawn at random differ from one call to the next.
    if (length(predicted) && !identical(predicted, predict_all())) predicted <- NULL
    count <- quietly(generic("nobs")(fit))
    printed <- lines_of(print(generic("summary")(fit)))
    if (length(printed) < 3L || inherits(quietly(summary(fit)), "summaryDefault")) printed <- list()
    list(
      is_random = !identical(printed, lines_of(print(generic("summary")(fit)))) && length(printed),
      class = class(fit)[1L], summary = printed, print = lines_of(print(fit)),
      estimates = if (is.numeric(estimates) && is.null(dim(estimates))) I(as.double(estimates)),
      n_obs = if (is.numeric(count) && length(count) == 1L) count,
      residuals = by_row(values, NROW(values)), predicted = predicted
    )
  }

  # The call as rb.fit takes it: a function of the package, a formula, a frame and other code.
  as_fit <- function(saved, package) {
    name <- rev(all.names(saved$call[[1L]]))[1L]
    fun <- getExportedValue(package, name)
    method <- utils::getS3method(name, "formula", TRUE, asNamespace(package)) %||% fun
    arguments <- as.list(quietly(match.call(method, saved$call)))[-1L]
    values <- lapply(arguments, function(code) quietly(eval(code, globalenv())))
    is_data <- names(arguments) == "data"
    if (!any(is_data)) is_data <- vapply(values, is.data.frame, NA)
    data <- if (sum(is_data) == 1L) values[[which(is_data)]]
    if (!is.data.frame(data)) {
      return(list())
    }
    is_flat <- all(vapply(data, function(one) is.atomic(one) && is.null(dim(one)), NA))
    plain <- lapply(data, function(one) if (is.factor(one)) factor(one) else as.vector(one))
    found <- list(data = data, is_flat = is_flat)
    formula <- values[[1L]]
    others <- arguments[-c(1L, which(is_data))]
    named <- unlist(lapply(c(formula, others), all.names))
    is_own <- inherits(formula, "formula") && all(nzchar(names(others))) && is_flat &&
      !any(setdiff(named, names(data)) %in% names(saved$variables)) &&
      !any(c("subset", "na.action") %in% names(others)) && identical(class(data)[1L], "data.frame")
    if (is_own && nrow(data) <= 5000L) {
      found$plain <- list2DF(plain)
      found$call <- as.call(c(fun, formula, data = quote(.changed), others))
      found$fit <- list(
        fun = paste0(package, "::", name), formula = deparse1(formula),
        arguments = lapply(others, deparse1)
      )
    }
    found
  }

  examine <- function(path) {
    saved <- readRDS(path)
    for (package in rev(saved$attached)) quietly(library(package, character.only = TRUE))
    list2env(saved$variables, globalenv())
    options(contrasts = saved$contrasts, datadist = saved$datadist)
    grDevices::pdf(NULL)
    given <- quietly(as_fit(saved, sub("~.*", "", basename(path))))
    set.seed(1L)
    found <- list(adopted = describe(saved$fit, if (isTRUE(given$is_flat)) given$data))
    if (isTRUE(given$is_flat)) saveRDS(given$data, paste0(path, ".data"))
    if (length(given$fit) && identical(saved$contrasts[[1L]], "contr.treatment")) {
      set.seed(2L)
      changed <- given$plain[sample(nrow(given$plain)), , drop = FALSE]
      rownames(changed) <- NULL
      named <- intersect(all.vars(given$call[[2L]]), names(changed))
      if ("." %in% all.vars(given$call[[2L]])) named <- names(changed)
      # The third row gets a missing value. If R stops at that, it fits the others.
      gap <- rev(Filter(function(name) is.numeric(changed[[name]]), named))[1L]
      is_kept <- seq_len(nrow(changed)) != 3L | is.na(gap)
      assign(".changed", changed[is_kept, , drop = FALSE], globalenv())
      if (!is.na(gap)) changed[[gap]][3L] <- NA
      options(datadist = NULL)
      set.seed(1L)
      complete <- .changed
      assign(".changed", changed, globalenv())
      again <- quietly(eval(given$call, globalenv()))
      if (is.null(again)) {
        assign(".changed", complete, globalenv())
        set.seed(1L)
        again <- quietly(eval(given$call, globalenv()))
      }
      if (!is.null(again)) {
        saveRDS(changed, paste0(path, ".changed"))
        found$fitted <- c(describe(again, complete), given$fit, list(kept = I(which(is_kept) - 1L)))
      }
    }
    jsonlite::write_json(
      found, paste0(path, ".json"),
      auto_unbox = TRUE, digits = NA, na = "null", null = "null"
    )
  }

  files <- commandArgs(TRUE)
  # MASS leaves some methods to it.
  loadNamespace("nlme")
  for (package in unique(sub("~.*", "", basename(files)))) loadNamespace(package)
  for (path in files) {
    job <- parallel::mcparallel(examine(path))
    if (is.null(parallel::mccollect(job, wait = FALSE, timeout = 10))) {
      tools::pskill(job$pid, tools::SIGKILL)
      parallel::mccollect(job, wait = FALSE, timeout = 1)
    }
  }
})
