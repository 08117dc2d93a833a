# The arguments in the form that stpm2 reads rightly.

# stpm2 reads Surv's arguments by position, cannot expand a dot, and finds weights only among the
# columns. It differentiates by the time column, so that Surv(days / 365.25, event) shifts the
# log-likelihood. So each part of the outcome gets a plain column, and incomplete rows go first.
rstpm2_prepare <- function(arguments, per_row) {
  data <- arguments$data
  outcome <- survival_outcome(arguments$formula, data)
  if (is.null(outcome$time)) {
    refuse("stpm2 needs the time's column, so spell the outcome out as Surv(time, event).")
  }
  formula <- eval(arguments$formula, asNamespace("rstpm2"))
  if ("." %in% all.vars(formula)) {
    formula <- stats::formula(stats::terms(formula, data = data, simplify = TRUE))
  }
  # stpm2 drops these terms by a position that can be another term's, so they become arguments.
  for (name in c("weights", "cluster", "bhazard")) {
    terms <- if (name != "weights") survival_calls(formula, name)
    given <- c(lapply(terms, `[[`, 2L), arguments[intersect(name, names(arguments))])
    if (length(given) + length(per_row[intersect(name, names(per_row))]) > 1L) {
      refuse("Give ", name, " once, as a term or as an argument: R would ignore the others.")
    }
    for (code in given) {
      is_column <- is.character(code) && length(code) == 1L
      per_row[[name]] <- eval(if (is_column) as.name(code) else code, data, environment(formula))
    }
    offsets <- survival_calls(formula, c("offset", name))
    if (length(terms) && offsets[[1L]][[1L]] == "offset") note_departure("terms fitted as written")
    for (term in terms) formula <- stats::update(formula, bquote(. ~ . - .(term)))
  }
  # stpm2 would tell these apart by their first 15 digits.
  if (is.double(per_row$cluster)) {
    if (anyDuplicated(as.character(unique(per_row$cluster)))) note_departure("long ids kept apart")
    per_row$cluster <- rank(per_row$cluster, "keep", "min")
  }
  if (!is.name(outcome$time)) note_departure("hazards in the unit of the time's expression")
  outcome <- rstpm2_simplify_outcome(outcome, per_row, arguments)
  column <- function(label, values, code = NULL) {
    name <- if (is.name(code)) code else as.name(free_name(label, names(data)))
    data[[as.character(name)]] <<- values
    name
  }
  y <- outcome$y
  time <- column("time", y[, 1L + (outcome$type == "counting")], outcome$time)
  status <- if (is.name(outcome$event)) outcome$event else column("event", y[, "status"])
  left <- switch(outcome$type,
    right = call("Surv", time, status),
    counting = call("Surv", column("entry", y[, 1L], outcome$entry), time, status),
    interval = call("Surv", time, column("upper", y[, 2L]), column("kind", y[, 3L]),
      type = "interval"
    )
  )
  for (name in names(per_row)) arguments[[name]] <- column(name, per_row[[name]])
  smooths <- intersect(c("smooth.formula", "tvc.formula"), names(arguments))
  for (name in smooths) arguments[[name]] <- rstpm2_retime(arguments[[name]], outcome$time, time)
  formula[[3L]] <- rstpm2_retime(formula[[3L]], outcome$time, time)

  used <- c(
    names(arguments[["tvc"]]), vapply(arguments[names(per_row)], as.character, ""),
    unlist(lapply(arguments[c(smooths, "coxph.strata")], all.vars))
  )
  predictors <- stats::model.frame(formula[-2L], data, na.action = stats::na.pass)
  offset <- stats::model.offset(predictors)
  complete <- !is.na(y) & !Reduce(`|`, lapply(data[intersect(used, names(data))], is.na), FALSE)
  if (ncol(predictors)) complete <- complete & stats::complete.cases(predictors)
  if (!all(complete)) {
    data <- data[complete, , drop = FALSE]
    predictors <- predictors[complete, , drop = FALSE]
    y <- y[complete]
  }
  survival_require_events(y[, "status"])
  rstpm2_check_positive(data[[as.character(time)]], deparse1(outcome$time))
  if (outcome$type == "counting") rstpm2_check_range(y[, 1L], deparse1(outcome$entry))
  rstpm2_check_factors(predictors, y[, "status"] > 0)
  arguments$formula <- call("~", left, formula[[3L]])
  arguments$data <- data
  list(
    arguments = arguments, y = y, offset = offset[complete], time = outcome$time,
    n_dropped = sum(!complete)
  )
}

rstpm2_simplify_outcome <- function(outcome, per_row, arguments) {
  y <- outcome$y
  if (!outcome$type %in% c("right", "counting", "interval")) {
    refuse("stpm2 takes left censoring only as Surv(lower, upper, type='interval2').")
  }
  if (outcome$type == "interval") {
    # An interval from zero is left censoring, and zero has no logarithm.
    from_zero <- which(y[, 1L] == 0 & y[, 3L] == 3)
    y[from_zero, ] <- cbind(y[from_zero, 2L], rep(1, length(from_zero)), rep(2, length(from_zero)))
    # Exact and right-censored times can have what intervals cannot: bhazard and a frailty.
    is_shared <- !is.null(per_row$cluster) && !isTRUE(arguments[["robust"]])
    if ((is_shared || any(per_row$bhazard != 0, na.rm = TRUE)) && all(y[, 3L] < 2, na.rm = TRUE)) {
      note_departure("exact times not taken for intervals")
      y <- survival::Surv(y[, 1L], y[, 3L])
    }
  }
  replace(outcome, c("y", "type"), list(y, attr(y, "type")))
}

# Puts the new time column wherever a formula spells out the time's expression.
rstpm2_retime <- function(code, old, new) {
  if (identical(code, old)) {
    return(new)
  }
  if (is.call(code)) {
    return(as.call(c(code[[1L]], lapply(as.list(code)[-1L], rstpm2_retime, old, new))))
  }
  if (is.name(code) && identical(as.character(code), all.vars(old))) {
    refuse("Write the time in every term as it is in Surv(): ", deparse1(old), ".")
  }
  code
}

# The same under original=True, where only the per-row values become columns.
rstpm2_as_written <- function(arguments, per_row) {
  for (name in names(per_row)) {
    column <- free_name(name, names(arguments$data))
    arguments$data[[column]] <- per_row[[name]]
    arguments[[name]] <- as.name(column)
  }
  y <- survival_outcome(arguments$formula, arguments$data)$y
  list(arguments = arguments, y = y[!is.na(y)])
}
