# Spline bases for the components of the score.

# An O'Sullivan spline in mixed-model form (Wand and Ormerod, 2008): one unpenalised linear
# column and `size` columns whose coefficients have an identity penalty.
risk_osullivan <- function(x, size) {
  boundary <- range(x) + c(-0.01, 0.01) * diff(range(x))
  interior <- stats::quantile(unique(x), seq_len(size - 2) / (size - 1), names = FALSE)
  breaks <- c(boundary[1], interior, boundary[2])
  knots <- c(rep(boundary[1], 3), breaks, rep(boundary[2], 3))

  # Second derivatives are linear between knots, so two Gauss points integrate products exactly.
  half <- diff(breaks) / 2
  middle <- breaks[-1] - half
  nodes <- c(middle - half / sqrt(3), middle + half / sqrt(3))
  curvature <- splines::splineDesign(knots, nodes, derivs = 2)
  penalty <- eigen(crossprod(curvature * sqrt(c(half, half))), symmetric = TRUE)

  penalised <- seq_len(size)
  rotation <- t(t(penalty$vectors[, penalised]) / sqrt(penalty$values[penalised]))
  list(knots = knots, boundary = boundary, rotation = rotation)
}

risk_osullivan_columns <- function(basis, x) {
  inside <- pmin(pmax(x, basis$boundary[1]), basis$boundary[2])
  splines <- splines::splineDesign(basis$knots, inside)
  beyond <- which(x != inside)
  if (length(beyond)) {
    tangent <- splines::splineDesign(basis$knots, inside[beyond], derivs = 1)
    splines[beyond, ] <- splines[beyond, ] + (x - inside)[beyond] * tangent
  }
  cbind(x, splines %*% basis$rotation, deparse.level = 0)
}

risk_basis_columns <- function(basis, x) {
  if (is.null(basis$smooth)) {
    return(risk_osullivan_columns(basis, x))
  }
  mgcv::PredictMat(basis$smooth, data.frame(x = x)) %*% basis$rotation
}

# The columns of all components side by side.
risk_score_design <- function(bases, x) {
  do.call(cbind, lapply(seq_along(bases), function(j) risk_basis_columns(bases[[j]], x[, j])))
}

# Each component's share of the score, a column each.
risk_component_values <- function(model, x) {
  alpha <- matrix(model$alpha, ncol = ncol(x))
  do.call(cbind, lapply(seq_len(ncol(x)), function(j) {
    risk_basis_columns(model$bases[[j]], x[, j]) %*% alpha[, j]
  }))
}
