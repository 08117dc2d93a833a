# The score's curves on a fixed grid.

# Each component from its lowest to its highest clipped value, in its own unit: a column each.
risk_grid <- function(encoding) {
  vapply(unname(encoding$components), function(scaling) {
    seq(scaling$range[1], scaling$range[2], length.out = 100)
  }, numeric(100))
}

# Linear maps from one component's coefficients to its curve at `x`, which is standardised, and to
# its derivative in the unit whose SD is `scale`.
risk_maps_at <- function(basis, x, scale = 1) {
  step <- 1e-5
  at <- function(x) risk_basis_columns(basis, x)
  list(curve = at(x), derivative = (at(x + step) - at(x - step)) / (2 * step * scale))
}

# Those maps for all components on the grid, with derivatives per original unit.
risk_grid_maps <- function(bases, encoding) {
  grid <- risk_grid(encoding)
  maps <- lapply(seq_along(bases), function(j) {
    scaling <- encoding$components[[j]]
    risk_maps_at(bases[[j]], risk_standardise(grid[, j], scaling), scaling$scale)
  })
  list(curve = lapply(maps, `[[`, "curve"), derivative = lapply(maps, `[[`, "derivative"))
}

risk_pieces <- function(values, n_pieces) {
  unname(split(values, rep(seq_len(n_pieces), each = length(values) / n_pieces)))
}

# What is kept of a fit to compare it with others, as one vector: coefficients, curves and
# derivatives. A curve is in log-odds, with mean zero over the full data whichever rows were fitted.
risk_snapshot <- function(model, encoding, maps = risk_grid_maps(model$bases, encoding)) {
  alpha <- risk_pieces(model$alpha, length(model$bases))
  curves <- Map(function(map, a, center) map %*% a - center, maps$curve, alpha, model$centers)
  derivatives <- Map(`%*%`, maps$derivative, alpha)
  c(risk_coefficients(model, encoding), unlist(curves), unlist(derivatives))
}

# The three parts of snapshots, which are the rows of a matrix.
risk_parts <- function(snapshots, encoding) {
  n_points <- length(risk_grid(encoding))
  sizes <- c(coefficients = ncol(snapshots) - 2 * n_points, curve = n_points, derivative = n_points)
  lapply(split(seq_len(ncol(snapshots)), rep(names(sizes), sizes)), function(at) {
    snapshots[, at, drop = FALSE]
  })
}

# Curves or derivatives in score points: `shift` is added to each component before scaling.
risk_curve_table <- function(estimate, draws, center, encoding, shift, points) {
  grid <- risk_grid(encoding)
  do.call(rbind, lapply(seq_len(ncol(grid)), function(j) {
    at <- which(col(grid) == j)
    bands <- risk_bands(estimate[at], draws[, at, drop = FALSE], center[at])
    values <- data.frame(estimate = estimate[at], bands)
    data.frame(x = grid[, j], (values + shift[j]) * points)
  }))
}
