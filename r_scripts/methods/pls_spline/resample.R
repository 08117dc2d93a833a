# Tests and intervals. The scores are built from the outcome, so every step is repeated.

# One bootstrap model, expressed in the original data's means and SDs.
pls_spline_bootstrap <- function(x, outcome, settings, scale, knots, scaling) {
  rows <- sample.int(nrow(x), replace = TRUE)
  y <- pls_spline_surv(outcome)[rows]
  stage <- pls_spline_first_stage(x[rows, , drop = FALSE], y, settings, subjects = rows)
  model <- pls_spline_second_stage(stage$scores, y, scale, knots)
  per_unit <- as.vector(stage$projection %*% model$effects) / stage$scaling$sd
  baseline <- model$baseline
  baseline[1L] <- baseline[1L] + sum((scaling$center - stage$scaling$center) * per_unit)
  list(effects = I(ifelse(per_unit == 0, 0, per_unit * scaling$sd)), baseline = baseline)
}

# Each predictor's correlation with the response. For martingale residuals that is Cox's score,
# whose variance is the predictor's among those at risk. A predictor that governs censoring can
# vary more there than in any shuffle, so its correlation is scaled down to match.
pls_spline_statistics <- function(z, y, response, target = pls_spline_response(y, response)) {
  plain <- as.vector(crossprod(z, (target - mean(target)) / stats::sd(target))) / (nrow(z) - 1L)
  if (response != "martingale") {
    return(plain)
  }
  time <- y[, "time"]
  at_risk <- rank(-time, ties.method = "max")[y[, "status"] == 1]
  variances <- apply(z[order(-time), , drop = FALSE], 2L, function(column) {
    mean(cumsum(column^2)[at_risk] / at_risk - (cumsum(column)[at_risk] / at_risk)^2)
  })
  plain / sqrt(pmax(variances, 1))
}

# Both statistics under `n` shuffles of the outcome. Concordance is taken on held-out rows because
# with more predictors than rows, noise fits its own rows as well as a real signal does.
pls_spline_permute <- function(x, outcome, settings, n) {
  y <- pls_spline_surv(outcome)
  z <- pls_spline_standardise(x, pls_spline_scaling(x))
  target <- pls_spline_response(y, settings$response)
  draws <- replicate(n, {
    rows <- sample.int(nrow(x))
    c(
      pls_spline_cross_validate(x, y[rows], settings, seq_along(rows))$concordance,
      max(abs(pls_spline_statistics(z, y[rows], settings$response, target[rows])))
    )
  })
  data.frame(concordance = draws[1L, ], largest_correlation = draws[2L, ])
}
