# Predictors that stand out alone. One prior for all effects would spread theirs over the others.

# Forward selection by Cox's score test, at a level that admits a false column in one study of five.
pls_spline_screen <- function(z, y) {
  varying <- colSums(z^2) > 0
  needed <- stats::qchisq(0.2 / sum(varying), 1, lower.tail = FALSE)
  chosen <- integer()
  residuals <- pls_spline_response(y, "martingale")
  # With fewer than five events for each column, the Cox model would fit noise.
  while (length(chosen) < min(sum(varying), sum(y[, "status"]) %/% 5)) {
    root <- sqrt(pmax(y[, "status"] - residuals, 0))
    information <- colSums(qr.resid(qr(root * cbind(1, z[, chosen])), root * z)^2)
    statistics <- as.vector(crossprod(z, residuals))^2 / information
    statistics[information < 1e-8 * nrow(z)] <- 0
    if (!isTRUE(max(statistics) >= needed)) break
    chosen <- c(chosen, which.max(statistics))
    residuals <- unname(stats::residuals(suppressWarnings(survival::coxph(y ~ z[, chosen]))))
  }
  chosen
}

# A factor for each column. It lets a screened effect alone be as large as all the others together.
pls_spline_stretch <- function(z, y) {
  replace(rep(1, ncol(z)), pls_spline_screen(z, y), sqrt(sum(colSums(z^2) > 0)))
}
