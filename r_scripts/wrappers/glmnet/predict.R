# Coefficients and predictions at chosen values of lambda.

glmnet_training <- function(recipe) {
  recipe_of(recipe) %||% refuse(
    "This needs the training data, which a glmnet model from an R script does not hold. ",
    "Fit it with rb.glmnet."
  )
}

# The path to read at `s`. Given the recipe it is refitted through `s`, as exact = TRUE does.
glmnet_path_at <- function(model, s, recipe = NULL) {
  path <- glmnet_path_of(model)
  if (!is.null(recipe) && !all(s %in% path$lambda)) {
    training <- glmnet_training(recipe)
    call <- path$call
    call$lambda <- unique(sort(c(s, path$lambda), decreasing = TRUE))
    return(glmnet_controlled(training$steps, eval(call, training$inputs)))
  }
  # glmnet moves such an s to the end of the path without a word.
  beyond <- s < min(path$lambda) | (s > max(path$lambda) & glmnet_df(path)[1L] > 0L)
  if (any(beyond)) {
    warning(
      "s = ", format(s[beyond][1L]), " is outside the path (", format(min(path$lambda)), " to ",
      format(max(path$lambda)), "), so its nearest end is used. Pass exact=True to refit there.",
      call. = FALSE
    )
  }
  path
}

glmnet_coef <- function(model, s, gamma, recipe = NULL) {
  path <- glmnet_path_at(model, s, recipe)
  I(as.vector(glmnet_stack(stats::predict(path, s = s, gamma = gamma, type = "coefficients"))))
}

glmnet_predict <- function(model, x, s, gamma, type, offset = NULL, recipe = NULL) {
  path <- glmnet_path_at(model, s, recipe)
  values <- stats::predict(path, x, s = s, gamma = gamma, type = type, newoffset = offset)
  glmnet_flatten(if (type == "class") match(values, path$classnames) else values, nrow(x))
}

glmnet_assess <- function(model, x, y, s, gamma, weights = NULL, offset = NULL, strata = NULL) {
  path <- glmnet_path_at(model, s)
  measures <- glmnet::assess.glmnet(path,
    newx = x, newy = glmnet_outcome(y, glmnet_family(path), strata), weights = weights,
    s = s, gamma = gamma, newoffset = offset
  )
  vapply(measures, as.vector, 0)
}

glmnet_survival <- function(model, recipe, x, s, gamma, times = NULL, offset = NULL,
                            strata = NULL) {
  need_version("glmnet", "4.1", "A survival curve")
  path <- glmnet_path_at(model, s)
  inputs <- glmnet_training(recipe)$inputs
  given <- c(
    mget(intersect(c("x", "y", "weights", "offset"), ls(inputs)), inputs),
    list(newx = x, newoffset = offset, newstrata = strata)
  )
  if (gamma < 1) {
    path <- glmnet_blended(path, gamma)
  }
  curves <- do.call(survival::survfit, c(list(path, s = s), Filter(Negate(is.null), given)))
  y <- unclass(inputs$y)
  times <- sort(unique(times %||% y[y[, "status"] == 1, ncol(y) - 1L]))
  surviving <- summary(curves, times = times, extend = TRUE)$surv
  list(times = I(times), survival = matrix(surviving, nrow = length(times)))
}
