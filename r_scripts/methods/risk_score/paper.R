# The summaries that the authors' programs make of replicates and posterior draws.
#
# They read each replicate's curve at its own resampled values of the component, in order, and
# average the replicates rank by rank. The curves are not centred. What they plot is a smooth of
# each line against the data's own values.

# One replicate, as its coefficients and then its splines'. The rest follows from its `state`.
risk_paper_task <- function(data, population, spec, state) {
  problem <- risk_problem(data, population, spec)
  model <- risk_profile(problem, risk_resample_from(state, population))
  c(risk_coefficients(model, problem$encoding), model$alpha)
}

# `snapshots` has a row for each value of risk_paper_task, and `states` a column for each.
risk_paper_bootstrap <- function(data, population, spec, model, snapshots, states) {
  problem <- risk_problem(data, population, spec)
  of_coefficients <- seq_len(ncol(snapshots) - length(model$alpha))
  alpha <- snapshots[, -of_coefficients, drop = FALSE]
  lines <- lapply(seq_len(ncol(problem$x)), function(j) {
    each <- lapply(seq_len(nrow(snapshots)), function(i) {
      x <- sort(problem$x[risk_resample_from(states[, i], population), j])
      own <- risk_pieces(alpha[i, ], ncol(problem$x))[[j]]
      lapply(risk_maps_at(risk_osullivan(x, spec$basis_size), x), function(map) drop(map %*% own))
    })
    risk_paper_lines(lapply(stats::setNames(nm = names(each[[1]])), function(part) {
      do.call(rbind, lapply(each, `[[`, part))
    }))
  })
  tables <- risk_paper_tables(problem, lines)
  score <- numeric(nrow(problem$x))
  mean_curves <- list()
  for (j in seq_along(lines)) {
    # Tied people keep the order of the authors' rows, which have the reference first.
    ranked <- order(problem$x[, j], population)
    points <- (lines[[j]]$curve$estimate - min(lines[[j]]$curve$estimate)) * tables$points
    score[ranked] <- score[ranked] + points
    x <- problem$x[ranked, j]
    mean_curves[[j]] <- stats::approx(x, points, unique(x), ties = mean)
  }
  replicates <- snapshots[, of_coefficients, drop = FALSE]
  c(tables, list(
    coefficients = risk_paper_coefficients(replicates), replicates = replicates,
    score = I(score), model = keep(c(model, list(mean_curves = mean_curves)))
  ))
}

risk_paper_coefficients <- function(replicates) {
  means <- colMeans(replicates, na.rm = TRUE)
  risk_coefficient_table(means, replicates, NULL, FALSE, width = 2 * stats::qnorm(0.975))
}

risk_paper_posterior <- function(problem, model, alpha_draws) {
  columns <- risk_pieces(seq_len(ncol(alpha_draws)), length(model$bases))
  lines <- lapply(seq_along(columns), function(j) {
    maps <- risk_maps_at(model$bases[[j]], sort(problem$x[, j]))
    risk_paper_lines(lapply(maps, function(map) tcrossprod(alpha_draws[, columns[[j]]], map)))
  })
  risk_paper_tables(problem, lines)[c("curves", "derivatives")]
}

# Means and bands by rank: percentiles for a curve, and normal limits for its derivative.
risk_paper_lines <- function(draws) {
  lines <- lapply(draws, function(own) {
    data.frame(estimate = colMeans(own), risk_bands(colMeans(own), own))
  })
  reach <- stats::qnorm(0.975) * apply(draws$derivative, 2, stats::sd)
  lines$derivative$conf_low <- lines$derivative$estimate - reach
  lines$derivative$conf_high <- lines$derivative$estimate + reach
  lines
}

# Each component's `lines`, smoothed onto the grid and in score points.
risk_paper_tables <- function(problem, lines) {
  points <- 100 / sum(vapply(lines, function(own) diff(range(own$curve$estimate)), 0))
  grid <- risk_grid(problem$encoding)
  table <- function(part) {
    do.call(rbind, Map(function(own, scaling, j) {
      values <- switch(part,
        curve = own$curve - min(own$curve$estimate),
        derivative = own$derivative / scaling$scale
      )
      at <- risk_standardise(grid[, j], scaling)
      smooth <- lapply(values * points, risk_paper_smooth, sort(problem$x[, j]), at)
      smooth$simultaneous_low <- pmin(smooth$simultaneous_low, smooth$conf_low)
      smooth$simultaneous_high <- pmax(smooth$simultaneous_high, smooth$conf_high)
      data.frame(x = grid[, j], smooth)
    }, lines, unname(problem$encoding$components), seq_along(lines)))
  }
  list(curves = table("curve"), derivatives = table("derivative"), points = points)
}

risk_paper_smooth <- function(y, x, at) {
  size <- min(10, length(unique(x)))
  # A line without any noise leaves REML no optimum, which it warns of.
  fit <- suppressWarnings(mgcv::gam(y ~ s(x, k = size), method = "REML"))
  as.vector(stats::predict(fit, data.frame(x = at)))
}

# The authors score only their own rows. Others are read off the mean curves, which end with those.
risk_paper_score <- function(model, newdata) {
  x <- risk_component_matrix(newdata, model$encoding)
  x[!is.finite(x)] <- NA
  Reduce(`+`, lapply(seq_len(ncol(x)), function(j) {
    stats::approx(model$mean_curves[[j]], xout = x[, j], rule = 2)$y
  }))
}
