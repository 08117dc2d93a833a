# The simulation of the paper's section 5.

# Men, then women; age is per 100 years.
risk_true_coefficients <- function() {
  cbind(
    intercept = c(-5.5628, -6.5487), slope = c(-1, -0.8078),
    age = c(7.773, 8.657), smoker = c(0.5169, 0.6406)
  )
}

risk_true_components <- function(x) {
  cbind(0.2 * (x[, 1] - 0.8)^3 + 0.4, 1.25 - 0.3 * exp(x[, 2]))
}

# Stand-ins for NHANES participants: older people move less, and in shorter bouts.
risk_invented_people <- function(n_per_population) {
  n <- 2 * n_per_population
  age <- stats::runif(n, 0.5, 0.85)
  fitness <- stats::rnorm(n, -4 * (age - 0.675), 0.9)
  data.frame(
    MVPA = stats::qgamma(stats::pnorm(fitness), shape = 0.7, scale = 20),
    ASTP = 0.3 * exp(stats::rnorm(n, -0.18 * fitness, 0.2)),
    Age = age,
    Smoker = stats::rbinom(n, 1, 0.17),
    population = rep(1:2, each = n_per_population)
  )
}

# The people to draw from, with clipped components and their true risks, and the true curves.
risk_simulation_pool <- function(people, n_per_population) {
  if (is.null(people)) people <- risk_invented_people(ceiling(1.5 * n_per_population))
  components <- c("MVPA", "ASTP")
  encoding <- risk_encoding(people, list(components = components, winsorize = c(0.05, 0.95)))
  values <- risk_true_components(risk_component_matrix(people, encoding))
  people[components] <- Map(risk_clip, people[components], encoding$components)
  people$true_score <- rowSums(values) - sum(colMeans(values))
  predictors <- cbind(1, people$true_score, people$Age, people$Smoker)
  truth <- risk_true_coefficients()
  people$true_risk <- stats::plogis(rowSums(predictors * truth[people$population, ]))

  grid <- risk_grid(encoding)
  on_grid <- risk_component_matrix(stats::setNames(data.frame(grid), components), encoding)
  list(
    people = people,
    grid = grid,
    coefficients = c(t(truth)),
    curve = drop(risk_center_on_grid(rbind(c(risk_true_components(on_grid)))))
  )
}

# The paper compares curves after subtracting their means over the grid. A row holds two curves.
risk_center_on_grid <- function(curves) {
  halves <- split(seq_len(ncol(curves)), rep(1:2, each = ncol(curves) / 2))
  do.call(cbind, lapply(unname(halves), function(at) {
    curves[, at, drop = FALSE] - rowMeans(curves[, at, drop = FALSE])
  }))
}

risk_draw_data <- function(people, n_per_population) {
  members <- split(seq_len(nrow(people)), people$population)
  rows <- unlist(lapply(members, function(rows) rows[sample.int(length(rows), n_per_population)]))
  data <- people[rows, ]
  data$event <- stats::rbinom(nrow(data), 1, data$true_risk)
  rownames(data) <- NULL
  data
}

risk_simulate <- function(people, n_per_population) {
  risk_draw_data(risk_simulation_pool(people, n_per_population)$people, n_per_population)
}

# One data set of the study: estimates and 95% limits of the coefficients and the curves.
risk_study_task <- function(people, n_per_population, spec, n_replicates, corrected = FALSE) {
  data <- risk_draw_data(people, n_per_population)
  encoding <- risk_encoding(data, spec)
  # Every data set's curves are read on the pool's grid.
  for (name in spec$components) encoding$components[[name]]$range <- range(people[[name]])
  problem <- risk_problem(data, data$population, spec, encoding)
  model <- risk_estimate(problem)
  snapshots <- model$snapshots %||% do.call(rbind, lapply(seq_len(n_replicates), function(i) {
    risk_replicate(problem, risk_resample(problem$population), corrected)
  }))
  parts <- risk_parts(rbind(risk_snapshot(model, encoding), snapshots), encoding)
  values <- cbind(parts$coefficients, risk_center_on_grid(parts$curve))
  is_bayes <- spec$method == "bayes"
  limits <- risk_percentiles(values[-1, , drop = FALSE], corrected && !is_bayes)
  if (corrected) {
    at <- -seq_len(ncol(parts$coefficients))
    if (is_bayes) {
      rough <- risk_undersmoothed_posterior(problem, model)
      center <- rbind(rough$center$curve)
      draws <- risk_center_on_grid(rough$draws$curve)
    } else {
      center <- risk_parts(rbind(risk_undersmoothed_snapshot(problem, model)), encoding)$curve
      draws <- values[-1, at]
    }
    bands <- risk_bands(values[1, at], draws, drop(risk_center_on_grid(center)))
    limits[at, ] <- bands[names(limits)]
  }
  data.frame(estimate = values[1, ], limits)
}
