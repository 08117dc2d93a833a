# Rubin's rules. The matrices have a row for each term and a column for each imputation.

imputation_pool <- function(estimates, std_errors, df_complete, level) {
  m <- ncol(estimates)
  estimate <- rowMeans(estimates)
  within <- rowMeans(std_errors^2)
  between <- apply(estimates, 1L, stats::var)
  total <- within + (1 + 1 / m) * between
  # The share of the variance that is due to the missing data; none if nothing varies at all.
  lambda <- ifelse(total == 0, 0, (1 + 1 / m) * between / total)

  # Barnard and Rubin (1999). mitools leaves 1 + 1/m out of df_observed, and gets more df.
  shrinkage <- ifelse(is.finite(df_complete), (df_complete + 1) / (df_complete + 3), 1)
  df_observed <- ifelse(is.finite(df_complete), shrinkage * df_complete * (1 - lambda), Inf)
  df <- 1 / (lambda^2 / (m - 1) + 1 / df_observed)

  usable <- ifelse(df > 0, df, NA_real_)
  margin <- stats::qt((1 + level) / 2, usable) * sqrt(total)
  statistic <- estimate / sqrt(total)
  list(
    coefficients = data.frame(
      estimate,
      std_error = sqrt(total), statistic, p_value = 2 * stats::pt(-abs(statistic), usable),
      conf_low = estimate - margin, conf_high = estimate + margin
    ),
    variance = data.frame(
      within, between, total,
      between_share = ifelse(total == 0, 0, between / total),
      missing_information = lambda + (1 - lambda) * 2 / (df + 3), df, df_complete
    )
  )
}
