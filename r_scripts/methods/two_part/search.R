# Searching for the best few of many candidate points, each a bend or a step in the risk factor.
#
# Near a fit, adding the columns of a set S of candidates lowers the deviance by b' A^-1 b, where b
# and A are S's scores and information after the covariates. For a Gaussian part that is exact.
# They come from sums over the rows above each candidate, so the cost is linear in the rows.

# Observed values: all of them, or 200 at equal shares of the rows.
two_part_candidates <- function(x) {
  distinct <- sort(unique(x))
  if (length(distinct) <= 200L) distinct else unique(sort(x)[ceiling(1:200 * length(x) / 201)])
}

# `shape` is "bend", "step" or "any", in which each point is listed twice: as a bend, then as a
# step. Each part keeps at least `min_share` of its rows, and 5, between neighbouring points and
# beyond the outer ones; or fewer, if the cuts in `allowed` do. Groups by such cuts have no slope.
two_part_space <- function(data, design, shape, min_share, allowed = NULL) {
  x <- data[[design$risk_factor]]
  points <- sort(unique(c(two_part_candidates(x), allowed)))
  points <- rep(points, each = if (shape == "any") 2L else 1L)
  is_step <- shape == "step" | duplicated(points)
  scaled <- function(values) (values - mean(x)) / stats::sd(x)
  space <- list(points = points, scaled = scaled(points), is_step = is_step, unit = stats::sd(x))
  space$cost <- double(length(points))
  space$inside <- space$apart <- TRUE
  for (name in names(design$parts)) {
    rows <- which(two_part_in(name, data, design))
    frame <- stats::model.frame(two_part_plain_formula(name, design, NULL), data[rows, ])
    covariates <- unname(stats::model.matrix(stats::terms(frame), frame))
    bin <- findInterval(x[rows], points)
    space$parts[[name]] <- list(
      rows = rows, x = scaled(x[rows]), y = unname(stats::model.response(frame)), bin = bin,
      above = outer(seq_along(points), sort(unique(bin)), "<=") + 0,
      family = two_part_family(name, design), weights = design$weights,
      base = cbind(if (is.null(allowed)) scaled(x[rows]), covariates)
    )
    below <- findInterval(points, sort(x[rows]), left.open = TRUE)
    beyond <- length(rows) - ifelse(is_step, below, findInterval(points, sort(x[rows])))
    least <- max(5, min_share * length(rows))
    if (length(allowed)) {
      least <- min(least, diff(c(0, below[match(allowed, points)], length(rows))))
    }
    space$inside <- space$inside & pmin(below, beyond) >= least
    space$apart <- space$apart & abs(outer(below, below, "-")) >= least
  }
  allowed_pairs <- space$apart & outer(space$inside, space$inside) & upper.tri(space$apart)
  c(space, list(pairs = which(allowed_pairs, arr.ind = TRUE)))
}

two_part_bends <- function(x, at) {
  pmax(outer(x, at, "-"), 0)
}

# The chosen candidates' columns at `x`, which is scaled. A step starts at its point.
two_part_changes <- function(x, space, chosen) {
  columns <- two_part_bends(x, space$scaled[chosen])
  steps <- space$is_step[chosen]
  columns[, steps] <- outer(x, space$scaled[chosen[steps]], ">=")
  columns
}

# One part with the chosen candidates. `misfit` is -2 log-likelihood, less a constant.
two_part_fit_at <- function(part, space, chosen) {
  columns <- cbind(part$base, two_part_changes(part$x, space, chosen))
  # Trial bends near the ends often separate a few rows, which says nothing of the final model.
  fit <- suppressWarnings(stats::glm.fit(columns, part$y, part$weights, family = part$family))
  if (part$family$family == "binomial") {
    return(c(fit, list(scale = 1, misfit = fit$deviance)))
  }
  # Without the floor, rounding error in an exact fit would look like signal.
  scale <- max(fit$deviance, 1e-14 * fit$null.deviance) / length(part$y)
  c(fit, list(scale = scale, misfit = length(part$y) * log(scale)))
}

# The candidates' columns, transposed, times `values`.
two_part_cross <- function(part, space, values) {
  above <- function(v) part$above %*% rowsum(v, part$bin)
  steps <- above(values)
  if (all(space$is_step)) {
    return(steps)
  }
  column <- two_part_column_lines(space)
  column$slope * above(values * part$x) + column$level * steps
}

# From its point on, each candidate's column is level + slope * x.
two_part_column_lines <- function(space) {
  list(level = ifelse(space$is_step, 1, -space$scaled), slope = 1 - space$is_step)
}

two_part_linearise <- function(part, space, fit) {
  root <- sqrt(fit$weights / fit$scale)
  decomposition <- qr(root * part$base)
  basis <- qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
  residuals <- qr.resid(decomposition, root * (fit$linear.predictors + fit$residuals))
  moments <- part$above %*% rowsum(root^2 * cbind(1, part$x, part$x^2), part$bin)
  column <- two_part_column_lines(space)
  later <- outer(seq_along(space$points), seq_along(space$points), pmax)
  mixed <- outer(column$level, column$slope)
  gram <- outer(column$slope, column$slope) * moments[later, 3L] +
    (mixed + t(mixed)) * moments[later, 2L] + outer(column$level, column$level) * moments[later, 1L]
  shared <- two_part_cross(part, space, root * basis)
  information <- gram - tcrossprod(shared)
  # A candidate that the covariates already span then gains nothing, and divides by no zero.
  diag(information) <- diag(information) + 1e-13 * max(diag(gram))
  one <- diag(information)[space$pairs[, 1L]]
  other <- diag(information)[space$pairs[, 2L]]
  both <- information[space$pairs]
  list(
    score = drop(two_part_cross(part, space, root * residuals)), information = information,
    pair_weights = lapply(list(other, -2 * both, one), `/`, one * other - both^2),
    root = root, basis = basis, residuals = residuals, shared = shared
  )
}

# `forms` holds one or more linearised parts, whose gains add up.
two_part_gain <- function(forms, chosen) {
  sum(vapply(forms, function(form) {
    sum(form$score[chosen] * solve(form$information[chosen, chosen], form$score[chosen]))
  }, 0))
}

# The best candidate to add to `chosen`, or none if there is no room.
two_part_next <- function(forms, space, chosen = integer()) {
  gains <- Reduce(`+`, lapply(forms, function(form) {
    if (!length(chosen)) {
      return(form$score^2 / diag(form$information))
    }
    links <- form$information[chosen, , drop = FALSE]
    slopes <- solve(links[, chosen], links)
    left <- form$score - drop(form$score[chosen] %*% slopes)
    left^2 / (diag(form$information) - colSums(links * slopes))
  }))
  free <- which(two_part_free(space, chosen))
  free[which.max(gains[free] - space$cost[free])]
}

two_part_free <- function(space, chosen) {
  space$inside & colSums(!space$apart[chosen, , drop = FALSE]) == 0L
}

# The best k candidates, or NULL if there is no room. One or two are found by trying all; more, by
# adding one and then moving each in turn.
two_part_best <- function(forms, space, k) {
  if (k == 2L) {
    gains <- Reduce(`+`, lapply(forms, function(form) {
      one <- form$score[space$pairs[, 1L]]
      other <- form$score[space$pairs[, 2L]]
      weights <- form$pair_weights
      one * (weights[[1L]] * one + weights[[2L]] * other) + weights[[3L]] * other * other
    }))
    if (!is.null(space$pair_cost)) gains <- gains - space$pair_cost
    return(if (length(gains)) unname(space$pairs[which.max(gains), ]))
  }
  chosen <- if (k > 2L) two_part_best(forms, space, k - 1L) else integer()
  chosen <- c(chosen, two_part_next(forms, space, chosen))
  if (length(chosen) < k) {
    return(NULL)
  }
  for (round in seq_len(if (k > 2L) 20L else 0L)) {
    before <- chosen
    for (j in seq_len(k)) chosen[j] <- two_part_next(forms, space, chosen[-j])
    if (identical(chosen, before)) break
  }
  sort(chosen)
}

# Each part's scores in `n_draws` data sets under the null, a column for each. Residuals get random
# signs, a cluster at a time, which allows for unequal variances and for clustering.
two_part_null_scores <- function(forms, space, clusters, n_draws) {
  n_units <- max(clusters)
  blocks <- split(seq_len(n_draws), ceiling(seq_len(n_draws) / max(1, 2e6 %/% length(clusters))))
  scores <- lapply(blocks, function(block) {
    signs <- matrix(2 * (stats::runif(n_units * length(block)) < 0.5) - 1, n_units)
    report_progress(max(block), n_draws, "Null distribution")
    Map(function(form, part) {
      flipped <- form$residuals * signs[clusters[part$rows], , drop = FALSE]
      two_part_cross(part, space, form$root * flipped) -
        form$shared %*% crossprod(form$basis, flipped)
    }, forms, space$parts)
  })
  lapply(stats::setNames(nm = names(forms)), function(name) {
    do.call(cbind, lapply(scores, `[[`, name))
  })
}

# How often `statistic`, a function of forms, is as large under the null as `observed`.
two_part_null_p <- function(observed, statistic, forms, scores) {
  null <- vapply(seq_len(ncol(scores[[1L]])), function(draw) {
    for (name in names(forms)) forms[[name]]$score <- scores[[name]][, draw]
    statistic(forms)
  }, 0)
  (1 + sum(null >= observed)) / (1 + length(null))
}
