# A rougher fit of each part, which the bands are built around.
#
# A smooth rounds off corners, and neither its standard errors nor its bootstrap see that bias. So
# each smooth is fitted again as a cubic smoothing spline with more degrees of freedom. Those are
# given, so there is no search for smoothness. The knots are finer than the fit's, since in large
# data most of the bias comes from the basis and not from the penalty.

# The sum, and the floor `least`, cover curvature that was too weak for the fit to keep.
two_part_rough_edf <- function(edf, least) {
  pmax(1.4 * edf + 1.7, least)
}

# Where the fit found curvature, the rougher fit keeps some bias too, and its margins grow by this.
# Both rules trade coverage at corners against width on straight lines, and come from simulation.
two_part_rough_factor <- function(edf) {
  1 + 0.15 * (1 - 1 / pmax(edf, 1))
}

# A natural cubic spline's columns, as a function, and the integral of its squared curvature.
two_part_spline <- function(x, n_knots) {
  values <- unique(x)
  n_knots <- min(n_knots, length(values))
  knots <- stats::quantile(values, seq(0, 1, length.out = n_knots), names = FALSE)
  columns <- function(at) {
    distinct <- unique(at)
    basis <- splines::ns(distinct, knots = knots[-c(1L, n_knots)], Boundary.knots = range(knots))
    unname(basis[, , drop = FALSE])[match(at, distinct), , drop = FALSE]
  }
  gaps <- diff(knots) / diff(range(knots))
  turns <- diff(diff(columns(knots)) / gaps)
  overlap <- diag((gaps[-1L] + gaps[-length(gaps)]) / 3, n_knots - 2L)
  beside <- abs(row(overlap) - col(overlap)) == 1L
  overlap[beside] <- gaps[pmax(row(overlap), col(overlap))[beside]] / 6
  list(columns = columns, penalty = crossprod(turns, solve(overlap, turns)))
}

two_part_linear_term <- function(x) {
  if (is.factor(x)) {
    others <- seq_len(nlevels(x))[-1L]
    return(list(columns = function(at) outer(as.integer(at), others, "==") + 0))
  }
  centre <- mean(x)
  unit <- stats::sd(x)
  list(columns = function(at) cbind((at - centre) / unit))
}

# The penalty that leaves a smooth `edf` degrees of freedom. `gram` is that of its centred columns.
two_part_penalty <- function(penalty, gram, edf) {
  if (edf >= ncol(gram)) {
    return(0 * penalty)
  }
  inverse <- backsolve(chol(gram), diag(ncol(gram)))
  rates <- eigen(crossprod(inverse, penalty %*% inverse), TRUE, only.values = TRUE)$values
  # The last belongs to the straight line, which is free.
  rates <- pmax(rates[-length(rates)], 1e-16 * rates[1L])
  excess <- function(log_weight) 1 + sum(1 / (1 + exp(log_weight) * rates)) - edf
  exp(stats::uniroot(excess, c(-30, 30) - log(rates[c(1L, length(rates))]), tol = 1e-9)$root) *
    penalty
}

# The root of each row's weight in a step of Fisher scoring, and its working residual.
two_part_working <- function(family, y, eta) {
  mu <- family$linkinv(eta)
  slope <- family$mu.eta(eta)
  list(root = as.vector(slope / sqrt(family$variance(mu))), residuals = as.vector((y - mu) / slope))
}

# `edf` is the risk factor's and then each smooth covariate's. `eta` is where to start.
two_part_rough_model <- function(name, rows, design, edf, eta = NULL) {
  own <- lapply(design$parts[[name]], unlist)
  terms <- c(
    Map(two_part_spline, rows[c(design$risk_factor, own$smooth)], ceiling(1.3 * edf) + 4),
    lapply(rows[own$linear], two_part_linear_term)
  )
  blocks <- Map(function(term, x) term$columns(x), terms, rows[names(terms)])
  columns <- do.call(cbind, c(list(1), unname(blocks)))
  owner <- rep(0:length(terms), c(1L, vapply(blocks, ncol, 0L)))
  family <- two_part_family(name, design)
  y <- eval(two_part_response(name, design), rows)
  # From the fit's own predictor, each step is so much smaller than the last that few will do.
  tolerance <- if (is.null(eta)) 1e-6 else 1e-2
  # Rows that the fit separated would have no weight.
  eta <- if (is.null(eta)) rep(family$linkfun(mean(y)), length(y)) else pmin(pmax(eta, -5), 5)
  for (step in seq_len(if (name == "probability") 30L else 1L)) {
    working <- two_part_working(family, y, eta)
    gram <- information <- crossprod(working$root * columns)
    for (j in seq_along(edf)) {
      at <- which(owner == j)
      centred <- gram[at, at] - tcrossprod(gram[at, 1L]) / gram[1L, 1L]
      information[at, at] <- gram[at, at] + two_part_penalty(terms[[j]]$penalty, centred, edf[j])
    }
    bread <- chol2inv(chol(information))
    beta <- drop(bread %*% crossprod(columns, working$root^2 * (eta + working$residuals)))
    before <- eta
    eta <- drop(columns %*% beta)
    if (sum((working$root * (eta - before))^2) < tolerance) break
  }
  structure(class = "two_part_rough", list(
    terms = terms, owner = owner, coefficients = beta, columns = columns, gram = gram,
    bread = bread, family = family, y = y, fitted.values = family$linkinv(eta)
  ))
}

two_part_rough_terms <- function(model, rows) {
  terms <- Map(function(term, x, j) {
    drop(term$columns(x) %*% model$coefficients[model$owner == j])
  }, model$terms, rows[names(model$terms)], seq_along(model$terms))
  list(eta = Reduce(`+`, terms, model$coefficients[1L]), terms = terms)
}

two_part_rough_parts <- function(data, design, edf) {
  two_part_check(data, design)
  lapply(stats::setNames(nm = names(design$parts)), function(name) {
    rows <- data[two_part_in(name, data, design), , drop = FALSE]
    model <- two_part_rough_model(name, rows, design, unlist(edf[[name]]))
    c(list(model = model), two_part_rough_terms(model, data))
  })
}

# What the limits of recycled predictions are centred on.
two_part_rough_recycle <- function(data, design, edf, targets) {
  data <- two_part_prepare(data)
  two_part_recycle(two_part_rough_parts(data, design, edf), data, design, targets)
}

two_part_rough_replicate <- function(data, design, edf, targets, clusters = NULL) {
  two_part_rough_recycle(two_part_resample(data, clusters), design, edf, targets)
}

# The fit's curve, `estimate`, between the rough model's limits. `level` is its mean over the rows.
two_part_rough_band <- function(model, grid, estimate, level, factor, clusters) {
  own <- model$owner == 1L
  contrasts <- matrix(0, length(own), length(grid))
  contrasts[own, ] <- t(model$terms[[1L]]$columns(grid)) - colMeans(model$columns)[own]
  errors <- if (is.null(clusters)) {
    two_part_rough_errors(model, contrasts)
  } else {
    two_part_cluster_errors(model, model$columns, model$bread, clusters, contrasts)
  }
  centre <- level + crossprod(contrasts, model$coefficients)
  band <- interval_table(centre, factor * errors$std_error, 0.95, errors$df)
  estimate <- as.vector(estimate)
  data.frame(
    estimate, std_error = errors$std_error,
    conf_low = pmin(band$conf_low, estimate), conf_high = pmax(band$conf_high, estimate)
  )
}

two_part_rough_errors <- function(model, contrasts) {
  hat <- model$bread %*% model$gram
  is_gaussian <- model$family$family == "gaussian"
  df <- if (is_gaussian) length(model$y) - 2 * sum(diag(hat)) + sum(hat * t(hat)) else Inf
  scale <- if (is_gaussian) sum(two_part_residuals(model)^2) / df else 1
  variance <- scale * colSums(contrasts * (hat %*% model$bread %*% contrasts))
  list(std_error = sqrt(variance), df = df)
}
