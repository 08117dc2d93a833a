# The score's curves on a fixed grid, and intervals from replicates or posterior draws.

# Each component from its lowest to its highest clipped value, in its own unit: a column each.
risk_grid <- function(encoding) {
  vapply(unname(encoding$components), function(scaling) {
    seq(scaling$range[1], scaling$range[2], length.out = 100)
  }, numeric(100))
}

# Linear maps from `alpha` to the curves on the grid and to their derivatives per original unit.
risk_grid_maps <- function(bases, encoding) {
  grid <- risk_grid(encoding)
  step <- 1e-5
  maps <- lapply(seq_along(bases), function(j) {
    scaling <- encoding$components[[j]]
    x <- risk_standardise(grid[, j], scaling)
    at <- function(x) risk_basis_columns(bases[[j]], x)
    list(curve = at(x), derivative = (at(x + step) - at(x - step)) / (2 * step * scaling$scale))
  })
  list(curve = lapply(maps, `[[`, "curve"), derivative = lapply(maps, `[[`, "derivative"))
}

# What is kept of a fit in order to compare it with others. Curves are in log-odds, one after the
# other, and each has mean zero over the full data whichever rows were fitted.
risk_snapshot <- function(model, encoding, maps = risk_grid_maps(model$bases, encoding)) {
  alpha <- asplit(matrix(model$alpha, ncol = length(model$bases)), 2)
  list(
    coefficients = risk_coefficients(model, encoding),
    curve = unlist(Map(function(map, alpha, center) {
      map %*% alpha - center
    }, maps$curve, alpha, model$centers)),
    derivative = unlist(Map(`%*%`, maps$derivative, alpha))
  )
}

# Snapshots as three matrices with a row each.
risk_stack <- function(snapshots) {
  parts <- c("coefficients", "curve", "derivative")
  sapply(parts, function(part) do.call(rbind, lapply(snapshots, `[[`, part)), simplify = FALSE)
}

risk_percentiles <- function(draws) {
  limits <- apply(draws, 2, stats::quantile, c(0.025, 0.975), na.rm = TRUE, names = FALSE)
  data.frame(conf_low = limits[1, ], conf_high = limits[2, ])
}

# Pointwise and simultaneous 95% bands for one curve. The simultaneous band holds 95% of the
# replicates entirely, and is widened where skewness would put it inside the pointwise one.
risk_bands <- function(estimate, draws) {
  bands <- risk_percentiles(draws)
  spread <- apply(draws, 2, stats::sd)
  distance <- abs(t(draws) - estimate) / pmax(spread, .Machine$double.xmin)
  critical <- stats::quantile(apply(distance, 2, max), 0.95, names = FALSE, na.rm = TRUE)
  bands$simultaneous_low <- pmin(estimate - critical * spread, bands$conf_low)
  bands$simultaneous_high <- pmax(estimate + critical * spread, bands$conf_high)
  bands
}

# Curves or derivatives in score points: `shift` is added to each component before scaling.
risk_curve_table <- function(estimate, draws, encoding, shift, points) {
  grid <- risk_grid(encoding)
  do.call(rbind, lapply(seq_len(ncol(grid)), function(j) {
    at <- which(col(grid) == j)
    values <- data.frame(estimate = estimate[at], risk_bands(estimate[at], draws[, at]))
    data.frame(x = grid[, j], (values + shift[j]) * points)
  }))
}
