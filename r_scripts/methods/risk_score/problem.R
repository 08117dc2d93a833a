# From a data frame to the numbers that every fitting method works on.

# What turns raw columns into model inputs. It is learnt once and reused for new data.
risk_encoding <- function(data, spec) {
  list(
    components = lapply(data[spec$components], risk_component_scaling, spec$winsorize),
    covariates = lapply(data[spec$covariates], risk_covariate_coding)
  )
}

risk_component_scaling <- function(x, winsorize) {
  limits <- c(-Inf, Inf)
  if (length(winsorize)) limits <- stats::quantile(x, winsorize, names = FALSE)
  x <- risk_clip(x, list(limits = limits))
  list(limits = limits, range = range(x), center = mean(x), scale = stats::sd(x))
}

# Covariates are standardised inside, so that priors and rounding do not depend on their unit.
risk_covariate_coding <- function(x) {
  levels <- if (is.factor(x) || is.character(x)) levels(factor(x))
  columns <- risk_covariate_columns(x, levels)
  scale <- apply(columns, 2, stats::sd)
  list(levels = levels, center = colMeans(columns), scale = ifelse(scale > 0, scale, 1))
}

risk_covariate_columns <- function(x, levels) {
  if (is.null(levels)) {
    return(matrix(as.numeric(x)))
  }
  outer(match(as.character(x), levels), seq_along(levels)[-1], "==") + 0
}

risk_clip <- function(x, scaling) {
  pmin(pmax(x, scaling$limits[1]), scaling$limits[2])
}

risk_standardise <- function(x, scaling) {
  (risk_clip(x, scaling) - scaling$center) / scaling$scale
}

risk_component_matrix <- function(data, encoding) {
  columns <- Map(risk_standardise, data[names(encoding$components)], encoding$components)
  do.call(cbind, unname(columns))
}

risk_covariate_matrix <- function(data, encoding) {
  columns <- Map(function(x, coding) {
    t((t(risk_covariate_columns(x, coding$levels)) - coding$center) / coding$scale)
  }, data[names(encoding$covariates)], encoding$covariates)
  do.call(cbind, c(list(matrix(1, nrow(data))), unname(columns)))
}

risk_terms <- function(encoding) {
  covariates <- Map(function(name, coding) {
    if (is.null(coding$levels)) name else sprintf("%s%s", name, coding$levels[-1])
  }, names(encoding$covariates), encoding$covariates)
  distinct_terms(c("(Intercept)", "(Slope)", unlist(covariates, use.names = FALSE)))
}

# `spec` names the columns. Populations come numbered from 1, the reference.
risk_problem <- function(data, population, spec, encoding = risk_encoding(data, spec)) {
  list(
    spec = spec,
    encoding = encoding,
    y = unname(as.matrix(data[spec$outcomes])) + 0,
    x = risk_component_matrix(data, encoding),
    z = risk_covariate_matrix(data, encoding),
    population = population,
    n_populations = max(population)
  )
}

# One population as a problem of its own, still clipped and scaled like the pooled data.
risk_single_population <- function(problem, k) {
  rows <- which(problem$population == k)
  for (part in c("y", "x", "z")) problem[[part]] <- problem[[part]][rows, , drop = FALSE]
  problem$population <- rep(1L, length(rows))
  problem$n_populations <- 1L
  problem
}

risk_check_components <- function(problem) {
  labels <- problem$spec$components
  # A thin-plate basis needs a distinct value for each column and one for its constraint.
  needed <- if (problem$spec$method == "bayes") problem$spec$basis_size + 1 else 3
  for (j in seq_along(labels)) {
    found <- length(unique(problem$x[, j]))
    if (found < needed) {
      refuse(
        "The component ", quoted(labels[j]), " has ", found, " distinct values after clipping, ",
        "but its curve needs ", needed, ". Make it a covariate, or use winsorize=None",
        if (needed > 3) " or a smaller basis_size", "."
      )
    }
  }
  members <- split(seq_along(problem$population), problem$population)
  unexplained <- do.call(rbind, lapply(members, function(rows) {
    qr.resid(qr(problem$z[rows, , drop = FALSE]), problem$x[rows, , drop = FALSE])
  }))
  # The components have unit variance, so one absolute limit serves.
  remaining <- abs(diag(qr.R(qr(unexplained, tol = 0)))) / sqrt(nrow(unexplained))
  if (any(remaining < 1e-6)) {
    refuse(
      "The component ", quoted(labels[which(remaining < 1e-6)[1]]), " is a linear function of ",
      "the populations, covariates and other components, so its effect cannot be told apart. ",
      "Leave it out."
    )
  }
}

# A cell is one outcome in one population: it has its own intercept, slope and covariate effects.
# Cells run through the populations within each outcome, so the first has the fixed slope.
risk_cells <- function(problem, rows = seq_along(problem$population)) {
  members <- split(rows, factor(problem$population[rows], seq_len(problem$n_populations)))
  populations <- lapply(unname(members), function(rows) {
    z <- problem$z[rows, , drop = FALSE]
    decomposition <- qr(z)
    kept <- sort(decomposition$pivot[seq_len(decomposition$rank)])
    # How each covariate is made of the kept ones: the identity, unless some are aliased.
    aliases <- diag(ncol(z))
    if (length(kept) < ncol(z)) aliases <- qr.coef(decomposition, z)[kept, , drop = FALSE]
    list(rows = rows, z = z[, kept, drop = FALSE], kept = kept, aliases = aliases)
  })
  cells <- lapply(seq_len(ncol(problem$y)), function(outcome) {
    lapply(populations, function(cell) c(cell, list(y = problem$y[cell$rows, outcome])))
  })
  cells <- unlist(cells, recursive = FALSE)
  if (!all(vapply(cells, function(cell) any(cell$y == 0) && any(cell$y == 1), NA))) {
    stop("a population has no events, or only events, in these rows")
  }
  cells
}

# Coefficients in the covariates' own units, cell after cell, in the order of `risk_terms`.
risk_coefficients <- function(model, encoding) {
  center <- unlist(lapply(encoding$covariates, `[[`, "center"), use.names = FALSE)
  scale <- unlist(lapply(encoding$covariates, `[[`, "scale"), use.names = FALSE)
  unlist(Map(function(theta, slope, cell) {
    theta <- replace(rep(NA_real_, length(scale) + 1), cell$kept, theta)
    effects <- theta[-1] / scale
    c(theta[1] - sum(effects * center, na.rm = TRUE), slope, effects)
  }, model$theta, model$slopes, model$cells))
}

risk_log_likelihood <- function(y, eta) {
  sum(stats::plogis((2 * y - 1) * eta, log.p = TRUE))
}
