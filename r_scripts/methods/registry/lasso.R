# The LASSO for one sex. Python hands the design to the glmnet wrapper, whose folds are tasks.

# `at_knots` is each spline's basis at its own knots. A natural spline is fixed by its values
# there, which lets a saved model predict without R.
registry_lasso_design <- function(data, settings) {
  knots <- registry_knots(data, settings$splines)
  each <- c(list(knots$age), knots$exposures)
  list(
    x = registry_design(data, knots), knots = each,
    at_knots = lapply(each, function(at) as.matrix(registry_basis(at, at)))
  )
}

registry_lasso_risk <- function(model, knots, data) {
  # predict.cv.glmnet would otherwise use lambda.1se.
  x <- registry_design(data, knots)
  as.vector(stats::predict(model, x, s = "lambda.min", type = "response"))
}

registry_lasso_predict <- function(model, data, knots, settings) {
  knots <- list(age = knots[[1L]], columns = settings$splines$column, exposures = knots[-1L])
  list(rows = data.frame(risk = registry_lasso_risk(model, knots, data)))
}

# The same on a resample, where `person` says whose copy each row is.
registry_lasso_resampled <- function(data, person, settings) {
  knots <- registry_knots(data, settings$splines)
  cross_validate <- if (settings$locked) glmnet_cv_lean else glmnet::cv.glmnet
  model <- cross_validate(
    x = registry_design(data, knots), y = data$y, family = "binomial", type.measure = "deviance",
    foldid = registry_folds(person, settings$n_folds)
  )
  list(
    risk = function(new) registry_lasso_risk(model, knots, new),
    size = model$nzero[[match(model$lambda.min, model$lambda)]]
  )
}
