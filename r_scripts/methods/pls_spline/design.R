# From the caller's columns to a numeric matrix.

# `levels` has an entry for each categorical column. Its first level is the reference.
pls_spline_design <- function(data, levels) {
  blocks <- lapply(seq_along(data), function(i) {
    name <- names(data)[i]
    if (!is.factor(data[[i]])) {
      return(matrix(as.double(data[[i]]), dimnames = list(NULL, name)))
    }
    known <- unlist(levels[[name]])
    # A single level stays as a column, so that it is reported as a constant.
    coded <- if (length(known) > 1L) known[-1L] else known
    dummies <- outer(as.character(data[[i]]), coded, `==`) + 0
    `colnames<-`(dummies, paste0(name, coded))
  })
  x <- do.call(cbind, blocks)
  infinite <- which(is.infinite(x), arr.ind = TRUE)
  if (nrow(infinite)) {
    refuse("The predictor ", quoted(colnames(x)[infinite[1L, 2L]]), " holds an infinite value.")
  }
  x
}

# `time` and `event` name columns; all the others are predictors.
pls_spline_prepare <- function(data, time, event) {
  y <- survival_outcome(call("~", call("Surv", as.name(time), as.name(event)), 1), data)$y
  complete <- stats::complete.cases(data)
  y <- y[complete]
  survival_require_events(y[, "status"])
  rstpm2_check_positive(y[, "time"], time)
  rstpm2_check_knots(y[y[, "status"] == 1, "time"], df = 1L)
  predictors <- data[complete, setdiff(names(data), c(time, event)), drop = FALSE]
  levels <- lapply(Filter(is.factor, predictors), function(x) as.list(levels(droplevels(x))))
  x <- pls_spline_design(predictors, levels)
  scaling <- pls_spline_scaling(x)
  if (!any(is.finite(scaling$sd))) {
    refuse("Every predictor is constant in the rows without missing values.")
  }
  list(
    x = unname(x), outcome = data.frame(time = y[, "time"], event = y[, "status"]),
    terms = data.frame(scaling, row.names = distinct_terms(colnames(x))), levels = levels
  )
}

# A constant column gets an infinite SD, which makes it zero and gives it no weight.
pls_spline_scaling <- function(x) {
  center <- colMeans(x)
  sd <- sqrt(colSums((x - rep(center, each = nrow(x)))^2) / (nrow(x) - 1L))
  list(center = unname(center), sd = unname(replace(sd, sd <= 1e-13 * abs(center), Inf)))
}

pls_spline_standardise <- function(x, scaling) {
  (x - rep(scaling$center, each = nrow(x))) / rep(scaling$sd, each = nrow(x))
}

pls_spline_new_rows <- function(newdata, levels, scaling) {
  check_levels(newdata, lapply(levels, unlist))
  pls_spline_standardise(pls_spline_design(newdata, levels), scaling)
}
