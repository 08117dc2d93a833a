# Survey-weighted cross-validated AUC.

# The fold of each row. Non-events, then events, are shuffled and cut into consecutive blocks.
risk_folds <- function(y, n_folds) {
  fold <- integer(length(y))
  for (rows in list(which(y == 0), which(y == 1))) {
    n <- length(rows)
    if (n < n_folds) {
      refuse(
        "Each of ", n_folds, " folds needs an event and a non-event, but there are ", sum(y == 1),
        " events and ", sum(y == 0), " non-events. Lower n_folds."
      )
    }
    blocks <- ceiling(seq_len(n) / ceiling(n / n_folds))
    # Blocks of that size can run out early: 41 events make nine blocks of five.
    if (blocks[n] < n_folds) blocks <- sort(rep_len(seq_len(n_folds), n))
    fold[rows[sample.int(n)]] <- blocks
  }
  fold
}

# The weighted share of pairs of an event and a non-event that are in order; a tie counts half.
risk_weighted_auc <- function(y, prediction, weights) {
  totals <- rowsum(cbind(weights * y, weights * (1 - y)), match(prediction, sort(prediction)))
  below <- cumsum(totals[, 2]) - totals[, 2] / 2
  sum(totals[, 1] * below) / (sum(totals[, 1]) * sum(totals[, 2]))
}

# `sample` has the columns y, weight, stratum and psu.
risk_survey_design <- function(sample) {
  survey::svydesign(
    ids = ~psu, strata = ~stratum, weights = ~weight, data = sample, nest = TRUE
  )
}

risk_predictor_matrix <- function(predictors) {
  risk_covariate_matrix(predictors, list(covariates = lapply(predictors, risk_covariate_coding)))
}

# Fit on the design's `train` rows and score its `test` rows. `x` includes the intercept.
risk_fold_auc <- function(design, x, train, test) {
  design$variables$x <- x
  fit <- survey::svyglm(y ~ x - 1, design = design[train, ], family = stats::quasibinomial())
  risk_test_auc(design$variables, x, stats::coef(fit, na.rm = FALSE), test)
}

risk_test_auc <- function(sample, x, beta, test) {
  # Summed in a fixed order, so that equal rows tie exactly; BLAS does not promise that.
  prediction <- colSums(t(x[test, , drop = FALSE]) * beta, na.rm = TRUE)
  risk_weighted_auc(sample$y[test], prediction, sample$weight[test])
}

risk_fold_aucs <- function(design, x, fold, rows = seq_along(fold)) {
  vapply(seq_len(max(fold)), function(k) {
    risk_fold_auc(design, x, rows[fold != k], rows[fold == k])
  }, 0)
}

risk_sample_folds <- function(sample, n_folds, by_design) {
  if (by_design) risk_design_folds(sample, n_folds) else risk_folds(sample$y, n_folds)
}

risk_cv_auc <- function(sample, predictors, n_folds, by_design = FALSE) {
  fold <- risk_sample_folds(sample, n_folds, by_design)
  auc <- risk_fold_aucs(risk_survey_design(sample), risk_predictor_matrix(predictors), fold)
  list(auc = auc, fold = fold)
}

# Refit the score on `rows`, from the clipping on, and score everyone.
risk_refitted_score <- function(data, population, spec, rows) {
  problem <- risk_problem(data[rows, , drop = FALSE], population[rows], spec)
  x <- risk_component_matrix(data, problem$encoding)
  rowSums(risk_component_values(risk_estimate(problem), x))
}

risk_cv_task <- function(data, population, spec, sample, predictors, fold, k) {
  train <- which(fold != k)
  score <- risk_refitted_score(data, population, spec, train)
  x <- cbind(risk_predictor_matrix(predictors), score)
  risk_fold_auc(risk_survey_design(sample), x, train, which(fold == k))
}
