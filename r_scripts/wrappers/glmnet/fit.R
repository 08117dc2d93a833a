# glmnet's path, and what a path or a cross-validation says of itself.

glmnet_recipe <- function(fun, arguments, control, dots = NULL) {
  check_arguments(names(control), quote(glmnet::glmnet.control))
  if (is.language(arguments[["family"]])) need_version("glmnet", "4.0", "A family as R code")
  if (NCOL(arguments$y) == 3L && inherits(arguments$y, "Surv")) {
    need_version("glmnet", "4.1", "A start time")
  }
  make_recipe(fun, arguments,
    # glmnet's `...` hands these on to relax.glmnet.
    dots = c(dots, if (isTRUE(arguments[["relax"]])) list(c("maxp", "path"))),
    before = if (length(control)) list(as.call(c(quote(glmnet::glmnet.control), control))),
    show = quote(print(fit))
  )
}

glmnet_path <- function(arguments, strata = NULL, control = NULL) {
  arguments$y <- glmnet_outcome(arguments$y, arguments[["family"]], strata)
  recipe <- glmnet_recipe(quote(glmnet::glmnet), arguments, control)
  glmnet_describe(glmnet_controlled(recipe$steps, follow_recipe(recipe)))
}

# The draw that cv.glmnet makes.
glmnet_draw_folds <- function(n, nfolds) {
  sample(rep_len(seq_len(nfolds), n))
}

glmnet_cv_recipe <- function(arguments, control) {
  glmnet_recipe(quote(glmnet::cv.glmnet), arguments, control, glmnet::glmnet)
}

# Without `fits`, this is glmnet's own serial run.
glmnet_cv <- function(arguments, fits = NULL, strata = NULL, control = NULL) {
  arguments$y <- glmnet_outcome(arguments$y, arguments[["family"]], strata)
  recipe <- glmnet_cv_recipe(arguments, control)
  patch <- if (length(fits)) list(cv.glmnet = glmnet_cv_from(fits, arguments))
  glmnet_describe(glmnet_controlled(recipe$steps, follow_recipe(recipe, patch)))
}

glmnet_outcome <- function(y, family, strata = NULL) {
  if (!identical(family, "cox")) {
    return(y)
  }
  y <- do.call(survival::Surv, unname(as.list(y)))
  if (is.null(strata)) y else glmnet::stratifySurv(y, strata)
}

# glmnet.control's settings live in compiled code, where they would outlast the call.
glmnet_controlled <- function(steps, work) {
  glmnet::glmnet.control(factory = TRUE)
  on.exit(glmnet::glmnet.control(factory = TRUE))
  for (step in steps) eval(step)
  work
}

glmnet_path_of <- function(model) {
  if (inherits(model, "cv.glmnet")) model$glmnet.fit else model
}

# With several responses and one lambda, glmnet's own `df` is the function stats::df.
glmnet_df <- function(path) {
  as.integer(if (is.numeric(path$df)) path$df else sum(Reduce(`|`, lapply(path$beta, `!=`, 0))))
}

# By class, since glmnet has had a family() method only from version 4.
glmnet_family <- function(path) {
  if (inherits(path, "glmnetfit") && !inherits(path, "coxnet")) {
    return(sprintf("%s(%s)", path$family$family, path$family$link))
  }
  families <- c(
    elnet = "gaussian", lognet = "binomial", fishnet = "poisson", multnet = "multinomial",
    coxnet = "cox", mrelnet = "mgaussian"
  )
  families[[intersect(class(path), names(families))[1L]]]
}

# The data goes back apart from the model, so that predictions need not carry it along.
glmnet_describe <- function(fit) {
  entries <- model_entries(fit)
  recipe <- with_recipe(list(), recipe_of(fit))
  fit <- with_recipe(fit, NULL)
  path <- glmnet_path_of(fit)
  beta <- if (is.list(path$beta)) path$beta else list(path$beta)
  classes <- path$classnames %||% levels(fit_inputs(recipe)$y)
  c(list(
    model = keep(fit), call = entries$call, recipe = keep(recipe), variables = character(),
    family = glmnet_family(path), terms = I(rownames(beta[[1L]])),
    responses = as.list(names(beta)), classes = as.list(classes),
    has_offset = isTRUE(path$offset), relaxed = inherits(path, "relaxed"),
    path = data.frame(lambda = path$lambda, df = glmnet_df(path), dev_ratio = path$dev.ratio),
    coefficient_path = glmnet_stack(stats::coef(path)),
    stats = list(
      n_obs = path$nobs, n_dropped = 0L, null_deviance = path$nulldev,
      n_passes = as.integer(path$npasses), converged = path$jerr == 0L || path$jerr < -10000L
    )
  ), if (inherits(fit, "cv.glmnet")) glmnet_describe_cv(fit))
}

# Several responses' coefficients, one block under another.
glmnet_stack <- function(coefficients) {
  if (is.list(coefficients)) do.call(rbind, unname(coefficients)) else coefficients
}

glmnet_describe_cv <- function(fit) {
  curve <- function(part) {
    data.frame(lapply(part[c("lambda", "cvm", "cvsd", "cvlo", "cvup", "nzero")], as.vector))
  }
  relaxed <- fit[["relaxed"]]
  chosen <- relaxed %||% c(fit[c("lambda.min", "lambda.1se")], gamma.min = 1, gamma.1se = 1)
  at <- function(s) as.vector(glmnet_stack(stats::coef(fit, s = s)))
  kept <- fit[["fit.preval"]]
  list(
    cv = if (is.null(relaxed)) {
      curve(fit)
    } else {
      do.call(rbind, unname(Map(cbind, gamma = relaxed$gamma, lapply(relaxed$statlist, curve))))
    },
    chosen = list(
      measure = unname(fit$name), lambda_min = chosen$lambda.min, lambda_1se = chosen$lambda.1se,
      gamma_min = chosen$gamma.min, gamma_1se = chosen$gamma.1se
    ),
    coefficients = data.frame(lambda_min = at("lambda.min"), lambda_1se = at("lambda.1se")),
    foldid = fit[["foldid"]],
    prevalidated = if (is.list(kept)) {
      glmnet_flatten(kept[[match(chosen$gamma.1se, relaxed$gamma)]])
    } else if (!is.null(kept)) {
      glmnet_flatten(kept)
    }
  )
}

# A row for each observation. Responses vary fastest along the columns, then lambda.
glmnet_flatten <- function(values, n_rows = nrow(values)) {
  matrix(values, nrow = n_rows)
}
