# The coefficients and covariance of any model. No p-value is made up.

# The first of these ways that gives a table. Each gives a matrix or frame for each part.
generic_table <- function(fit, summary_args) {
  can_predict <- length(s3_method("predict", classes_of(fit))) || isS4(fit)
  is_report <- inherits(fit, c("htest", "data.frame")) || startsWith(class(fit)[1L], "summary.")
  parts <- if (is.object(fit) && !is_report) {
    printed_parts(fit, summary_args) %||% own_tidy_parts(fit) %||% plain_parts(fit) %||%
      if (!can_predict && length(generic_call(fit))) broom_parts(fit)
  }
  if (is.null(parts) && !(can_predict && length(generic_call(fit)))) {
    refuse(
      "An R object of class ", quoted(class(fit)), " is no model: it has no coefficients and ",
      "cannot predict, or its package is missing. Read it with obj['name'] or obj.tidy()."
    )
  }
  tables <- lapply(parts %||% list(cbind(estimate = numeric(), se = numeric())), part_table, fit)
  part <- rep(names(tables) %||% "fixed", vapply(tables, nrow, 0L))
  terms <- as.character(unlist(lapply(tables, rownames)))
  if (length(tables) > 1L) terms <- paste(part, terms, sep = "_")
  part <- finer_parts(fit, terms, part)
  if (inherits(fit, "clm")) terms[part == "scale"] <- paste0("scale_", names(fit$zeta))
  columns <- do.call(Map, c(c, unname(lapply(tables, as.list))))
  as_table(c(columns, list(part = part)), distinct_terms(terms))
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
  replace(part, grepl("(^|_)Log[(](scale|theta)[)]$", terms), "distribution")
}

# By what R's packages head them. Where several fit, the last is the robust one.
column_like <- function(table, kind) {
  pattern <- c(
    estimate = "^(estimate|value|coef|coefficients|est)$", df = "^df$",
    std_error = "^(std[. ]*err(or)?|se|se\\(coef\\)|(naive |robust )?s\\.?e\\.?)$",
    statistic = "^(robust )?([zt]([ .-]?(val|value|ratio|stat))?|wald|statistic)$",
    p_value = "^(pr ?\\(.*|p([ .-]?val(ue)?)?)$", conf_low = "^conf.low$", conf_high = "^conf.high$"
  )[[kind]]
  found <- grep(pattern, colnames(table), ignore.case = TRUE)
  if (length(found)) as.double(table[, max(found), drop = TRUE])
}

part_table <- function(printed, fit) {
  column <- function(kind) column_like(printed, kind) %||% rep(NA_real_, nrow(printed))
  estimate <- stats::setNames(column("estimate"), rownames(printed) %||% seq_len(nrow(printed)))
  df <- df_of_test(estimate / column("std_error"), column("p_value"), column("df"), fit)
  table <- coefficient_table(
    estimate, column("std_error"), Inf, column("statistic"), column("p_value")
  )
  margin <- stats::qt(0.975, df) * table$std_error
  table$conf_low <- column_like(printed, "conf_low") %||% (table$estimate - margin)
  table$conf_high <- column_like(printed, "conf_high") %||% (table$estimate + margin)
  table
}

# Limits must agree with the package's own test. NA if that is no Wald test.
df_of_test <- function(ratio, p_value, own_df, fit) {
  known <- which(p_value > 0 & p_value < 0.999 & is.finite(ratio))
  agrees <- function(df) {
    all(abs(2 * stats::pt(-abs(ratio), df) - p_value)[known] <= 1e-9 * p_value[known] + 1e-15)
  }
  if (!anyNA(own_df) && all(own_df > 0) && agrees(own_df)) {
    return(own_df)
  }
  df <- c(Inf, attempt(stats::df.residual(fit)), attempt(stats::nobs(fit)) - length(ratio), 1:2000)
  Find(agrees, df[!is.na(df) & df > 0], nomatch = NA_real_)
}

# The table that summary() prints.
printed_parts <- function(fit, summary_args) {
  if (inherits(fit, "aov")) class(fit) <- intersect(class(fit), c("mlm", "lm"))
  summarise <- function() do.call(method_finder("summary", fit), c(quote(fit), summary_args))
  overview <- if (length(summary_args)) summarise() else attempt(summarise())
  is_table <- function(table) {
    length(dim(table)) == 2L && nrow(table) && length(column_like(table, "estimate"))
  }
  places <- c("coefficients", "coeftable", "tTable", "coef", "table", "p.table")
  found <- if (is.list(overview)) unclass(overview)[intersect(places, names(overview))]
  if (inherits(overview, "summary.rqs")) {
    taus <- paste0("tau=", vapply(overview, `[[`, 0, "tau"))
    found <- list(stats::setNames(lapply(overview, `[[`, "coefficients"), taus))
  }
  # Failing those, whichever of its entries have standard errors.
  has_errors <- function(table) is_table(table) && length(column_like(table, "std_error"))
  if (is.list(overview)) found <- c(found, list(Filter(has_errors, unclass(overview))))
  for (entry in c(list(attempt(method_finder("coef", overview)(overview))), found)) {
    if (is_table(entry)) entry <- list(fixed = with_aliased(entry, attempt(overview$aliased)))
    parts <- if (is.list(entry)) entry
    parts <- Filter(is_table, parts)
    if (length(parts)) {
      return(parts)
    }
  }
}

# summary() leaves out a term that it cannot estimate. As in the wrappers, it is a row of NA.
with_aliased <- function(table, is_aliased) {
  if (!is.logical(is_aliased) || !any(is_aliased) || sum(!is_aliased) != nrow(table)) {
    return(table)
  }
  at <- match(seq_along(is_aliased), which(!is_aliased))
  `rownames<-`(table[at, , drop = FALSE], names(is_aliased))
}

# The S4 generic of that name, if the object's package made one, and otherwise R's own.
method_finder <- function(name, object) {
  generic <- if (isS4(object)) methods::getGeneric(name)
  generic %||% get(name, asNamespace("stats"))
}

# The tidy method of the model's own package, as flexsurv has.
own_tidy_parts <- function(fit) {
  package <- packages_of(class(fit)[1L])
  name <- paste0("tidy.", class(fit)[1L])
  tidy <- if (length(package)) get0(name, asNamespace(package), inherits = FALSE)
  if (length(tidy)) tidy_parts(attempt(tidy(fit, conf.int = TRUE)))
}

broom_parts <- function(fit) {
  tidy_parts(object_tidy(fit, quietly = TRUE))
}

tidy_parts <- function(tidy) {
  if (!all(c("term", "estimate") %in% names(tidy))) {
    return(NULL)
  }
  keys <- intersect(c("effect", "component", "group", "response", "y.level"), names(tidy))
  part <- if (length(keys)) do.call(paste, c(tidy[keys], sep = "_")) else "fixed"
  part <- sub("(_NA)+$", "", part)
  numbers <- `rownames<-`(as.matrix(Filter(is.numeric, as.data.frame(tidy))), tidy$term)
  split.data.frame(numbers, factor(part, unique(part)))
}

# From coef and vcov. multinom has a row of coefficients for each part, and mlm a column.
plain_parts <- function(fit) {
  estimate <- attempt(method_finder("coef", fit)(fit))
  variance <- attempt(diag(full_covariance(fit)))
  if (!is.numeric(estimate) || !length(estimate) || !length(packages_of(class(fit), TRUE, TRUE))) {
    return(NULL)
  }
  if (inherits(fit, "multinom") && is.matrix(estimate)) estimate <- t(estimate)
  estimate <- as.matrix(estimate)
  if (length(variance) != length(estimate)) {
    variance <- c(variance, none = NA_real_)[rownames(estimate) %||% "none"]
  }
  table <- cbind(estimate = c(estimate), se = sqrt(rep_len(variance, length(estimate))))
  rownames(table) <- rep(rownames(estimate) %||% seq_len(nrow(estimate)), ncol(estimate))
  table <- cbind(table, unlisted_tests(fit, table[, 1L] / table[, 2L]))
  part <- rep(colnames(estimate) %||% "fixed", each = nrow(estimate))
  split.data.frame(table, factor(part, unique(part)))
}

# These packages put their tests in a table only as they print. logistf's are no Wald tests.
unlisted_tests <- function(fit, z) {
  if (inherits(fit, "logistf")) {
    limits <- if (fit$alpha == 0.05) cbind(conf.low = fit$ci.lower, conf.high = fit$ci.upper)
    return(cbind(p = fit$prob, limits))
  }
  df <- if (inherits(fit, "ols")) fit$df.residual else Inf
  is_known <- inherits(fit, c("ols", "lrm", "orm", "cph", "psm", "Glm"))
  if (is_known) cbind(z = z, p = 2 * stats::pt(-abs(z), df))
}

full_covariance <- function(fit) {
  more <- if (inherits(fit, "glmmTMB")) list(full = TRUE)
  if (inherits(fit, "orm")) more <- list(intercepts = "all")
  covariance <- as.matrix(do.call(method_finder("vcov", fit), c(quote(fit), more)))
  # nlme's summary widens the errors of a maximum likelihood fit, and its vcov does not.
  is_widened <- inherits(fit, "lme") && fit$method == "ML"
  covariance * if (is_widened) fit$dims$N / (fit$dims$N - nrow(covariance)) else 1
}

# vcov labels and orders its rows in each package's own way. So a coefficient takes the first free
# row that has its standard error, among those the one with its name. Without one, only its own
# variance is known.
generic_covariance <- function(fit, table) {
  covariance <- attempt(full_covariance(fit))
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
  as.data.frame(covariance)
}
