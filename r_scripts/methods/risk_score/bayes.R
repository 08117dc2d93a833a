# The Bayesian risk score in JAGS.

# Rows come cell after cell. The text is fixed: everything about a fit reaches JAGS as data.
risk_jags_model <- function() {
  "model {
    for (k in 1:n_cells) {
      eta[first[k]:last[k]] <- z[first[k]:last[k], ] %*% theta[, k] +
        slope[k] * (b[first[k]:last[k], ] %*% alpha)
      for (j in 1:n_terms) { theta[j, k] ~ dnorm(0, 0.00094) }
    }
    for (i in 1:length(y)) {
      logit(mu[i]) <- eta[i]
      y[i] ~ dbern(mu[i])
    }
    slope[1] <- -1
    for (k in 2:n_cells) { slope[k] ~ dnorm(0, 0.00094) }
    for (j in 1:length(penalty)) { alpha[j] ~ dnorm(0, lambda[kind[j]] * penalty[j]) }
    for (l in 1:2) { lambda[l] ~ dgamma(0.05, 0.005) }
  }"
}

# mgcv's centred thin-plate basis, with its wiggliness and null-space penalties. They share their
# eigenvectors, so in that rotation the prior is independent normals, and lambda is conjugate.
risk_thin_plate <- function(x, size) {
  setup <- mgcv::gam(
    y ~ s(x, k = size + 1),
    data = data.frame(x = x, y = 0), select = TRUE, fit = FALSE
  )
  rotation <- eigen(setup$S[[1]], symmetric = TRUE)$vectors
  list(
    smooth = setup$smooth[[1]], rotation = rotation,
    penalty = colSums(rotation * ((setup$S[[1]] + setup$S[[2]]) %*% rotation)),
    kind = c(rep(1L, size - 1), 2L)
  )
}

risk_bayes_setup <- function(problem) {
  bases <- lapply(seq_len(ncol(problem$x)), function(j) {
    risk_thin_plate(problem$x[, j], problem$spec$basis_size)
  })
  list(bases = bases, design = risk_score_design(bases, problem$x), cells = risk_cells(problem))
}

risk_jags_data <- function(problem, setup) {
  cells <- setup$cells
  sizes <- vapply(cells, function(cell) length(cell$y), 0L)
  # JAGS would drop a one-column matrix to a vector, so there is always a spare column. Like the
  # aliased ones it is zero, and its coefficient is never read.
  n_terms <- ncol(problem$z) + 1L
  z <- lapply(cells, function(cell) {
    padded <- matrix(0, length(cell$y), n_terms)
    padded[, cell$kept] <- cell$z
    padded
  })
  list(
    y = unlist(lapply(cells, `[[`, "y")), z = do.call(rbind, z),
    b = setup$design[unlist(lapply(cells, `[[`, "rows")), ],
    first = cumsum(sizes) - sizes + 1L, last = cumsum(sizes),
    n_cells = length(cells), n_terms = n_terms,
    penalty = unlist(lapply(setup$bases, `[[`, "penalty")),
    kind = unlist(lapply(setup$bases, `[[`, "kind"))
  )
}

# From a flat score the slopes would be drawn from their vague prior, and can stick with the wrong
# sign. So chains start around the profile fit, from a score half as steep to one twice as steep.
risk_jags_inits <- function(problem, setup, chain) {
  problem$spec$engine <- "fast"
  start <- suppressWarnings(risk_profile(problem))
  score <- rowSums(risk_component_values(start, problem$x))
  alpha <- stats::lm.fit(setup$design, score - mean(score))$coefficients
  stretch <- 2^seq(-1, 1, length.out = problem$spec$mcmc$n_chains)[chain]
  alpha[is.na(alpha)] <- 0
  inits <- list(alpha = unname(alpha) * stretch, lambda = rep(1 / stretch^2, 2))
  if (length(start$slopes) > 1) inits$slope <- c(NA, start$slopes[-1] / stretch)
  inits
}

risk_chain <- function(problem, chain, setup = risk_bayes_setup(problem)) {
  mcmc <- problem$spec$mcmc
  rjags_run(
    risk_jags_model(), risk_jags_data(problem, setup),
    rjags_inits(1L, list(risk_jags_inits(problem, setup, chain))),
    variables = c("alpha", "lambda", "slope", "theta"),
    n_iter = ceiling(mcmc$n_draws / mcmc$n_chains) * mcmc$thin,
    n_adapt = mcmc$n_adapt, n_burn = mcmc$n_burn, thin = mcmc$thin,
    # Without it the glm module's generic sampler takes over, which is 1.6 times as fast here.
    modules = "glm", disable_samplers = "glm::Holmes-Held"
  )$chains[[1]]
}

# The model at the posterior means, with a snapshot of each draw.
risk_posterior <- function(problem, setup, chains) {
  draws <- do.call(rbind, chains)
  variable <- sub("\\[.*", "", colnames(draws))
  cells <- lapply(setup$cells, `[`, c("kept", "aliases"))
  model_at <- function(values) {
    values <- split(unname(values), variable)
    theta <- risk_pieces(values$theta, length(cells))
    list(
      theta = Map(function(all, cell) c(all[cell$kept]), theta, cells),
      alpha = values$alpha, slopes = values$slope,
      bases = setup$bases, cells = cells, centers = numeric(length(setup$bases))
    )
  }
  model <- model_at(colMeans(draws))
  lambda <- apply(draws[, variable == "lambda"], 2, stats::median)
  model$penalty <- unlist(lapply(setup$bases, function(basis) lambda[basis$kind] * basis$penalty))
  model$alpha_draws <- unname(draws[, variable == "alpha"])
  maps <- risk_grid_maps(setup$bases, problem$encoding)
  model$snapshots <- t(apply(draws, 1, function(values) {
    risk_snapshot(model_at(values), problem$encoding, maps)
  }))
  score <- drop(setup$design %*% model$alpha)
  model$log_likelihood <- sum(as.numeric(Map(function(cell, theta, slope) {
    risk_log_likelihood(cell$y, cell$z %*% theta + slope * score[cell$rows])
  }, setup$cells, model$theta, model$slopes)))

  coefficients <- risk_parts(model$snapshots, problem$encoding)$coefficients
  # R-hat assumes light tails, which the spline parameters lack, so they enter as normal scores.
  ranks <- apply(draws[, variable %in% c("alpha", "lambda")], 2, rank)
  normal_scores <- stats::qnorm((ranks - 0.5) / nrow(draws))
  mixing <- risk_mixing(cbind(coefficients, normal_scores), length(chains))
  c(model, list(
    mixing = mixing[seq_len(ncol(coefficients)), ], max_r_hat = max(mixing$r_hat, na.rm = TRUE),
    converged = all(mixing$r_hat <= 1.1, na.rm = TRUE), iterations = 0L, variance = NA_real_
  ))
}

# R-hat and the Monte Carlo error of each column's mean; NA for one that is fixed or aliased.
risk_mixing <- function(draws, n_chains) {
  varying <- which(apply(draws, 2, stats::sd) > 0)
  chain <- rep(seq_len(n_chains), each = nrow(draws) / n_chains)
  table <- rjags_parameters(split.data.frame(unname(draws[, varying]), chain))
  table <- table[match(seq_len(ncol(draws)), varying), c("r_hat", "mcse")]
  if (any(table$r_hat > 1.1, na.rm = TRUE)) {
    warning(
      "The chains have not mixed: an R-hat is above 1.1. Lengthen them with the mcmc argument.",
      call. = FALSE
    )
  }
  data.frame(table, row.names = NULL)
}

risk_bayes <- function(problem) {
  setup <- risk_bayes_setup(problem)
  chains <- lapply(seq_len(problem$spec$mcmc$n_chains), function(chain) {
    risk_chain(problem, chain, setup)
  })
  risk_posterior(problem, setup, chains)
}

risk_chain_task <- function(data, population, spec, chain) {
  risk_chain(risk_problem(data, population, spec), chain)
}

# `chains` are the values of risk_chain_task, back from Python as data frames.
risk_fit_chains <- function(data, population, spec, chains, intervals = "percentile") {
  problem <- risk_problem(data, population, spec)
  chains <- lapply(chains, as.matrix)
  risk_describe(problem, risk_posterior(problem, risk_bayes_setup(problem), chains), intervals)
}
