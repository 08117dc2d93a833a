# One shared score against a score for each population.

# One population's own score. Profile likelihood keeps the pooled knots, as the paper does.
risk_own_model <- function(pooled, k) {
  own <- risk_single_population(pooled, k)
  risk_check_components(own)
  switch(pooled$spec$method,
    profile = risk_profile(own, bases = risk_profile_bases(pooled)),
    bayes = risk_bayes(own)
  )
}

risk_population_task <- function(data, population, spec, k) {
  risk_size(risk_own_model(risk_problem(data, population, spec), k))
}

# Each population's events and non-events are dealt evenly to the folds.
risk_population_folds <- function(data, population, spec, n_folds) {
  outcomes <- data[spec$outcomes]
  fewest <- min(rowsum(cbind(outcomes, 1 - outcomes), population))
  if (fewest < 2 || n_folds > length(population)) {
    refuse(
      "Held-out likelihood needs a row for each of ", n_folds, " folds, and two events and two ",
      "non-events in each population. There are ", length(population), " rows, and one ",
      "population has ", fewest, ". Lower n_folds, merge populations, or use criterion='aic'."
    )
  }
  keys <- c(list(population), unname(outcomes), list(sample.int(length(population))))
  fold <- integer(length(population))
  fold[do.call(order, keys)] <- rep_len(seq_len(n_folds), length(population))
  fold
}

# The log-odds of some `rows` of a problem, with a column for each outcome.
risk_held_out_log_odds <- function(model, problem, rows, population) {
  model$n_populations <- length(model$cells) / ncol(problem$y)
  z <- problem$z[rows, , drop = FALSE]
  score <- rowSums(risk_component_values(model, problem$x[rows, , drop = FALSE]))
  vapply(seq_len(ncol(problem$y)), function(outcome) {
    risk_log_odds(model, score, z, population, outcome)
  }, numeric(length(rows)))
}

# The log-likelihood of each row of fold `k`, under both models as fitted to the other folds. It is
# NA where those cannot estimate the effect of a row's covariates.
risk_held_out_task <- function(data, population, spec, fold, k) {
  note_departure("populations compared by held-out likelihood")
  train <- risk_problem(data[fold != k, , drop = FALSE], population[fold != k], spec)
  test <- risk_problem(data[fold == k, , drop = FALSE], population[fold == k], spec, train$encoding)
  shared <- risk_held_out_log_odds(
    risk_estimate(train), test, seq_along(test$population), test$population
  )
  own <- test$y * NA
  for (group in sort(unique(test$population))) {
    rows <- which(test$population == group)
    model <- risk_own_model(train, group)
    own[rows, ] <- risk_held_out_log_odds(model, test, rows, rep(1L, length(rows)))
  }
  # A rare level without events has a coefficient that runs off. Unbounded, one held-out event
  # there would decide the comparison by where each fit happened to stop.
  bound <- log(length(population))
  data.frame(lapply(list(shared = shared, own = own), function(log_odds) {
    rowSums(stats::plogis((2 * test$y - 1) * pmin(pmax(log_odds, -bound), bound), log.p = TRUE))
  }))
}
