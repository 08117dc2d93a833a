# Means, totals, ratios, quantiles, tables and tests.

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
    asked <- survey_proportion(asked, frames$formula, fun == "svyby", arguments$method)
  } else if (fun == "svyby") {
    asked <- survey_common_levels(asked, frames$formula, frames$by)
  }
  arguments$formula <- asked$formula
  fit <- if (fun == "svyby") {
    survey_fit_by(arguments, kept, asked$data, names(frames$formula))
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

# R takes these, and then ignores them or puts its numbers in the wrong columns.
survey_check_options <- function(statistic, arguments, measured, design) {
  if (identical(arguments$method, "beta") && !is.null(arguments[["df"]])) {
    refuse("method='beta' always uses the design's df. Leave out df, or choose another method.")
  }
  asks_for <- function(name) !isFALSE(arguments[[name]] %||% FALSE)
  if (asks_for("separate") && (anyNA(measured) || asks_for("deff") || asks_for("covmat"))) {
    refuse(
      "Separate ratios take no na_rm, deff or covmat. Use svyby with the strata as groups, and ",
      "fun='svyratio'."
    )
  }
  is_grouped_ratios <- statistic == "svyratio" && !is.null(arguments$FUN) && ncol(measured) > 2L
  needs_influence <- asks_for("covmat") && !inherits(design, "svyrep.design")
  if (is_grouped_ratios && (asks_for("deff") || needs_influence)) {
    refuse("svyby has deff and covmat for only one ratio at a time. Ask for each on its own.")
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
      refuse(
        "svyciprop needs one binary variable (boolean, 0 and 1, or two categories), which ",
        quoted(names(frame)), " is not. For a category, write \"~I(column == 'level')\"."
      )
    }
  } else if (!statistic %in% c("svymean", "svytotal", "unwtd.count")) {
    for (name in names(Filter(is_categorical, frame))) {
      refuse(
        quoted(name), " is text or categorical, but ", statistic, " needs numbers. Convert it, or ",
        "use svymean for the share of each level."
      )
    }
  }
}

survey_variables <- function(frame) {
  as.list(attr(stats::terms(frame), "variables"))[-1L]
}

# The share of a second level. Only the methods that fit a GLM find it, and only if both levels
# occur, which in a group they may not. The others average the codes 1 and 2.
survey_proportion <- function(asked, frame, in_groups, method) {
  values <- frame[[1L]]
  fits_glm <- (method %||% "logit") %in% c("logit", "likelihood")
  r_finds_it <- fits_glm && !in_groups && nlevels(values) == 2L && all(table(values) > 0L)
  if (is_categorical(values) && !r_finds_it) {
    second <- levels(if (nlevels(values) == 2L) values else factor(values))[2L]
    is_second <- as.double(values == second)
    asked <- survey_replace_variable(asked, survey_variables(frame)[[1L]], is_second)
  }
  asked$formula <- survey_hide_settings(asked$formula, names(asked$data))
  asked
}

# svyby evaluates a variable such as factor(x) in each group, and lines the groups' estimates up by
# position, whatever their levels.
survey_common_levels <- function(asked, frame, by) {
  variables <- survey_variables(frame)
  for (i in which(vapply(frame, is_categorical, NA))) {
    values <- as.factor(frame[[i]])
    same_levels <- function(rows) {
      own <- eval(variables[[i]], rows, asNamespace("survey"))
      identical(levels(as.factor(own)), levels(values))
    }
    if (!all(vapply(split(asked$data, by, drop = TRUE), same_levels, NA))) {
      asked <- survey_replace_variable(asked, variables[[i]], values)
    }
  }
  asked
}

survey_fit_by <- function(arguments, kept, data, variables) {
  statistic <- as.character(arguments$FUN)
  # A group with nothing but missing values would get the estimate 0, with standard error 0.
  if (statistic != "unwtd.count") {
    arguments$na.rm.all <- arguments$na.rm.all %||% arguments[["na.rm"]]
  }
  # svyby would make factors of text before an expression reads it.
  if (any(vapply(data, is.character, NA))) {
    arguments$stringsAsFactors <- arguments$stringsAsFactors %||% FALSE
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

survey_describe_estimate <- function(fit) {
  read <- survey_read(fit)
  table <- coefficient_table(read$estimate, read$std_error)
  table[c("conf_low", "conf_high")] <- read$limits
  c(
    list(
      coefficients = table, covariance = term_matrix(read$covariance, rownames(table)),
      design_effects = stats::setNames(read$design_effects, rownames(table))
    ),
    read$grouping
  )
}

# Any of survey's results as `estimate`, `std_error`, `limits`, `covariance` and `design_effects`,
# in one order. What R has not computed is NA, also where R shows a covariance of 0.
survey_read <- function(fit) {
  read <- switch(class(fit)[1L],
    svyby = survey_read_by(fit),
    svyvar = ,
    svrepvar = survey_read_variances(fit),
    svyratio_separate = survey_read_separate(fit),
    newsvyquantile = survey_read_quantiles(fit),
    survey_read_plain(fit)
  )
  n_terms <- length(read$estimate)
  numbers <- function(values) rep_len(as.double(unlist(values %||% NA)), n_terms)
  read$estimate <- stats::setNames(numbers(read$estimate), survey_terms(read$estimate))
  read$std_error <- numbers(read$std_error)
  read$design_effects <- numbers(read$design_effects)
  read$limits <- matrix(read$limits %||% survey_wald_limits(read), ncol = 2L)
  if (length(read$covariance) != n_terms^2) {
    read$covariance <- matrix(NA_real_, n_terms, n_terms)
    diag(read$covariance) <- read$std_error^2
  }
  read
}

survey_read_plain <- function(fit) {
  estimate <- stats::coef(fit)
  std_error <- survey::SE(fit)
  if (is.matrix(estimate)) {
    names(estimate) <- outer(rownames(estimate), colnames(estimate), paste, sep = ":")
  }
  # With return.replicates, the estimates are the first entry of a list.
  own <- if (inherits(fit, "svrepstat") && is.list(fit)) fit[[1L]] else fit
  list(
    estimate = estimate, std_error = std_error,
    covariance = if (!is.matrix(estimate)) stats::vcov(fit),
    limits = if (inherits(fit, "svyciprop")) stats::confint(fit),
    design_effects = if (inherits(fit, "svyratio")) {
      attr(fit, "deff") # One for each ratio, of which deff() would take the diagonal.
    } else if (!is.null(attr(own, "deff"))) {
      survey::deff(fit)
    },
    replicates = if (is.list(fit)) fit[["replicates"]]
  )
}

# svyvar gives the whole covariance matrix of the variables. This is its diagonal.
survey_read_variances <- function(fit) {
  fit <- if (is.list(fit)) fit[[1L]] else fit
  own <- which(diag(NROW(fit)) == 1)
  covariance <- as.matrix(attr(fit, "var"))[own, own, drop = FALSE]
  list(
    estimate = stats::setNames(unclass(fit)[own], colnames(fit) %||% names(fit)),
    std_error = sqrt(diag(covariance)), covariance = covariance
  )
}

survey_read_separate <- function(fit) {
  estimates <- lapply(fit$ratios, stats::coef)
  terms <- paste(rep(names(estimates), lengths(estimates)), names(estimates[[1L]]), sep = ":")
  list(
    estimate = stats::setNames(unlist(estimates), terms), std_error = lapply(fit$ratios, survey::SE)
  )
}

survey_read_quantiles <- function(fit) {
  attr(fit, "hasci") <- has_limits <- "se" %in% colnames(fit[[1L]])
  list(
    estimate = stats::coef(fit), std_error = if (has_limits) survey::SE(fit),
    limits = if (has_limits) stats::confint(fit)
  )
}

survey_read_by <- function(fit) {
  layout <- attr(fit, "svyby")
  columns <- as.list(fit)[-layout$margins]
  shown <- layout[["shown"]] %||% seq_len(layout$nstats)
  # After the groups come blocks of estimates, standard errors, lower and upper limits, and last of
  # all design effects. survey's own deff() miscounts them, and returns the upper limits.
  block <- function(i) as.double(unlist(columns[(i - 1L) * layout$nstats + shown]))
  cells <- c(matrix(seq_len(nrow(fit) * layout$nstats), nrow(fit))[, shown])
  variables <- rep(survey_terms(stats::setNames(nm = layout$variables))[shown], each = nrow(fit))
  terms <- if (length(shown) > 1L) paste(rownames(fit), variables, sep = ":") else rownames(fit)
  groups <- lapply(as.list(fit)[layout$margins], function(group) {
    class(group) <- setdiff(oldClass(group), "AsIs")
    rep(if (is.character(group)) factor(group) else group, length(shown))
  })
  read <- list(
    estimate = stats::setNames(block(1L), terms),
    grouping = list(groups = list2DF(groups), variables = as.list(variables))
  )
  if (!layout$vars) {
    return(read)
  }
  covariance <- if (!is.null(attr(fit, "var"))) as.matrix(attr(fit, "var"))[cells, cells]
  if (!is.null(covariance) && any(is.na(diag(as.matrix(covariance))) & !is.na(block(2L)))) {
    refuse("R misplaces the covariances of these groups. Leave out drop.empty.groups.")
  }
  # The replicates' columns run through the statistics first, and the table through the groups.
  by_group <- t(matrix(seq_len(nrow(fit) * layout$nstats), layout$nstats))[cells]
  replicates <- attr(fit, "replicates")
  if (NCOL(replicates) == nrow(fit) * layout$nstats && !is.null(replicates)) {
    read$replicates <- replicates[, by_group, drop = FALSE]
    scaling <- c("scale", "rscales", "mse")
    attributes(read$replicates)[scaling] <- attributes(replicates)[scaling]
  }
  c(read, list(
    std_error = block(2L), limits = c(block(3L), block(4L)), covariance = covariance,
    design_effects = if (!isFALSE(layout$deffs)) block(length(columns) / layout$nstats)
  ))
}

# R's methods look estimates up by name, so these get names that are distinct: term0, term1, ...
survey_numbered <- function(estimate, covariance) {
  terms <- paste0("term", seq_along(estimate) - 1L)
  structure(unname(estimate),
    names = terms, var = term_matrix(covariance, terms), statistic = "estimate", class = "svystat"
  )
}

survey_wald_limits <- function(read, level = 0.95, df = Inf) {
  variances <- diag(read$std_error^2, length(read$estimate))
  stats::confint(survey_numbered(read$estimate, variances), level = level, df = df)
}

survey_confint <- function(model, level, df = Inf) {
  limits <- unname(survey_wald_limits(survey_read(model), level, df))
  data.frame(conf_low = limits[, 1L], conf_high = limits[, 2L])
}

# Each of `contrasts` is a weight for every term that has an estimate, or an expression in term0,
# term1 and so on. None of them needs a covariance that is missing.
survey_contrast <- function(model, contrasts, df = Inf) {
  read <- survey_read(model)
  known <- !is.na(read$estimate)
  covariance <- matrix(read$covariance, length(known))[known, known, drop = FALSE]
  model <- survey_numbered(read$estimate[known], replace(covariance, is.na(covariance), 0))
  if (!is.null(read$replicates) && NCOL(read$replicates) == sum(known)) {
    model <- structure(list(unclass(model), replicates = read$replicates), class = "svrepstat")
  }
  tables <- lapply(contrasts, function(contrast) {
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
  } else if (fun == "svyttest") {
    check_response(arguments$formula, data)
    arguments$formula <- survey_hide_settings(arguments$formula, names(data))
  } else {
    outcome <- formula_response(arguments$formula, data)
    if (is_categorical(outcome) && !is.ordered(outcome)) {
      refuse(
        "The outcome ", quoted(names(frame)[1L]), " is text or categorical, and so has no ranks. ",
        "Convert it to numbers or an ordered categorical."
      )
    }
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
