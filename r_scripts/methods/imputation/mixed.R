# y = x beta + a cluster's effect + a unit's effect + noise, and draws from its posterior.
#
# The likelihood needs only the units' means and the cross-products within them, so its cost does
# not grow with the rows. Variances are kept as `ratios` to that of the noise.

imputation_mixed_model <- function(terms, units) {
  donors <- terms$donors
  unit <- units[[1L]]
  # Without a second level there is one cluster, which the intercept absorbs.
  cluster <- if (length(units) > 1L) units[[2L]][match(seq_len(max(unit)), unit)] else 1L
  cluster <- rep_len(cluster, max(unit))
  seen <- sort(unique(unit[donors]))
  seen_clusters <- sort(unique(cluster[seen]))
  place <- match(unit[donors], seen)
  sizes <- tabulate(place)
  parts <- imputation_split(cbind(terms$x[donors, , drop = FALSE], terms$y), place)

  of_x <- seq_len(ncol(terms$x))
  total <- parts$within + crossprod(parts$means * sqrt(sizes))
  whitening <- imputation_whitening(total[of_x, of_x, drop = FALSE], length(place))
  whitening <- whitening * sqrt(length(place))
  # Its columns are the intercept, the independent terms and y.
  rotation <- rbind(cbind(0, whitening, 0), c(rep(0, ncol(whitening) + 1L), 1))
  means <- parts$means %*% rotation
  means[, 1L] <- 1
  # This keeps the cross-products positive definite where y has no noise at all.
  least <- diag(c(rep(1e-13, ncol(means) - 1L), 1e-8) * length(place))
  model <- c(terms, list(
    unit = unit, cluster = cluster, seen = seen, seen_clusters = seen_clusters, place = place,
    cluster_place = match(cluster[seen], seen_clusters), sizes = sizes, whitening = whitening,
    means = means, within = crossprod(rotation, parts$within %*% rotation) + least,
    df = length(place) - ncol(means) + 1L
  ))
  best <- stats::optim(c(0, 0), function(logits) {
    shares <- stats::plogis(logits)
    -imputation_log_posterior(model, shares) - sum(log(shares * (1 - shares)))
  }, control = list(reltol = 1e-9))
  c(model, list(shares = stats::plogis(best$par)))
}

# A share is an effect's SD over the sum of that SD and the SD of all that varies below it.
imputation_ratios <- function(shares) {
  odds <- (shares / (1 - shares))^2
  c(unit = odds[[1L]], cluster = odds[[2L]] * (1 + odds[[1L]]))
}

# Generalised least squares. `root` is the Cholesky factor of the weighted cross-products.
imputation_gls <- function(model, shares) {
  ratios <- imputation_ratios(shares)
  weights <- 1 / (ratios[["unit"]] + 1 / model$sizes)
  sums <- rowsum(cbind(weights, weights * model$means), model$cluster_place, reorder = TRUE)
  totals <- sums[, 1L]
  centres <- sums[, -1L, drop = FALSE] / totals
  about <- model$means - centres[model$cluster_place, , drop = FALSE]
  between <- crossprod(centres / sqrt(ratios[["cluster"]] + 1 / totals))
  list(
    ratios = ratios, weights = weights, totals = totals, centres = centres,
    root = chol(model$within + crossprod(about * sqrt(weights)) + between)
  )
}

# The shares' priors are uniform, so this is the restricted likelihood.
imputation_log_posterior <- function(model, shares) {
  if (any(shares <= 0 | shares >= 1)) {
    return(-Inf)
  }
  gls <- imputation_gls(model, shares)
  logs <- log(diag(gls$root))
  last <- length(logs)
  spread <- c(model$sizes * gls$ratios[["unit"]], gls$totals * gls$ratios[["cluster"]])
  -sum(log1p(spread)) / 2 - sum(logs[-last]) - model$df * logs[[last]]
}

# Slice sampling, which needs no tuning. Each step starts from the whole of (0, 1), so a few sweeps
# leave little of the draw before.
imputation_draw_shares <- function(model, n_sweeps = 3L) {
  shares <- model$shares
  density <- imputation_log_posterior(model, shares)
  for (k in rep(1:2, n_sweeps)) {
    level <- density - stats::rexp(1L)
    ends <- c(0, 1)
    repeat {
      tried <- replace(shares, k, stats::runif(1L, ends[1L], ends[2L]))
      density <- imputation_log_posterior(model, tried)
      if (density >= level) break
      ends[1L + (tried[k] > shares[k])] <- tried[k]
    }
    shares <- tried
  }
  model$shares <- shares
  model
}

# The noise's SD, from the residual sum of squares.
imputation_sigma <- function(gls, divisor) utils::tail(diag(gls$root), 1L) / sqrt(divisor)

imputation_draw_sigma <- function(model, gls) imputation_sigma(gls, stats::rchisq(1L, model$df))

# The coefficients and, given them, the effects of the clusters and units with donors. `sd_beta`
# and `sd_effects` are the noise's SD for a draw, and 0 for the posterior mean.
imputation_effects <- function(model, gls, sd_beta, sd_effects) {
  n_terms <- ncol(gls$root) - 1L
  rotated <- gls$root[seq_len(n_terms), n_terms + 1L] + sd_beta * stats::rnorm(n_terms)
  beta <- backsolve(gls$root, rotated, n_terms)
  shrunken <- function(residual, precision, ratio) {
    variance <- 1 / (precision + 1 / ratio)
    noise <- sd_effects * sqrt(variance) * stats::rnorm(length(variance))
    drop(variance * precision * residual) + noise
  }
  cluster <- shrunken(gls$centres %*% c(-beta, 1), gls$totals, gls$ratios[["cluster"]])
  residual <- model$means %*% c(-beta, 1) - cluster[model$cluster_place]
  list(
    beta = beta, cluster = cluster, unit = shrunken(residual, model$sizes, gls$ratios[["unit"]])
  )
}

imputation_fixed <- function(model, effects) {
  effects$beta[1L] + drop(model$x %*% (model$whitening %*% effects$beta[-1L]))
}
