# A cluster or person in several groups has related effects in them. Drawn apart, those effects
# would average out in an estimate over the groups.

# For each level of one group, its effects in units of their SD, and how reliable each is.
imputation_standard_effects <- function(arguments, units, may_rank = FALSE, ...) {
  data <- droplevels(arguments$data)
  # Only a correlation rests on this fit, so a typical value will do for a missing predictor.
  data[-1L] <- lapply(data[-1L], function(column) {
    known <- sort(column)
    replace(column, is.na(column), known[ceiling(length(known) / 2)])
  })
  model <- imputation_mixed_model(imputation_terms(data, arguments, units, may_rank), units)
  gls <- imputation_gls(model, model$shares)
  effects <- imputation_effects(model, gls, 0, 0)
  sigma <- imputation_sigma(gls, model$df)
  describe <- function(level, number, precision) {
    ratio <- gls$ratios[[level]]
    data.frame(
      number,
      effect = unname(effects[[level]]) / (sigma * sqrt(ratio)),
      reliability = unname(ratio / (ratio + 1 / precision))
    )
  }
  list(
    describe("unit", model$seen, model$sizes),
    describe("cluster", model$seen_clusters, gls$totals)
  )
}

# `levels` has a table of those effects in all groups, and the number of units, for each level.
# An effect is the sum of a part that is common to the groups, which is drawn here, and its own.
imputation_common <- function(levels, n_impute) {
  lapply(levels, function(level) {
    table <- level$effects
    per_unit <- function(values) {
      vapply(split(values, factor(table$number, seq_len(level$n_units))), sum, 0, USE.NAMES = FALSE)
    }
    over_pairs <- function(values) sum(per_unit(values)^2) - sum(values^2)
    # Where no unit has donors in two groups, nothing says that its effects differ.
    is_known <- anyDuplicated(table$number) > 0L
    moments <- if (is_known) over_pairs(table$effect) / over_pairs(table$reliability) else 1
    correlation <- min(max(moments, 0), 0.999)
    own <- 1 - correlation * table$reliability
    precision <- 1 + per_unit(correlation * table$reliability / own)
    centre <- per_unit(sqrt(correlation) * table$effect / own) / precision
    noise <- matrix(stats::rnorm(level$n_units * n_impute), level$n_units)
    list(correlation = correlation, draws = centre + noise / sqrt(precision))
  })
}
