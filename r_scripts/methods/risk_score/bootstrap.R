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
  list2env(list(.Random.seed = as.integer(state)), globalenv())
  risk_resample(population)
}

# Clipping and scaling stay those of the full data; the knots are placed anew. A replicate that
# does not converge warns but counts, since leaving it out would cut off an interval's tail.
risk_replicate <- function(problem, rows, corrected) {
  model <- risk_profile(problem, rows)
  if (corrected) {
    return(risk_undersmoothed_snapshot(problem, model, rows))
  }
  risk_snapshot(model, problem$encoding)
}

risk_bootstrap_task <- function(data, population, spec, state, corrected = FALSE) {
  rows <- risk_resample_from(state, population)
  risk_replicate(risk_problem(data, population, spec), rows, corrected)
}
