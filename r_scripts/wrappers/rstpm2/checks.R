# What stpm2 would get wrong, or fail on without saying why.

# stpm2 drops these rows with a warning, events included.
rstpm2_check_range <- function(time, name) {
  for (bad in utils::head(time[which(time < 0 | is.infinite(time))], 1L)) {
    guard(
      "The time ", quoted(name), " must not be negative or infinite, but holds ", bad,
      ". Correct those rows, or count time from an earlier origin."
    )
  }
}

rstpm2_check_positive <- function(time, name) {
  rstpm2_check_range(time, name)
  if (any(time == 0)) {
    guard(
      "The time ", quoted(name), " is zero in ", sum(time == 0), " of the rows, and the model ",
      "needs its logarithm. Drop those rows, or give them a small time, such as half a day."
    )
  }
}

# Knots stand at quantiles of the event times, so ties can put one on a boundary knot.
rstpm2_check_knots <- function(event_times, df, cure = FALSE) {
  ends <- range(event_times)
  if (ends[1L] == ends[2L]) {
    guard("All events are at the time ", ends[1L], ". A spline needs at least two event times.")
  }
  outermost <- stats::quantile(event_times, c(1 / df, if (cure) 0.95 else 1 - 1 / df))
  on_boundary <- outermost == ends
  if (df > 1L && any(on_boundary)) {
    at <- ends[on_boundary][1L]
    guard(
      "A knot falls on the boundary knot, because ", sum(event_times == at), " of the ",
      length(event_times), " events are tied at the time ", at, ". Use fewer knots or finer times."
    )
  }
}

# stpm2 multiplies the spline by as.numeric(x), which would score categories as 1, 2, 3.
rstpm2_check_tvc <- function(arguments) {
  instead <- "Give tvc a 0/1 column for each category instead."
  for (name in names(arguments[["tvc"]])) {
    if (is.character(arguments$data[[name]])) {
      guard("tvc cannot take ", quoted(name), ", which an expression reads as text. ", instead)
    }
    if (nlevels(arguments$data[[name]]) > 2L) {
      guard(
        "tvc names ", quoted(name), ", whose ", nlevels(arguments$data[[name]]), " categories ",
        "stpm2 would score as 1, 2, 3 and so on. ", instead
      )
    }
  }
}

# Starting values come from the events alone, so a level without any is a "new level" to stpm2.
rstpm2_check_factors <- function(predictors, is_event) {
  for (name in names(Filter(is_categorical, predictors))) {
    values <- as.factor(predictors[[name]])
    eventless <- tabulate(values, nlevels(values)) & !tabulate(values[is_event], nlevels(values))
    if (any(eventless)) {
      guard(
        "The level ", quoted(levels(values)[eventless][1L]), " of ", quoted(name), " has no ",
        "events, so its effect is infinite. Merge it with another level."
      )
    }
  }
}

# What stpm2's likelihood, or its gradient, leaves out or gets wrong in these combinations.
# `model` is a fit's `args`, or the same entries before there is a fit.
rstpm2_check_likelihood <- function(model) {
  is_weighted <- any(model$wt != 1)
  has_offset <- any(model$offset != 0)
  frailty <- if (model$frailty) model$RandDist else "none"
  is_copula <- isTRUE(model$copula)
  faults <- list(
    list(
      model$interval && model$excess, "bhazard with interval or left censoring",
      "Give exact or right-censored times."
    ),
    list(
      model$interval && (model$frailty || is_copula), "a frailty with interval or left censoring",
      "Use cluster= with robust=True."
    ),
    list(
      frailty == "Gamma" && (is_weighted || model$excess), "weights or bhazard in a gamma frailty",
      "Use rand_dist='LogN', or robust=True."
    ),
    # With a gamma frailty only the gradient lacks the offset, and Nelder-Mead does not use that.
    list(
      has_offset && (frailty == "LogN" || frailty == "Gamma" && model$optimiser != "NelderMead"),
      "an offset in a frailty model", "Fit it as an ordinary term, or use robust=True."
    ),
    list(
      frailty == "LogN" && model$delayed && !model$recurrent,
      "delayed entry with a log-normal frailty",
      "Use the gamma frailty, or r_args={'recurrent': True} for repeated events."
    ),
    list(
      is_copula && (is_weighted || model$excess), "weights or bhazard in a copula",
      "Use robust=True in place of the copula."
    ),
    list(model$frailty && model$robust, "robust=True with a frailty", "Choose one of them."),
    list(
      model$link == "AH" && has_offset, "an offset with link_type='AH'",
      "Give a known part of the hazard as bhazard."
    )
  )
  for (fault in Filter(function(fault) fault[[1L]], faults)) {
    guard("rstpm2 ignores or miscalculates ", fault[[2L]], ". ", fault[[3L]])
  }
}

# What stpm2 would leave out of the model when it is given the splines' formulas.
rstpm2_check_splines <- function(arguments) {
  splines <- arguments[intersect(c("smooth.formula", "tvc.formula"), names(arguments))]
  if (length(unlist(lapply(splines, survival_calls, "offset")))) {
    guard("rstpm2 ignores an offset in the spline formulas. Put it in the model's formula.")
  }
  if (is.null(splines$smooth.formula)) {
    return()
  }
  if (isTRUE(arguments[["cure"]]) && !grepl("cure = ", deparse1(splines$smooth.formula))) {
    guard("rstpm2 ignores cure=True with smooth_formula. Write nsx(..., cure=TRUE) in it.")
  }
  kept <- c(unlist(lapply(splines, all.vars)), names(arguments[["tvc"]]))
  lost <- setdiff(survival_columns(arguments$formula[[3L]], arguments$data), kept)
  if (identical(arguments[["link.type"]], "AH") && length(lost)) {
    guard(
      "With link_type='AH', smooth_formula is the whole model, so ", quoted(lost), " would be ",
      "left out. Add each there, times the time, as in x:time."
    )
  }
}

rstpm2_smoothers <- function() c("s", "te", "ti", "t2")

rstpm2_check_penalised <- function(arguments) {
  splines <- arguments[intersect(c("smooth.formula", "tvc.formula"), names(arguments))]
  smooths <- unlist(lapply(splines, survival_calls, rstpm2_smoothers()))
  # This would abort R.
  if (!is.null(splines$smooth.formula) && !length(c(smooths, arguments[["tvc"]]))) {
    refuse("smooth_formula needs a penalised term, such as s(log(time)). Otherwise use stpm2.")
  }
  for (name in intersect(c("df", "cure"), names(arguments))) {
    guard("pstpm2 ignores ", name, ". Use stpm2, or shape the spline with smooth_formula.")
  }
  # pstpm2 removes the column's own term, and mgcv centres the smooth of each category.
  for (name in names(Filter(Negate(is.numeric), arguments$data[names(arguments[["tvc"]])]))) {
    guard(
      "tvc names ", quoted(name), ", which is not a number, and pstpm2 would lose its main ",
      "effect. Give tvc a 0/1 column for each category instead."
    )
  }
}

# pstpm2 forms its own sandwich, from the scores of single right-censored rows.
rstpm2_check_sandwich <- function(model, has_clusters) {
  left_out <- c(
    clusters = has_clusters, `delayed entry` = model$delayed,
    `interval censoring` = model$interval, `an offset` = any(model$offset != 0)
  )
  for (name in if (model$robust) names(which(left_out))) {
    guard("pstpm2's robust standard errors ignore ", name, ". Use stpm2, or leave out robust.")
  }
}

# bbmle matches coefficients by name, and so garbles those that R names alike.
rstpm2_distinguish <- function(fit) {
  if (anyDuplicated(names(fit@coef)) && departs("own likelihood for terms named alike")) {
    fit@min <- fit@minuslogl(fit@coef)
    names(fit@coef) <- distinct_terms(names(fit@coef))
    fit@fullcoef <- fit@coef
    fit@vcov <- term_matrix(fit@vcov, names(fit@coef))
  }
  fit
}

# Runs `fitting`. An overfitted model comes back as nonsense with convergence code 0; the only
# sign may be a warning from the Cox model that gave the starting values.
rstpm2_checked <- function(fitting) {
  degenerate <- function(cause) {
    guard("The fit is degenerate: ", cause, ". Use fewer terms or knots.")
  }
  fit <- withCallingHandlers(rstpm2_distinguish(fitting()),
    warning = function(problem) {
      if (grepl("Ran out of iterations", conditionMessage(problem), fixed = TRUE)) {
        degenerate("the terms order the events almost perfectly, so their effects have no bound")
      }
    },
    error = function(problem) {
      if (grepl("missing initial values", conditionMessage(problem), fixed = TRUE)) {
        degenerate("among the events, a term is constant or a combination of the others")
      }
    }
  )
  if (fit@details$convergence != 0L) {
    warning(
      "stpm2 stopped before it converged, and it ignores maxit. Fit again with these estimates ",
      "as init, or simplify the model."
    )
  } else if (length(cause <- rstpm2_fault(fit))) {
    degenerate(cause)
  }
  fit
}

rstpm2_fault <- function(fit) {
  if (!all(is.finite(c(fit@min, fit@coef, fit@vcov)))) {
    return("its likelihood or its covariance is not finite")
  }
  if (any(diag(fit@vcov) <= 0)) {
    return("it stopped at a point that is not a maximum of the likelihood")
  }
  # stpm2 only penalises a negative hazard, and reports the penalised value as the likelihood.
  slope <- fit@xd %*% fit@coef[seq_len(ncol(fit@xd))]
  # A cure model's hazard is zero at the last event by design.
  events <- fit@args$event == 1
  events <- events & fit@args$time < max(fit@args$time[events])
  if (!fit@args$excess && !fit@args$interval && any(slope[events] <= 0)) {
    "its hazard is negative at the time of an event"
  }
}
