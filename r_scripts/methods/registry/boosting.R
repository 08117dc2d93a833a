# Boosted trees for one sex. gbm takes dense data only, so as few rows as possible are made dense.

registry_tree_columns <- function(data) {
  cbind(data$age, as.double(data$incomplete_lookback), data$x)
}

# All cases and a sample of the controls. That raises every log odds by the same amount, which
# `offset` takes off again.
registry_case_control <- function(y, controls_per_case) {
  controls <- which(y == 0)
  wanted <- ceiling(controls_per_case * sum(y))
  if (!length(wanted) || wanted >= length(controls)) {
    return(list(rows = seq_along(y), offset = 0))
  }
  sampled <- controls[sample.int(length(controls), wanted)]
  list(rows = sort(c(which(y == 1), sampled)), offset = log(wanted / length(controls)))
}

# Rows after the first `n_train` are only scored.
registry_trees <- function(data, settings, n_trees = settings$n_trees, n_train = length(data$y),
                           grow = gbm::gbm.fit, weights = NULL) {
  withCallingHandlers(
    grow(
      x = as.matrix(registry_tree_columns(data)), y = data$y, w = weights,
      distribution = "bernoulli", n.trees = n_trees, interaction.depth = settings$depth,
      shrinkage = settings$shrinkage, nTrain = n_train, keep.data = FALSE, verbose = FALSE,
      var.names = paste0("x", seq_len(ncol(data$x) + 2L))
    ),
    # Many codes never occur in one of the sexes. No tree can split on those, so they do no harm.
    warning = function(w) {
      if (endsWith(conditionMessage(w), "has no variation.")) invokeRestart("muffleWarning")
    }
  )
}

registry_boosting_risk <- function(fit, data) {
  link <- as.vector(gbm_link(fit$trees, registry_tree_columns(data), fit$n_trees))
  gbm_response(fit$trees, link + fit$offset)
}

registry_boosting_predict <- function(model, data) {
  list(rows = data.frame(risk = registry_boosting_risk(model, data)))
}

# The trees, with the smoothed out-of-bag `gain` of the first 1, 2, ... of them.
registry_at_rate <- function(data, settings, rate, weights = NULL) {
  settings$shrinkage <- rate
  trees <- registry_trees(data, settings, grow = gbm_grow, weights = weights)
  list(trees = trees, gain = as.vector(gbm_oob_curve(trees)), rate = rate)
}

# A tree's step in a small leaf is up to one over the risk, so a rate that suits a common outcome
# overshoots on a rare one. Too low a rate runs out of trees. This starts in the middle, and moves
# on while the best tree is in the first or the last tenth, and the next rate gains more.
registry_at_best_rate <- function(data, settings, weights = NULL) {
  direction <- function(fit) {
    peak <- which.max(fit$gain) / length(fit$gain)
    (peak > 0.9) - (peak <= 0.1)
  }
  start <- get(".Random.seed", globalenv())
  best <- registry_at_rate(data, settings, 0.01, weights)
  way <- direction(best)
  for (rate in if (way > 0) c(0.03, 0.1) else if (way < 0) c(0.003, 0.001)) {
    # Every rate gets the same bags, so the chosen fit is the one that its rate alone would give.
    assign(".Random.seed", start, globalenv()) # nolint: object_name_linter. It is R's name.
    tried <- registry_at_rate(data, settings, rate, weights)
    if (max(tried$gain) <= max(best$gain)) break
    best <- tried
    if (direction(best) != way) break
  }
  if (best$rate != 0.1) departs("learning rate from the data")
  best
}

registry_boosting <- function(data, settings) {
  sampled <- registry_case_control(data$y, settings$controls_per_case)
  used <- registry_rows(data, sampled$rows)
  best <- if (is.null(settings$shrinkage)) {
    registry_at_best_rate(used, settings)
  } else {
    registry_at_rate(used, settings, settings$shrinkage)
  }
  trees <- best$trees
  fit <- list(trees = trees, n_trees = which.max(best$gain), offset = sampled$offset)
  influence <- gbm_influence(trees, fit$n_trees)
  list(
    model = keep(fit), n_trees = fit$n_trees, offset = fit$offset, n_used = length(sampled$rows),
    shrinkage = best$rate, importance = influence[match(trees$var.names, influence$term), ],
    curve = data.frame(improvement = trees$oobag.improve, smoothed_total = best$gain),
    rows = data.frame(risk = registry_boosting_risk(fit, data))
  )
}

# The same on a resample, where `person` says whose copy each row is. A row that is out of bag
# may have a copy in the bag, so overfitting would look like improvement.
registry_boosting_resampled <- function(data, person, settings) {
  sampled <- registry_case_control(data$y, settings$controls_per_case)
  tune <- if (is.null(settings$shrinkage)) registry_tune_weighted else registry_tune_held_out
  fit <- tune(registry_rows(data, sampled$rows), person[sampled$rows], settings)
  fit$offset <- sampled$offset
  list(risk = function(new) registry_boosting_risk(fit, new), size = fit$n_trees)
}

# Each person is one row, weighted by their copies, so the search can run as it did in the fit.
registry_tune_weighted <- function(data, person, settings) {
  first <- which(!duplicated(person))
  copies <- tabulate(match(person, person[first]))
  best <- registry_at_best_rate(registry_rows(data, first), settings, copies)
  list(trees = best$trees, n_trees = which.max(best$gain))
}

# For a given rate. A fifth of the people is held out to choose the number of trees, and that many
# are then grown on everybody.
registry_tune_held_out <- function(data, person, settings) {
  held_out <- registry_folds(person, 5L) == 1L
  if (!any(data$y[!held_out] == 1)) refuse("A resample has too few events in one sex.")
  trial <- registry_trees(registry_rows(data, order(held_out)), settings, n_train = sum(!held_out))
  n_trees <- which.min(trial$valid.error)
  list(trees = registry_trees(data, settings, n_trees), n_trees = n_trees)
}
