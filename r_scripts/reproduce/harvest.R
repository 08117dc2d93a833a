# The models and figures that a paper's statements make.

start_harvest <- function() {
  paper$kinds <- list()
  paper$waiting <- new.env()
  paper$seen <- new.env()
  paper$n_seen <- 0L
  paper$is_plain <- new.env()
  paper$next_storing <- 0
  # By device, the pages that Python knows of.
  paper$n_pages <- integer()
  # By name, the mark of the model that was last stored under it.
  paper$stored <- new.env()
  paper$n_files <- 0L
  options(device = function(width = 7, height = 7, ...) open_figure(width, height))
  start_shown()
  # A model that is only printed, or that stays inside a function, is in no variable.
  watch_fitters <- function(package, names) {
    noting <- quote(on.exit(getOption("rbridge.hook", function(...) NULL)(
      "note_fitted", returnValue(), parent.frame()
    )))
    for (name in intersect(names, fitters())) put_first(package, name, noting)
  }
  if (!paper$is_rerun) for_named_functions(watch_fitters)
}

fitters <- function() {
  c(
    "lm", "glm", "aov", "nls", "glm.nb", "polr", "rlm", "glmmPQL", "lme", "gls", "nlme", "lmer",
    "glmer", "glmer.nb", "glmmTMB", "gam", "bam", "gamm", "coxph", "survreg", "clogit", "glmnet",
    "cv.glmnet", "gbm", "rma", "rma.uni", "rma.mv", "ols", "lrm", "cph", "zeroinfl", "hurdle",
    "betareg", "geeglm", "rq", "clm", "clmm", "multinom", "svyglm", "stpm2", "flexsurvreg", "feols",
    "loess", "arima", "felm", "plm", "ivreg", "lm_robust", "coxme"
  )
}

# More than these in one statement are the replicates of a bootstrap or a simulation.
most_unkept <- function() 25L

most_in_lists <- function() 500L

note_fitted <- function(model, caller) {
  current <- paper$current
  if (length(current$fitted) <= most_unkept() && identical(topenv(caller), globalenv())) {
    n_fitting <- sum(vapply(sys.calls(), called_name, "") %in% c(fitters(), "step", "stepAIC"))
    if (n_fitting <= 1L && is.object(model)) current$fitted <- c(current$fitted, list(model))
  }
  NULL
}

open_figure <- function(width, height) {
  paper$n_pages <- c(paper$n_pages, 0L)
  path <- file.path(paper$folder, sprintf("page-%d-%%d.png", length(paper$n_pages)))
  grDevices::png(path, min(width, 30), min(height, 30), "in", res = 96)
  # For dev.copy and dev.print.
  grDevices::dev.control("enable")
  paper$drawing <- c(paper$drawing, length(paper$n_pages))
}

harvest_pages <- function() {
  for (device in paper$drawing) {
    page <- function() sprintf("page-%d-%d.png", device, paper$n_pages[device] + 1L)
    while (file.exists(file.path(paper$folder, page()))) {
      journal("figure", device = device, page = paper$n_pages[device] <- paper$n_pages[device] + 1L)
    }
  }
  if (grDevices::dev.cur() == 1L) paper$drawing <- NULL
}

# `named` is from names_in.
harvest_step <- function(named, current, home) {
  names <- if (is.null(current$failure)) named$defines
  if (identical(home, globalenv())) names <- c(names, unforeseen_variables(named))
  values <- list()
  for (name in names[nzchar(names)]) {
    value <- get0(name, home, inherits = FALSE)
    if (!is_plain_vector(value)) values[[name]] <- value
    harvest_numbers(value, name, is_edit = !name %in% named$replaces)
  }
  for (value in current$shown) harvest_numbers(value, "")
  # knitr draws each figure again, outside the statement that made it.
  is_drawn <- length(current$labels) && !isTRUE(current$has_inner)
  if (is_drawn) write_lines(unique(current$labels), "text in a figure")
  unprinted <- stats::setNames(as.list(current$unprinted), character(length(current$unprinted)))
  if (length(c(values, unprinted, paper$unread))) note_unread(c(values, unprinted), named)
  shown <- if (length(current$shown) && !is_plain_vector(current$shown[[1L]])) current$shown
  # These may set any variable again.
  if (any(named$calls %in% c("assign", "list2env", "load"))) current$may_hold <- as.list(home)
  if (length(values) || length(shown) || length(current$fitted) || length(current$may_hold)) {
    attempt(harvest_values(values, shown, current, home))
  }
  if (length(paper$waiting) && now() > paper$next_storing) harvest_waiting_tables(most_at_once())
  if (length(paper$drawing)) harvest_pages()
}

harvest_values <- function(values, shown, current, home) {
  for (name in names(values)) harvest_table(values[[name]], name, home)
  holders <- Filter(may_hold_models, current$may_hold %||% values)
  if (length(holders) || length(shown) || length(current$fitted)) {
    harvest_models(holders, current$fitted, shown)
  }
  for (value in shown) harvest_table(value, "")
}

may_hold_models <- function(value) {
  !is.atomic(value) && !(is.data.frame(value) && all(vapply(unclass(value), is.atomic, NA)))
}

is_plain_vector <- function(value) {
  is.null(value) || is.atomic(value) && is.null(dim(value))
}

# Those that a statement has made without naming them, as load() does. Counting is the quick test.
unforeseen_variables <- function(named) {
  home <- globalenv()
  for (name in named$defines[nzchar(named$defines)]) {
    if (is.null(paper$seen[[name]]) && exists(name, home, inherits = FALSE)) {
      paper$seen[[name]] <- TRUE
      paper$n_seen <- paper$n_seen + 1L
    }
  }
  setting <- c(
    "assign", "list2env", "load", "data", "source", "sys.source", "eval", "evalq", "delayedAssign",
    "do.call", "rm", "remove"
  )
  is_setting <- any(match(c(named$calls, named$uses), setting, 0L))
  is_plain <- !is_setting && !length(named$qualified) && all(vapply(named$calls, is_rs_own, NA))
  if (is_plain || !is_setting && length(home) == paper$n_seen) {
    return(NULL)
  }
  new <- setdiff(names(home), names(paper$seen))
  paper$seen <- list2env(as.list(stats::setNames(rep(TRUE, length(home)), names(home))))
  paper$n_seen <- length(home)
  new <- new[!startsWith(new, ".")]
  if (length(new)) journal("defines", names = new)
  new
}

is_rs_own <- function(name) {
  known <- paper$is_plain
  if (is.null(known[[name]])) {
    homes <- list(baseenv(), asNamespace("stats"))
    is_there <- vapply(homes, function(home) exists(name, home, inherits = FALSE), NA)
    known[[name]] <- any(is_there) && !name %in% paper$defined
  }
  known[[name]]
}

harvest_models <- function(values, fitted, shown) {
  found <- do.call(c, unname(Map(models_in, values, names(values))))
  if (length(found) > most_in_lists()) {
    journal("omitted", detail = paste(length(found) - most_in_lists(), "more models in a list"))
    found <- found[seq_len(most_in_lists())]
  }
  marks <- vapply(found, model_mark, "")
  for (i in seq_along(found)) {
    # A list that grows holds its earlier models still, and those are not new.
    name <- names(found)[i]
    is_refitted <- name %in% names(values) && length(fitted) && is.null(paper$current$may_hold)
    is_new <- is_refitted || !identical(paper$stored[[name]], marks[i])
    if (is_new) store_value("model", found[[i]], name)
    paper$stored[[name]] <- marks[i]
  }
  passing <- Filter(function(model) is_model(model) && !model_mark(model) %in% marks, fitted)
  if (length(fitted) > most_unkept() && length(passing)) {
    journal("omitted", detail = paste("over", most_unkept(), "passing models"))
    passing <- list()
  }
  for (model in passing) store_value("model", model, "")
  if (!length(fitted) && !length(found)) {
    for (model in Filter(is_model, shown)) {
      if (!model_mark(model) %in% as.list(paper$stored)) store_value("model", model, "")
    }
  }
  if (length(fitted)) journal("fitted")
}

models_in <- function(value, name, depth = 4L) {
  if (is_model(value)) {
    return(stats::setNames(list(value), name))
  }
  if (typeof(value) != "list" || !depth || is_drawing(value) || inherits(value, "POSIXlt")) {
    return(list())
  }
  parts <- unclass(value)
  at <- which(vapply(parts, typeof, "") %in% c("list", "S4"))
  labels <- if (length(at)) part_labels(parts, name)[at]
  do.call(c, c(list(list()), if (length(at)) unname(Map(models_in, parts[at], labels, depth - 1L))))
}

is_drawing <- function(value) {
  inherits(value, c("gg", "grob", "trellis", "htmlwidget", "recordedplot"))
}

is_model <- function(value) {
  if (!is.object(value) || !typeof(value) %in% c("list", "S4") || is.data.frame(value)) {
    return(FALSE)
  }
  kind <- class(value)[1L]
  if (is.null(paper$kinds[[kind]])) {
    parts <- names(if (isS4(value)) attributes(value) else unclass(value))
    has_method <- function(generic) length(s3_method(generic, classes_of(value))) > 0L
    is_fit <- any(c("coefficients", "coef", "Fit") %in% parts) ||
      any(vapply(c("coef", "vcov", "predict", "logLik"), has_method, NA))
    without_call <- c("mcmc.list", "gamm", "survfit", "survdiff", "rma", "cv.glmnet")
    paper$kinds[[kind]] <- inherits(value, without_call) ||
      is_fit && any(c("call", "Call") %in% parts) && !grepl("^summary", kind)
  }
  paper$kinds[[kind]]
}

# The first and last of its numbers, which tell one fit from another.
model_mark <- function(model) {
  parts <- if (isS4(model)) attributes(model) else unclass(model)
  if (inherits(model, "gamm")) parts <- unclass(model$gam)
  ends <- lapply(Filter(is.double, parts), function(part) .subset(part, c(1L, length(part))))
  paste(class(model)[1L], paste(sprintf("%a", as.double(unlist(ends))), collapse = ""))
}

store_value <- function(kind, value, name) {
  paper$n_files <- paper$n_files + 1L
  connection <- paper$open_file(file.path(paper$folder, paper$n_files), "wb")
  on.exit(close(connection))
  stored <- if (kind == "model") with_globals(value) else plain_table(value)
  serialize(stored, connection, xdr = FALSE)
  flush(connection)
  is_loaded <- isTRUE(paper$current$has_read) && !length(paper$current$fitted)
  journal(kind,
    name = name, file = paper$n_files, class = c(class(value)), is_loaded = is_loaded,
    n_rows = if (kind == "table") NROW(stored)
  )
}
