# The mixed-model side of a gamm.

mgcv_describe_mixed <- function(fit, converged = NULL) {
  reply <- mgcv_describe(fit)
  lme <- fit$lme
  family <- fit$gam$family
  # Otherwise lme's likelihood is that of PQL's last working model, and compares with nothing.
  is_linear <- family$family == "gaussian" && family$link == "identity"
  if (is_linear || !departs("no likelihood for PQL")) {
    names <- c("log_likelihood", "aic", "bic")
    reply$stats[names] <- likelihood_stats(lme, n_obs = NULL, omitted = NULL)[names]
  }
  reply$stats["converged"] <- list(converged)
  groups <- mgcv_own_groups(fit)
  covariances <- lapply(lme$modelStruct$reStruct[groups], function(structure) {
    nlme::pdMatrix(structure) * lme$sigma^2
  })
  parameters <- function(structure) {
    if (!is.null(structure)) c(stats::coef(structure, unconstrained = FALSE))
  }
  predictor <- stats::fitted(lme) + (stats::model.offset(fit$gam$model) %||% 0)
  c(reply, list(
    variance_components = mgcv_variance_components(covariances, lme$sigma),
    random_covariances = covariances,
    random_effects = mgcv_random_effects(lme, groups),
    correlation_parameters = as.list(parameters(lme$modelStruct$corStruct)),
    variance_parameters = as.list(parameters(lme$modelStruct$varStruct)),
    conditional_fitted = mgcv_all_rows(family$linkinv(predictor), fit$gam$na.action),
    normalized_residuals = mgcv_all_rows(mgcv_normalized_residuals(lme), fit$gam$na.action)
  ))
}

# The levels of grouping that `random` gave, outermost first. Those before them hold smooths.
mgcv_own_groups <- function(fit) {
  levels <- rev(names(fit$lme$modelStruct$reStruct))
  is_smooth <- vapply(fit$lme$modelStruct$reStruct[levels], function(structure) {
    variables <- all.vars(stats::formula(structure))
    length(variables) == 1L && is.matrix(fit$lme$data[[variables]])
  }, NA)
  levels[!is_smooth]
}

mgcv_variance_components <- function(covariances, sigma) {
  variance <- c(unlist(lapply(covariances, diag), use.names = FALSE), sigma^2)
  data.frame(
    group = c(rep(names(covariances), vapply(covariances, nrow, 0L)), "Residual"),
    term = c(unlist(lapply(covariances, rownames), use.names = FALSE), ""),
    variance = variance, std_dev = sqrt(variance)
  )
}

# lme labels a group by its path through the smooths' dummy levels, such as "1/1/M01".
mgcv_random_effects <- function(lme, groups) {
  lapply(stats::setNames(seq_along(groups), groups), function(depth) {
    effects <- lme$coefficients$random[[groups[depth]]]
    rows <- match(rownames(effects), lme$groups[[groups[depth]]])
    path <- lapply(lme$data[groups[seq_len(depth)]], function(x) as.character(x[rows]))
    rownames(effects) <- do.call(paste, c(unname(path), sep = "/"))
    effects
  })
}

# nlme whitens as if the rows were sorted by group, which is wrong unless they are.
mgcv_normalized_residuals <- function(lme) {
  residuals <- as.vector(stats::residuals(lme, type = "pearson"))
  correlation <- lme$modelStruct$corStruct
  if (is.null(correlation)) {
    return(residuals)
  }
  levels <- all.vars(nlme::getGroupsFormula(correlation))
  sorted <- do.call(order, unname(lapply(lme$data[levels], as.factor)))
  if (is.unsorted(sorted) && !departs("residuals whitened by group")) {
    return(as.vector(stats::residuals(lme, type = "normalized")))
  }
  residuals[sorted] <- nlme::recalc(correlation, list(Xy = as.matrix(residuals[sorted])))$Xy
  residuals
}

mgcv_mixed_intervals <- function(fit, level) {
  limits <- nlme::intervals(fit$lme, level = level, which = "var-cov")
  parts <- c(
    limits$reStruct[mgcv_own_groups(fit)],
    list(correlation = limits$corStruct, variance = limits$varStruct),
    list(Residual = if (!is.null(limits$sigma)) rbind(sd = limits$sigma))
  )
  parts <- lapply(Filter(Negate(is.null), parts), as.matrix)
  table <- do.call(rbind, unname(parts))[, c("est.", "lower", "upper"), drop = FALSE]
  rownames(table) <- paste0(rep(names(parts), vapply(parts, nrow, 0L)), ": ", rownames(table))
  mgcv_test_table(table, c("estimate", "conf_low", "conf_high"))
}
