# Input that gbm would reject obscurely, or take and get wrong.

# `arguments` for gbm(), on the rows that have an outcome, a weight and an offset.
# Missing predictors stay: trees have a branch for them.
gbm_prepare <- function(arguments) {
  scope <- list2env(gbm_splines(arguments$formula), parent = asNamespace("gbm"))
  formula_response(arguments$formula, arguments$data, scope)
  formula <- eval(arguments$formula, scope)
  frame <- stats::model.frame(formula, arguments$data, na.action = stats::na.pass)
  name <- deparse1(formula[[2L]])
  if (NCOL(frame[[1L]]) > 1L && !inherits(frame[[1L]], "Surv")) {
    guard("gbm takes one outcome, or Surv(time, status), not ", quoted(name), ".")
  }
  needed <- list(frame[[1L]], stats::model.offset(frame), arguments[["weights"]])
  used <- do.call(stats::complete.cases, needed)
  if (!any(used)) {
    refuse("data has no rows in which the outcome, weights and offset are all present.")
  }
  if (!all(used)) {
    arguments$data <- arguments$data[used, , drop = FALSE]
    arguments$weights <- arguments[["weights"]][used]
    frame <- stats::model.frame(formula, arguments$data, na.action = stats::na.pass)
  }
  if (sum(as.double(arguments[["weights"]] %||% 1)) %in% c(0, Inf)) {
    guard("weights must be finite, and not all zero.")
  }
  terms <- attr(frame, "terms")
  offset <- as.vector(stats::model.offset(frame))
  predictors <- gbm_predictors(frame)
  gbm_check_predictors(predictors$values)
  arguments$var.monotone <- gbm_monotone(arguments[["var.monotone"]], predictors$values)
  distribution <- gbm_distribution(arguments[["distribution"]], frame[[1L]])
  outcome <- gbm_outcome(frame[[1L]], name, distribution)
  gbm_check_settings(distribution, offset, arguments[["weights"]], arguments)
  if (!is.null(outcome$coded)) {
    arguments$formula[[2L]] <- do.call(substitute, list(outcome$coded, list(y = formula[[2L]])))
  }
  is_plain <- identical(predictors$for_fit, gbm_variables(terms, "variables"))
  if (!is_plain || any(attr(terms, "order") > 1L)) {
    arguments$formula[[3L]] <- gbm_right_side(c(predictors$for_fit, offset_terms(terms)))
  }
  share <- arguments[["train.fraction"]] %||% 1
  gbm_check_size(arguments, floor(share * sum(used)), arguments[["cv.folds"]] %||% 0L)
  list(
    arguments = arguments, used = used, offset = offset, event = outcome$event,
    formula = stats::formula(terms), terms = predictors$for_new
  )
}

gbm_check_predictors <- function(x) {
  if (!length(x)) {
    guard("gbm needs at least one predictor.")
  }
  for (name in names(x)) {
    values <- x[[name]]
    if (all(is.na(values))) {
      guard("The predictor ", quoted(name), " has only missing values.")
    }
    if (is.matrix(values) || !(is.numeric(values) || is.factor(values))) {
      guard(
        "The predictor ", quoted(name), " must be one column of numbers or categories, but is of ",
        "class ", quoted(class(values)), ". Give it as a plain column of numbers."
      )
    }
    if (!is.ordered(values) && nlevels(values) > 1024L) {
      guard(
        "The predictor ", quoted(name), " has ", nlevels(values), " levels; gbm takes 1024. ",
        "Merge some, or leave it out."
      )
    }
  }
}

gbm_distribution <- function(given, y) {
  given <- given %||% gbm::guessDist(if (is.character(y)) factor(y) else y)
  if (is.list(given)) given$name else given
}

# Checks the outcome. `coded` is an expression in y that makes it the 0 and 1 that gbm insists on.
gbm_outcome <- function(y, name, distribution) {
  fail <- function(...) guard("The outcome ", quoted(name), " of a ", distribution, " model ", ...)
  if (inherits(y, "Surv") || distribution == "coxph") {
    if (distribution != "coxph" || !identical(attr(y, "type"), "right")) {
      fail("does not suit it. Surv(time, status) goes with distribution='coxph', and only that.")
    }
    if (any(y[, 1L] < 0)) {
      fail("holds the negative time ", min(y[, 1L]), ". If that is meant, add a constant to all.")
    }
  } else if (distribution %in% c("bernoulli", "adaboost", "huberized")) {
    seen <- if (is_categorical(y)) levels(factor(y)) else sort(unique(as.numeric(y)))
    if (length(seen) != 2L || (!is_categorical(y) && any(seen != 0:1))) {
      fail("must be binary (0 and 1, or two categories), not ", quoted(utils::head(seen)), ".")
    }
    if (is_categorical(y)) {
      return(list(coded = bquote(as.numeric(y == .(seen[2L]))), event = seen[2L]))
    }
  } else if (distribution == "multinomial") {
    if (is.character(y)) {
      return(list(coded = quote(factor(y))))
    }
  } else if (!is.numeric(y) && !is.logical(y)) {
    fail("must be numbers, but is of class ", quoted(class(y)), ".")
  } else if (any(is.infinite(y))) {
    fail("holds an infinite value.")
  } else if (distribution == "poisson" && any(y < 0 | y != trunc(y))) {
    fail("must be counts, but holds ", y[y < 0 | y != trunc(y)][1L], ".")
  }
  list(coded = if (is.logical(y)) quote(as.numeric(y)))
}

# What gbm would pass over with this distribution, or fail on.
gbm_check_settings <- function(distribution, offset, weights, arguments) {
  # An offset cancels among a multinomial's classes, and the huberized loss reads it only in part.
  if (distribution %in% c("coxph", "multinomial", "huberized") && any(offset != 0)) {
    guard("gbm cannot fit a ", distribution, " model with an offset. Make it a predictor.")
  }
  if (distribution == "quantile" && length(unique(weights)) > 1L) {
    guard("gbm cannot fit a quantile with weights. Repeat rows instead, or leave weights out.")
  }
  has_classes <- distribution %in% c("bernoulli", "multinomial")
  has_folds <- isTRUE(arguments[["cv.folds"]] > 1L)
  if (isTRUE(arguments[["class.stratify.cv"]]) && !(has_classes && has_folds)) {
    guard("class_stratify_cv needs cv_folds of 2 or more, and a bernoulli or multinomial model.")
  }
}

gbm_check_size <- function(arguments, n_train, n_folds = 0L) {
  if (n_folds > n_train) {
    guard("cv_folds is ", n_folds, ", but there are only ", n_train, " training rows.")
  }
  if (n_folds > 1L && isTRUE(arguments[["n.trees"]] == 1L)) {
    guard("Cross-validation needs n_trees of 2 or more.")
  }
  n_rows <- n_train - if (n_folds > 1L) ceiling(n_train / n_folds) else 0L
  n_bagged <- n_rows * (arguments[["bag.fraction"]] %||% 0.5)
  needed <- 2L * (arguments[["n.minobsinnode"]] %||% 10L) + 1L
  if (n_bagged <= needed) {
    guard(
      "There are too few rows: each tree would see ", n_bagged, " and needs more than ", needed,
      ". Lower n_minobsinnode, or raise bag_fraction."
    )
  }
}

# var.monotone goes by position, and only R knows what terms a formula has.
gbm_monotone <- function(given, x, terms = names(x)) {
  if (is.list(given)) {
    given <- replace(numeric(length(terms)), gbm_positions(names(given), terms), unlist(given))
  }
  if (!is.null(given) && length(given) != length(terms)) {
    guard("var_monotone has ", length(given), " values for ", length(terms), " predictors.")
  }
  for (name in if (is.list(x)) terms[given != 0]) {
    if (is.factor(x[[name]]) && !is.ordered(x[[name]])) {
      guard(
        "gbm ignores var_monotone for ", quoted(name), ", whose categories have no order. ",
        "Make it an ordered categorical."
      )
    }
  }
  given
}

gbm_positions <- function(wanted, terms) {
  positions <- match(wanted, terms)
  for (name in wanted[is.na(positions)]) {
    refuse("The model has no predictor ", quoted(name), ".", hint(name, terms))
  }
  positions
}
