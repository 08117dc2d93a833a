# The gain in AUC from the score. Each task returns the AUC without it and with it.

risk_gain_resample <- function(population, sample, by_design) {
  if (by_design) {
    return(risk_design_resample(sample))
  }
  list(rows = risk_resample(population), weight = sample$weight)
}

risk_gain_fold_task <- function(data, population, spec, sample, predictors, fold, k) {
  train <- which(fold != k)
  score <- risk_refitted_score(data, population, spec, train)
  design <- risk_survey_design(sample)
  x <- risk_predictor_matrix(predictors)
  vapply(list(x, cbind(x, score)), function(x) risk_fold_auc(design, x, train, which(fold == k)), 0)
}

# The score and both models are fitted to a resample, and judged on the rows that it left out.
risk_out_of_bag_task <- function(data, population, spec, sample, predictors, by_design = FALSE) {
  note_departure("gain in AUC on unseen people")
  drawn <- risk_gain_resample(population, sample, by_design)
  rows <- drawn$rows
  unseen <- which(tabulate(rows, nrow(sample)) == 0)
  if (length(unique(sample$y[unseen])) < 2) {
    stop("the rows that the resample left out have no events, or only events")
  }
  sample$weight <- drawn$weight / mean(drawn$weight[rows])
  score <- risk_refitted_score(data, population, spec, rows)
  x <- risk_predictor_matrix(predictors)
  vapply(list(x, cbind(x, score)), function(x) {
    # svyglm's coefficients, without the variances that take most of its time.
    fit <- stats::glm.fit(
      x[rows, , drop = FALSE], sample$y[rows], sample$weight[rows],
      family = stats::quasibinomial()
    )
    risk_test_auc(sample, x, fit$coefficients, unseen)
  }, 0)
}

# One replicate of the paper's test, whose score is fitted to all its rows, test folds included.
risk_gain_task <- function(data, population, spec, sample, predictors, n_folds, by_design = FALSE) {
  drawn <- risk_gain_resample(population, sample, by_design)
  rows <- drawn$rows
  sample$weight <- drawn$weight
  fold <- risk_sample_folds(sample[rows, ], n_folds, by_design)
  score <- risk_refitted_score(data, population, spec, rows)
  design <- risk_survey_design(sample)
  x <- risk_predictor_matrix(predictors)
  c(
    mean(risk_fold_aucs(design, x, fold, rows)),
    mean(risk_fold_aucs(design, cbind(x, score), fold, rows))
  )
}
