# Input that gbm would reject obscurely, or take and get wrong.

gbm_logicals_as_numbers <- function(data) {
  is_logical <- vapply(data, is.logical, NA)
  data[is_logical] <- lapply(data[is_logical], as.numeric)
  data
}

# `arguments` for gbm(), on the rows that have an outcome, a weight and an offset.
# Missing predictors stay: trees have a branch for them.
gbm_prepare <- function(arguments) {
  inside <- asNamespace("gbm")
  data <- gbm_logicals_as_numbers(arguments$data)
  formula_response(arguments$formula, data, inside)
  frame <- stats::model.frame(eval(arguments$formula, inside), data, na.action = stats::na.pass)
  labels <- attr(attr(frame, "terms"), "term.labels")
  if (any(crossed <- attr(attr(frame, "terms"), "order") > 1L)) {
    refuse(
      "gbm takes no interaction such as ", quoted(labels[crossed][1L]), ". List the variables ",
      "with +, and raise interaction_depth."
    )
  }
  y <- frame[[1L]]
  offset <- stats::model.offset(frame)
  used <- !is.na(y) & !is.na(offset %||% 0) & !is.na(arguments[["weights"]] %||% 0)
  name <- deparse1(arguments$formula[[2L]])
  if (NCOL(y) > 1L && !inherits(y, "Surv")) {
    refuse("gbm takes one outcome, or Surv(time, status), not ", quoted(name), ".")
  }
  if (!any(used)) {
    refuse("data has no rows in which the outcome, weights and offset are all present.")
  }
  is_predictor <- if (length(labels)) apply(attr(attr(frame, "terms"), "factors") > 0L, 2L, which)
  gbm_check_predictors(frame[used, is_predictor, drop = FALSE])
  arguments$var.monotone <- gbm_monotone(arguments[["var.monotone"]], labels)
  outcome <- gbm_outcome(y[used], name, arguments[["distribution"]], offset[used])
  if (!is.null(outcome$coded)) {
    given <- list(y = arguments$formula[[2L]])
    arguments$formula[[2L]] <- do.call(substitute, list(outcome$coded, given))
  }
  arguments$data <- if (all(used)) data else data[used, , drop = FALSE]
  arguments$weights <- arguments[["weights"]][used]
  if (sum(as.double(arguments[["weights"]] %||% 1)) %in% c(0, Inf)) {
    refuse("weights must be finite, and not all zero.")
  }
  share <- arguments[["train.fraction"]] %||% 1
  gbm_check_size(arguments, floor(share * sum(used)), arguments[["cv.folds"]] %||% 0L)
  list(arguments = arguments, used = used, offset = offset[used], event = outcome$event)
}

gbm_check_predictors <- function(x) {
  if (!ncol(x)) {
    refuse("gbm needs at least one predictor.")
  }
  for (name in names(x)) {
    values <- x[[name]]
    if (all(is.na(values))) {
      refuse("The predictor ", quoted(name), " has only missing values.")
    }
    # Terms such as scale(x) are matrices, and gbm would compute them anew from new rows.
    if (is.matrix(values) || !(is.numeric(values) || is.factor(values))) {
      refuse(
        "The predictor ", quoted(name), " must be one column of numbers or categories, but is of ",
        "class ", quoted(class(values)), ". Give it as a plain column of numbers."
      )
    }
    if (!is.ordered(values) && nlevels(values) > 1024L) {
      refuse("The predictor ", quoted(name), " has ", nlevels(values), " levels; gbm takes 1024.")
    }
  }
}

# Checks the outcome. `coded` is an expression in y that makes it the 0 and 1 that gbm insists on.
gbm_outcome <- function(y, name, distribution, offset) {
  if (is.null(distribution)) {
    distribution <- gbm::guessDist(y)
  }
  distribution <- if (is.list(distribution)) distribution$name else distribution
  fail <- function(...) refuse("The outcome ", quoted(name), " of a ", distribution, " model ", ...)
  if (inherits(y, "Surv") || distribution == "coxph") {
    if (distribution != "coxph" || !identical(attr(y, "type"), "right")) {
      fail("does not suit it. Surv(time, status) goes with distribution='coxph', and only that.")
    }
    if (any(y[, 1L] < 0)) fail("holds the negative time ", min(y[, 1L]), ".")
    if (any(offset != 0)) refuse("gbm cannot fit a coxph model with an offset.")
  } else if (distribution %in% c("bernoulli", "adaboost", "huberized")) {
    seen <- if (is.factor(y)) levels(droplevels(y)) else sort(unique(as.numeric(y)))
    if (length(seen) != 2L || (!is.factor(y) && any(seen != 0:1))) {
      fail("must be binary (0 and 1, or two categories), not ", quoted(utils::head(seen)), ".")
    }
    if (is.factor(y)) {
      return(list(coded = bquote(as.numeric(y == .(seen[2L]))), event = seen[2L]))
    }
  } else if (distribution == "multinomial") {
    if (any(offset != 0)) refuse("gbm cannot fit a multinomial model with an offset.")
  } else if (!is.numeric(y) && !is.logical(y)) {
    fail("must be numbers, but is of class ", quoted(class(y)), ".")
  } else if (any(is.infinite(y))) {
    fail("holds an infinite value.")
  } else if (distribution == "poisson" && any(y < 0 | y != trunc(y))) {
    fail("must be counts, but holds ", y[y < 0 | y != trunc(y)][1L], ".")
  }
  list(coded = if (is.logical(y)) quote(as.numeric(y)))
}

gbm_check_size <- function(arguments, n_train, n_folds = 0L) {
  if (n_folds > n_train) {
    refuse("cv_folds is ", n_folds, ", but there are only ", n_train, " training rows.")
  }
  if (n_folds > 1L && isTRUE(arguments[["n.trees"]] == 1L)) {
    refuse("Cross-validation needs n_trees of 2 or more.")
  }
  n_rows <- n_train - if (n_folds > 1L) ceiling(n_train / n_folds) else 0L
  n_bagged <- n_rows * (arguments[["bag.fraction"]] %||% 0.5)
  needed <- 2L * (arguments[["n.minobsinnode"]] %||% 10L) + 1L
  if (n_bagged <= needed) {
    refuse(
      "There are too few rows: each tree would see ", n_bagged, " and needs more than ", needed,
      ". Lower n_minobsinnode, or raise bag_fraction."
    )
  }
}

# var.monotone goes by position, and only R knows what terms a formula has.
gbm_monotone <- function(given, terms) {
  if (!is.list(given)) {
    if (!is.null(given) && length(given) != length(terms)) {
      refuse("var_monotone has ", length(given), " values for ", length(terms), " predictors.")
    }
    return(given)
  }
  replace(numeric(length(terms)), gbm_positions(names(given), terms), unlist(given))
}

gbm_positions <- function(wanted, terms) {
  positions <- match(wanted, terms)
  for (name in wanted[is.na(positions)]) {
    nearest <- terms[which.min(utils::adist(name, terms, ignore.case = TRUE))]
    refuse("The model has no predictor ", quoted(name), ". The nearest is ", quoted(nearest), ".")
  }
  positions
}
