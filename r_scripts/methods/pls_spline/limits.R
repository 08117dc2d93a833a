# Limits for predictions. Refits cannot show what PLS leaves out, since each leaves it out again.
# So the limits are the full model's, stretched if need be to hold the PLS-spline estimate.

# A function that gives the full model's cumulative hazard or hazard, a number of SDs from its
# centre. Its value has a row for each time and a column for each row of `z`.
pls_spline_full_curves <- function(full, z, baseline, times, scale, type) {
  spline <- pls_spline_basis(baseline, replace(times, times == 0, 1))
  own <- full$is_effect
  along <- z %*% full$axes
  within <- full$covariance[!own, !own]
  across <- tcrossprod(full$covariance[!own, own, drop = FALSE], along)
  risk_variance <- rowSums(along %*% full$covariance[own, own] * along) +
    full$unseen * pmax(rowSums(z^2) - rowSums(along^2), 0)
  risk <- as.vector(along %*% full$mean[own])
  eta <- outer(as.vector(spline$value %*% full$mean[!own]), risk, `+`)
  variance <- outer(rowSums(spline$value %*% within * spline$value), risk_variance, `+`) +
    2 * spline$value %*% across
  if (type == "cumhaz") {
    return(function(sds) (times > 0) * pls_spline_link(eta + sds * sqrt(variance), scale, type))
  }
  # Where the full model's curve does not rise, this floor makes the limits zero and infinity.
  slope <- pmax(as.vector(spline$slope %*% full$mean[!own]), 1e-8 / times)
  relative <- spline$slope / slope
  slope_variance <- rowSums(relative %*% within * relative)
  covariance <- rowSums(relative %*% within * spline$value) + relative %*% across
  log_rate <- function(eta) log(pmax(pls_spline_link(eta, scale, type), .Machine$double.xmin))
  function(sds) {
    # The delta method, with a chord for the tangent, since the link bends over so wide a range.
    reach <- sds * sqrt(variance)
    chord <- if (sds == 0) 0 else (log_rate(eta + reach) - log_rate(eta)) / reach
    spread <- sqrt(slope_variance + 2 * chord * covariance + chord^2 * variance)
    slope * exp(log_rate(eta) + sds * spread)
  }
}

# `x` and `outcome` are the fitted rows. The rest is as in pls_spline_predict, without refits.
pls_spline_interval <- function(newdata, levels, scaling, effects, baselines, scale, type, times,
                                level, x, outcome, widened = FALSE) {
  baseline <- baselines[1L, ]
  z <- pls_spline_new_rows(newdata, levels, scaling)
  fitted <- pls_spline_standardise(x, scaling)
  stretch <- if (widened) pls_spline_stretch(fitted, pls_spline_surv(outcome)) else rep(1, ncol(z))
  stretched <- function(rows) rows * rep(stretch, each = nrow(rows))
  full <- pls_spline_full_model(
    stretched(fitted), outcome, baseline, tcrossprod(fitted, effects), scale, widened
  )
  rate <- if (type == "surv") "cumhaz" else type
  shown <- function(values) as.vector(if (type == "surv") exp(-values) else values)
  estimate <- shown(pls_spline_curves(baseline, tcrossprod(z, effects), times, scale, rate))
  curves <- pls_spline_full_curves(full, stretched(z), baseline, times, scale, rate)
  at <- function(sds) shown(curves(sds))
  ends <- lapply(c(-1, 1) * stats::qnorm((1 + level) / 2), at)
  data.frame(
    estimate = estimate, std_error = sqrt((at(1) - at(-1))^2 / 4 + (estimate - at(0))^2),
    conf_low = do.call(pmin, c(ends, list(estimate))),
    conf_high = do.call(pmax, c(ends, list(estimate)))
  )
}
