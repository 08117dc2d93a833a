# svyglm and svycoxph.

survey_glm <- function(arguments, kept, data) {
  check_response(arguments$formula, data, as_family(arguments$family))
  dots <- list(stats::glm.control, "control", "contrasts")
  fit <- survey_fit("svyglm", arguments, kept, data, dots, show = quote(print(summary(fit))))
  survey_describe(fit, kept$design)
}

survey_cox <- function(arguments, kept, data) {
  survival_outcome(arguments$formula, data)
  dots <- list(survival::coxph.control, "ties", "method")
  design <- kept$design
  complete <- stats::complete.cases(data)
  # svycoxph miscounts incomplete rows once some have no weight, so they lose their weight first.
  if (inherits(design, "survey.design2") && any(survey_weights(design) == 0) && !all(complete)) {
    kept$design <- design[complete, , drop = FALSE]
    kept$steps <- c(kept$steps, quote(design <- design[complete.cases(data), , drop = FALSE]))
  }
  fit <- survey_fit("svycoxph", arguments, kept, data, dots, "survival", quote(print(summary(fit))))
  survey_describe(fit, design, complete & survey_complete(fit, kept$design))
}

survey_adopt <- function(model) {
  if (inherits(model, c("survey.design2", "svyrep.design"))) {
    return(c(survey_adopt_design(model), kind = "design"))
  }
  if (!inherits(model, c("svyglm", "svycoxph"))) {
    refuse("Expected a survey design, an svyglm or an svycoxph, not ", quoted(class(model)), ".")
  }
  list(kind = if (inherits(model, "svyglm")) "svyglm" else "svycoxph")
}

# Without `design`, for an author's fit, the counts are those of the rows that it kept.
survey_describe <- function(fit, design = NULL, complete = survey_complete(fit, design)) {
  if (is.null(design)) {
    counts <- survey_stats(fit$survey.design, TRUE)
    counts$n_obs <- min(counts$n_obs, length(fit$residuals))
    counts$n_dropped <- length(fit$na.action)
  } else {
    counts <- survey_stats(design, complete)
  }
  described <- if (inherits(fit, "svyglm")) survey_describe_glm(fit) else survey_describe_cox(fit)
  if (described$stats$df_residual <= 0) {
    warning(
      "The model has more terms than the design has degrees of freedom (", counts$df_design,
      "), so it has no t-tests or intervals."
    )
  }
  described$stats <- c(counts, described$stats)
  c(model_entries(fit), list(formula = formula_text(stats::formula(fit))), described)
}

survey_complete <- function(fit, design) {
  weights <- survey_weights(design)
  # svycoxph leaves out the rows without weight before it looks for missing values.
  offered <- if (inherits(fit, "svyglm")) seq_along(weights) else which(weights > 0)
  !seq_along(weights) %in% offered[fit$na.action]
}

survey_describe_glm <- function(fit) {
  estimate <- fit$coefficients
  std_error <- sqrt(diag(as.matrix(stats::vcov(fit))))
  names(std_error) <- known <- names(estimate)[!is.na(estimate)]
  df <- if (fit$df.residual > 0) fit$df.residual else NaN
  statistic <- estimate[known] / std_error
  table <- coefficient_table(estimate, std_error, 0, statistic, 2 * stats::pt(-abs(statistic), df))
  table[known, c("conf_low", "conf_high")] <- stats::confint(fit)
  covariance <- matrix(NA_real_, nrow(table), nrow(table), dimnames = rep(list(names(estimate)), 2))
  covariance[known, known] <- stats::vcov(fit)
  list(
    coefficients = table, covariance = covariance, family = fit$family[c("family", "link")],
    rows = row_table(fit$na.action,
      fitted = fit$fitted.values, residual = fit$y - fit$fitted.values
    ),
    stats = list(
      df_residual = as.double(fit$df.residual), deviance = fit$deviance,
      null_deviance = fit$null.deviance, converged = fit$converged
    )
  )
}

survey_describe_cox <- function(fit) {
  estimate <- stats::coef(fit)
  covariance <- matrix(fit$var, length(estimate), dimnames = rep(list(names(estimate)), 2))
  std_error <- sqrt(diag(covariance))
  std_error[is.na(estimate)] <- NA
  p_value <- stats::pchisq((estimate / std_error)^2, 1, lower.tail = FALSE)
  table <- coefficient_table(estimate, std_error, p_value = p_value)
  table[c("conf_low", "conf_high")] <- stats::confint(fit)
  list(
    coefficients = table, covariance = covariance,
    stats = list(df_residual = as.double(fit$degf.resid), n_events = fit$nevent)
  )
}

# predict.svyglm drops incomplete rows without a trace, and ignores an offset.
survey_predict <- function(model, newdata, type, level = 0.95) {
  check_levels(newdata, model$xlevels)
  terms <- stats::delete.response(stats::terms(model))
  frame <- stats::model.frame(terms, newdata, na.action = stats::na.pass, xlev = model$xlevels)
  complete <- if (ncol(frame)) stats::complete.cases(frame) else rep(TRUE, nrow(newdata))
  link <- std_error <- rep(NA_real_, nrow(newdata))
  if (any(complete)) {
    predicted <- stats::predict(model, newdata[complete, , drop = FALSE])
    link[complete] <- as.double(predicted) + (stats::model.offset(frame)[complete] %||% 0)
    std_error[complete] <- sqrt(attr(predicted, "var"))
  }
  df <- if (model$df.residual > 0) model$df.residual else NaN
  interval_table(link, std_error, level, df, if (type == "response") model$family)
}

survey_model_confint <- function(model, level, df = NULL) {
  limits <- matrix(NA_real_, length(model$coefficients), 2L)
  arguments <- c(list(model, level = level), ddf = df)
  limits[!is.na(model$coefficients), ] <- do.call(stats::confint, arguments)
  data.frame(conf_low = limits[, 1L], conf_high = limits[, 2L])
}

survey_test_terms <- function(model, terms, method = "Wald") {
  terms <- eval(terms)
  sorted <- function(formula) {
    labels <- attr(stats::terms(formula), "term.labels")
    vapply(strsplit(labels, ":", fixed = TRUE), function(one) paste(sort(one), collapse = ":"), "")
  }
  # regTermTest passes over a term that is not in the model, and tests the rest.
  for (term in setdiff(sorted(terms), sorted(model))) {
    refuse("The model has no term ", quoted(term), ". It has ", quoted(sorted(model)), ".")
  }
  test <- survey_with_options(
    attr(model, "rbridge_recipe")$lonely_psu, survey::regTermTest(model, terms, method = method)
  )
  c(
    statistic = as.double(test$Ftest %||% test$chisq), df = test$df, df_denominator = test$ddf,
    p_value = as.double(test$p)
  )
}

survey_aic <- function(model) {
  survey_with_options(attr(model, "rbridge_recipe")$lonely_psu, stats::AIC(model)[["AIC"]])
}
