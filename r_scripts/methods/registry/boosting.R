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
                           grow = gbm::gbm.fit) {
  withCallingHandlers(
    grow(
      x = as.matrix(registry_tree_columns(data)), y = data$y,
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

registry_boosting <- function(data, settings) {
  sampled <- registry_case_control(data$y, settings$controls_per_case)
  trees <- registry_trees(registry_rows(data, sampled$rows), settings, grow = gbm_grow)
  gain <- as.vector(gbm_oob_curve(trees))
  fit <- list(trees = trees, n_trees = which.max(gain), offset = sampled$offset)
  influence <- gbm_influence(trees, fit$n_trees)
  list(
    model = keep(fit), n_trees = fit$n_trees, offset = fit$offset, n_used = length(sampled$rows),
    importance = influence[match(trees$var.names, influence$term), ],
    curve = data.frame(improvement = trees$oobag.improve, smoothed_total = gain),
    rows = data.frame(risk = registry_boosting_risk(fit, data))
  )
}

# The same on a resample, where `person` says whose copy each row is. A row that is out of bag
# may have a copy in the bag, so overfitting would look like improvement. A fifth of the people
# is held out to choose the number of trees, and that many are then grown on everybody.
registry_boosting_resampled <- function(data, person, settings) {
  sampled <- registry_case_control(data$y, settings$controls_per_case)
  data <- registry_rows(data, sampled$rows)
  held_out <- registry_folds(person[sampled$rows], 5L) == 1L
  trial <- registry_trees(registry_rows(data, order(held_out)), settings, n_train = sum(!held_out))
  n_trees <- which.min(trial$valid.error)
  fit <- list(
    trees = registry_trees(data, settings, n_trees), n_trees = n_trees, offset = sampled$offset
  )
  list(risk = function(new) registry_boosting_risk(fit, new), size = n_trees)
}
