# The same spline and scale with every predictor, whose effects per SD share one normal prior.
# Its posterior is found by expectation propagation: each row's likelihood is replaced by a normal
# `site` in its linear predictor. Laplace's method is quicker, but with many predictors and
# censored rows it makes the prior too narrow, and the limits with it.

# Less the spline's slope. `eta` has a row for each entry of `event`.
pls_spline_likelihood <- function(eta, event, scale) {
  switch(scale,
    hazard = event * eta - exp(eta),
    odds = event * eta + (1 + event) * stats::plogis(-eta, log.p = TRUE),
    normal = (1 - event) * stats::pnorm(-eta, log.p = TRUE) - event * eta^2 / 2
  )
}

# Moves each site a `share` of the way to where it gives the mean and variance that the row's own
# likelihood would. `eta` and `sd` describe the linear predictors under the present sites.
pls_spline_move_sites <- function(sites, eta, sd, event, scale, share) {
  nodes <- seq(-7, 7, by = 0.5)
  at <- eta + outer(sd, nodes)
  log_density <- pls_spline_likelihood(at, event, scale) - rep(nodes^2 / 2, each = length(eta)) -
    at * (sites$shift - sites$weight * at / 2)
  top <- log_density[cbind(seq_along(eta), max.col(log_density, "first"))]
  moments <- exp(log_density - top) %*% outer(nodes, 0:2, `^`)
  mean <- moments[, 2L] / moments[, 1L]
  # The nodes cannot resolve a narrower spread than this.
  variance <- pmax(moments[, 3L] / moments[, 1L] - mean^2, 0.05)
  list(
    weight = pmax(sites$weight + share * (1 / variance - 1) / sd^2, 0),
    shift = sites$shift + share * ((eta + sd * mean) / variance - eta) / sd^2,
    log_mass = sum(top + log(moments[, 1L]))
  )
}

# The posterior for one prior, from the `sites` and `spline` of an earlier `state`. `slopes` has the
# spline's derivative at the events, whose logarithms are expanded to second order.
pls_spline_posterior <- function(state, design, slopes, event, scale, precision) {
  sites <- state$sites
  spline <- state$spline
  of_spline <- seq_along(spline)
  before <- state$eta
  for (iteration in seq_len(200L)) {
    slope <- as.vector(slopes %*% spline)
    information <- crossprod(design * sqrt(sites$weight)) + diag(precision)
    information[of_spline, of_spline] <- information[of_spline, of_spline] +
      crossprod(slopes / slope)
    shift <- as.vector(crossprod(design, sites$shift))
    shift[of_spline] <- shift[of_spline] + 2 * colSums(slopes / slope)
    root <- chol(information)
    mean <- backsolve(root, backsolve(root, shift, transpose = TRUE))
    eta <- as.vector(design %*% mean)
    sd <- sqrt(colSums(backsolve(root, t(design), transpose = TRUE)^2))
    # All sites move at once, so full steps can overshoot.
    sites <- pls_spline_move_sites(sites, eta, sd, event, scale, share = 0.7)
    step <- mean[of_spline] - spline
    while (any(slopes %*% step < -slope / 2)) step <- step / 2
    spline <- spline + step
    if (iteration > 1L && max(abs(eta - before) / sd) < 0.01) {
      return(list(
        sites = sites, spline = spline, eta = eta, mean = mean, covariance = chol2inv(root),
        log_mass = sites$log_mass + sum(log(slope), shift * mean / 2, -log(diag(root)))
      ))
    }
    before <- eta
  }
  pls_spline_degenerate("the model with every predictor, which gives the limits, does not converge")
}

# The posterior's mean and covariance: the spline's coefficients, then the effects along `axes`.
# `unseen` is the variance of an effect in any other direction, of which the rows say nothing.
# The PLS-spline model's `baseline` gives the knots and, with its `risk` scores, the start.
pls_spline_full_model <- function(z, outcome, baseline, risk, scale, widened) {
  event <- outcome$event
  basis <- pls_spline_basis(baseline, outcome$time)
  slopes <- basis$slope[event == 1, , drop = FALSE]
  axes <- svd(z, nu = 0L)$v
  design <- cbind(basis$value, z %*% axes)
  is_effect <- seq_len(ncol(design)) > ncol(slopes)
  n_varying <- sum(colSums(z^2) > 0)
  state <- list(spline = baseline[seq_len(ncol(slopes))])
  state$sites <- pls_spline_move_sites(
    list(weight = 0, shift = 0), as.vector(basis$value %*% state$spline + risk),
    rep(0.1, nrow(z)), event, scale, share = 1
  )
  total <- list(weight = 0, mean = 0, square = 0, unseen = 0)
  peak <- -Inf
  # A prior of the right size covers the rows on average, but pulls those of extreme risk too far
  # in. So if `widened`, each size gets the weight that the data give to half of it.
  waiting <- rep(-Inf, if (widened) 3L else 0L)
  # The prior's `size`, the effects' root sum of squares, is unknown too, and is averaged over.
  # Its own prior is gamma(3, 1.5), which errs towards wide limits where the rows cannot tell.
  for (size in 2^seq(-3, 3 + length(waiting) / 3, by = 1 / 3)) {
    variance <- size^2 / n_varying
    state <- pls_spline_posterior(state, design, slopes, event, scale, is_effect / variance)
    own <- state$log_mass - ncol(axes) * log(variance) / 2 + 3 * log(size) - 1.5 * size
    log_weight <- c(waiting, own)[1L]
    waiting <- c(waiting, own)[-1L]
    if (log_weight == -Inf) next
    if (log_weight < peak - 10) break
    # Running sums, relative to the largest weight so far, so that one matrix is kept.
    top <- max(peak, log_weight)
    total <- Map(
      function(sum, one) sum * exp(peak - top) + one * exp(log_weight - top),
      total, list(1, state$mean, state$covariance + tcrossprod(state$mean), variance)
    )
    peak <- top
  }
  total <- lapply(total, `/`, total$weight)
  list(
    mean = total$mean, covariance = total$square - tcrossprod(total$mean), unseen = total$unseen,
    axes = axes, is_effect = is_effect
  )
}
