# The Hosmer-Lemeshow test. Groups are cut at quantiles of the risk, and tied risks stay together.

risk_hosmer_lemeshow <- function(y, risk, n_groups) {
  if (n_groups > length(y) / 5) {
    refuse(
      n_groups, " groups are too many for ", length(y), " rows: each needs at least 5. ",
      "Lower groups."
    )
  }
  cuts <- stats::quantile(risk, seq_len(n_groups - 1) / n_groups, names = FALSE)
  group <- findInterval(risk, cuts, left.open = TRUE)
  groups <- data.frame(rowsum(cbind(n = 1, observed = y, expected = risk), group), row.names = NULL)
  if (nrow(groups) < 3) refuse("The fitted risks have too few distinct values to make 3 groups.")
  variance <- groups$expected * (1 - groups$expected / groups$n)
  statistic <- sum((groups$observed - groups$expected)^2 / variance)
  df <- nrow(groups) - 2L
  list(
    statistic = statistic, df = df, p_value = stats::pchisq(statistic, df, lower.tail = FALSE),
    groups = groups
  )
}
