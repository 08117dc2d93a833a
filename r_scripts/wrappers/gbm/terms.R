# A formula's terms as gbm's predictors, each of which must be one column of numbers or a factor.

# The spline functions that a formula uses, which need no `splines::`.
gbm_splines <- function(formula) {
  lapply(stats::setNames(nm = intersect(c("ns", "bs"), all.names(formula))), function(name) {
    getExportedValue("splines", name)
  })
}

# The variables that gbm grows trees on, in its order. For a:b those are a and b.
gbm_variables <- function(terms, kind = "predvars") {
  factors <- attr(terms, "factors")
  positions <- if (length(factors)) unique(which(factors > 0L, arr.ind = TRUE)[, 1L])
  stats::setNames(as.list(attr(terms, kind))[positions + 1L], rownames(factors)[positions])
}

# For each predictor of a model frame: its `values`, the code that makes them `for_fit`, and the
# code `for_new` rows, which holds what terms such as scale(x) learnt from these ones.
gbm_predictors <- function(frame) {
  terms <- attr(frame, "terms")
  for_fit <- gbm_variables(terms, "variables")
  columns <- as.list(frame)[match(names(for_fit), rownames(attr(terms, "factors")))]
  parts <- Map(gbm_columns_of, names(for_fit), columns, for_fit, gbm_variables(terms))
  parts <- as.list(unlist(unname(parts), recursive = FALSE))
  names(parts) <- distinct_terms(names(parts))
  lapply(c(values = "values", for_fit = "for_fit", for_new = "for_new"), function(entry) {
    lapply(parts, `[[`, entry)
  })
}

gbm_columns_of <- function(label, values, for_fit, for_new) {
  if (is.matrix(values)) {
    suffixes <- if (ncol(values) == 1L) "" else colnames(values) %||% seq_len(ncol(values))
    return(unlist(recursive = FALSE, lapply(as.double(seq_along(suffixes)), function(j) {
      picked <- lapply(list(for_fit, for_new), function(code) bquote(.(code)[, .(j)]))
      gbm_columns_of(paste0(label, suffixes[j]), values[, j], picked[[1L]], picked[[2L]])
    })))
  }
  if (is.character(values) || is.logical(values)) {
    convert <- if (is.character(values)) "factor" else "as.numeric"
    values <- match.fun(convert)(values)
    for_fit <- call(convert, for_fit)
  }
  stats::setNames(list(list(values = values, for_fit = for_fit, for_new = for_new)), label)
}

# The right of a formula with one term for each predictor. R would merge two that are spelt alike.
gbm_right_side <- function(code) {
  while (any(again <- duplicated(code))) {
    code[again] <- lapply(code[again], function(term) call("identity", term))
  }
  Reduce(function(left, right) call("+", left, right), code)
}

# By label, the code that gives each predictor of a formula's model from new rows.
gbm_terms <- function(model) {
  attr(model, "rbridge_terms") %||% gbm_variables(model$Terms)
}

# The model under the labels that the caller knows.
gbm_labelled <- function(model) {
  labels <- if (is.null(model$Terms)) model$var.names else names(gbm_terms(model))
  model$var.names <- distinct_terms(labels)
  model
}
