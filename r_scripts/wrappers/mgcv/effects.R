# Each smooth on a grid, as plot.gam draws it.

mgcv_effects <- function(model) {
  effects <- lapply(model$smooth, function(smooth) {
    # A basis that cannot be laid on a grid, such as a user's own, must not cost the fit.
    tryCatch(
      c(mgcv_smooth_on_grid(model, smooth), list(rug = mgcv_rug(model, smooth))),
      error = function(error) NULL
    )
  })
  Filter(Negate(is.null), stats::setNames(effects, mgcv_smooth_labels(model)))
}

mgcv_smooth_effect <- function(model, position, n = NULL, level, unconditional, with_mean,
                               too_far) {
  model <- mgcv_smooth_part(model)
  model$Vp <- mgcv_vcov(model, unconditional)
  mgcv_smooth_on_grid(model, model$smooth[[position]], n, level, with_mean, too_far)
}

# `axes` has the values of each variable, and `effect` the estimate and its standard error for
# each combination, with the last variable changing fastest.
mgcv_smooth_on_grid <- function(model, smooth, n = NULL, level = 0.95, with_mean = FALSE,
                                too_far = 0.1) {
  values <- as.list(model$model[smooth$term])
  own <- smooth$first.para:smooth$last.para
  beta <- model$coefficients[own]
  covariance <- model$Vp[own, own, drop = FALSE]
  if (inherits(smooth, "random.effect")) {
    groups <- lapply(Filter(is.factor, values), levels)
    axes <- if (length(groups)) rev(groups) else lapply(values, function(x) "slope")
    stopifnot(prod(lengths(axes)) == length(beta))
    # The first factor changes fastest among the coefficients, but the last in a discrete bam.
    at <- seq_along(beta)
    if (inherits(smooth, "tensor.smooth")) at <- aperm(array(at, lengths(axes)))
    return(mgcv_effect_entries(axes, beta[at], sqrt(diag(covariance))[at], level))
  }
  axes <- mgcv_axes(values, n)
  grid <- rev(expand.grid(rev(axes), KEEP.OUT.ATTRS = FALSE))
  shown <- mgcv_near_data(grid, values, too_far)
  basis <- mgcv::PredictMat(smooth, mgcv_switched_on(grid[shown, , drop = FALSE], smooth, model))
  estimate <- std_error <- rep(NA_real_, nrow(grid))
  estimate[shown] <- basis %*% beta + (attr(basis, "offset") %||% 0)
  if (with_mean && isTRUE(attr(smooth, "nCons") > 0L)) {
    predictors <- attr(model$formula, "lpi") %||% list(seq_along(model$coefficients))
    columns <- unique(unlist(Filter(function(one) own[1L] %in% one, predictors)))
    means <- c(model$cmX, double(length(model$coefficients)))[columns] / (smooth$meanL1 %||% 1)
    widened <- matrix(means, nrow(basis), length(columns), byrow = TRUE)
    widened[, match(own, columns)] <- basis
    basis <- widened
    covariance <- model$Vp[columns, columns]
  }
  std_error[shown] <- sqrt(pmax(0, rowSums((basis %*% covariance) * basis)))
  mgcv_effect_entries(axes, estimate, std_error, level)
}

# The limits are left to Python, which adds `quantile` standard errors: sending them costs more.
mgcv_effect_entries <- function(axes, estimate, std_error, level) {
  list(
    axes = lapply(axes, function(x) I(as.vector(x))), effect = unname(cbind(estimate, std_error)),
    quantile = stats::qnorm((1 + level) / 2), by_level = !all(vapply(axes, is.numeric, NA))
  )
}

# Every level, crossed with the first two numeric variables. Any others stay at their medians.
mgcv_axes <- function(values, n) {
  is_number <- !vapply(values, is.factor, NA)
  n_varied <- if (all(is_number)) 2L else 1L
  n <- n %||% if (length(values) == 1L) 100L else 40L
  Map(function(x, number) {
    if (is.factor(x)) {
      factor(levels(x), levels(x), ordered = is.ordered(x))
    } else if (number <= n_varied) {
      seq(min(x), max(x), length.out = n)
    } else {
      stats::median(x)
    }
  }, values, cumsum(is_number))
}

# A surface is left out where it is far from all data.
mgcv_near_data <- function(grid, values, too_far) {
  if (length(values) < 2L || any(vapply(values, is.factor, NA)) || too_far <= 0) {
    return(rep(TRUE, nrow(grid)))
  }
  points <- lapply(values[1:2], as.vector)
  # The search takes rows times grid points, so many rows are thinned to one for each small cell.
  if (length(points[[1L]]) > 5000L) {
    cells <- lapply(points, function(x) as.integer(99 * (x - min(x)) / (max(x) - min(x))))
    points <- lapply(points, `[`, !duplicated(100L * cells[[1L]] + cells[[2L]]))
  }
  !mgcv::exclude.too.far(grid[[1L]], grid[[2L]], points[[1L]], points[[2L]], too_far)
}

# The grid with the smooth's `by` variable at its own level, or at 1.
mgcv_switched_on <- function(grid, smooth, model) {
  if (smooth$by != "NA" && !smooth$by %in% smooth$term) {
    by <- model$model[[smooth$by]]
    grid[[smooth$by]] <- if (is.factor(by)) factor(smooth$by.level, levels(by)) else 1
  }
  grid
}

mgcv_own_rows <- function(model, smooth) {
  if (is.null(smooth$by.level)) TRUE else model$model[[smooth$by]] == smooth$by.level
}

# Where the data are: a matrix of at most 1,000 points, with the extremes of a curve's among them.
mgcv_rug <- function(model, smooth) {
  numbers <- utils::head(Filter(is.numeric, as.list(model$model[smooth$term])), 2L)
  if (!length(numbers) || inherits(smooth, "random.effect")) {
    return(NULL)
  }
  numbers <- lapply(unname(numbers), function(x) as.double(x[mgcv_own_rows(model, smooth)]))
  n <- length(numbers[[1L]])
  kept <- round(seq(1, n, length.out = min(n, 1000L)))
  if (length(numbers) > 1L) {
    return(cbind(numbers[[1L]][kept], numbers[[2L]][kept]))
  }
  x <- numbers[[1L]]
  cbind(c(range(x), x[kept])[if (n > length(kept)) -(3:4) else -(1:2)])
}

# For each smooth of one numeric variable, that variable and its partial residuals.
mgcv_partial_residuals <- function(model) {
  model <- mgcv_smooth_part(model)
  # plot.gam's choice.
  working <- model$residuals * sqrt(model$weights)
  if (is.list(model$formula) || length(working) != nrow(model$model)) {
    refuse("mgcv has no partial residuals for the family ", quoted(model$family$family), ".")
  }
  points <- lapply(model$smooth, function(smooth) {
    x <- model$model[[smooth$term[1L]]]
    has_slope <- smooth$by != "NA" && is.null(smooth$by.level)
    if (smooth$dim == 1L && is.numeric(x) && !is.matrix(x) && !has_slope) {
      beta <- model$coefficients[smooth$first.para:smooth$last.para]
      partial <- mgcv::PredictMat(smooth, model$model) %*% beta + as.vector(working)
      unname(cbind(x, partial)[mgcv_own_rows(model, smooth), , drop = FALSE])
    }
  })
  Filter(Negate(is.null), stats::setNames(points, mgcv_smooth_labels(model)))
}
