# coxph.

survival_coxph <- function(arguments) {
  outcome <- survival_outcome(arguments$formula, arguments$data)
  survival_require_events(outcome$y[, "status"])
  survival_check_used(arguments)
  # cox.zph fails on integer weights.
  if (is.integer(arguments[["weights"]])) arguments$weights <- as.double(arguments$weights)
  fit <- sparing_copies(fit_model(quote(survival::coxph), arguments, list(survival::coxph.control)))
  survival_require_events(fit$nevent)
  if (inherits(fit, "coxph.penal")) survival_check_penalised(fit$call)
  # coxph keeps a level that no row has, and would predict for it as for the reference.
  used <- if (length(fit$na.action)) -fit$na.action else TRUE
  coded <- unlist(lapply(names(fit$xlevels), function(term) all.vars(str2lang(term))))
  factors <- Filter(is.factor, arguments$data[intersect(coded, names(arguments$data))])
  attr(fit, "rbridge_levels") <- lapply(factors, function(x) levels(droplevels(x[used])))
  survival_describe(fit, arguments$data)
}

# coxph would drop one argument of each of these pairs.
survival_check_used <- function(arguments) {
  has_term <- function(name) length(survival_calls(arguments$formula, name)) > 0L
  n_clusters <- has_term("cluster") + !is.null(arguments[["cluster"]])
  if (n_clusters > 1L) {
    refuse("Give a cluster() term or cluster=, not both: R would ignore one.")
  }
  if (n_clusters && isFALSE(arguments[["robust"]])) {
    refuse("Clusters only serve robust standard errors. Leave out the clusters or robust=False.")
  }
  if (!is.null(arguments[["tt"]]) && !has_term("tt")) {
    refuse("tt= is the function for tt() terms, and the formula has none. Add one, as in tt(age).")
  }
}

survival_check_penalised <- function(call) {
  if (!is.null(call[["cluster"]]) || isTRUE(call[["robust"]])) {
    refuse(
      "R has no robust errors for pspline(), frailty() or ridge(). Use ns() for a spline, or ",
      "leave out cluster and robust."
    )
  }
  if (identical(call[["ties"]], "exact")) {
    refuse("R takes ties='exact' for 'breslow' in a penalised model. Use 'efron' or 'breslow'.")
  }
}

survival_describe <- function(fit, data) {
  if (inherits(fit, "coxphms")) {
    refuse("Multi-state models have no typed result. Use rb.call or a workspace.")
  }
  estimate <- stats::coef(fit) %||% stats::setNames(numeric(), character())
  covariance <- if (length(estimate)) stats::vcov(fit) else matrix(0, 0L, 0L)
  std_error <- ifelse(is.na(estimate), NA_real_, sqrt(diag(covariance)))
  z <- estimate / std_error
  log_likelihood <- stats::logLik(fit)
  # With tt(), the model's rows are (row, event time) pairs.
  per_row <- if (is.null(attr(fit$terms, "specials")$tt)) {
    row_table(fit$na.action, linear_predictor = fit$linear.predictors, residual = fit$residuals)
  }
  concordance <- fit$concordance %||% c(concordance = NA_real_, std = NA_real_)
  columns <- function(code) survival_columns(code, data, environment(fit$terms))
  # A sparse frailty has no part in predictions.
  sparse <- names(fit$pterms)[fit$pterms == 2]
  variables <- as.list(attr(stats::delete.response(fit$terms), "variables"))[-1L]
  variables <- Filter(function(code) !deparse1(code) %in% sparse, variables)
  predictors <- columns(as.expression(variables))
  unstratified <- columns(survival_unstratified(fit$terms))
  model_reply(fit,
    formula = formula_text(stats::formula(fit)),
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
  others <- as.list(attr(terms, "variables"))[-1L][-strata]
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

survival_check_new <- function(model, newdata, has_strata) {
  if (!is.null(attr(model$terms, "specials")$tt)) {
    refuse("R cannot predict from a tt() term. Split the follow-up, as Surv(start, stop, event).")
  }
  seen <- attr(model, "rbridge_levels")
  check_levels(newdata, seen[intersect(names(seen), names(newdata))])
  coded <- model$xlevels
  if (!has_strata) coded[survival::untangle.specials(model$terms, "strata")$vars] <- NULL
  check_levels(newdata, coded, environment(model$terms))
}

survival_predict <- function(model, newdata, type, reference = "strata", level = NULL,
                             has_strata = TRUE) {
  survival_check_new(model, newdata, has_strata)
  if (type %in% c("expected", "survival")) {
    expected <- survival_expected(model, newdata)
    return(data.frame(prediction = if (type == "survival") exp(-expected) else expected))
  }
  if (is.null(level)) {
    predicted <- stats::predict(model, newdata, type = type, reference = reference)
    return(data.frame(prediction = unname(predicted)))
  }
  # R's own standard error of a risk is this one times the risk's square root, not times the risk.
  link <- stats::predict(model, newdata, type = "lp", reference = reference, se.fit = TRUE)
  interval_table(
    link$fit, link$se.fit, level,
    family = if (type == "risk") list(linkinv = exp, mu.eta = exp)
  )
}

survival_expected <- function(model, newdata) {
  # With only a frailty, R would answer for the fitted rows.
  if (!length(model$coefficients)) {
    refuse("R has no expected counts for new rows without a coefficient. Use survival_curves.")
  }
  model$coefficients[is.na(model$coefficients)] <- 0
  offset <- 0
  # R adds a new row's offset to its risk, where it belongs in the exponent.
  if (!is.null(attr(model$terms, "offset"))) {
    frame <- stats::model.frame(model$terms, newdata, na.action = stats::na.pass)
    offset <- stats::model.offset(frame)
    attr(model$terms, "offset") <- NULL
  }
  expected <- unname(stats::predict(model, newdata, type = "expected")) * exp(offset)
  # R expects no events of a row whose stratum is missing.
  for (term in survival::untangle.specials(model$terms, "strata")$vars) {
    expected[is.na(eval(str2lang(term), newdata, environment(model$terms)))] <- NA_real_
  }
  expected
}

# A row for each row of `newdata` and each time; without `has_strata`, in each stratum too.
survival_curves <- function(model, newdata, level, times = NULL, has_strata = TRUE) {
  survival_check_new(model, newdata, has_strata)
  if (!is.null(model[["frail"]]) && ncol(newdata)) {
    refuse("R has no curves for new rows of a frailty model. Use baseline_hazard, or stpm2.")
  }
  y <- model[["y"]] %||% stats::model.response(stats::model.frame(model))
  times <- times %||% sort(unique(y[y[, "status"] == 1, ncol(y) - 1L]))
  sorted <- sort(unique(times))
  # survfit would drop incomplete rows unannounced.
  terms <- if (has_strata) model$terms else survival_unstratified(model$terms)
  complete <- seq_len(nrow(newdata))
  if (ncol(newdata)) complete <- complete[survival_complete_rows(terms, newdata)]
  strata <- if (!has_strata) levels(droplevels(survival_strata(model, stats::model.frame(model))))
  sources <- c(estimate = "surv", std_error = "std.err", conf_low = "lower", conf_high = "upper")
  shape <- c(length(times), max(1L, length(strata)), nrow(newdata))
  values <- lapply(sources, function(source) array(NA_real_, shape))
  # survfit fails on new rows if the model has nothing but strata.
  has_effects <- ncol(newdata) && length(all.vars(survival_unstratified(model$terms)))
  # survfit holds every row's curve at every observed time.
  for (rows in split(complete, seq_along(complete) %/% max(1, 2e6 %/% model$n))) {
    part <- newdata[rows, , drop = FALSE]
    curves <- if (has_effects) {
      survival::survfit(model, part, conf.int = level)
    } else {
      survival::survfit(model, conf.int = level)
    }
    at <- summary(curves, times = sorted, extend = TRUE)
    own <- if (has_strata) survival_own_curves(model, part, curves) else TRUE
    for (name in names(sources)) {
      by_curve <- matrix(at[[sources[[name]]]], length(sorted))
      values[[name]][, , rows] <- by_curve[match(times, sorted), own]
    }
  }
  list(times = I(times), strata = as.list(strata), table = data.frame(lapply(values, as.vector)))
}

survival_strata <- function(model, frame) {
  terms <- survival::untangle.specials(model$terms, "strata")$vars
  if (length(terms) == 1L) frame[[terms]] else survival::strata(frame[terms], shortlabel = TRUE)
}

# survfit cannot read an expression such as strata(age > 60), and then gives every stratum's curve.
survival_own_curves <- function(model, newdata, curves) {
  if (is.null(curves$strata) || identical(names(curves$strata), rownames(newdata))) {
    return(TRUE)
  }
  frame <- stats::model.frame(stats::delete.response(model$terms), newdata, xlev = model$xlevels)
  own <- match(as.character(survival_strata(model, frame)), names(curves$strata))
  own + (seq_along(own) - 1L) %% NCOL(curves$surv) * length(curves$strata)
}

survival_baseline_hazard <- function(model, centered) {
  table <- survival::basehaz(model, centered = centered)
  data.frame(
    stratum = as.character(table$strata %||% "all"), time = table$time,
    cumulative_hazard = table$hazard, stringsAsFactors = FALSE
  )
}

survival_zph <- function(model, transform) {
  table <- survival::cox.zph(model, transform = transform)$table
  data.frame(statistic = table[, "chisq"], df = table[, "df"], p_value = table[, "p"])
}

survival_residuals <- function(model, type) {
  values <- as.matrix(stats::residuals(model, type = type))
  labels <- if (type %in% c("martingale", "deviance")) type else names(stats::coef(model))
  columns <- lapply(seq_along(labels), function(i) values[, i])
  names(columns) <- distinct_terms(labels)
  if (!endsWith(type, "sch") && type != "schoenfeld") {
    return(do.call(row_table, c(list(model$na.action), columns)))
  }
  list(times = I(as.double(rownames(values))), table = do.call(row_table, c(list(NULL), columns)))
}
