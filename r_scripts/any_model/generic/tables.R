# The coefficients and covariance of any model. No p-value is made up.

# Its attribute `note` says what was not understood.
generic_table <- function(fit, summary_args) {
  is_report <- inherits(fit, c("htest", "data.frame")) || startsWith(class(fit)[1L], "summary.")
  is_candidate <- is.object(fit) && !is_report && !is.call(fit)
  parts <- if (is_candidate) listed_parts(fit) %||% checked_parts(fit, summary_args)
  if (!length(parts) && !(is_candidate && can_predict(fit))) {
    refuse(
      "An R object of class ", quoted(class(fit)), " is no model: it has no coefficients and ",
      "cannot predict, or its package is missing. ",
      if (is.null(wrapper_of(fit))) "Read it with obj['name'] or obj.tidy().",
      if (length(wrapper_of(fit))) paste0("Use ", wrapper_of(fit), ".")
    )
  }
  main <- if (length(parts)) parts else list(fixed = cbind(estimate = numeric(), se = numeric()))
  names(main) <- names(main) %||% if (length(main) > 1L) seq_along(main) else "fixed"
  main <- parameter_parts(fit, main)
  tables <- lapply(c(main, attr(parts, "more")), part_table, fit)
  part <- rep(names(tables), vapply(tables, nrow, 0L))
  terms <- as.character(unlist(lapply(tables, attr, "terms")))
  is_prefixed <- nzchar(part) & (length(main) > 1L | duplicated(terms) & part != part[1L])
  terms[is_prefixed] <- paste(part, terms, sep = "_")[is_prefixed]
  part <- finer_parts(fit, terms, part)
  if (inherits(fit, "clm")) terms[part == "scale"] <- paste0("scale_", names(fit$zeta))
  columns <- do.call(Map, c(c, unname(lapply(tables, function(table) c(unclass(table))))))
  table <- as_table(c(columns, list(part = part)), distinct_terms(terms))
  is_unread <- !length(parts) && any(is.finite(unlist(numbers_in_coef(fit))))
  unread <- if (is_unread) "R's coef gives values that the table lacks. Use rb.call for them."
  structure(table, note = attr(parts, "note") %||% unread)
}

numbers_in_coef <- function(fit) {
  own <- model_value("coef", fit)
  Filter(is.numeric, if (is.list(own)) own else list(own))
}

# The tables of the summary, held against what R prints.
checked_parts <- function(fit, summary_args) {
  if (inherits(fit, "aov")) class(fit) <- intersect(class(fit), c("mlm", "lm"))
  if (inherits(fit, c("gam", "bam")) && length(wrapper_of(fit))) {
    return(list(fixed = dotted_columns(mgcv_coefficients(fit, mgcv::summary.gam(fit)))))
  }
  overview <- NULL
  # Some summaries print as they are made.
  said <- printed_lines(
    overview <- (if (length(summary_args)) identity else attempt)(model_overview(fit, summary_args))
  )
  parts <- summary_parts(overview)
  others <- tables_in(overview)
  estimates <- unlist(lapply(parts, column_like, "estimate"))
  errors <- unlist(lapply(parts, column_like, "std_error"))
  is_among_parts <- function(table) {
    all(column_like(table, "estimate") %in% estimates, column_like(table, "std_error") %in% errors)
  }
  own <- model_value("coef", fit)
  is_whole <- length(parts) && all(vapply(others, is_among_parts, NA)) &&
    (!is.numeric(own) || all(own %in% c(estimates, NA)))
  is_whole <- is_whole && !length(said) && all(vapply(parts, has_errors, NA))
  # Printing takes as long as a small fit.
  if (is_whole && !may_print_more(overview)) {
    return(parts)
  }
  shown <- `attr<-`(`attr<-`(fit, "rbridge_recipe", NULL), "rbridge_globals", NULL)
  lines <- keeping_seed(c(
    said, "",
    if (!inherits(overview, c("NULL", "summaryDefault"))) shown_lines(overview)
  ))
  printed <- printed_rows(lines)
  if (!length(summary_args) && !(length(parts) && length(printed))) {
    lines <- c(lines, "", keeping_seed(shown_lines(shown)))
    printed <- printed_rows(lines)
  }
  unbroken <- Filter(function(row) row$is_unbroken, printed)
  if (is_whole && all(are_explained(parts, unbroken))) {
    return(parts)
  }
  # Some summaries fit the model again, and not as it was fitted.
  is_own <- !is.numeric(own) || length(printed) || any(own %in% estimates)
  first <- (if (is_own) parts) %||% own_tidy_parts(fit) %||% plain_parts(fit) %||%
    if (!can_predict(fit) && length(model_call(fit))) broom_parts(fit)
  if (!length(printed)) {
    return(unconfirmed_parts(fit, first, lines))
  }
  parts_as_printed(fit, overview, first, printed, length(summary_args) > 0L)
}

# R prints no table that bears these parts out. They must at least have all that coef gives.
unconfirmed_parts <- function(fit, parts, lines) {
  columns <- function(kind) unlist(lapply(parts, column_like, kind), use.names = FALSE)
  if (all(is.na(columns("std_error"))) && any(have_heading(lines, "std_error"))) {
    made <- made_tables(c(values_made_by("summary", fit), values_made_by("print", fit)))
    is_ours <- function(table) are_close(column_like(table, "estimate"), columns("estimate"))
    note <- "R prints standard errors that the table lacks. See r_summary()."
    found <- Find(is_ours, made)
    parts <- if (length(found)) list(fixed = found) else structure(as.list(parts), note = note)
  }
  own <- model_value("coef", fit)
  known <- rounded(c(0, columns("estimate")))
  is_new <- function(values) is.finite(values) & !rounded(values) %in% known
  if (length(parts) && is.numeric(own) && is.null(dim(own)) && any(is_new(own))) {
    plain <- plain_parts(fit)$fixed
    rows <- if (length(plain)) which(is_new(column_like(plain, "estimate")))
    if (length(rows)) attr(parts, "more") <- list(other = plain[rows, , drop = FALSE])
  }
  parts
}

# `first` is the likeliest source. Others are sought until the printed rows and tests are found.
parts_as_printed <- function(fit, overview, first, printed, has_arguments) {
  has_tests <- function(table) length(columns_like(table, "p_value")) > 0L
  are_tested <- have_heading(vapply(printed, `[[`, "", "heading"), "p_value")
  is_enough <- function(tables) {
    tested <- Filter(has_tests, tables)
    all(are_explained(tables, printed), are_explained(tested, printed[are_tested]))
  }
  if (is_enough(first)) {
    return(first)
  }
  # A class may leave its table to the one that it extends.
  if (is.list(fit) && isFALSE(part_of(fit, "fail"))) fit$fail <- NULL
  inherited <- lapply(seq_along(oldClass(fit))[-1L], function(i) {
    summary_parts(attempt(summary(`oldClass<-`(fit, oldClass(fit)[-seq_len(i - 1L)]))))
  })
  sources <- Filter(length, c(list(first, plain_parts(fit)), inherited))
  others <- c(tables_in(overview), tables_in(fit, depth = 1L))
  for_tests <- NULL
  if (!is_enough(c(do.call(c, sources), others))) {
    made <- if (is.object(overview)) values_made_by("print", overview)
    for (generic in if (!has_arguments) c("summary", "print")) {
      made <- c(made, values_made_by(generic, fit))
    }
    others <- c(others, made_tables(made))
    # A row that some table has is traced only for its test.
    unread <- function() printed[!are_explained(c(do.call(c, sources), others), printed)]
    handed <- made[names(made) == "printed"]
    for_tests <- traced_tables(printed, handed)
    others <- c(others, traced_tables(unread(), handed))
    # Such as a method that hands its numbers on as text.
    others <- c(others, traced_tables(unread(), list(made, overview)))
  }
  parts <- if (all(are_explained(first, printed))) {
    first
  } else if (length(c(sources, others))) {
    best_parts(sources, others, printed)
  }
  parts <- as.list(parts)
  parts[] <- lapply(parts, with_printed_tests, c(others, for_tests), printed)
  more <- attr(parts, "more")
  is_read <- are_explained(c(parts, more), printed)
  with_p <- lapply(Filter(has_tests, c(parts, more)), function(table) {
    table[!is.na(column_like(table, "p_value")), , drop = FALSE]
  })
  shows_p <- function(row) isTRUE(printed_cells(row)[4L] > 0L)
  is_untested <- is_read & !are_explained(Filter(nrow, with_p), printed)
  structure(parts, note = c(
    lacking_note(sum(!is_read)),
    if (length(Find(shows_p, printed[is_untested]))) "R prints p-values that are NaN here."
  ))
}

dotted_columns <- function(table) {
  `colnames<-`(table, chartr("_", ".", colnames(table)))
}

# gamlss stacks the coefficients of its distribution's parameters.
parameter_parts <- function(fit, parts) {
  sizes <- if (inherits(fit, "gamlss") && length(parts) == 1L) {
    vapply(fit$parameters, function(one) sum(!is.na(fit[[paste0(one, ".coefficients")]])), 0L)
  }
  if (length(sizes) < 2L || sum(sizes) != nrow(parts[[1L]])) {
    return(parts)
  }
  split.data.frame(parts[[1L]], factor(rep(names(sizes), sizes), names(sizes)[sizes > 0L]))
}

# These stand in one table with the effects, without being such.
finer_parts <- function(fit, terms, part) {
  position <- seq_along(terms)
  if (inherits(fit, "polr")) part[terms %in% names(fit$zeta)] <- "threshold"
  if (inherits(fit, c("lrm", "orm")) && fit$non.slopes > 1L) {
    part[position <= fit$non.slopes] <- "threshold"
  }
  if (inherits(fit, c("clm", "clmm"))) {
    is_cut <- position <= length(fit$alpha)
    part[is_cut] <- "threshold"
    if (length(fit$nom.terms)) part[is_cut & !endsWith(terms, "(Intercept)")] <- "nominal"
    part[position > length(fit$alpha) + length(fit$beta)] <- "scale"
  }
  if (inherits(fit, "flexsurvreg")) part[terms %in% fit$dlist$pars] <- "distribution"
  # Such a name is a parameter of the distribution, unless it is also a variable's.
  named <- grepl("(^|_)[.(]?(Log[(])?(scale|theta|phi|sigma|shape)[)]?$", terms, ignore.case = TRUE)
  if (any(named)) named <- named & !sub(".*_", "", terms) %in% model_words(fit)
  replace(part, named & (part == "fixed" | grepl("Log[(]", terms)), "distribution")
}

part_table <- function(printed, fit) {
  column <- function(kind) column_like(printed, kind) %||% rep(NA_real_, nrow(printed))
  estimate <- column("estimate")
  error <- column("std_error")
  terms <- rownames(printed) %||% as.character(seq_len(nrow(printed)))
  is_t <- any(grepl("^ *t", colnames(printed)[columns_like(printed, "statistic")]))
  df <- df_of_test(estimate / error, column("p_value"), column("df"), fit, is_t)
  margin <- stats::qt(0.975, df) * error
  own <- limit_positions(terms)
  table <- as_table(list(
    estimate = estimate, std_error = error, statistic = column("statistic"),
    p_value = column("p_value"),
    conf_low = column_like(printed, "conf_low") %||% (estimate - margin)[own],
    conf_high = column_like(printed, "conf_high") %||% (estimate + margin)[own]
  ))
  structure(table, terms = terms)
}

# Limits must agree with the package's own test. NA if that is no Wald test.
df_of_test <- function(ratio, p_value, own_df, fit, is_t) {
  known <- which(p_value > 0 & p_value < 0.999 & is.finite(ratio))
  # Some packages subtract from 1, which loses what lies under 1e-15.
  agrees <- function(df, lost = 0) {
    all(abs(2 * stats::pt(-abs(ratio), df) - p_value)[known] <= 1e-9 * p_value[known] + lost)
  }
  if (!anyNA(own_df) && all(own_df > 0) && agrees(own_df, 1e-15)) {
    return(own_df)
  }
  stated <- model_value("df.residual", fit)
  if (is_t && is.numeric(stated) && length(known) && isTRUE(stated > 0) && agrees(stated)) {
    return(stated)
  }
  stated <- c(stated, attempt(stats::nobs(fit) - length(ratio)))
  stated <- if (is.numeric(stated)) stated[!is.na(stated) & stated > 0]
  # Where the p-values are too small to tell, the heading does.
  likely <- if (is_t && !all(is.na(p_value))) c(stated, Inf) else c(Inf, stated)
  # Rounded p-values tell only between the likely ones.
  digits <- Find(function(n) all(p_value[known] == signif(p_value[known], n)), 3:6)
  is_near <- function(df) length(digits) && agrees(df, 10^(1L - digits) * p_value[known] + 1e-15)
  Find(agrees, c(likely, 1:2000)) %||%
    Find(function(df) agrees(df, 1e-15), c(likely, 1:2000)) %||%
    Find(is_near, likely, nomatch = NA_real_)
}

full_covariance <- function(fit) {
  more <- if (inherits(fit, "glmmTMB")) list(full = TRUE)
  if (inherits(fit, "orm")) more <- list(intercepts = "all")
  covariance <- as.matrix(do.call(method_finder("vcov", fit), c(quote(fit), more)))
  # nlme's summary widens the errors of a maximum likelihood fit, and its vcov does not.
  is_widened <- inherits(fit, "lme") && fit$method == "ML"
  covariance * if (is_widened) fit$dims$N / (fit$dims$N - nrow(covariance)) else 1
}

# That of the standard errors that `summary_args` ask for, where the package gives it.
asked_covariance <- function(fit, summary_args) {
  if (inherits(fit, "rq")) {
    return(attempt(model_overview(fit, c(summary_args, covariance = TRUE))[["cov"]]))
  }
  attempt(full_covariance(model_overview(fit, summary_args)))
}

# vcov labels and orders its rows in each package's own way. So a coefficient takes the first free
# row that has its standard error, among those the one with its name. Without one, only its own
# variance is known.
generic_covariance <- function(fit, table, summary_args = NULL) {
  covariance <- if (length(summary_args)) asked_covariance(fit, summary_args)
  covariance <- covariance %||% attempt(full_covariance(fit))
  if (!is.numeric(covariance)) covariance <- matrix(NA_real_)
  errors <- sqrt(abs(diag(covariance)))
  labels <- as.character(rownames(covariance))
  terms <- rownames(table)
  bare <- ifelse(startsWith(terms, table$part), substring(terms, nchar(table$part) + 2L), terms)
  at <- rep(NA_integer_, nrow(table))
  for (i in seq_along(at)) {
    free <- setdiff(which(abs(errors - table$std_error[i]) <= 1e-7 * errors), at)
    likeness <- (labels[free] %in% terms[i]) + (endsWith(labels[free], bare[i]) %in% TRUE)
    at[i] <- free[which.max(likeness)][1L]
  }
  covariance <- term_matrix(covariance[at, at], terms)
  diag(covariance)[is.na(at)] <- table$std_error[is.na(at)]^2
  as_table(as_columns(covariance), rownames(covariance))
}
