# survey's many kinds of result, read into one form.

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
    read$covariance <- matrix(if (is_original()) 0 else NA_real_, n_terms, n_terms)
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
    guard("R misplaces the covariances of these groups. Leave out drop.empty.groups.")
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
