# gbm's cross-validation, a fold to a task. Every task starts from the same seed and so draws the
# same folds and fold seeds as gbm itself.

gbm_check_formula <- function(arguments) {
  gbm_recipe(quote(gbm::gbm), gbm_prepare(arguments)$arguments)
  NULL
}

# Fold 0 is the fit to all the training rows. Warnings wait for gbm_combine, which gives each once.
gbm_fold_task <- function(arguments, fold, align_weights) {
  arguments <- gbm_prepare(arguments)$arguments
  warnings <- character()
  note <- function(warning) {
    warnings <<- union(warnings, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }
  fit <- withCallingHandlers(warning = note, callCC(function(leave) {
    gbm_run(arguments, function(...) {
      given <- list(...)
      fit_fold <- gbm_fold_fitter(given, align_weights)
      if (fold > 0L) {
        leave(fit_fold(fold))
      }
      # On gbm's default cluster the folds leave this random stream alone. With n.cores = 1, the
      # full fit goes on from where the last fold stopped.
      if (isTRUE(given[["n.cores"]] == 1L)) {
        fit_fold(given$cv.folds)
      }
      list(error = NA, predictions = NA)
    })
  }))
  keep(list(fit = fit, warnings = warnings))
}

# `given` holds gbmCrossVal's arguments. This makes its draws, and returns a function of the fold.
gbm_fold_fitter <- function(given, align_weights) {
  train <- seq_len(given$nTrain)
  folds <- gbm::getCVgroup(
    given$distribution, given$class.stratify.cv, given$y, train, given$cv.folds, NULL
  )
  seeds <- as.integer(stats::runif(given$cv.folds, -(2^31 - 1), 2^31))
  function(fold) {
    set.seed(seeds[fold])
    held_out <- which(folds == fold)
    rows <- c(which(folds != fold), held_out)
    fit <- gbm::gbm.fit(
      x = given$x[rows, , drop = FALSE], y = given$y[rows], offset = given[["offset"]][rows],
      # gbmDoFold reorders everything but the weights, so rows get each other's.
      w = if (align_weights) given[["w"]][rows] else given[["w"]],
      distribution = given$distribution, var.monotone = given[["var.monotone"]],
      n.trees = given$n.trees, interaction.depth = given$interaction.depth,
      n.minobsinnode = given$n.minobsinnode, shrinkage = given$shrinkage,
      bag.fraction = given$bag.fraction, nTrain = length(rows) - length(held_out),
      keep.data = FALSE, verbose = FALSE
    )
    fit[c("fit", "estimator")] <- NULL
    list(model = fit, rows = held_out, x = gbm_matrix(fit, given$x[held_out, , drop = FALSE]))
  }
}

# The same tasks one after another, for a fit that is itself part of a task.
gbm_folds_in_turn <- function(arguments, align_weights) {
  start <- get(".Random.seed", globalenv())
  outcomes <- lapply(0:arguments$cv.folds, function(fold) {
    assign(".Random.seed", start, globalenv()) # nolint: object_name_linter. It is R's name.
    gbm_fold_task(arguments, fold, align_weights)$object
  })
  gbm_combine(arguments, outcomes, align_weights)
}

gbm_combine <- function(arguments, outcomes, align_weights) {
  for (text in unique(unlist(lapply(outcomes, `[[`, "warnings")))) warning(text, call. = FALSE)
  fit <- outcomes[[1L]]$fit
  parts <- lapply(outcomes[-1L], `[[`, "fit")
  folds <- integer(fit$nTrain)
  for (fold in seq_along(parts)) folds[parts[[fold]]$rows] <- fold
  models <- lapply(parts, `[[`, "model")
  fit$cv.error <- gbm::gbmCrossValErr(models, length(parts), folds, fit$nTrain, fit$n.trees)
  best <- which.min(fit$cv.error)
  predicted <- matrix(NA_real_, fit$nTrain, fit$num.classes)
  for (part in parts) {
    if (part$model$num.classes != fit$num.classes) {
      refuse("A fold lacks one of the outcome's classes. Use class_stratify_cv=True.")
    }
    predicted[part$rows, ] <- gbm_link(part$model, part$x, best)
  }
  fit$cv.fitted <- drop(predicted)
  if (align_weights && !is.null(arguments[["weights"]])) {
    attr(fit, "rbridge_recipe")$steps <- list(quote(trace(
      "gbmDoFold", quote(w <- w[i.train][order(cv.group == X)]),
      where = asNamespace("gbm"), print = FALSE
    )))
  }
  gbm_describe(fit, gbm_prepare(arguments))
}
