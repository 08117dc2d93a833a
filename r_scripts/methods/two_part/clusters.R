# Standard errors and tests for rows that are independent only between clusters.

# Each cluster's score, in a row. `columns` and `residuals` are already multiplied by `root`.
#
# A fit leans towards each cluster's mean, by that mean's leverage, which is undone here. Where the
# predictors are constant within clusters, this is Bell and McCaffrey's correction. `absorbed` has
# the column totals of any cluster whose mean the model fits exactly, as with a term for each.
two_part_cluster_scores <- function(columns, root, residuals, bread, clusters) {
  totals <- rowsum(root * columns, clusters)
  sums <- rowsum(cbind(root^2, root * residuals), clusters)
  free <- 1 - rowSums((totals %*% bread) * totals) / sums[, 1L]
  is_absorbed <- free < 1e-7
  free[is_absorbed] <- 1
  lost <- sums[, 2L] / sums[, 1L] * (1 / sqrt(free) - 1)
  list(
    scores = rowsum(residuals * columns, clusters) + lost * totals,
    absorbed = totals[is_absorbed, , drop = FALSE] / sqrt(sums[is_absorbed, 1L])
  )
}

# Sandwich errors of the combinations of coefficients in the columns of `contrasts`. Their degrees
# of freedom are Satterthwaite's, so they are few where a few clusters decide the estimate.
two_part_cluster_errors <- function(model, columns, bread, clusters, contrasts) {
  working <- two_part_working(model$family, model$y, model$family$linkfun(model$fitted.values))
  columns <- working$root * columns
  residuals <- working$root * working$residuals
  sums <- two_part_cluster_scores(columns, working$root, residuals, bread, clusters)
  weights <- bread %*% contrasts
  n <- nrow(sums$scores)
  std_error <- sqrt(colSums((sums$scores %*% weights)^2) * n / (n - 1))
  shares <- rowsum((columns %*% weights)^2, clusters)
  # Nothing shows how much an absorbed mean varies, so what rests on one has no error.
  std_error[n < 2L | colSums((sums$absorbed %*% weights)^2) > 1e-6 * colSums(shares)] <- NA
  list(std_error = std_error, df = pmax(1, pmin(n - 1, colSums(shares)^2 / colSums(shares^2))))
}

two_part_cluster_coefficients <- function(estimate, errors) {
  own <- seq_along(estimate)
  coefficient_table(estimate, unname(errors$std_error[own]), unname(errors$df[own]))
}

# Whether the columns `added` improve the glm `null`: Hotelling's test that the clusters' scores
# have a mean of zero. A Wald test of several columns rejects too often unless clusters are many.
two_part_cluster_test <- function(null, added, clusters) {
  working <- two_part_working(null$family, null$y, null$linear.predictors)
  residuals <- working$root * working$residuals
  decomposition <- qr(working$root * cbind(stats::model.matrix(null), added))
  columns <- qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
  is_added <- decomposition$pivot[seq_len(ncol(columns))] > length(null$coefficients)
  bread <- diag(as.numeric(!is_added), ncol(columns))
  scores <- two_part_cluster_scores(columns, working$root, residuals, bread, clusters)$scores
  scores <- scores[, is_added, drop = FALSE]
  total <- crossprod(columns[, is_added, drop = FALSE], residuals)
  df <- as.double(sum(is_added))
  left <- nrow(scores) - df
  statistic <- NA_real_
  if (df > 0 && left > 0 && qr(scores)$rank == df) {
    share <- min(1, sum(total * solve(crossprod(scores), total)) / nrow(scores))
    statistic <- share / (1 - share) * left / df
  } else {
    warning("Too few clusters for a test of ", df, " terms: it is NaN.", call. = FALSE)
  }
  p_value <- stats::pf(statistic, df, left, lower.tail = FALSE)
  data.frame(statistic, df, df_residual = left, p_value)
}
