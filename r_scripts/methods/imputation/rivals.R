# The methods that the paper tried before aregImpute, as its appendix describes them.

# The target is the first column of `data`. `contrasts` names the clusters' columns.
imputation_rival <- function(method, data, counts, contrasts, person, bounds) {
  y <- as.double(data[[1L]])
  predictors <- droplevels(data[-1L])
  bounds <- bounds %||% range(y, na.rm = TRUE)
  as_observed <- if (all(y == round(y), na.rm = TRUE)) round else identity
  # Each method's draws are to round into the bounds, so the ends keep their half-steps.
  limits <- bounds + if (identical(as_observed, round)) c(-0.5, 0.5) else 0
  finish <- function(values) pmin(pmax(as_observed(values), bounds[1L]), bounds[2L])

  amount <- predictors[[counts]]
  predictors[[counts]] <- if (method == "spline") {
    Hmisc::rcspline.eval(amount, nk = 4L, inclx = TRUE)
  } else {
    sqrt(amount)
  }
  if (method == "propensity") {
    # Whole clusters are missing, so their contrasts would predict nothing but that.
    predictors[contrasts] <- NULL
  }
  x <- stats::model.matrix(~., predictors)
  values <- switch(method,
    sqrt = ,
    spline = finish(imputation_regression(x, y, limits)),
    box_cox = finish(imputation_box_cox(x, y, limits)),
    propensity = imputation_propensity(x, y),
    benchmark = imputation_benchmark(
      x, y, person, finish(imputation_regression(x, y, limits)), counts, bounds
    )
  )
  list(values = matrix(values))
}

# A proper draw for each missing y: sigma, then the coefficients, then a residual. Drawing from
# the truncated normal is what redrawing until the value lies within the limits comes to.
imputation_regression <- function(x, y, limits) {
  missing <- is.na(y)
  fit <- stats::lm.fit(x[!missing, , drop = FALSE], y[!missing])
  if (fit$df.residual < 1L) {
    refuse("A regression has ", sum(!missing), " rows or people, too few for its predictors.")
  }
  kept <- fit$qr$pivot[seq_len(fit$rank)]
  sigma <- sqrt(sum(fit$residuals^2) / stats::rchisq(1L, fit$df.residual))
  beta <- fit$coefficients[kept] + sigma * backsolve(fit$qr$qr, stats::rnorm(fit$rank), fit$rank)
  centre <- drop(x[missing, kept, drop = FALSE] %*% beta)
  centre + sigma * imputation_truncated_normal(
    (limits[1L] - centre) / sigma, (limits[2L] - centre) / sigma
  )
}

# By inversion in the lower tail and on the log scale, which holds for intervals far from zero.
imputation_truncated_normal <- function(lower, upper) {
  side <- ifelse(lower > 0, -1, 1)
  low <- stats::pnorm(pmin(side * lower, side * upper), log.p = TRUE)
  high <- stats::pnorm(pmax(side * lower, side * upper), log.p = TRUE)
  side * stats::qnorm(high + log1p(stats::runif(length(low)) * expm1(low - high)), log.p = TRUE)
}

# The target is shifted to start at 1, and the power is the maximum-likelihood one.
imputation_box_cox <- function(x, y, limits) {
  shift <- 1 - min(limits[1L], y, na.rm = TRUE)
  forward <- function(values, power) expm1(power * log(values + shift)) / power
  observed <- y[!is.na(y)]
  decomposition <- qr(x[!is.na(y), , drop = FALSE])
  mean_log <- mean(log(observed + shift))
  power <- stats::optimize(function(power) {
    log(sum(qr.resid(decomposition, forward(observed, power))^2)) / 2 - (power - 1) * mean_log
  }, c(-2, 2), tol = 0.005)$minimum
  drawn <- imputation_regression(x, forward(y, power), forward(limits, power))
  exp(log1p(power * drawn) / power) - shift
}

# The approximate Bayesian bootstrap within five classes of the propensity to be missing.
imputation_propensity <- function(x, y, n_classes = 5L) {
  missing <- is.na(y)
  # Only the order of the scores matters, so that separation does no harm.
  fit <- suppressWarnings(stats::glm.fit(x, missing, family = stats::binomial()))
  class <- ceiling(n_classes * rank(fit$linear.predictors, ties.method = "first") / length(y))
  with_donors <- unique(class[!missing])
  resample <- function(values, n) values[sample.int(length(values), n, replace = TRUE)]
  for (k in sort(unique(class[missing]))) {
    donors <- y[!missing & class == with_donors[which.min(abs(with_donors - k))]]
    recipients <- missing & class == k
    y[recipients] <- resample(resample(donors, length(donors)), sum(recipients))
  }
  y[missing]
}

# Scales each person's imputed minutes to a mean that is imputed at the person level, from the
# mean square root of the counts and whatever is constant within people.
imputation_benchmark <- function(x, y, person, minutes, counts, bounds) {
  person <- match(person, unique(person))
  per_person <- function(values) rowsum(values, person) / tabulate(person)
  first_row <- match(person, person)
  personal <- vapply(seq_len(ncol(x)), function(j) all(x[, j] == x[first_row, j]), NA)
  means <- drop(per_person(y))
  means[is.na(means)] <- imputation_regression(
    per_person(x[, personal | colnames(x) == counts, drop = FALSE]), means, bounds
  )
  owner <- person[is.na(y)]
  current <- stats::ave(minutes, owner)
  ifelse(current == 0, means[owner], minutes * means[owner] / current)
}

# For each repeat, which of the clusters to hide.
imputation_hide <- function(n_clusters, n_hidden, n_repeats) {
  matrix(replicate(n_repeats, sort(sample.int(n_clusters, n_hidden))), n_hidden)
}
