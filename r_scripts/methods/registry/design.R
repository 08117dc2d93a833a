# The LASSO's columns for one sex. `data` holds the sparse `x`, `age` and `incomplete_lookback`.

registry_rows <- function(data, rows) {
  list(
    x = data$x[rows, , drop = FALSE], age = data$age[rows],
    incomplete_lookback = data$incomplete_lookback[rows], y = data$y[rows]
  )
}

# Interior knots at quantiles, as ns(df = ) has them, between the two boundary knots. Tied
# quantiles are merged, since a repeated knot would put a kink in the curve.
registry_place_knots <- function(values, n_interior, lowest = min(values)) {
  shares <- seq.int(0, 1, length.out = n_interior + 2L)[-c(1L, n_interior + 2L)]
  interior <- if (length(values)) stats::quantile(values, shares, names = FALSE)
  knots <- unique(c(lowest, interior, max(lowest, values)))
  if (length(knots) > 1L) knots else c(lowest, lowest + 1)
}

# Most people are unexposed, so an exposure's knots follow the exposed alone. The lowest is zero,
# where every basis function vanishes: the columns stay sparse.
registry_knots <- function(data, splines) {
  exposures <- Map(function(column, n_knots) {
    values <- data$x[, column]
    registry_place_knots(values[values > 0], n_knots, lowest = 0)
  }, splines$column, splines$n_knots)
  list(
    age = registry_place_knots(data$age - 45, 4L),
    columns = splines$column, exposures = unname(exposures)
  )
}

registry_basis <- function(values, knots) {
  ends <- c(1L, length(knots))
  distinct <- unique(values)
  basis <- splines::ns(distinct, knots = knots[-ends], Boundary.knots = knots[ends])
  basis <- methods::as(matrix(basis, length(distinct)), "CsparseMatrix")
  methods::as(basis, "generalMatrix")[match(values, distinct), , drop = FALSE]
}

# In order: the age spline, the look-back flag, the linear exposures, the exposures' splines.
registry_design <- function(data, knots) {
  personal <- cbind(registry_basis(data$age - 45, knots$age), as.double(data$incomplete_lookback))
  if (!length(knots$columns)) {
    return(cbind(personal, data$x))
  }
  curved <- Map(
    function(column, at) registry_basis(data$x[, column], at), knots$columns, knots$exposures
  )
  cbind(personal, data$x[, -knots$columns, drop = FALSE], Reduce(cbind, curved))
}
