# The tables of a fitted model.

# `fit` is what is kept: a gam or bam, or the whole of a gamm.
mgcv_describe <- function(fit) {
  model <- mgcv_smooth_part(fit)
  omitted <- model$na.action
  model$na.action <- NULL
  overview <- mgcv::summary.gam(model)
  labels <- distinct_terms(names(stats::coef(model)))
  settings <- mgcv_settings(fit)
  model_reply(fit,
    formula = paste(vapply(c(model$formula), formula_text, ""), collapse = ", "),
    family = paste(model$family$family, collapse = ", "),
    link = paste(model$family$link, collapse = ", "),
    method = model$method,
    family_parameters = I(mgcv_family_parameters(model$family)),
    coefficients = mgcv_coefficients(model, overview),
    term_tests = mgcv_test_table(overview$pTerms.table, c("df", "statistic", "p_value")),
    smooths = mgcv_smooth_table(model, overview),
    smoothing_parameters = mgcv_smoothing_parameters(model),
    all_coefficients = stats::setNames(as.vector(stats::coef(model)), labels),
    covariance = structure(as.matrix(model$Vp), dimnames = list(labels, labels)),
    fitted = mgcv_all_rows(model$fitted.values, omitted),
    residuals = mgcv_all_rows(stats::residuals(model), omitted),
    stats = mgcv_stats(model, overview, omitted),
    term_variables = lapply(mgcv_terms(model), function(names) as.list(setdiff(names, settings))),
    offset_variables = as.list(setdiff(mgcv_offset_variables(model), settings)),
    outcome_variables = as.list(mgcv_outcome_variables(model)),
    effects = mgcv_effects(model)
  )
}

# A matrix without names that has a row of NA for each row that the model left out.
mgcv_all_rows <- function(values, omitted = NULL) {
  values <- matrix(as.double(values), NROW(values))
  if (!length(omitted)) {
    return(values)
  }
  padded <- matrix(NA_real_, nrow(values) + length(omitted), ncol(values))
  padded[-omitted, ] <- values
  padded
}

mgcv_family_parameters <- function(family) {
  estimates <- inherits(family, "extended.family") && is.function(family$getTheta)
  if (!estimates) {
    return(double())
  }
  # gfam has only the scale that it is fitted on.
  as.double(if (length(formals(family$getTheta))) family$getTheta(TRUE) else family$getTheta())
}

mgcv_coefficients <- function(model, overview) {
  printed <- overview$p.table %||% matrix(0, 0L, 4L)
  # Where mgcv drops an aliased term, it shows an estimate of 0 with no error.
  is_aliased <- printed[, 1L] == 0 & printed[, 2L] == 0
  if (any(is_aliased) && departs("NaN for aliased terms")) printed[is_aliased, ] <- NA
  estimate <- stats::setNames(printed[, 1L], rownames(printed))
  summary_table(estimate, printed, if (isTRUE(model$scale.estimated)) overview$residual.df else Inf)
}

mgcv_test_table <- function(printed, columns) {
  stats::setNames(as.data.frame(printed %||% matrix(0, 0L, length(columns))), columns)
}

mgcv_smooth_labels <- function(model) {
  make.unique(vapply(model$smooth, `[[`, "", "label"))
}

mgcv_smooth_table <- function(model, overview) {
  table <- mgcv_test_table(overview$s.table, c("edf", "ref_df", "statistic", "p_value"))
  sp <- unname(mgcv_smoothing_parameters(model))
  counts <- vapply(model$smooth, function(smooth) length(smooth$S), 0L)
  # Penalties on parametric terms come first.
  last <- length(sp) - sum(counts) + cumsum(counts)
  table$sp <- sp[replace(last, counts != 1L, NA)]
  rownames(table) <- mgcv_smooth_labels(model)
  table
}

# One for each penalty. `sp` alone lacks those that were fixed or are shared through `id`.
mgcv_smoothing_parameters <- function(model) {
  sp <- model[["full.sp"]]
  if (!length(sp)) {
    sp <- model[["sp"]]
  }
  # By GCV, bam uses a fixed value but records it as 1.
  is_unknown <- inherits(model, "bam") && model$method %in% c("GCV", "UBRE") && any(sp == 1)
  if (is_unknown && length(model[["full.sp"]]) && departs("NaN for a fixed sp")) {
    sp[sp == 1] <- NA
  }
  blocks <- mgcv_penalty_names(model)
  extra <- length(sp) - length(blocks)
  stats::setNames(as.double(sp), c(sprintf("paraPen%d", seq_len(extra)), blocks))
}

mgcv_penalty_names <- function(model) {
  as.character(unlist(Map(function(smooth, label) {
    if (length(smooth$S) == 1L) label else sprintf("%s%d", label, seq_along(smooth$S))
  }, model$smooth, mgcv_smooth_labels(model))))
}

mgcv_stats <- function(model, overview, omitted) {
  number <- function(value) if (length(value)) as.double(value[1L]) else NA_real_
  # The smooth part of a gamm has no likelihood of its own.
  likelihood <- if (is.null(model[["aic"]])) {
    list(log_likelihood = NA_real_, aic = NA_real_, bic = NA_real_)
  } else {
    likelihood_stats(model)[c("log_likelihood", "aic", "bic")]
  }
  c(likelihood, list(
    n_obs = overview$n, n_dropped = length(omitted), edf = sum(model$edf),
    df_residual = number(model$df.residual), deviance = number(model[["deviance"]]),
    null_deviance = number(model[["null.deviance"]]), scale = number(overview$scale),
    deviance_explained = number(overview$dev.expl), adj_r_squared = number(overview$r.sq),
    criterion = number(model[["gcv.ubre"]]), converged = mgcv_converged(model),
    rank = model[["rank"]]
  ))
}

# `converged` speaks only of the coefficients. Each optimiser of smoothness has its own flag.
mgcv_converged <- function(model) {
  outer <- model[["outer.info"]]
  magic <- model[["mgcv.conv"]]
  flags <- c(
    model[["converged"]], outer[["conv"]] == "full convergence", outer[["convergence"]] == 0L,
    if (is.list(magic)) as.logical(magic$fully.converged) else magic
  )
  if (inherits(model, "glm")) all(flags)
}

# The variables of each term, by its label in predict(type = "terms").
mgcv_terms <- function(model) {
  variables <- function(code) unique(unlist(lapply(code, function(one) all.vars(str2lang(one)))))
  parts <- if (is.list(model$pterms)) model$pterms else list(model$pterms)
  parametric <- lapply(unlist(lapply(parts, attr, "term.labels")), variables)
  smooths <- lapply(model$smooth, function(smooth) variables(c(smooth$term, smooth$by)))
  labels <- c(attr(model$pterms, "term.labels"), mgcv_smooth_labels(model))
  stats::setNames(c(parametric, smooths), labels)
}

# What the mean depends on besides the predictors: a Cox model's time, or each row's family.
mgcv_outcome_variables <- function(model) {
  outcome <- model$terms[[2L]]
  if (startsWith(model$family$family[1L], "gfam")) {
    all.vars(if (is.call(outcome) && outcome[[1L]] == "cbind") outcome[[3L]] else outcome)
  } else if (identical(model$family$family, "Cox PH")) {
    all.vars(outcome)
  }
}

mgcv_offset_variables <- function(model) {
  all.vars(as.expression(offset_terms(model$terms)))
}
