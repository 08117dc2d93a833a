# The right side of a survival formula, for survival's functions and rstpm2's.

# The columns that `code` reads. all.vars() also lists functions, such as `median` in FUN = median.
# Without `data`, the author's variables were loose in `env`.
survival_columns <- function(code, data, env = emptyenv()) {
  is_loose <- function(name) {
    value <- get0(name, env)
    !is.null(value) && !is.function(value) && !identical(value, get0(name, baseenv()))
  }
  Filter(function(name) name %in% names(data) || is.null(data) && is_loose(name), all.vars(code))
}

# The formula's variables that are calls to one of `functions`, with or without a package's name.
survival_calls <- function(formula, functions) {
  terms <- stats::terms(stats::as.formula(formula), allowDotAsName = TRUE)
  Filter(function(code) {
    is.call(code) && sub(".*:", "", deparse1(code[[1L]])) %in% functions
  }, term_variables(terms))
}

survival_complete_rows <- function(terms, newdata) {
  frame <- new_frame(terms, newdata)
  if (ncol(frame)) stats::complete.cases(frame) else rep(TRUE, nrow(newdata))
}

# R's labels, such as "sex=F, stage=II", without the spaces with which it lines them up.
survival_group_labels <- function(labels) {
  if (is.null(labels)) "all" else make.unique(gsub(" +(, |$)", "\\1", labels))
}
