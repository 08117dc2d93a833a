# The models, tables and figures that a paper's statements make.

start_harvest <- function() {
  paper$waiting <- paper$kinds <- list()
  paper$pages <- character()
  # By name, the mark of the model that was last stored under it.
  paper$stored <- new.env()
  paper$n_files <- paper$n_devices <- 0L
  options(device = function(width = 7, height = 7, ...) open_figure(width, height))
  # A model that is only printed, or that stays inside a function, is in no variable.
  watch_fitters <- function(package, names) {
    noting <- quote(on.exit(getOption("rbridge.hook", function(...) NULL)(
      "note_fitted", returnValue(), parent.frame()
    )))
    for (name in intersect(names, fitters())) put_first(package, name, noting)
  }
  for_named_functions(watch_fitters)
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
  if (length(paper$fitted) <= most_unkept() && identical(topenv(caller), globalenv())) {
    n_fitting <- sum(vapply(sys.calls(), called_name, "") %in% c(fitters(), "step", "stepAIC"))
    if (n_fitting <= 1L && is.object(model)) paper$fitted <- c(paper$fitted, list(model))
  }
  NULL
}

open_figure <- function(width, height) {
  paper$n_devices <- paper$n_devices + 1L
  path <- file.path(paper$folder, sprintf("page-%04d-%%04d.png", paper$n_devices))
  grDevices::png(path, min(width, 30), min(height, 30), "in", res = 96)
  # For dev.copy and dev.print.
  grDevices::dev.control("enable")
}

# `named` is from names_in, and NULL if the statement failed.
harvest_step <- function(named, home) {
  is_global <- identical(home, globalenv())
  new <- if (is_global) setdiff(names(home), paper$variables)
  if (is_global) paper$variables <- names(home)
  new <- new[!startsWith(as.character(new), ".")]
  if (!all(new %in% named$defines)) journal("defines", names = new)
  names <- intersect(c(named$defines, new), names(home))
  values <- mget(names, home)
  for (name in names) harvest_table(values[[name]], name, home)
  # These may set any variable again.
  if (any(c("assign", "list2env", "load") %in% named$calls)) values <- as.list(home)
  if (length(values) || length(paper$fitted) || length(paper$shown)) harvest_models(values)
  for (value in paper$shown) harvest_table(value, "")
  if (paper$n_devices) {
    pages <- list.files(paper$folder, "^page-")
    for (page in setdiff(pages, paper$pages)) journal("figure", file = page)
    paper$pages <- pages
  }
}

harvest_models <- function(values) {
  found <- do.call(c, unname(Map(models_in, values, names(values))))
  if (length(found) > most_in_lists()) {
    journal("omitted", detail = paste(length(found) - most_in_lists(), "more models in a list"))
    found <- found[seq_len(most_in_lists())]
  }
  marks <- vapply(found, model_mark, "")
  for (i in seq_along(found)) {
    # A list that grows holds its earlier models still, and those are not new.
    name <- names(found)[i]
    is_refitted <- name %in% names(values) && length(paper$fitted)
    is_new <- is_refitted || !identical(paper$stored[[name]], marks[i])
    if (is_new) store_value("model", found[[i]], name)
    paper$stored[[name]] <- marks[i]
  }
  if (length(paper$fitted) > most_unkept()) {
    if (!length(found)) journal("omitted", detail = paste("over", most_unkept(), "passing models"))
    paper$fitted <- list()
  }
  for (model in Filter(is_model, paper$fitted)) {
    if (!model_mark(model) %in% marks) store_value("model", model, "")
  }
  if (!length(paper$fitted) && !length(found)) {
    for (model in Filter(is_model, paper$shown)) {
      if (!model_mark(model) %in% as.list(paper$stored)) store_value("model", model, "")
    }
  }
}

models_in <- function(value, name, depth = 4L) {
  if (is_model(value)) {
    return(stats::setNames(list(value), name))
  }
  if (typeof(value) != "list" || !depth || inherits(value, c("gg", "grob", "trellis", "POSIXlt"))) {
    return(list())
  }
  parts <- unclass(value)
  at <- which(vapply(parts, typeof, "") %in% c("list", "S4"))
  labels <- if (length(at)) part_labels(parts, name)[at]
  do.call(c, c(list(list()), if (length(at)) unname(Map(models_in, parts[at], labels, depth - 1L))))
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

# A large table is stored once, as the script leaves it.
harvest_table <- function(value, name, home = NULL) {
  is_labelled <- is.matrix(value) && is.numeric(value) && length(colnames(value))
  if (!(is.data.frame(value) || is_labelled || inherits(value, "htest"))) {
    return(if (typeof(value) == "list" && nzchar(name)) harvest_inner_tables(value, name))
  }
  n_cells <- prod(dim(value))
  if (n_cells <= 1e4) {
    paper$waiting[[paste0("/", name)]] <- NULL
    store_value("table", value, name)
  } else if (nzchar(name)) {
    paper$waiting[[paste0("/", name)]] <- list(name = name, home = home, step = paper$step)
  }
}

# The small tables in a short list, and the analysis of variance in an object such as afex's.
harvest_inner_tables <- function(value, name) {
  kinds <- if (is.object(value)) "anova" else c("data.frame", "htest")
  is_small <- function(part) inherits(part, kinds) && prod(dim(part)) <= 1e4
  parts <- if (length(unclass(value)) <= 30L) unclass(value)
  labels <- part_labels(parts, name)
  for (i in which(vapply(parts, is_small, NA))) store_value("table", parts[[i]], labels[i])
}

# The code that reaches each part of a list, such as fits$a or fits[[2]].
part_labels <- function(parts, name) {
  labels <- names(parts) %||% character(length(parts))
  ifelse(nzchar(labels), paste0(name, "$", labels), sprintf("%s[[%d]]", name, seq_along(parts)))
}

harvest_waiting_tables <- function() {
  step <- paper$step
  on.exit(paper$step <- step)
  for (table in paper$waiting) {
    paper$step <- table$step
    value <- get0(table$name, table$home, inherits = FALSE)
    if (prod(dim(value)) > 5e6) {
      journal("omitted", detail = paste0("the table ", table$name, ", of over 5,000,000 cells"))
    } else if (length(dim(value)) == 2L) {
      attempt(store_value("table", value, table$name))
    }
  }
  paper$waiting <- list()
}

store_value <- function(kind, value, name) {
  paper$n_files <- paper$n_files + 1L
  file <- paste0(kind, "-", paper$n_files)
  connection <- paper$open_file(file.path(paper$folder, file), "wb")
  on.exit(close(connection))
  stored <- if (kind == "model") with_globals(value) else plain_table(value)
  serialize(stored, connection, xdr = FALSE)
  flush(connection)
  journal(kind, name = name, file = file, class = class(value), is_loaded = paper$has_loaded)
}

# Without list columns, classes of other packages, or text that is not UTF-8.
plain_table <- function(value) {
  if (inherits(value, "htest")) {
    limits <- stats::setNames(as.list(value$conf.int), if (length(value$conf.int)) c("low", "high"))
    parts <- c(value$estimate, value$statistic, value$parameter, p_value = value$p.value, limits)
    return(as_table(c(as.list(parts), method = value$method[1L])))
  }
  if (is.matrix(value)) value <- as_table(as.list(as_columns(unclass(value))), rownames(value))
  as_text <- function(text) iconv(enc2utf8(as.character(text)), "UTF-8", "UTF-8", sub = "byte")
  columns <- lapply(Filter(function(x) is.atomic(x) && NCOL(x) == 1L, unclass(value)), function(x) {
    if (is.factor(x)) {
      return(`levels<-`(factor(as.integer(x), seq_along(levels(x))), as_text(levels(x))))
    }
    if (inherits(x, c("Date", "POSIXct", "integer64"))) as.character(x) else as.vector(unclass(x))
  })
  columns <- lapply(columns, function(x) if (is.character(x) || is.complex(x)) as_text(x) else x)
  names(columns) <- make.unique(as_text(names(columns)))
  as_table(columns, if (.row_names_info(value) > 0L) make.unique(as_text(attr(value, "row.names"))))
}
