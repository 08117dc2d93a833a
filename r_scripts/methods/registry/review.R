# Goes through the predictors in order, regressing each on those kept so far. One that they explain
# to `max_r_squared` or more is not kept, and `partner` is the one that weighs most in its
# regression. The first `n_fixed` are never reported.
registry_collinear <- function(correlation, n_fixed, max_r_squared) {
  p <- ncol(correlation)
  cholesky <- matrix(0, p, p)
  kept <- integer()
  found <- data.frame(column = integer(), partner = integer(), r_squared = double())
  for (j in seq_len(p)) {
    k <- length(kept)
    projection <- if (k) backsolve(cholesky, correlation[kept, j], k, transpose = TRUE)
    r_squared <- sum(projection^2)
    # An exact copy's R-squared is 1 only up to rounding.
    if (r_squared < 1 - 1e-9 && (j <= n_fixed || r_squared < max_r_squared)) {
      cholesky[seq_len(k + 1L), k + 1L] <- c(projection, sqrt(1 - r_squared))
      kept <- c(kept, j)
    } else if (j > n_fixed) {
      partner <- kept[which.max(abs(backsolve(cholesky, projection, k)))]
      found[nrow(found) + 1L, ] <- list(j, partner, min(r_squared, 1))
    }
  }
  list(collinear = found)
}
