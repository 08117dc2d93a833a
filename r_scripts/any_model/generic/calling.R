# What a modelling function needs, so that rb.fit's call does what a script's would.

# gee and geepack take each run of equal ids for a cluster of its own. The rows keep their names,
# by which their values find their places again.
clusters_together <- function(arguments) {
  data <- arguments$data
  id <- eval(arguments[["id"]], data)
  rows <- which(stats::complete.cases(data))
  if (length(id) == nrow(data) && is_scattered(id[rows]) && departs("clusters kept together")) {
    rows <- rows[order(match(id[rows], id[rows]))]
  }
  if (identical(rows, seq_len(nrow(data)))) arguments else arguments_at(arguments, rows)
}

arguments_at <- function(arguments, rows) {
  is_by_row <- function(one) !is.language(one) && NROW(one) == nrow(arguments$data)
  by_row <- vapply(arguments, is_by_row, NA)
  replace(arguments, by_row, lapply(arguments[by_row], take_rows, rows))
}

# For a function that stops at a missing value, where every other model drops its row.
with_complete_rows <- function(arguments, fit_with) {
  if (!anyNA(arguments$data, recursive = TRUE)) {
    return(fit_with(arguments))
  }
  fit_or_else(fit_with(arguments), function(error) {
    rows <- which(stats::complete.cases(arguments$data))
    arguments$na.action <- NULL
    fit_with(arguments_at(arguments, rows))
  })
}

# A function that evaluates its own call again may find another `data`, or miss its own package. In
# a script, the package is attached, and the frame is global under a name of its own.
as_in_a_script <- function(package, data, absent, fit_with) {
  # One of the package's data sets must not stand in for an `absent` column.
  is_vector <- function(name) {
    value <- get0(name, getNamespaceInfo(package, "lazydata"), inherits = FALSE)
    length(value) && is.atomic(value)
  }
  fit_or_else(fit_with(), function(error) {
    may_help <- grepl("not f(ou|i)nd|closure|data", conditionMessage(error))
    if (may_help && is.null(Find(is_vector, absent))) {
      suppressPackageStartupMessages(library(package, character.only = TRUE))
      assign("given_data", data, globalenv())
      fit_with(quote(given_data), list(quote(given_data <- data)))
    }
  })
}

# Some functions spell it `Data` or `dataset`.
data_argument <- function(fun) {
  names <- names(formals(fun))
  found <- grep("^(dat|data[._]?(set|frame)?)$", names, ignore.case = TRUE, value = TRUE)
  if (length(found) == 1L) found else "data"
}

# R is sent only the columns that are named, so its first two are not those of the caller's frame.
# A function that takes its `index` from there gives another fit with two other columns in front.
with_named_index <- function(fun, arguments, fit_with) {
  is_left_out <- "index" %in% setdiff(names(formals(fun)), names(arguments))
  if (!is_left_out || "." %in% all.vars(arguments[[1L]])) {
    return(fit_with(arguments))
  }
  other <- arguments
  at <- seq_len(nrow(arguments$data)) - 1L
  other$data <- cbind(rbridge_unit = at %/% 5L, rbridge_time = at %% 5L, arguments$data)
  outcome <- function(fit) list(model_value("coef", fit), unname(model_value("residuals", fit)))
  printed_lines(probe <- keeping_seed(attempt(outcome(fit_with(other)))))
  ask <- function(...) {
    refuse("Name the columns of the panel's units and times, as in index=['firm', 'year'].")
  }
  fit <- withCallingHandlers(fit_with(arguments), error = function(error) if (length(probe)) ask())
  if (!isTRUE(all.equal(probe, keeping_seed(outcome(fit))))) ask()
  fit
}

# The second try draws the same random numbers. If it gives nothing, the first error stands, with
# its traceback.
fit_or_else <- function(fit, otherwise) {
  seed <- globalenv()$.Random.seed
  withRestarts(
    withCallingHandlers(fit, error = function(error) {
      assign(".Random.seed", seed, globalenv()) # nolint: object_name_linter.
      found <- tryCatch(otherwise(error), error = function(again) NULL)
      if (!is.null(found)) invokeRestart("take_fit", found)
    }),
    take_fit = identity
  )
}

is_scattered <- function(id) {
  anyDuplicated(rle(as.character(id))$values) > 0L
}

# These wrappers correct the fit itself, and change its form in doing so.
refuse_what_wrapper_corrects <- function(package, name, arguments) {
  wrapper <- paste(package, name, sep = ".")
  if (is_original() || !wrapper %in% c("rstpm2.stpm2", "rstpm2.pstpm2", "pls.plsr", "gbm.gbm")) {
    return()
  }
  use_wrapper <- function(departure) {
    refuse("R's ", name, " would be wrong here (", departure$name, "). Use rb.", wrapper, ".")
  }
  if (package == "gbm") {
    is_misweighted <- length(arguments[["weights"]]) && isTRUE(arguments[["cv.folds"]] > 1)
    return(if (is_misweighted) use_wrapper(list(name = "own weights in folds")))
  }
  names(arguments)[1L] <- "formula"
  per_row <- if (package == "rstpm2") c("weights", "cluster", "bhazard")
  per_row <- intersect(per_row, names(arguments))
  sent <- list(arguments[setdiff(names(arguments), per_row)])
  if (package == "rstpm2") sent <- c(sent, list(lapply(arguments[per_row], eval, arguments$data)))
  found <- tryCatch(
    keeping_seed(attempt(do.call(paste0(package, "_", name), sent, quote = TRUE))),
    rbridge_departure = identity
  )
  if (inherits(found, "rbridge_departure")) use_wrapper(found)
}

# What library(package) would let a formula use.
generic_libraries <- function(package, arguments) {
  depends <- names(readRDS(system.file("Meta", "package.rds", package = package))$Depends)
  used <- unlist(lapply(Filter(is.language, arguments), all.names))
  c(package, depends, if ("Surv" %in% used) "survival")
}
