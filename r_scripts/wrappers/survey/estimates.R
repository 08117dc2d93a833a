# Means, totals, ratios, quantiles, tables and tests.

survey_estimate <- function(fun, arguments, kept, data) {
  frames <- survey_frames(arguments, data)
  measured <- frames[names(frames) != "by"]
  statistic <- if (fun == "svyby") as.character(arguments$FUN) else fun
  arguments <- survey_handle_missing(arguments, measured, kept$design)
  survey_check_measured(statistic, do.call(cbind, unname(measured)))
  dots <- NULL
  if (fun == "svyby") {
    survey_check_groups(frames$by)
    dots <- c(getExportedValue("survey", statistic), survey_methods(statistic, kept$design))
    # A group with nothing but missing values would get the estimate 0, with standard error 0.
    arguments$na.rm.all <- arguments$na.rm.all %||% arguments[["na.rm"]]
  }
  fit <- survey_fit(fun, arguments, kept, data, c(dots, if (statistic == "svyciprop") "na.rm"))
  complete <- do.call(stats::complete.cases, unname(frames))
  c(model_entries(fit), survey_describe_estimate(fit), list(
    stats = survey_stats(kept$design, complete)
  ))
}

survey_frames <- function(arguments, data) {
  formulas <- Filter(function(one) is.call(one) && identical(one[[1L]], quote(`~`)), arguments)
  lapply(formulas, function(formula) {
    stats::model.frame(eval(formula, asNamespace("survey")), data, na.action = stats::na.pass)
  })
}

# Without na.rm, one missing value makes R's estimates NA, even from a row outside the subset.
survey_handle_missing <- function(arguments, frames, design) {
  inside <- survey_weights(design) != 0
  frame <- do.call(cbind, unname(frames))
  for (name in names(frame)) {
    n_missing <- sum(inside & !stats::complete.cases(frame[[name]]))
    if (n_missing && !isTRUE(arguments[["na.rm"]])) {
      refuse(
        quoted(name), " is missing in ", n_missing, " of ", sum(inside), " rows. Pass na_rm=True ",
        "to estimate from the rows that have every variable."
      )
    }
  }
  survey_require_rows(inside & stats::complete.cases(frame))
  if (anyNA(frame)) {
    arguments$na.rm <- TRUE
  }
  arguments
}

survey_require_rows <- function(usable) {
  if (!any(usable)) {
    refuse("The design has no rows with a weight and without missing values.")
  }
}

survey_check_measured <- function(statistic, frame) {
  if (statistic == "svyciprop") {
    values <- frame[[1L]]
    if (ncol(frame) != 1L || is.factor(values) || !all(as.double(values) %in% c(0, 1, NA))) {
      refuse(
        "svyciprop needs one binary variable (boolean, or 0 and 1), which ", quoted(names(frame)),
        " is not. For a category, write \"~I(column == 'level')\"."
      )
    }
  } else if (!statistic %in% c("svymean", "svytotal")) {
    for (name in names(Filter(is.factor, frame))) {
      refuse(quoted(name), " is text or categorical, but ", statistic, " needs numbers.")
    }
  }
}

# R joins the labels with a dot, and so would pool the groups (1, 5.5) and (1.5, 5).
survey_check_groups <- function(by) {
  groups <- unique(stats::na.omit(by))
  survey_require_rows(nrow(groups) > 0L)
  labels <- do.call(paste, c(unname(groups), sep = "."))
  if (anyDuplicated(labels)) {
    refuse(
      "R would pool two different groups under the label ", quoted(labels[anyDuplicated(labels)]),
      ". Recode the columns in `by` so that their values hold no dot."
    )
  }
}

survey_describe_estimate <- function(fit) {
  if (inherits(fit, "svyby")) {
    return(survey_describe_by(fit))
  }
  fit <- survey_flatten(fit)
  table <- survey_wald_table(fit)
  is_quantile <- inherits(fit, "newsvyquantile")
  has_deff <- !is.null(attr(fit, "deff"))
  survey_estimate_entries(
    table, if (!is_quantile) stats::vcov(fit), if (has_deff) survey::deff(fit)
  )
}

# svyvar gives the whole covariance matrix of the variables. This is its diagonal.
survey_flatten <- function(fit) {
  if (!inherits(fit, c("svyvar", "svrepvar"))) {
    return(fit)
  }
  own <- which(diag(NROW(fit)) == 1)
  structure(unclass(fit)[own],
    names = colnames(fit) %||% names(fit), class = "svystat", statistic = "variance",
    var = as.matrix(attr(fit, "var"))[own, own, drop = FALSE]
  )
}

survey_wald_table <- function(fit, limits = stats::confint(fit)) {
  table <- coefficient_table(c(stats::coef(fit)), as.double(unlist(survey::SE(fit))))
  table[c("conf_low", "conf_high")] <- matrix(limits, ncol = 2L)
  table
}

# Where R has not computed the covariances it shows 0, which would make contrasts wrong.
survey_estimate_entries <- function(table, covariance, design_effects = NULL) {
  terms <- rownames(table)
  if (is.null(covariance)) {
    covariance <- matrix(NA_real_, length(terms), length(terms))
    diag(covariance) <- table$std_error^2
  }
  design_effects <- rep_len(as.double(unlist(design_effects %||% NA)), length(terms))
  list(
    coefficients = table, design_effects = stats::setNames(design_effects, terms),
    covariance = matrix(covariance, length(terms), dimnames = list(terms, terms))
  )
}

survey_describe_by <- function(fit) {
  layout <- attr(fit, "svyby")
  columns <- as.list(fit)
  # After the groups come blocks of estimates, standard errors, lower and upper limits, and design
  # effects. survey's own deff() miscounts them, and returns the upper limits.
  block <- function(i) columns[max(layout$margins) + (i - 1L) * layout$nstats + 1:layout$nstats]
  limits <- unlist(c(block(3L), block(4L)))
  covariance <- if (!is.null(attr(fit, "var"))) stats::vcov(fit)
  design_effects <- if (!isFALSE(layout$deffs)) block(5L)
  groups <- lapply(columns[layout$margins], function(one) rep(one, layout$nstats))
  c(survey_estimate_entries(survey_wald_table(fit, limits), covariance, design_effects), list(
    groups = data.frame(groups, check.names = FALSE),
    variables = as.list(rep(layout$variables, each = nrow(fit)))
  ))
}

survey_confint <- function(model, level, df = Inf) {
  model <- survey_flatten(model)
  limits <- matrix(stats::confint(model, level = level, df = df), ncol = 2L)
  data.frame(conf_low = limits[, 1L], conf_high = limits[, 2L])
}

# Each of `contrasts` is a weight for every term, or an expression in term0, term1 and so on.
survey_contrast <- function(model, contrasts, df = Inf) {
  model <- survey_flatten(model)
  terms <- names(stats::coef(model))
  symbols <- stats::setNames(lapply(terms, as.name), paste0("term", seq_along(terms) - 1L))
  tables <- lapply(contrasts, function(contrast) {
    if (is.language(contrast)) {
      contrast <- do.call(substitute, list(contrast, symbols))
    }
    fit <- survey::svycontrast(model, list(contrast = contrast))
    coefficient_table(c(contrast = as.double(stats::coef(fit))), as.double(survey::SE(fit)), df)
  })
  data.frame(do.call(rbind, unname(tables)), row.names = NULL)
}

survey_table <- function(arguments, kept, data) {
  # svytable calls xtabs(weights ~ ...), which would find the column first.
  if ("weights" %in% names(data)) {
    refuse("svytable cannot take a column named 'weights'. Give it another name.")
  }
  complete <- stats::complete.cases(survey_frames(arguments, data)$formula)
  fit <- survey_fit("svytable", arguments, kept, data, "addNA")
  c(model_entries(fit), list(
    cells = data.frame(expand.grid(dimnames(fit)), as.double(fit), check.names = FALSE),
    stats = survey_stats(kept$design, complete | isTRUE(arguments$addNA))
  ))
}

# An empty row or column of the table makes the statistic NaN. Rows that do not count may hold
# any level, so they are given one that is in use.
survey_drop_empty_levels <- function(values, name, usable) {
  used <- unique(values[usable])
  if (length(used) < 2L) {
    refuse(quoted(name), " has only one value in these rows, so there is nothing to test.")
  }
  values[!values %in% c(used, used[NA_integer_])] <- used[1L]
  if (is.factor(values)) droplevels(values) else values
}

survey_test <- function(fun, arguments, kept, data) {
  frame <- survey_frames(arguments, data)$formula
  complete <- stats::complete.cases(frame)
  usable <- complete & survey_weights(kept$design) != 0
  survey_require_rows(usable)
  if (fun == "svychisq") {
    data[] <- Map(survey_drop_empty_levels, data, names(data), list(usable))
  } else {
    check_response(arguments$formula, data)
  }
  if (fun == "svyttest" && ncol(frame) == 1L && !all(complete)) {
    arguments$na.rm <- TRUE
  }
  fit <- survey_fit(fun, arguments, kept, data, "na.rm")
  # For three or more groups, svyranktest returns these two under each other's names.
  is_swapped <- identical(names(fit$statistic), "df")
  statistic <- if (is_swapped) fit$parameter else fit$statistic
  df <- as.double(c(if (is_swapped) fit$statistic else fit$parameter, fit$ddf))
  limits <- as.double(fit$conf.int %||% c(NA, NA))
  c(model_entries(fit), list(
    test = list(
      method = fit$method, statistic = as.double(statistic), df = df[1L],
      df_denominator = df[2L], p_value = as.double(fit$p.value),
      estimate = as.double(fit$estimate %||% NA), conf_low = limits[1L], conf_high = limits[2L]
    ),
    stats = survey_stats(kept$design, complete)
  ))
}
