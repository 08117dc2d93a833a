# Resampling people within populations.

risk_resample <- function(population) {
  members <- split(seq_along(population), population)
  unlist(lapply(members, function(rows) {
    rows[sample.int(length(rows), replace = TRUE)]
  }), use.names = FALSE)
}

# The generator's state before each replicate of one serial loop, a column each. A replicate can
# then run anywhere from 626 integers, however many rows there are.
risk_resample_states <- function(population, n_replicates) {
  vapply(seq_len(n_replicates), function(replicate) {
    state <- get(".Random.seed", envir = globalenv())
    risk_resample(population)
    state
  }, get(".Random.seed", envir = globalenv()))
}

risk_resample_from <- function(state, population) {
  assign(".Random.seed", as.integer(state), envir = globalenv())
  risk_resample(population)
}

risk_require_convergence <- function(model) {
  if (!model$converged) stop("the fit did not converge")
  model
}

# One replicate. Clipping and scaling stay those of the full data; the knots are placed anew.
risk_replicate <- function(problem, rows) {
  model <- risk_require_convergence(risk_profile(problem, rows))
  risk_snapshot(model, problem$encoding)
}
