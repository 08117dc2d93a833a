# survfit: Kaplan-Meier and Aalen-Johansen curves.

survival_survfit <- function(arguments, censored = NULL) {
  outcome <- survival_outcome(arguments$formula, arguments$data, censored)
  arguments$formula <- outcome$formula
  survival_check_used(arguments)
  if (!is.null(arguments[["istate"]]) && is.null(censored)) {
    guard("istate= is for an outcome with states. Name its censoring value with censored=.")
  }
  settings <- c("se.fit", "conf.int", "conf.type", "conf.lower", "start.time", "influence", "p0")
  dots <- list(utils::getS3method("survfit", "formula", envir = asNamespace("survival")), settings)
  fit <- fit_model(quote(survival::survfit), arguments, dots, show = quote(print(fit)))
  survfit_describe(fit, if (endsWith(outcome$type, "counting")) survfit_risk_sets(fit, outcome$y))
}

# R counts those at risk only where a row ends, and between two such times gives the later count,
# which includes those who have yet to enter. With `entry`, it counts where a row starts too.
survfit_risk_sets <- function(fit, y) {
  method <- utils::getS3method("survfit", "formula", envir = asNamespace("survival"))
  if (is_original() || !"entry" %in% names(formals(method))) {
    return(NULL)
  }
  call <- recipe_of(fit)$call
  call$id <- call[["id"]] %||% seq_len(nrow(y))
  call[c("entry", "se.fit")] <- list(TRUE, FALSE)
  curves <- survfit_curves(suppressWarnings(eval(call, fit_inputs(fit))), opens = FALSE)
  # By custom, those who enter when the curve starts count as at risk then.
  curves <- curves[curves$time > min(survfit_start(fit), y[, 1L], na.rm = TRUE), ]
  # A weighted count is a difference of sums, which can end just below zero.
  curves$n_risk <- pmax(curves$n_risk, 0)
  curves[intersect(c("group", "state", "time", "n_risk"), names(curves))]
}

survfit_start <- function(fit) {
  fit[["t0"]] %||% fit[["start.time"]] %||% min(0, fit$time)
}

survfit_describe <- function(fit, risk_sets = NULL) {
  if (inherits(fit, c("survfitcox", "survfit.cox", "survfitcoxms"))) {
    refuse("These are a Cox model's curves. Give from_r the model, and ask its result for them.")
  }
  groups <- survfit_groups(fit)
  n_events <- rowsum(rowSums(as.matrix(fit$n.event)), survfit_group_of_rows(fit))
  model_reply(fit,
    formula = formula_text(fit$call$formula), variables = character(),
    states = as.list(survfit_states(fit)), level = fit$conf.int %||% NA_real_,
    is_weighted = !is.null(fit$call$weights), curves = survfit_curves(fit), risk_sets = risk_sets,
    groups = as_table(list(n = as.integer(fit$n[fit$n > 0]), n_events = c(n_events)), groups),
    medians = if (is.null(fit$states)) as_table(as.list(survfit_quantiles(fit, 0.5)), groups),
    stats = list(n_obs = sum(fit$n), n_dropped = length(fit$na.action))
  )
}

survfit_groups <- function(fit) {
  survival_group_labels(names(fit$strata))
}

survfit_group_of_rows <- function(fit) {
  rep(seq_along(survfit_groups(fit)), fit$strata %||% length(fit$time))
}

# Before survival 3.0, the state in which everybody starts has no name.
survfit_states <- function(fit) {
  replace(fit$states, fit$states == "", "(s0)")
}

# A row for each group, state and time. R leaves out the row at which a curve starts.
survfit_curves <- function(fit, opens = TRUE) {
  groups <- survfit_groups(fit)
  states <- survfit_states(fit)
  estimate <- as.matrix(fit[["pstate"]] %||% fit[["surv"]])
  is_of_log <- fit$logse %||% !length(states)
  std_error <- if (is_of_log) fit$std.err * estimate else fit$std.err
  columns <- lapply(
    list(
      n_risk = fit$n.risk, n_event = fit$n.event, n_censor = fit$n.censor, estimate = estimate,
      std_error = std_error, conf_low = fit$lower, conf_high = fit$upper
    ),
    function(x) array(if (length(x) == length(estimate)) as.double(x) else NA_real_, dim(estimate))
  )
  start <- survfit_start(fit)
  at_start <- lapply(list(fit[["p0"]] %||% 1, fit[["sp0"]] %||% 0), function(values) {
    matrix(values, length(groups), ncol(estimate), byrow = !is.matrix(values))
  })
  by_group <- split(seq_along(fit$time), survfit_group_of_rows(fit))
  curves <- expand.grid(state = seq_len(ncol(estimate)), group = seq_along(groups))
  parts <- Map(function(group, state) {
    rows <- by_group[[group]]
    curve <- do.call(cbind, c(list(time = fit$time[rows]), lapply(columns, `[`, rows, state)))
    first <- vapply(at_start, `[`, 0, group, state)
    limit <- if (first[2L] == 0 && !is.null(fit$lower)) first[1L] else NA
    if (is.null(fit$std.err)) first[2L] <- NA
    opening <- c(start, curve[1L, "n_risk"], 0, 0, first, limit, limit)
    cbind(group, state, rbind(if (opens && curve[1L, "time"] > start) unname(opening), curve))
  }, curves$group, curves$state)
  table <- as.data.frame(`rownames<-`(do.call(rbind, parts), NULL))
  table$group <- factor(groups, groups)[table$group]
  table$state <- if (length(states)) factor(states, states)[table$state]
  table
}

# A row for each group and probability.
survfit_quantiles <- function(model, probs) {
  found <- stats::quantile(model, probs)
  if (!is.list(found)) found <- list(quantile = found, lower = found * NA, upper = found * NA)
  columns <- list(estimate = found$quantile, conf_low = found$lower, conf_high = found$upper)
  as_table(lapply(columns, function(values) as.double(t(values))))
}

# A row for each group and state.
survfit_restricted_mean <- function(model, time) {
  table <- rbind(summary(model, rmean = time)$table)
  colnames(table) <- gsub("*", "", colnames(table), fixed = TRUE)
  by_group <- function(name) {
    values <- if (name %in% colnames(table)) table[, name] else rep(NA_real_, nrow(table))
    c(t(matrix(values, length(survfit_groups(model)))))
  }
  data.frame(estimate = by_group("rmean"), std_error = by_group("se(rmean)"))
}
