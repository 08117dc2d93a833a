# The methods that the paper tried before aregImpute, as its appendix describes them.

# The target is the first column of `data`. `contrasts` names the clusters' columns.
imputation_rival <- function(method, data, counts, contrasts, person, bounds, n_impute = 1L) {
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
  if (startsWith(method, "propensity")) {
    # Whole clusters are missing, so their contrasts would predict nothing but that. Within a class
    # they would not sum to zero.
    predictors[contrasts] <- NULL
  }
  x <- stats::model.matrix(~., predictors)
  draw <- switch(method,
    sqrt = ,
    spline = ,
    benchmark = imputation_regression(x, y, limits),
    box_cox = imputation_box_cox(x, y, limits),
    propensity = imputation_by_class(x, y, 1L, function(rows) imputation_resampling(y[rows])),
    propensity_regression = imputation_by_class(x, y, ncol(x) + 1L, function(rows) {
      imputation_regression(x[rows, , drop = FALSE], y[rows], limits)
    })
  )
  values <- replicate(n_impute, switch(method,
    propensity = draw(),
    benchmark = imputation_benchmark(x, y, person, finish(draw()), counts, bounds),
    finish(draw())
  ))
  list(values = matrix(values, ncol = n_impute))
}

# Each method is fitted once, and gives a function that draws a value for each missing y.

# A proper draw: sigma, then the coefficients, then a residual. Drawing from the truncated
# normal is what redrawing until the value lies within the limits comes to.
imputation_regression <- function(x, y, limits) {
  missing <- is.na(y)
  fit <- stats::lm.fit(x[!missing, , drop = FALSE], y[!missing])
  if (fit$df.residual < 1L) {
    refuse("A regression has ", sum(!missing), " rows or people, too few for its predictors.")
  }
  kept <- fit$qr$pivot[seq_len(fit$rank)]
  function() {
    sigma <- sqrt(sum(fit$residuals^2) / stats::rchisq(1L, fit$df.residual))
    shift <- backsolve(fit$qr$qr, stats::rnorm(fit$rank), fit$rank)
    beta <- fit$coefficients[kept] + sigma * shift
    centre <- drop(x[missing, kept, drop = FALSE] %*% beta)
    centre + sigma * imputation_truncated_normal(
      (limits[1L] - centre) / sigma, (limits[2L] - centre) / sigma
    )
  }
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
  draw <- imputation_regression(x, forward(y, power), forward(limits, power))
  function() exp(log1p(power * draw()) / power) - shift
}

# The approximate Bayesian bootstrap.
imputation_resampling <- function(y) {
  donors <- y[!is.na(y)]
  resample <- function(values, n) values[sample.int(length(values), n, replace = TRUE)]
  function() resample(resample(donors, length(donors)), sum(is.na(y)))
}

# A method within five classes of the propensity to be missing. `fit` gets the rows of a class's
# recipients, and of the donors of the nearest class that has `least` of them, or else the most.
imputation_by_class <- function(x, y, least, fit, n_classes = 5L) {
  missing <- is.na(y)
  # Only the order of the scores matters, so that separation does no harm.
  score <- suppressWarnings(stats::glm.fit(x, missing, family = stats::binomial()))
  class <- ceiling(n_classes * rank(score$linear.predictors, ties.method = "first") / length(y))
  n_donors <- tabulate(class[!missing], n_classes)
  with_donors <- intersect(class[!missing], which(n_donors >= min(least, max(n_donors))))
  draws <- lapply(sort(unique(class[missing])), function(k) {
    fit(class == ifelse(missing, k, with_donors[which.min(abs(with_donors - k))]))
  })
  function() unsplit(lapply(draws, function(draw) unname(draw())), class[missing])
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
  )()
  owner <- person[is.na(y)]
  current <- stats::ave(minutes, owner)
  ifelse(current == 0, means[owner], minutes * means[owner] / current)
}

# For each repeat, which of the clusters to hide.
imputation_hide <- function(n_clusters, n_hidden, n_repeats) {
  matrix(replicate(n_repeats, sort(sample.int(n_clusters, n_hidden))), n_hidden)
}
