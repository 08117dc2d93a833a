# coxph.

survival_coxph <- function(arguments) {
  outcome <- survival_outcome(arguments$formula, arguments$data)
  survival_require_events(outcome$y[, "status"])
  fit <- fit_model(quote(survival::coxph), arguments, dots = list(survival::coxph.control))
  survival_require_events(fit$nevent)
  # coxph keeps a level that no row has, and would predict for it as for the reference.
  used <- if (length(fit$na.action)) -fit$na.action else TRUE
  factors <- Filter(is.factor, arguments$data)
  attr(fit, "rbridge_levels") <- lapply(factors, function(x) levels(droplevels(x[used])))
  survival_describe(fit)
}

survival_describe <- function(fit) {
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
  c(model_entries(fit), list(
    formula = formula_text(stats::formula(fit)),
    coefficients = coefficient_table(
      estimate, std_error,
      p_value = stats::pchisq(z^2, 1, lower.tail = FALSE)
    ),
    covariance = as.data.frame(covariance),
    tests = survival_global_tests(fit),
    rows = per_row,
    outcome = as.list(all.vars(fit$terms[[2L]])),
    predictors = as.list(setdiff(all.vars(stats::delete.response(fit$terms)), "pi")),
    stats = list(
      n_obs = fit$n, n_dropped = length(fit$na.action), n_events = fit$nevent,
      log_likelihood = as.double(log_likelihood), null_log_likelihood = fit$loglik[1L],
      aic = stats::AIC(log_likelihood), bic = stats::BIC(log_likelihood),
      concordance = concordance[["concordance"]], concordance_std_error = concordance[["std"]]
    )
  ))
}

survival_adopted <- function(fit) {
  c(survival_describe(fit), list(variables = all.vars(fit$terms)))
}

survival_global_tests <- function(fit) {
  # The summary of a penalised model has only this test, and fails unless survival is attached.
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

survival_check_new <- function(model, newdata) {
  if (!is.null(attr(model$terms, "specials")$tt)) {
    refuse("R cannot predict from a model with a tt() term.")
  }
  seen <- attr(model, "rbridge_levels")
  check_levels(newdata, seen[intersect(names(seen), names(newdata))])
  check_levels(newdata, model$xlevels, asNamespace("survival"))
}

survival_predict <- function(model, newdata, type, reference = "strata", level = NULL) {
  survival_check_new(model, newdata)
  if (is.null(level)) {
    predicted <- stats::predict(model, newdata, type = type, reference = reference)
    return(data.frame(prediction = unname(predicted)))
  }
  link <- stats::predict(model, newdata, type = "lp", reference = reference, se.fit = TRUE)
  interval_table(
    link$fit, link$se.fit, level,
    family = if (type == "risk") list(linkinv = exp, mu.eta = exp)
  )
}

survival_complete_rows <- function(terms, newdata) {
  frame <- stats::model.frame(stats::delete.response(terms), newdata, na.action = stats::na.pass)
  if (ncol(frame)) stats::complete.cases(frame) else rep(TRUE, nrow(newdata))
}

# A row for each row of `newdata` and each time. survfit would drop incomplete rows unannounced.
survival_curves <- function(model, newdata, level, times = NULL) {
  survival_check_new(model, newdata)
  times <- times %||% sort(unique(model$y[model$y[, "status"] == 1, ncol(model$y) - 1L]))
  complete <- which(survival_complete_rows(model$terms, newdata))
  sources <- c(estimate = "surv", std_error = "std.err", conf_low = "lower", conf_high = "upper")
  values <- lapply(sources, function(source) matrix(NA_real_, length(times), nrow(newdata)))
  # survfit holds every row's curve at every observed time.
  for (rows in split(complete, seq_along(complete) %/% max(1, 2e6 %/% model$n))) {
    curves <- if (ncol(newdata)) {
      survival::survfit(model, newdata[rows, , drop = FALSE], conf.int = level)
    } else {
      survival::survfit(model, conf.int = level)
    }
    sorted <- sort(unique(times))
    at <- summary(curves, times = sorted, extend = TRUE)
    for (name in names(sources)) {
      by_row <- matrix(at[[sources[[name]]]], length(sorted))
      values[[name]][, rows] <- by_row[match(times, sorted), ]
    }
  }
  list(times = I(times), table = data.frame(lapply(values, as.vector)))
}

survival_baseline_hazard <- function(model, centered) {
  table <- survival::basehaz(model, centered = centered)
  data.frame(
    stratum = as.character(table$strata %||% "all"), time = table$time,
    cumulative_hazard = table$hazard
  )
}

survival_zph <- function(model, transform) {
  table <- survival::cox.zph(model, transform = transform)$table
  data.frame(statistic = table[, "chisq"], df = table[, "df"], p_value = table[, "p"])
}

survival_residuals <- function(model, type) {
  values <- as.matrix(stats::residuals(model, type = type))
  labels <- if (type %in% c("martingale", "deviance")) type else names(stats::coef(model))
  columns <- stats::setNames(lapply(seq_along(labels), function(i) values[, i]), labels)
  if (!endsWith(type, "sch") && type != "schoenfeld") {
    return(do.call(row_table, c(list(model$na.action), columns)))
  }
  list(times = I(as.double(rownames(values))), table = do.call(row_table, c(list(NULL), columns)))
}
