# What stpm2 would get wrong, or fail on without saying why.

# stpm2 drops these rows with a warning, events included.
rstpm2_check_positive <- function(time, name) {
  if (any(time == 0)) {
    refuse(
      "The time ", quoted(name), " is zero in ", sum(time == 0), " of the rows, and the model ",
      "needs its logarithm. Drop those rows, or give them a small time, such as half a day."
    )
  }
}

# Knots stand at quantiles of the event times, so ties can put one on a boundary knot.
rstpm2_check_knots <- function(event_times, df, cure = FALSE) {
  ends <- range(event_times)
  if (ends[1L] == ends[2L]) {
    refuse("All events are at the time ", ends[1L], ". A spline needs at least two event times.")
  }
  outermost <- stats::quantile(event_times, c(1 / df, if (cure) 0.95 else 1 - 1 / df))
  on_boundary <- outermost == ends
  if (df > 1L && any(on_boundary)) {
    at <- ends[on_boundary][1L]
    refuse(
      "A knot falls on the boundary knot, because ", sum(event_times == at), " of the ",
      length(event_times), " events are tied at the time ", at, ". Use fewer knots or finer times."
    )
  }
}

# stpm2 multiplies the spline by as.numeric(x), which would score categories as 1, 2, 3.
rstpm2_check_tvc <- function(arguments) {
  for (name in names(arguments[["tvc"]])) {
    if (nlevels(arguments$data[[name]]) > 2L) {
      refuse(
        "tvc names ", quoted(name), ", whose ", nlevels(arguments$data[[name]]), " categories ",
        "stpm2 would score as 1, 2, 3 and so on. Give tvc a 0/1 column for each category instead."
      )
    }
  }
}

# Starting values come from the events alone, so a level without any is a "new level" to stpm2.
rstpm2_check_factors <- function(predictors, is_event) {
  for (name in names(Filter(is.factor, predictors))) {
    if (startsWith(name, "cluster(")) {
      refuse("stpm2 loses a ", name, " that is text or categorical. Use the argument cluster=.")
    }
    values <- predictors[[name]]
    eventless <- tabulate(values, nlevels(values)) & !tabulate(values[is_event], nlevels(values))
    if (any(eventless)) {
      refuse(
        "The level ", quoted(levels(values)[eventless][1L]), " of ", quoted(name), " has no ",
        "events, so its effect is infinite. Merge it with another level."
      )
    }
  }
}

# Runs `fitting`. An overfitted model comes back as nonsense with convergence code 0; the only
# sign may be a warning from the Cox model that gave the starting values.
rstpm2_checked <- function(fitting) {
  degenerate <- function(cause) {
    refuse("The fit is degenerate: ", cause, ". Use fewer terms or knots.")
  }
  fit <- withCallingHandlers(fitting(),
    warning = function(problem) {
      if (grepl("Ran out of iterations", conditionMessage(problem), fixed = TRUE)) {
        degenerate("the terms order the events almost perfectly, so their effects have no bound")
      }
    },
    error = function(problem) {
      if (grepl("length(init)", conditionMessage(problem), fixed = TRUE)) {
        refuse("init must have one value for each coefficient, the spline's included.")
      }
      if (grepl("missing initial values", conditionMessage(problem), fixed = TRUE)) {
        degenerate("among the events, a term is constant or a combination of the others")
      }
    }
  )
  if (fit@details$convergence != 0L) {
    warning("stpm2 stopped before it converged. Raise maxit in control, or simplify the model.")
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
  if (!fit@args$excess && !fit@interval && any(slope[events] <= 0)) {
    "its hazard is negative at the time of an event"
  }
}
