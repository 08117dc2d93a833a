# The second stage: a Royston-Parmar model on the scores.
# A baseline is one vector, the spline's coefficients and then its knots in log time, so that
# hundreds of bootstrap models can be kept, and none of stpm2's standard errors is.

pls_spline_degenerate <- function(cause) {
  refuse("The fit is degenerate: ", cause, ". Use fewer components or knots.")
}

# Runs `fitting`, which returns a list with the scores' `effects`.
pls_spline_bounded <- function(fitting, scores) {
  unbounded <- "the scores order the events almost perfectly, so their effects have no bound"
  suspect <- FALSE
  fit <- withCallingHandlers(fitting(), warning = function(problem) {
    text <- conditionMessage(problem)
    if (grepl("Ran out of iterations", text, fixed = TRUE)) pls_spline_degenerate(unbounded)
    if (!grepl("may be infinite", text, fixed = TRUE)) pls_spline_degenerate(trimws(text))
    suspect <<- TRUE
    tryInvokeRestart("muffleWarning")
  })
  # coxph also says "may be infinite" of a coefficient that is all but zero.
  if (anyNA(fit$effects) || suspect && diff(range(scores %*% fit$effects)) > 10) {
    pls_spline_degenerate(unbounded)
  }
  fit
}

pls_spline_second_stage <- function(scores, y, scale, knots) {
  rstpm2_check_knots(y[y[, "status"] == 1, "time"], knots + 1L)
  n_parameters <- ncol(scores) + knots + 2L
  if (sum(y[, "status"]) < n_parameters) {
    pls_spline_degenerate(paste(n_parameters, "parameters for", sum(y[, "status"]), "events"))
  }
  data <- data.frame(time = y[, "time"], event = y[, "status"], score = scores)
  arguments <- list(
    formula = stats::reformulate(names(data)[-(1:2)], quote(Surv(time, event))),
    data = data, df = knots + 1,
    link.type = c(hazard = "PH", odds = "PO", normal = "probit")[[scale]]
  )
  attributes(arguments$formula) <- NULL
  model <- pls_spline_bounded(function() {
    fit <- rstpm2_checked(function() {
      fit_model(quote(rstpm2::stpm2), arguments, dots = list(rstpm2::gsm), libraries = "survival")
    })
    of_scores <- 1L + seq_len(ncol(scores))
    spline <- attr(fit@terms, "predvars")[[ncol(scores) + 3L]]
    list(
      effects = unname(fit@coef[of_scores]),
      baseline = unname(c(fit@coef[-of_scores], sort(c(spline$Boundary.knots, spline$knots)))),
      log_likelihood = as.double(stats4::logLik(fit)), aic = stats4::AIC(fit),
      bic = stats4::BIC(fit)
    )
  }, scores)
  pls_spline_check_rising(model$baseline)
  model
}

# stpm2 keeps the hazard positive at the observed times only, and predictions go beyond them.
pls_spline_check_rising <- function(baseline) {
  ends <- baseline[length(baseline) * c(0.5, 1) + c(1L, 0L)]
  between <- exp(seq(ends[1L], ends[2L], length.out = 200L))
  if (any(pls_spline_baseline(baseline, between)$slope <= 0)) {
    pls_spline_degenerate("its hazard is negative for a while, so that survival would rise")
  }
}

# The spline's columns at the times, then a `step` later and earlier in log time.
pls_spline_columns <- function(baseline, times, step) {
  size <- length(baseline) / 2L
  knots <- baseline[-seq_len(size)]
  rstpm2::nsx(
    c(log(times), log(times) + step, log(times) - step),
    knots = knots[-c(1L, size)], Boundary.knots = knots[c(1L, size)]
  )
}

# The spline, and its derivative in time, taken as rstpm2 takes it.
pls_spline_baseline <- function(baseline, times, step = .Machine$double.eps^(1 / 3)) {
  basis <- pls_spline_columns(baseline, times, step)
  values <- matrix(baseline[1L] + basis %*% baseline[1L + seq_len(ncol(basis))], ncol = 3L)
  list(value = values[, 1L], slope = (values[, 2L] - values[, 3L]) / (2 * step * times))
}

# The same as matrices, with a column for each of the spline's coefficients.
pls_spline_basis <- function(baseline, times, step = .Machine$double.eps^(1 / 3)) {
  basis <- unname(cbind(1, pls_spline_columns(baseline, times, step)))
  part <- function(number) basis[number * length(times) + seq_along(times), , drop = FALSE]
  list(value = part(0L), slope = (part(1L) - part(2L)) / (2 * step * times))
}

# "hazard" or "cumhaz", with a row for each time and a column for each risk score.
pls_spline_curves <- function(baseline, risk, times, scale, type) {
  spline <- pls_spline_baseline(baseline, replace(times, times == 0, 1))
  eta <- outer(spline$value, as.vector(risk), `+`)
  eta[times == 0, !is.na(risk)] <- -Inf
  pls_spline_link(eta, scale, type) * if (type == "hazard") spline$slope else 1
}

# From the model's scale to the cumulative hazard, or for "hazard" to its derivative in `eta`.
pls_spline_link <- function(eta, scale, type) {
  cumulative <- switch(scale,
    hazard = exp(eta),
    odds = -stats::plogis(-eta, log.p = TRUE),
    normal = -stats::pnorm(-eta, log.p = TRUE)
  )
  if (type == "cumhaz") {
    return(cumulative)
  }
  switch(scale,
    hazard = cumulative,
    odds = stats::plogis(eta),
    normal = exp(stats::dnorm(eta, log = TRUE) + cumulative)
  )
}

# Figure 6 runs on for half as long again as the follow-up.
pls_spline_figure_times <- function(y) {
  max(y[, "time"]) * (0:90) / 60
}

pls_spline_fit <- function(x, outcome, settings, scale, knots, validate) {
  y <- pls_spline_surv(outcome)
  stage <- pls_spline_first_stage(x, y, settings, validate = validate)
  model <- pls_spline_second_stage(stage$scores, y, scale, knots)
  times <- pls_spline_figure_times(y)
  z <- pls_spline_standardise(x, stage$scaling)
  list(
    terms = data.frame(
      estimate = as.vector(stage$projection %*% model$effects),
      correlation = pls_spline_statistics(z, y, settings$response)
    ),
    components = data.frame(effect = model$effects, x_explained = stage$explained),
    scores = stage$scores, baseline = model$baseline,
    curve = data.frame(
      time = times, cumhaz = pls_spline_curves(model$baseline, 0, times, scale, "cumhaz")
    ),
    validation = stage$validation$table,
    stats = c(
      model[c("log_likelihood", "aic", "bic")],
      cv_concordance = stage$validation$concordance %||% NA_real_
    )
  )
}

# The first row of `effects` and of `baselines` is the fit's; any others are the bootstrap's.
pls_spline_predict <- function(newdata, levels, scaling, effects, baselines, scale, type,
                               times = NULL, level = NULL) {
  z <- pls_spline_new_rows(newdata, levels, scaling)
  if (is.null(times)) {
    return(data.frame(estimate = as.vector(z %*% effects[1L, ])))
  }
  rate <- if (type == "surv") "cumhaz" else type
  # A few rows at a time, since each has a value for every time and every model.
  size <- max(1, 5e6 %/% (length(times) * nrow(effects)))
  parts <- lapply(split(seq_len(nrow(z)), (seq_len(nrow(z)) - 1L) %/% size), function(rows) {
    risks <- tcrossprod(z[rows, , drop = FALSE], effects)
    values <- do.call(cbind, lapply(seq_len(nrow(effects)), function(i) {
      as.vector(pls_spline_curves(baselines[i, ], risks[, i], times, scale, rate))
    }))
    pls_spline_limits(values, if (type == "surv") function(h) exp(-h) else identity, level)
  })
  do.call(rbind, c(unname(parts), make.row.names = FALSE))
}

# Limits are centred on the estimate, on the log scale of the hazard or cumulative hazard.
# Refits shrink differently from the fit, so their percentiles often leave the estimate out.
pls_spline_limits <- function(values, shown, level) {
  if (is.null(level)) {
    return(data.frame(estimate = shown(values[, 1L])))
  }
  refits <- values[, -1L, drop = FALSE]
  row_sds <- function(x) sqrt(rowSums((x - rowMeans(x))^2) / (ncol(x) - 1L))
  margin <- stats::qnorm((1 + level) / 2) * row_sds(log(pmax(refits, .Machine$double.xmin)))
  ends <- lapply(c(-1, 1), function(sign) shown(values[, 1L] * exp(sign * margin)))
  data.frame(
    estimate = shown(values[, 1L]), std_error = row_sds(shown(refits)),
    conf_low = do.call(pmin, ends), conf_high = do.call(pmax, ends)
  )
}
