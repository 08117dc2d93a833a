# survdiff: the log-rank test and its relatives.

survival_survdiff <- function(arguments) {
  survival_require_events(survival_outcome(arguments$formula, arguments$data)$y[, "status"])
  if (length(survival_calls(arguments$formula, "cluster"))) {
    guard("survdiff would compare the clusters as groups. Use coxph's robust score test instead.")
  }
  survdiff_describe(fit_model(quote(survival::survdiff), arguments, show = quote(print(fit))))
}

survdiff_describe <- function(fit) {
  groups <- survival_group_labels(names(fit$n))
  # With strata, these have a column for each.
  totals <- lapply(list(observed = fit$obs, expected = fit$exp), function(counts) {
    apply(as.matrix(counts), 1L, sum)
  })
  df <- if (length(groups) > 1L) sum(totals$expected > 0) - 1 else 1
  rho <- fit$call$rho %||% 0
  model_reply(fit,
    formula = formula_text(fit$call$formula), variables = character(),
    rho = tryCatch(as.double(eval(rho, baseenv())), error = function(error) NA_real_),
    groups = as_table(c(list(n = as.integer(fit$n)), totals), groups),
    covariance = term_matrix(fit$var, groups),
    stats = list(
      n_obs = sum(fit$n), n_dropped = length(fit$na.action), statistic = fit$chisq, df = df,
      p_value = stats::pchisq(fit$chisq, df, lower.tail = FALSE)
    )
  )
}
