# Means, totals, ratios and quantiles, overall or by group.

survey_estimate <- function(fun, arguments, kept, data) {
  frames <- survey_frames(arguments, data)
  measured <- do.call(cbind, unname(frames[names(frames) != "by"]))
  statistic <- if (fun == "svyby") as.character(arguments$FUN) else fun
  counted <- survey_weights(kept$design) != 0
  if (fun == "svyby") {
    counted <- counted & stats::complete.cases(frames$by)
    survey_check_groups(stats::na.omit(frames$by))
  }
  if (statistic != "unwtd.count") {
    arguments <- survey_handle_missing(arguments, measured, counted)
  }
  survey_require_rows(counted)
  survey_check_options(statistic, arguments, measured, kept$design)
  survey_check_measured(statistic, measured)
  asked <- list(formula = arguments[["formula"]], data = data)
  if (statistic == "svyciprop") {
    asked <- survey_proportion(asked, frames$formula, frames$by, arguments$method)
  } else if (fun == "svyby") {
    asked <- survey_common_levels(asked, frames$formula, frames$by)
  }
  arguments$formula <- asked$formula
  fit <- if (fun == "svyby") {
    survey_fit_by(arguments, kept, asked$data, frames)
  } else {
    survey_fit(fun, arguments, kept, asked$data, if (fun == "svyciprop") "na.rm")
  }
  complete <- do.call(stats::complete.cases, unname(frames))
  c(model_entries(fit), survey_describe_estimate(fit), list(
    stats = survey_stats(kept$design, complete)
  ))
}

# Without na.rm, one missing value makes R's estimates NA, even from a row outside the subset.
survey_handle_missing <- function(arguments, frame, inside) {
  for (name in names(frame)) {
    n_missing <- sum(inside & !stats::complete.cases(frame[[name]]))
    if (n_missing && !isTRUE(arguments[["na.rm"]])) {
      guard(
        quoted(name), " is missing in ", n_missing, " of ", sum(inside), " rows. Pass na_rm=True ",
        "to estimate from the rows that have every variable."
      )
    }
  }
  survey_require_rows(inside & stats::complete.cases(frame))
  if (anyNA(frame) && !isTRUE(arguments[["na.rm"]]) && departs("rows without weight ignored")) {
    arguments$na.rm <- TRUE
  }
  arguments
}

survey_require_rows <- function(usable) {
  if (!any(usable)) {
    refuse("The design has no rows with a weight and without missing values.")
  }
}

# R takes these, and then ignores them or puts its numbers in the wrong columns.
survey_check_options <- function(statistic, arguments, measured, design) {
  if (identical(arguments$method, "beta") && !is.null(arguments[["df"]])) {
    guard("method='beta' always uses the design's df. Leave out df, or choose another method.")
  }
  asks_for <- function(name) !isFALSE(arguments[[name]] %||% FALSE)
  if (asks_for("separate") && (anyNA(measured) || asks_for("deff") || asks_for("covmat"))) {
    guard(
      "Separate ratios take no na_rm, deff or covmat. Use svyby with the strata as groups, and ",
      "fun='svyratio'."
    )
  }
  is_grouped_ratios <- statistic == "svyratio" && !is.null(arguments$FUN) && ncol(measured) > 2L
  needs_influence <- asks_for("covmat") && !inherits(design, "svyrep.design")
  if (is_grouped_ratios && (asks_for("deff") || needs_influence)) {
    guard("svyby has deff and covmat for only one ratio at a time. Ask for each on its own.")
  }
}

survey_check_measured <- function(statistic, frame) {
  if (statistic == "svyciprop") {
    values <- frame[[1L]]
    is_binary <- if (is_categorical(values)) {
      nlevels(factor(values)) == 2L || is.factor(values) && nlevels(values) == 2L
    } else {
      all(values >= 0 & values <= 1, na.rm = TRUE)
    }
    if (ncol(frame) != 1L || !is_binary) {
      guard(
        "svyciprop needs one binary variable (boolean, 0 and 1, or two categories), which ",
        quoted(names(frame)), " is not. For a category, write \"~I(column == 'level')\"."
      )
    }
  } else if (!statistic %in% c("svymean", "svytotal", "unwtd.count")) {
    for (name in names(Filter(is_categorical, frame))) {
      guard(
        quoted(name), " is text or categorical, but ", statistic, " needs numbers. Convert it, or ",
        "use svymean for the share of each level."
      )
    }
  }
}

# The share of a second level. Only the methods that fit a GLM find it, and only if both levels
# occur, which in a group they may not. The others average the codes 1 and 2.
survey_proportion <- function(asked, frame, by, method) {
  values <- frame[[1L]]
  fits_glm <- (method %||% "logit") %in% c("logit", "likelihood")
  groups <- if (is.null(by)) list(values) else split(values, by, drop = TRUE)
  has_both <- all(vapply(groups, function(own) all(table(own) > 0L), NA))
  is_wrong <- is.factor(values) && !(fits_glm && has_both)
  r_finds_it <- is.null(by) && nlevels(values) == 2L
  needs_numbers <- if (is_wrong) departs("share of the second level") else !r_finds_it
  if (is_categorical(values) && needs_numbers) {
    second <- levels(if (nlevels(values) == 2L) values else factor(values))[2L]
    is_second <- as.double(values == second)
    asked <- survey_replace_variable(asked, term_variables(stats::terms(frame))[[1L]], is_second)
  }
  asked$formula <- survey_hide_settings(asked$formula, names(asked$data))
  asked
}

# svyby evaluates a variable such as factor(x) in each group, and lines the groups' estimates up by
# position, whatever their levels.
survey_common_levels <- function(asked, frame, by) {
  variables <- term_variables(stats::terms(frame))
  for (i in which(vapply(frame, is_categorical, NA))) {
    values <- as.factor(frame[[i]])
    same_levels <- function(rows) {
      own <- eval(variables[[i]], rows, asNamespace("survey"))
      identical(levels(as.factor(own)), levels(values))
    }
    are_same <- vapply(split(asked$data, by, drop = TRUE), same_levels, NA)
    if (!all(are_same) && departs("same levels in every group")) {
      asked <- survey_replace_variable(asked, variables[[i]], values)
    }
  }
  asked
}

survey_fit_by <- function(arguments, kept, data, frames) {
  statistic <- as.character(arguments$FUN)
  variables <- names(frames$formula)
  # A group with nothing but missing values would get the estimate 0, with standard error 0.
  has_values <- tapply(stats::complete.cases(frames$formula), frames$by, any)
  is_full <- all(has_values, na.rm = TRUE)
  if (statistic != "unwtd.count" && (is_full || departs("groups without values left out"))) {
    arguments$na.rm.all <- arguments$na.rm.all %||% arguments[["na.rm"]]
  }
  # svyby would make factors of text before an expression reads it.
  if (any(vapply(data, is.character, NA))) {
    reads_codes <- survey_factors_matter(arguments$formula, data)
    if (!reads_codes || departs("text stays text")) {
      arguments$stringsAsFactors <- arguments$stringsAsFactors %||% FALSE
    }
  }
  # Without variances, R's table has other columns for each statistic, and loses their names.
  wants_errors <- !isFALSE(arguments$keep.var) && !isFALSE(arguments[["ci"]])
  arguments[c("keep.var", if (statistic == "svyquantile") "ci")] <- NULL
  dots <- c(getExportedValue("survey", statistic), survey_methods(statistic, kept$design))
  takes_na_rm <- statistic %in% c("svyciprop", "unwtd.count")
  fit <- survey_fit("svyby", arguments, kept, data, c(dots, if (takes_na_rm) "na.rm"))
  layout <- attr(fit, "svyby")
  if (statistic == "svyvar") {
    layout$variables <- c(outer(variables, variables, paste, sep = ":"))
    layout$shown <- which(diag(length(variables)) == 1)
    layout$variables[layout$shown] <- variables
  }
  layout$vars <- layout$vars * wants_errors
  attr(fit, "svyby") <- layout
  fit
}

survey_factors_matter <- function(formula, data) {
  values <- function(rows) lapply(survey_frames(list(formula), rows)[[1L]], as.vector)
  coded <- list2DF(lapply(data, function(x) if (is.character(x)) factor(x) else x))
  !identical(values(data), tryCatch(suppressWarnings(values(coded)), error = function(e) NULL))
}
