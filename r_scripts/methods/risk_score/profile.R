# The risk score by profile likelihood: alternate between the mixed model and the slopes.

# Fit on `rows`, which may repeat. The knots come from those rows unless `bases` is given.
risk_profile <- function(problem, rows = seq_along(problem$population), bases = NULL) {
  spec <- problem$spec
  if (is.null(bases)) bases <- risk_profile_bases(problem, rows)
  design <- risk_score_design(bases, problem$x)
  cells <- lapply(risk_cells(problem, rows), function(cell) {
    c(cell, list(b = design[cell$rows, , drop = FALSE]))
  })
  engine <- switch(spec$engine, gamm = risk_gamm_engine, fast = risk_fast_engine)
  model <- risk_alternate(cells, engine(cells, risk_penalised(problem)), spec$max_iterations)
  model$bases <- bases
  model$centers <- risk_centers(design, model)
  model$cells <- lapply(cells, `[`, c("kept", "aliases"))
  model
}

# Of each component's columns, all but the linear one.
risk_penalised <- function(problem) {
  rep(c(FALSE, rep(TRUE, problem$spec$basis_size)), ncol(problem$x))
}

risk_centers <- function(design, model) {
  colSums(matrix(colMeans(design) * model$alpha, ncol = length(model$bases)))
}

risk_profile_bases <- function(problem, rows = seq_along(problem$population)) {
  lapply(seq_len(ncol(problem$x)), function(j) {
    risk_osullivan(problem$x[rows, j], problem$spec$basis_size)
  })
}

risk_alternate <- function(cells, mixed_model, max_iterations) {
  outcomes <- lapply(cells, `[[`, "y")
  slopes <- c(-1, rep(0.5, length(cells) - 1))
  previous <- Inf
  is_tied <- FALSE
  for (iteration in seq_len(max_iterations)) {
    model <- mixed_model(slopes)
    scores <- lapply(cells, function(cell) drop(cell$b %*% model$alpha))
    offsets <- Map(function(cell, theta) drop(cell$z %*% theta), cells, model$theta)
    own_slope <- function(k) risk_own_slope(cells[[k]], scores[[k]], offsets[[k]], slopes[k])
    reference <- own_slope(1)

    # Starting at +0.5, the other cells can turn the score upside down or cancel it. Later their
    # slopes grow to undo the penalty's shrinkage, which a weak reference then bears alone. Either
    # way they run off, so from here on each is its cell's own slope over the reference's.
    is_astray <- reference$estimate > 0 || reference$estimate < if (iteration > 5) -1.2 else -3
    is_tied <- is_tied || (is_astray && departs("slopes rescaled to the reference"))
    model$slopes <- if (is_tied) {
      slopes
    } else {
      c(-1, as.numeric(Map(risk_slope, outcomes[-1], scores[-1], offsets[-1])))
    }
    model$log_likelihood <- sum(as.numeric(Map(function(y, score, offset, slope) {
      risk_log_likelihood(y, offset + slope * score)
    }, outcomes, scores, offsets, model$slopes)))

    slopes <- if (is_tied) {
      -vapply(seq_along(cells), function(k) own_slope(k)$estimate, 0) / reference$estimate
    } else {
      model$slopes
    }
    change <- abs(model$log_likelihood / previous - 1)
    is_still <- all(abs(slopes - model$slopes) <= 1e-4 * abs(slopes))
    settled <- length(cells) == 1 || (change <= 1e-6 && is_still)
    if (settled) break
    previous <- model$log_likelihood
  }
  model$iterations <- iteration
  risk_warn_of_trouble(model, settled, reference$std_error)
  model$converged <- settled && model$converged
  model
}

risk_warn_of_trouble <- function(model, settled, reference_std_error) {
  if (!model$converged) {
    warning(
      "The mixed model did not converge. Usually a covariate's level has no events, or only ",
      "events, in some population, and its coefficient runs off.",
      call. = FALSE
    )
  }
  if (!settled) {
    warning(
      "The slopes did not converge in ", model$iterations, " iterations. Raise max_iterations, ",
      "or make the population with the most events the reference.",
      call. = FALSE
    )
  }
  if (length(model$slopes) > 1 && reference_std_error > 0.5) {
    warning(
      "The score says too little about the reference population for its slope of -1 to fix the ",
      "score's sign and scale. Choose another reference, or put another outcome first.",
      call. = FALSE
    )
  }
}

# The slope that a cell would choose if its covariate effects could move too: one Newton step.
risk_own_slope <- function(cell, score, offset, slope) {
  mu <- stats::plogis(offset + slope * score)
  root_weight <- sqrt(pmax.int(mu * (1 - mu), .Machine$double.eps))
  adjusted <- stats::.lm.fit(cell$z * root_weight, score * root_weight)$residuals
  information <- sum(adjusted^2)
  list(
    estimate = slope + sum(adjusted * (cell$y - mu) / root_weight) / information,
    std_error = 1 / sqrt(information)
  )
}

# Step 2: logistic regression on the score alone, by Newton's method, which gives glm.fit's answer
# without its overhead.
risk_slope <- function(y, score, offset) {
  slope <- 0
  for (iteration in 1:100) {
    mu <- 1 / (1 + exp(-offset - slope * score))
    step <- sum(score * (y - mu)) / sum(score^2 * mu * (1 - mu))
    # No step moves a log-odds by more than 2, which keeps the method from overshooting.
    reach <- abs(step) * max(abs(score))
    slope <- slope + step / max(1, reach / 2)
    if (reach < 1e-6) break
  }
  slope
}
