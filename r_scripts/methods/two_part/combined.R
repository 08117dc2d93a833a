# The combined curve of the paper's Figure 3, as something that the search can fit.
#
# The curve itself will not do: it is smooth, so its corners are gone, and it carries no noise to
# judge them by. Each row gets the curve's value, plus its residual in each part times the curve's
# derivative in that part's predictor. To first order this has the true curve as its mean, steps
# and all, and it is far less skewed than the outcome.

# The data and design of one weighted Gaussian part, "combined", whose outcome is those values.
two_part_combined <- function(data, design) {
  # What is left of the curve's own bias is its square, which this keeps below the noise.
  edf <- lapply(design$parts, function(own) rep(max(4, nrow(data)^0.25), 1L + length(own$smooth)))
  parts <- two_part_rough_parts(data, design, edf)
  x <- data[[design$risk_factor]]
  grid <- sort(unique(c(range(x), two_part_candidates(x))))
  curve <- function(moved = NULL, by = 0) {
    for (name in moved) parts[[name]]$eta <- parts[[name]]$eta + by
    means <- two_part_recycle(parts, data, design, stats::setNames(list(grid), design$risk_factor))
    stats::approx(grid, means[, 3L], x)$y
  }
  errors <- two_part_residuals(parts$positive$model)
  spread <- sqrt(mean(errors^2))
  fitted <- curve()
  by_chance <- (curve("probability", 1e-5) - fitted) / 1e-5
  by_amount <- (curve("positive", 1e-5 * spread) - fitted) / (1e-5 * spread)
  is_positive <- two_part_in("positive", data, design)
  family <- parts$probability$model$family
  working <- two_part_working(family, is_positive, parts$probability$eta)
  chance <- family$linkinv(parts$probability$eta)
  amount <- replace(double(nrow(data)), is_positive, errors) / chance
  data[[design$outcome]] <- fitted + by_chance * working$residuals + by_amount * amount
  variance <- (by_chance / working$root)^2 + (by_amount * spread)^2 / chance
  design$weights <- stats::median(variance) / variance
  # The covariates take up the error of their own coefficients.
  smooth <- unique(unlist(lapply(design$parts, `[[`, "smooth")))
  linear <- setdiff(unlist(lapply(design$parts, `[[`, "linear")), smooth)
  design$parts <- list(combined = list(linear = linear, smooth = smooth))
  list(data = data, design = design)
}
