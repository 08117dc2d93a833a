# What a Cox model needs, and tells, when its outcome has states.

multistate_arguments <- function(arguments, outcome, censored, transitions) {
  need_version("survival", "3.0", "A multi-state Cox model")
  terms <- attr(stats::terms(eval(outcome$formula), allowDotAsName = TRUE), "term.labels")
  n_strata <- length(survival_calls(outcome$formula, c("strata", "cluster")))
  if (length(terms) <= n_strata && !length(transitions)) {
    refuse("A multi-state Cox model needs a predictor. For the curves alone, use survfit.")
  }
  # Without start times, nobody can have a second row.
  if (is.null(arguments[["id"]]) && outcome$type == "mright") {
    arguments$id <- seq_len(nrow(arguments$data))
  }
  if (is.null(arguments[["id"]])) {
    refuse("With Surv(start, stop, event) and states, id= must say whose each row is.")
  }
  # coxph miscounts its rows, and fails, if a state where rows start follows one where none do.
  first <- multistate_starts(outcome$y, arguments[["id"]], arguments[["istate"]])
  formula <- survival_outcome(arguments$formula, arguments$data, censored, first)$formula
  formulas <- as.call(c(quote(list), formula, transitions))
  arguments$formula <- if (length(transitions)) formulas else formula
  arguments
}

multistate_starts <- function(y, id, istate) {
  rows <- order(id, y[, 1L], method = "radix")
  is_followed <- duplicated(id[rows], fromLast = TRUE)
  unique(c(as.character(istate), attr(y, "states")[y[rows[is_followed], "status"]]))
}

# R names a transition by the positions of its states, as "1:3".
multistate_transitions <- function(fit) {
  ends <- strsplit(colnames(fit$cmap), ":", fixed = TRUE)
  vapply(ends, function(pair) paste(fit$states[as.integer(pair)], collapse = " -> "), "")
}

# Each coefficient's term, and the transitions that share it.
multistate_labels <- function(fit) {
  # Early versions number the baselines in this table too.
  map <- fit$cmap[rownames(fit$cmap) != "(Baseline)", , drop = FALSE]
  places <- lapply(seq_along(fit$coefficients), function(i) which(map == i, arr.ind = TRUE))
  transitions <- multistate_transitions(fit)
  terms <- distinct_terms(rownames(map))
  as_table(list(
    transition = vapply(places, function(at) paste(transitions[at[, 2L]], collapse = " & "), ""),
    term = vapply(places, function(at) terms[at[1L, 1L]], "")
  ))
}

multistate_counts <- function(fit) {
  counts <- unclass(fit$transitions)
  # The last column is of censored rows, under a name that depends on the version.
  colnames(counts)[!colnames(counts) %in% fit$states] <- "(censored)"
  counts
}

multistate_check_new <- function(model, newdata) {
  survival_check_new(model, newdata, has_strata = TRUE)
  if (ncol(model$cmap) < 2L) {
    refuse("R needs two transitions for this. With one, fit a binary event for survival_curves.")
  }
  if (!is.null(attr(model$terms, "offset"))) {
    guard("R leaves an offset out of the probabilities of states. Fit it as an ordinary term.")
  }
  if (any(model[["smap"]][-1L, ] == 0)) {
    guard("R's probabilities take strata to hold for every transition. Put them in the formula.")
  }
}

# A column for each state, and a row for each row of `newdata` and each time.
multistate_probabilities <- function(model, newdata, times = NULL, start_state = NULL,
                                     start_time = NULL) {
  multistate_check_new(model, newdata)
  # R fails on these, which an unused category is enough to make.
  model$coefficients[is.na(model$coefficients)] <- 0
  settings <- list(start.time = start_time, p0 = as.double(model$states == start_state))
  curves_of <- function(part) {
    do.call(multistate_survfit(model), c(list(quote(model), quote(part)), Filter(length, settings)))
  }
  complete <- which(survival_complete_rows(model$terms, newdata))
  if (is.null(times)) {
    y <- model[["y"]] %||% stats::model.response(stats::model.frame(model))
    start <- start_time %||% min(y[, 1L], if (ncol(y) == 2L) 0)
    times <- sort(unique(pmax(start, c(start, y[y[, "status"] > 0, ncol(y) - 1L]))))
  }
  values <- array(NA_real_, c(length(times), nrow(newdata), length(model$states)))
  # survfit goes through all of the fitted data for each new row.
  for (rows in split(complete, (seq_along(complete) - 1L) %/% 50L)) {
    part <- newdata[rows, , drop = FALSE]
    values[, rows, ] <- multistate_at(model, part, curves_of(part), times)
    if (length(complete) > 50L) report_progress(max(rows), max(complete), "rows")
  }
  list(times = I(times), table = matrix(values, ncol = length(model$states)))
}

# survfit gives each new row a curve in every stratum. This reads the one in the row's own.
multistate_at <- function(model, newdata, curves, times) {
  own <- rep(1L, nrow(newdata))
  if (!is.null(curves$strata)) {
    frame <- new_frame(model$terms, newdata, xlev = model$xlevels)
    own <- match(as.character(survival_strata(model, frame)), names(curves$strata))
    if (anyNA(own)) refuse("A new row is in a stratum that has no curve at these times.")
  }
  n_states <- length(model$states)
  by_stratum <- split(seq_along(curves$time), survfit_group_of_rows(curves))
  at_start <- matrix(curves$p0, length(by_stratum), n_states, byrow = !is.matrix(curves$p0))
  all_values <- array(curves$pstate, c(length(curves$time), nrow(newdata), n_states))
  by_row <- vapply(seq_along(own), function(row) {
    steps <- by_stratum[[own[row]]]
    curve <- rbind(at_start[own[row], ], all_values[steps, row, ])
    curve[1L + findInterval(times, curves$time[steps]), , drop = FALSE]
  }, matrix(0, length(times), n_states))
  aperm(by_row, c(1L, 3L, 2L))
}

multistate_zph <- function(model, transform) {
  table <- tryCatch(survival_zph(model, transform), subscriptOutOfBoundsError = function(error) {
    refuse("R's cox.zph fails on a multi-state model with strata. Test each transition alone.")
  })
  pairs <- match(sub(".*_", "", rownames(table)), colnames(model$cmap))
  named <- paste0(multistate_transitions(model)[pairs], ": ", sub("_[0-9:]+$", "", rownames(table)))
  `rownames<-`(table, ifelse(is.na(pairs), rownames(table), named))
}
