# The predicted values on which recipients and donors are matched, random effects included.

# `normals` has a standard normal value for each unit, and one for each cluster.
imputation_scores <- function(model, normals, pmmtype) {
  gls <- imputation_gls(model, model$shares)
  sigma <- imputation_draw_sigma(model, gls)
  sds <- sigma * sqrt(gls$ratios)
  draw <- function(sd_beta) {
    effects <- imputation_effects(model, gls, sd_beta, sigma)
    fixed <- imputation_fixed(model, effects)
    about <- imputation_about_unit(model, fixed)
    slopes <- imputation_slopes(model, about[model$donors], fixed[model$donors])
    unseen <- imputation_borrow(effects$unit, slopes, normals[[1L]])
    cluster <- replace(sds[["cluster"]] * normals[[2L]], model$seen_clusters, effects$cluster)
    level <- replace(sds[["unit"]] * unseen$level, model$seen, effects$unit)
    slope <- replace(unseen$slope, model$seen, slopes)
    all <- fixed + (level + cluster[model$cluster])[model$unit] + slope[model$unit] * about
    list(fixed = fixed, all = all)
  }
  drawn <- draw(sigma)
  # As in aregImpute, donors take the fitted coefficients, the same draw, or a draw of their own.
  of_donors <- switch(pmmtype, draw(0), drawn, draw(sigma))$all[model$donors]
  list(
    donors = of_donors, recipients = drawn$all[!model$donors],
    blur = 0.05 * min(sigma, stats::sd(of_donors)),
    r_squared = stats::cor(drawn$fixed[model$donors], model$y)^2
  )
}

# Values about their unit's mean, which is that of its donors if it has any.
imputation_about_unit <- function(model, values) {
  counted <- model$donors | !model$unit %in% model$seen
  sums <- rowsum(cbind(counted, counted * values), model$unit)
  values - unname(sums[, 2L] / sums[, 1L])[model$unit]
}

# People differ in how steeply they follow the prediction, as in steps for each count. This draws
# each one's extra slope, whose variance is estimated by moments.
imputation_slopes <- function(model, about, fixed) {
  residual <- model$y - fixed
  sums <- unname(rowsum(cbind(about^2, about * residual, residual, residual^2), model$place))
  varies <- sums[, 1L] > 1e-12 * model$sizes
  df <- sum(model$sizes - 1L - varies)
  if (df < 1L || !any(varies)) {
    return(numeric(length(varies)))
  }
  squares <- sums[, 1L] * varies
  products <- sums[, 2L] * varies
  explained <- sum(products[varies]^2 / squares[varies])
  noise <- max(1e-12, (sum(sums[, 4L] - sums[, 3L]^2 / model$sizes) - explained) / df)
  between <- max(0, (explained - sum(varies) * noise) / sum(squares))
  shrinkage <- between / (between * squares + noise)
  shrinkage * products + sqrt(shrinkage * noise) * stats::rnorm(length(varies))
}

# Each unit takes the level and slope of one with donors, from a Bayesian bootstrap of them, so that
# skewness carries over. Levels are standardised: their mean and SD have been drawn already.
imputation_borrow <- function(levels, slopes, normals) {
  ranked <- order(levels)
  weights <- stats::rexp(length(levels))
  weights <- weights / sum(weights)
  centred <- levels[ranked] - sum(weights * levels[ranked])
  chosen <- findInterval(stats::pnorm(normals), cumsum(c(0, weights[-length(weights)])))
  spread <- max(sqrt(sum(weights * centred^2)), .Machine$double.xmin)
  list(level = centred[chosen] / spread, slope = slopes[ranked][chosen])
}

imputation_normals <- function(model, common, i) {
  counts <- c(length(model$cluster), max(model$cluster))
  lapply(1:2, function(k) {
    own <- stats::rnorm(counts[k])
    shared <- if (k <= length(common)) common[[k]]
    if (is.null(shared)) {
      return(own)
    }
    sqrt(shared$correlation) * shared$draws[, i] + sqrt(1 - shared$correlation) * own
  })
}
