# Tables and tests.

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
    guard(quoted(name), " has only one value in these rows, so there is nothing to test.")
  }
  if (nlevels(as.factor(values)) == length(used) || !departs("empty levels dropped")) {
    return(values)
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
      guard(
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
