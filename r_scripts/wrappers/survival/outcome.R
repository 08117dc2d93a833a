# The left side of a survival formula, for survival's functions and rstpm2's.

# Returns the Surv matrix `y`, its `type`, and the expressions for `entry`, `time` and `event`.
# An outcome that is a Surv already has no such expressions. With `censored`, the event's other
# values are states, and `formula` comes back with their order spelt out, from `first` on.
survival_outcome <- function(formula, data, censored = NULL, first = NULL) {
  left <- if (is.call(formula) && length(formula) == 3L) formula[[2L]]
  if (!is.call(left) || !deparse1(left[[1L]]) %in% c("Surv", "survival::Surv")) {
    y <- eval(left, data, asNamespace("survival"))
    if (inherits(y, "Surv") && !startsWith(attr(y, "type"), "m") && is.null(censored)) {
      return(list(y = y, type = attr(y, "type"), formula = formula))
    }
    refuse("The formula must start with Surv(), as in 'Surv(time, event) ~ x'.")
  }
  left[[1L]] <- quote(survival::Surv)
  parts <- as.list(match.call(survival::Surv, left))
  given <- function(part) eval(part, data, asNamespace("survival"))
  type <- given(parts[["type"]]) %||% ""
  codes <- Filter(Negate(is.null), lapply(c("time", "time2", "event"), function(at) parts[[at]]))
  has_event <- length(codes) > 1L && type != "interval2"
  event <- if (has_event) codes[[length(codes)]]
  times <- if (has_event) codes[-length(codes)] else codes
  for (time in times) survival_check_time(given(time), deparse1(time))
  if (!is.null(censored)) {
    if (!has_event || !type %in% c("", "mstate")) {
      refuse("censored= needs the outcome Surv(time, event) or Surv(start, stop, event).")
    }
    levels <- survival_state_levels(given(event), deparse1(event), censored, first)
    left <- as.call(c(quote(Surv), times, call("factor", event, levels), parts["origin"]))
    formula[[2L]] <- left <- left[!vapply(left, is.null, NA)]
  } else if (has_event && type != "interval") {
    survival_check_event(given(event), deparse1(event))
  }
  if (length(times) == 2L) {
    survival_check_order(lapply(times, given), vapply(times, deparse1, ""), type, given(event))
  }
  y <- withCallingHandlers(given(left), warning = function(problem) {
    guard(deparse1(formula[[2L]]), " is not a valid outcome: ", conditionMessage(problem), ".")
  })
  is_counting <- attr(y, "type") == "counting"
  if (!is.null(parts[["origin"]])) {
    times <- lapply(times, function(time) call("-", time, parts[["origin"]]))
  }
  list(
    y = y, type = attr(y, "type"), event = event, entry = if (is_counting) times[[1L]],
    time = times[[1L + is_counting]], formula = formula
  )
}

# Surv takes a factor's first level for censoring, which by default is the first in the alphabet.
survival_state_levels <- function(event, name, censored, first) {
  censored <- as.character(censored)
  known <- levels(as.factor(event))
  if (!censored %in% known) {
    refuse(
      "censored=", quoted(censored), " is no value of ", quoted(name), ", which holds ",
      quoted(utils::head(known, 10L)), ". If no row is censored, add it as an unused category."
    )
  }
  states <- setdiff(levels(factor(event)), censored)
  if (!length(states)) {
    refuse("There are no events: every value of ", quoted(name), " is ", quoted(censored), ".")
  }
  if (!all(nzchar(trimws(states)))) {
    refuse("The event ", quoted(name), " has blank values. Name that state, or make them missing.")
  }
  c(censored, states[order(!states %in% first)])
}

# The difference of two dates is in days. Other durations are in a unit that the caller cannot see.
survival_check_time <- function(time, name) {
  if (!is.numeric(time) && !(inherits(time, "difftime") && units(time) == "days")) {
    guard(
      "The time ", quoted(name), " must be numbers, but is of class ", quoted(class(time)[1L]),
      ". Convert a duration to the unit that you want, as with .dt.days."
    )
  }
}

# With codes 0, 1 and 2, Surv makes the 1s censored and the 0s missing, with only a warning.
survival_check_event <- function(event, name) {
  seen <- sort(unique(event))
  is_binary <- is.logical(event) || is.numeric(event) && (all(seen %in% 0:1) || all(seen %in% 1:2))
  if (!is_binary) {
    guard(
      "The event ", quoted(name), " must be binary (0 and 1, booleans, or 1 and 2 with 2 for the ",
      "event), but holds ", if (is_categorical(event)) "the categories ",
      quoted(utils::head(seen, 6L)), ". Say which value is the event, by a comparison with ==. ",
      "For several kinds of event, give coxph or survfit the value that means censored=."
    )
  }
}

# Surv turns these rows into missing values.
survival_check_order <- function(times, names, type, event) {
  bad <- switch(type,
    interval = times[[1L]] > times[[2L]] & event == 3,
    interval2 = times[[1L]] > times[[2L]],
    times[[1L]] >= times[[2L]]
  )
  if (any(bad, na.rm = TRUE)) {
    first <- which(bad)[1L]
    guard(
      quoted(names[1L]), " must come before ", quoted(names[2L]), ", but does not in ",
      sum(bad, na.rm = TRUE), " rows (", times[[1L]][first], " and ", times[[2L]][first], "). ",
      "Correct those rows, or drop them."
    )
  }
}

# Without events coxph gives missing coefficients, and stpm2 an error that names no cause.
survival_require_events <- function(status) {
  if (!any(status > 0, na.rm = TRUE)) {
    guard("There are no events in the rows without missing values: every time is censored.")
  }
}

# The estimate as a step function from 1, thinned to what a picture can show.
survival_kaplan_meier <- function(y, weights, most = 500L) {
  one_group <- structure(rep(1L, nrow(y)), levels = "all", class = "factor")
  curve <- survival::survfitKM(one_group, y, weights, se.fit = FALSE, robust = FALSE)
  steps <- unique(c(which(curve$n.event > 0), length(curve$time)))
  steps <- steps[unique(round(seq(1L, length(steps), length.out = most)))]
  start <- if (attr(y, "type") == "counting") min(y[, 1L]) else 0
  data.frame(time = c(start, curve$time[steps]), survival = c(1, curve$surv[steps]))
}
