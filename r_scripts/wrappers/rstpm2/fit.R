# stpm2. It finds gsm() only if attached, or if called from below its namespace, as fit_model does.

# `per_row` holds weights, background hazards and clusters.
rstpm2_stpm2 <- function(arguments, per_row, knots = NULL, boundary_knots = NULL) {
  formula <- arguments$formula
  prepared <- rstpm2_prepare(arguments, per_row)
  arguments <- prepared$arguments
  rstpm2_check_tvc(arguments)
  check_arguments(names(arguments[["control"]]), quote(rstpm2:::gsm.control))
  rstpm2_check_splines(arguments)
  plan <- rstpm2_plan(arguments, prepared)
  rstpm2_check_likelihood(plan)
  y <- prepared$y
  event_times <- y[y[, "status"] > 0, 1L + (attr(y, "type") == "counting")]
  if (length(c(knots, boundary_knots))) {
    arguments <- rstpm2_place_knots(arguments, knots, boundary_knots, event_times)
  }
  own_spline <- any(c("smooth.formula", "smooth.args") %in% names(arguments))
  for (df in c(if (!own_spline) arguments[["df"]] %||% 3L, unlist(arguments[["tvc"]]))) {
    rstpm2_check_knots(event_times, df, isTRUE(arguments[["cure"]]))
  }
  if (!is.null(arguments[["RandDist"]]) && !plan$frailty) {
    refuse("rand_dist is the distribution of a frailty, so it needs cluster= without robust=True.")
  }
  fit <- rstpm2_checked(function() rstpm2_fit(rstpm2_place_init(arguments)))
  rstpm2_shed_workings(fit)
  attr(fit, "rbridge_time") <- prepared$time
  rstpm2_describe(fit, prepared$n_dropped, formula)
}

rstpm2_fit <- function(arguments) {
  fit_model(quote(rstpm2::stpm2), arguments, dots = list(rstpm2::gsm), libraries = "survival")
}

# What the fit's `args` will say. Some combinations abort R, so they are checked beforehand.
rstpm2_plan <- function(arguments, prepared) {
  column <- function(name) eval(arguments[[name]], arguments$data)
  is_set <- function(name) isTRUE(as.logical(arguments[[name]]))
  is_shared <- !is.null(arguments[["cluster"]]) && !is_set("robust") && !is_set("copula")
  type <- attr(prepared$y, "type")
  control <- eval(arguments[["control"]])
  list(
    interval = type == "interval", delayed = type == "counting" && any(prepared$y[, 1L] > 0),
    wt = column("weights"), excess = any(column("bhazard") != 0), offset = prepared$offset,
    frailty = as.logical(arguments[["frailty"]] %||% is_shared), robust = is_set("robust"),
    RandDist = arguments[["RandDist"]] %||% "Gamma", link = arguments[["link.type"]] %||% "PH",
    recurrent = is_set("recurrent"), copula = is_set("copula"),
    optimiser = if (isFALSE(control$use.gr)) "NelderMead" else control$optimiser %||% "BFGS"
  )
}

# stpm2 takes starting values by position, and then names the estimates after them. Here a value
# goes to the term of its name, and those with other names fill the remaining places in order.
rstpm2_place_init <- function(arguments) {
  given <- unlist(arguments[["init"]])
  if (is.null(given)) {
    return(arguments)
  }
  terms <- rstpm2_init_terms(arguments)
  # stpm2 wants a value for the intercept that "AH" then drops, and none for the frailty.
  if (length(given) < length(terms) && identical(arguments[["link.type"]], "AH")) {
    given <- c(`(Intercept)` = 0, given)
  }
  if ("logtheta" %in% setdiff(names(given), terms)) {
    arguments[["logtheta"]] <- arguments[["logtheta"]] %||% given[["logtheta"]]
    given <- given[names(given) != "logtheta"]
  }
  if (length(given) != length(terms)) {
    refuse("init must have one value for each coefficient: ", quoted(terms), ".")
  }
  places <- match(terms, names(given))
  places[is.na(places)] <- setdiff(seq_along(given), places)
  arguments[["init"]] <- stats::setNames(given[places], terms)
  arguments
}

# stpm2 knows its terms only once it has made its own starting values. A lone value stops it there.
rstpm2_init_terms <- function(arguments) {
  arguments[["init"]] <- NA_real_
  terms <- NULL
  read_terms <- function(error) {
    for (frame in sys.frames()) {
      start <- get0("lm.obj", frame, inherits = FALSE)
      if (!is.null(start)) terms <<- distinct_terms(names(stats::coef(start)))
    }
  }
  failure <- tryCatch(
    withCallingHandlers(suppressWarnings(rstpm2_fit(arguments)), error = read_terms),
    error = identity
  )
  terms %||% stop(failure)
}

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
    for (term in terms) formula <- stats::update(formula, bquote(. ~ . - .(term)))
  }
  # stpm2 would tell these apart by their first 15 digits.
  if (is.double(per_row$cluster)) per_row$cluster <- rank(per_row$cluster, "keep", "min")
  outcome <- rstpm2_simplify_outcome(outcome, per_row, arguments)
  column <- function(label, values, code = NULL) {
    name <- if (is.name(code)) code else as.name(rev(make.unique(c(names(data), label), "_"))[1L])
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

rstpm2_place_knots <- function(arguments, knots, boundary_knots, event_times) {
  ends <- boundary_knots %||% range(event_times)
  if (any(knots <= ends[1L] | knots >= ends[2L])) {
    refuse(
      "knots must lie inside the boundary knots, ", ends[1L], " and ", ends[2L],
      ". They are times, not log times."
    )
  }
  scaled <- if (identical(arguments[["link.type"]], "AH")) identity else function(x) call("log", x)
  literal <- function(times) scaled(as.call(c(quote(c), as.list(times))))
  time <- arguments$formula[[2L]]
  time <- time[[if (length(time) == 4L) 3L else 2L]]
  spline <- call("nsx", scaled(time))
  if (length(knots)) spline$knots <- literal(knots) else spline$df <- arguments[["df"]] %||% 3L
  if (length(boundary_knots)) spline$Boundary.knots <- literal(boundary_knots)
  spline$cure <- arguments[["cure"]]
  arguments$smooth.formula <- call("~", spline)
  arguments$df <- NULL
  arguments
}

# The model's closures keep all of gsm()'s working copies alive: two thirds of its size.
rstpm2_shed_workings <- function(fit) {
  workings <- environment(fit@logli)
  spent <- c(
    "out", "coxph.obj", "coxph.data", "survreg.obj", "raw.data", "data", "dataEvents", "X", "XD",
    "X0", "X1", "y", "mf", "eventInstance", "time", "time0", "event", "wt", "offset", "bhazard",
    if (fit@args$link != "AH") "lm.obj"
  )
  rm(list = intersect(spent, names(workings)), envir = workings)
}
