# Likelihood-ratio tests between stpm2 models.

rstpm2_anova <- function(models) {
  n_parameters <- vapply(models, function(model) length(model@coef), 0L)
  for (i in seq_along(models)[-1L]) {
    pair <- (i - 1:0)[order(n_parameters[i - 1:0])]
    rstpm2_check_comparable(models[[pair[1L]]], models[[pair[2L]]])
    if (!rstpm2_is_nested(models[[pair[1L]]], models[[pair[2L]]])) {
      guard(
        "Model ", pair[1L], " is not nested in model ", pair[2L], ": its terms, knots, offset or ",
        "frailty are no special case of the other's. Compare their stats.aic instead."
      )
    }
  }
  log_likelihood <- vapply(models, function(model) as.double(stats4::logLik(model)), 0)
  df <- c(NA_real_, diff(n_parameters))
  statistic <- c(NA, 2 * diff(log_likelihood)) * ifelse(df == 0, NA, sign(df))
  data.frame(
    n_parameters, log_likelihood, statistic,
    df = abs(df), p_value = stats::pchisq(statistic, abs(df), lower.tail = FALSE),
    aic = vapply(models, stats4::AIC, 0), row.names = paste("Model", seq_along(models))
  )
}

rstpm2_check_comparable <- function(smaller, larger) {
  facts <- lapply(list(smaller, larger), function(model) {
    args <- model@args
    if (args$robust && (anyDuplicated(args$cluster) || any(args$wt != 1))) {
      guard(
        "A likelihood-ratio test does not hold for robust fits with clusters or weights. ",
        "Use the Wald tests in the larger model's coefficients."
      )
    }
    list(
      links = args$link, `rows or outcomes` = as.double(unclass(model@y)),
      weights = as.double(args$wt),
      `background hazards` = as.double(args$bhazard),
      `values of theta_ao` = if (args$link == "AO") as.double(args$thetaAO)
    )
  })
  for (name in names(which(!mapply(identical, facts[[1L]], facts[[2L]])))) {
    guard("The models have different ", name, ", and so are not nested. Fit both alike.")
  }
}

rstpm2_is_nested <- function(smaller, larger) {
  dependence <- function(args) {
    if (args$frailty || isTRUE(args$copula)) {
      list(args$type, match(args$cluster, args$cluster), args$recurrent, as.double(args$Z))
    }
  }
  own <- dependence(smaller@args)
  wanted <- cbind(smaller@x, smaller@args$offset - larger@args$offset)
  left_over <- qr.resid(qr(larger@x, tol = 1e-12), wanted)
  (is.null(own) || identical(own, dependence(larger@args))) &&
    all(colSums(left_over^2) <= 1e-14 * colSums(wanted^2))
}
