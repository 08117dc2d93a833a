# coxph.

survival_coxph <- function(arguments, censored = NULL, transitions = NULL) {
  outcome <- survival_outcome(arguments$formula, arguments$data, censored)
  survival_require_events(outcome$y[, "status"])
  survival_check_used(arguments)
  if (startsWith(outcome$type, "m")) {
    arguments <- multistate_arguments(arguments, outcome, censored, transitions)
  } else if (!is.null(arguments[["istate"]]) || length(transitions)) {
    refuse("istate and transitions are for an outcome with states. Name censored= too.")
  }
  # cox.zph fails on integer weights.
  if (is.integer(arguments[["weights"]])) arguments$weights <- as.double(arguments$weights)
  fit <- sparing_copies(fit_model(quote(survival::coxph), arguments, list(survival::coxph.control)))
  survival_require_events(fit$nevent)
  if (inherits(fit, "coxph.penal")) survival_check_penalised(fit$call)
  survival_describe(survival_with_levels(fit, arguments$data), arguments$data)
}

# coxph keeps a level that no row has, and would predict for it as for the reference.
survival_with_levels <- function(fit, data) {
  used <- if (length(fit$na.action)) -fit$na.action else TRUE
  coded <- unlist(lapply(names(fit$xlevels), function(term) all.vars(str2lang(term))))
  factors <- Filter(is.factor, data[intersect(coded, names(data))])
  attr(fit, "rbridge_levels") <- lapply(factors, function(x) levels(droplevels(x[used])))
  fit
}

# coxph would drop one argument of each of these pairs.
survival_check_used <- function(arguments) {
  has_term <- function(name) length(survival_calls(arguments$formula, name)) > 0L
  n_clusters <- has_term("cluster") + !is.null(arguments[["cluster"]])
  if (n_clusters > 1L) {
    guard("Give a cluster() term or cluster=, not both: R would ignore one.")
  }
  if (n_clusters && isFALSE(arguments[["robust"]])) {
    guard("Clusters only serve robust standard errors. Leave out the clusters or robust=False.")
  }
  if (!is.null(arguments[["tt"]]) && !has_term("tt")) {
    guard("tt= is the function for tt() terms, and the formula has none. Add one, as in tt(age).")
  }
}

survival_check_penalised <- function(call) {
  if (!is.null(call[["cluster"]]) || isTRUE(call[["robust"]])) {
    guard(
      "R has no robust errors for pspline(), frailty() or ridge(). Use ns() for a spline, or ",
      "leave out cluster and robust."
    )
  }
  if (identical(call[["ties"]], "exact")) {
    guard("R takes ties='exact' for 'breslow' in a penalised model. Use 'efron' or 'breslow'.")
  }
}

survival_describe <- function(fit, data) {
  has_states <- inherits(fit, "coxphms")
  estimate <- stats::coef(fit) %||% stats::setNames(numeric(), character())
  labels <- if (has_states) multistate_labels(fit)
  if (has_states) names(estimate) <- paste0(labels$transition, ": ", labels$term)
  covariance <- if (length(estimate)) stats::vcov(fit) else matrix(0, 0L, 0L)
  std_error <- ifelse(is.na(estimate), NA_real_, sqrt(diag(covariance)))
  z <- estimate / std_error
  log_likelihood <- stats::logLik(fit)
  # With tt(), the model's rows are (row, event time) pairs, and with states (row, transition).
  per_row <- if (is.null(attr(fit$terms, "specials")$tt) && !has_states) {
    row_table(fit$na.action, linear_predictor = fit$linear.predictors, residual = fit$residuals)
  }
  concordance <- fit$concordance %||% c(concordance = NA_real_, std = NA_real_)
  columns <- function(code) survival_columns(code, data, environment(fit$terms))
  # A sparse frailty has no part in predictions.
  sparse <- names(fit$pterms)[fit$pterms == 2]
  variables <- term_variables(stats::delete.response(fit$terms))
  variables <- Filter(function(code) !deparse1(code) %in% sparse, variables)
  predictors <- columns(as.expression(variables))
  unstratified <- columns(survival_unstratified(fit$terms))
  formula <- stats::formula(fit)
  # clogit has made its outcome the event of a Surv().
  if (inherits(fit, "clogit")) formula[[2L]] <- formula[[2L]][[3L]]
  model_reply(fit,
    formula = formula_text(formula), labels = labels, states = as.list(fit[["states"]]),
    transitions = if (has_states) multistate_counts(fit),
    coefficients = coefficient_table(
      estimate, std_error,
      p_value = stats::pchisq(z^2, 1, lower.tail = FALSE)
    ),
    covariance = as.data.frame(term_matrix(covariance, names(estimate))),
    tests = survival_global_tests(fit),
    term_tests = if (inherits(fit, "coxph.penal")) survival_term_tests(fit),
    frailty_variance = survival_frailty_variance(fit),
    rows = per_row,
    outcome = as.list(columns(fit$terms[[2L]])),
    predictors = as.list(predictors),
    strata = as.list(setdiff(predictors, unstratified)),
    stats = list(
      n_obs = fit$n, n_dropped = length(fit$na.action), n_events = fit$nevent,
      log_likelihood = as.double(log_likelihood), null_log_likelihood = fit$loglik[1L],
      aic = stats::AIC(log_likelihood), bic = stats::BIC(log_likelihood),
      concordance = concordance[["concordance"]], concordance_std_error = concordance[["std"]]
    )
  )
}

survival_adopted <- function(fit) {
  scope <- environment(fit$terms)
  data <- tryCatch(eval(fit$call$data, scope), error = function(error) NULL)
  data <- if (is.list(data)) data
  variables <- survival_columns(fit$terms, data, scope)
  # A Cox model's frame holds text as factors, but expressions must see new rows' text as text.
  frame <- tryCatch(stats::model.frame(fit), error = function(error) NULL)
  for (name in intersect(variables, names(frame))) {
    if (is.character(eval(as.name(name), data, scope))) frame[[name]] <- as.character(frame[[name]])
  }
  c(survival_describe(fit, data), list(variables = variables, frame = frame))
}

# The right side's terms, less the strata that are in no interaction.
survival_unstratified <- function(terms) {
  terms <- stats::delete.response(terms)
  strata <- attr(terms, "specials")$strata
  if (!length(strata) || any(attr(terms, "factors")[strata, attr(terms, "order") > 1L] > 0)) {
    return(terms)
  }
  others <- term_variables(terms)[-strata]
  right <- Reduce(function(sum, term) call("+", sum, term), others, 1)
  stats::terms(eval(call("~", right), environment(terms)))
}

# What R prints for a penalised model, where a spline or a frailty is tested as a whole.
survival_term_tests <- function(fit) {
  # The penalties' own printing functions expect survival to be attached.
  fit$printfun <- lapply(fit$printfun, function(print_term) {
    if (is.function(print_term) && !exists("coxph.wtest", environment(print_term))) {
      environment(print_term) <- asNamespace("survival")
    }
    print_term
  })
  table <- summary(fit)$coefficients
  data.frame(
    estimate = table[, "coef"], std_error = table[, "se(coef)"], statistic = table[, "Chisq"],
    df = table[, "DF"], p_value = table[, "p"], row.names = distinct_terms(rownames(table))
  )
}

survival_frailty_variance <- function(fit) {
  for (search in fit$history[grepl("^(survival::)?frailty", names(fit$history))]) {
    # `theta` is the value that the search would have tried next.
    tried <- search[["history"]]
    return(unname(if (is.null(tried)) search[["theta"]] else tried[nrow(tried), 1L]))
  }
}

survival_global_tests <- function(fit) {
  # The summary of a penalised model has only this test.
  overview <- if (inherits(fit, "coxph.penal")) {
    statistic <- 2 * diff(fit$loglik)
    df <- sum(fit$df)
    list(logtest = c(statistic, df, stats::pchisq(statistic, df, lower.tail = FALSE)))
  } else if (length(stats::coef(fit))) {
    summary(fit)
  }
  labels <- c(
    logtest = "likelihood ratio", waldtest = "Wald", sctest = "score", robscore = "robust score"
  )
  tests <- overview[intersect(names(labels), names(overview))]
  column <- function(i) vapply(tests, function(test) as.double(test[[i]]), 0, USE.NAMES = FALSE)
  data.frame(
    statistic = column(1L), df = column(2L), p_value = column(3L),
    row.names = unname(labels[names(tests)])
  )
}
