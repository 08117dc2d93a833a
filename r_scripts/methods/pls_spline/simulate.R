# Section 2.5: Weibull proportional hazards, with correlated normal covariates.

pls_spline_simulate <- function(n, effects, correlation, lambda, shape, follow_up) {
  x <- matrix(stats::rnorm(n * length(effects)), n)
  # Columns k apart have the correlation to the power k, which spans the paper's 0 to 0.9.
  for (j in seq_along(effects)[-1L]) {
    x[, j] <- correlation * x[, j - 1L] + sqrt(1 - correlation^2) * x[, j]
  }
  colnames(x) <- paste0("x", seq_along(effects))
  time <- (stats::rexp(n) / (lambda * exp(as.vector(x %*% effects))))^(1 / shape)
  data.frame(time = pmin(time, follow_up), event = as.integer(time <= follow_up), x)
}
