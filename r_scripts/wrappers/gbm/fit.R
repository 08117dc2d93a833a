# gbm and gbm.fit, grown in steps so that they can report progress.

# About half a second's worth of trees, and at least ten, since each step copies the data.
gbm_step <- function(x, depth) {
  max(10L, ceiling(5e7 / prod(NROW(x), NCOL(x), depth)))
}

# gbm.more miscounts a multinomial model's trees, and crashes R on a Laplace model.
gbm_can_extend <- function(distribution) {
  !any(c("multinomial", "laplace") %in% unlist(distribution))
}

# gbm.fit(...) to the bit.
gbm_grow <- function(..., step = NULL) {
  arguments <- list(...)
  total <- arguments[["n.trees"]] %||% 100L
  step <- step %||% gbm_step(arguments$x, arguments[["interaction.depth"]])
  if (step >= total || !gbm_can_extend(arguments[["distribution"]])) {
    return(gbm::gbm.fit(...))
  }
  first <- utils::modifyList(arguments, list(n.trees = step, keep.data = TRUE))
  bound <- bind_arguments(first, asNamespace("gbm"))
  fit <- gbm_extend(eval(as.call(c(quote(gbm.fit), bound$arguments)), bound$inputs), total, step)
  if (isFALSE(arguments[["keep.data"]])) {
    fit$data <- NULL
  }
  fit
}

gbm_extend <- function(fit, total, step) {
  grown <- c("fit", "train.error", "valid.error", "oobag.improve", "trees", "c.splits")
  while (fit$n.trees < total) {
    report_progress(fit$n.trees, total, "Trees")
    fit[grown] <- gbm::gbm.more(fit, min(step, total - fit$n.trees), verbose = FALSE)[grown]
    fit$n.trees <- as.double(length(fit$trees))
  }
  fit
}

gbm_recipe <- function(fun, arguments, libraries = character(), inputs = list()) {
  uses_surv <- "Surv" %in% all.names(arguments[["formula"]])
  splines <- gbm_splines(arguments[["formula"]])
  recipe <- xy_recipe(fun, arguments,
    libraries = c(libraries, if (uses_surv) "survival", if (length(splines)) "splines"),
    inputs = inputs, show = quote(print(summary(fit, plotit = FALSE)))
  )
  list2env(splines, recipe$inputs)
  recipe
}

# gbm(), with `cross_validate` in place of gbmCrossVal, which would open a socket cluster.
gbm_run <- function(arguments, cross_validate = NULL) {
  recipe <- gbm_recipe(quote(gbm::gbm), arguments)
  stand_ins <- list(gbm.fit = gbm_grow, gbmCrossVal = cross_validate)
  xy_follow(recipe, xy_rewired(gbm::gbm, c(stand_ins, gbm_splines(arguments$formula))))
}

gbm_formula <- function(arguments) {
  prepared <- gbm_prepare(arguments)
  gbm_describe(gbm_run(prepared$arguments), prepared)
}

gbm_xy <- function(arguments) {
  x <- arguments$x
  if (is.data.frame(x)) {
    arguments$x[] <- lapply(x, function(column) if (is.logical(column)) column + 0 else column)
    gbm_check_predictors(arguments$x)
  }
  if (is.data.frame(arguments$y)) {
    arguments$y <- do.call(survival::Surv, unname(as.list(arguments$y)))
  }
  offset <- arguments[["offset"]]
  distribution <- gbm_distribution(arguments[["distribution"]] %||% "bernoulli")
  outcome <- gbm_outcome(arguments$y, "y", distribution)
  gbm_check_settings(distribution, offset, arguments[["w"]], arguments)
  arguments$y <- eval(outcome$coded %||% quote(y), arguments["y"])
  arguments$var.monotone <- gbm_monotone(arguments[["var.monotone"]], x, colnames(x))
  gbm_check_size(arguments, arguments[["nTrain"]] %||% nrow(x))
  recipe <- if (isS4(x)) {
    # gbm has no sparse algorithm. The recipe, at least, keeps the small form.
    arguments$x <- quote(as.matrix(x))
    gbm_recipe(quote(gbm::gbm.fit), arguments, "Matrix", list(x = x))
  } else {
    gbm_recipe(quote(gbm::gbm.fit), arguments)
  }
  gbm_describe(xy_follow(recipe, gbm_grow), list(offset = offset, event = outcome$event))
}

gbm_more <- function(model, n_new, seeds) {
  if (is.null(model$data) || !gbm_can_extend(model$distribution)) {
    refuse(
      "gbm cannot add trees to a multinomial or laplace model, or to one fitted with ",
      "keep_data=False. Fit it again with a larger n_trees."
    )
  }
  fit <- gbm_extend(model, model$n.trees + n_new, gbm_step(model$data$x, model$interaction.depth))
  if (!is.null(recipe <- attr(model, "rbridge_recipe"))) {
    seeding <- lapply(seeds, function(seed) call("set.seed", seed))
    earlier <- call("<-", quote(fit), recipe$call)
    recipe$steps <- c(seeding[1L], recipe$steps, earlier, seeding[2L])
    recipe$call <- bquote(gbm::gbm.more(fit, n.new.trees = .(n_new)))
    attr(fit, "rbridge_recipe") <- recipe
  }
  gbm_describe(fit)
}

# `prepared` has what the fit itself may not: the rows used, their offset, the event's level, and
# the formula and terms as the caller wrote them.
gbm_describe <- function(fit, prepared = list()) {
  fit$var.names <- fit[["var.names"]] %||% paste0("X", seq_along(fit$var.type))
  attr(fit, "rbridge_terms") <- prepared[["terms"]] %||% attr(fit, "rbridge_terms")
  offset <- prepared[["offset"]] %||% if (!anyNA(fit$data$offset)) fit$data$offset
  used <- prepared[["used"]] %||% rep(TRUE, NROW(fit$fit))
  # With keep.data = FALSE, an author's model has lost the offset that its fitted values lack.
  lost_offset <- is.null(offset) && is.null(fit$data) && !is.null(attr(fit$Terms, "offset"))
  per_row <- function(values) {
    if (!is.null(values) && !lost_offset) {
      values <- as.matrix(values)
      values <- values + (offset[seq_len(nrow(values))] %||% 0)
      values[match(seq_along(used), which(used)[seq_len(nrow(values))]), , drop = FALSE]
    }
  }
  formula <- prepared[["formula"]] %||% if (!is.null(fit$Terms)) stats::formula(fit$Terms)
  padded <- function(values) as.double(values)[seq_len(fit$n.trees)]
  model_reply(fit,
    formula = if (!is.null(formula)) formula_text(formula),
    distribution = fit$distribution$name, classes = as.list(fit[["classes"]]),
    event = prepared[["event"]], has_offset = !is.null(offset %||% attr(fit$Terms, "offset")),
    terms = I(gbm_labelled(fit)$var.names), importance = gbm_influence(fit),
    losses = data.frame(
      train = fit$train.error, test = padded(if (fit$train.fraction < 1) fit$valid.error),
      cv = padded(fit[["cv.error"]]),
      oob_improvement = padded(if (fit$bag.fraction < 1) fit$oobag.improve)
    ),
    fitted = per_row(unname(gbm_fitted(fit))), cv_fitted = per_row(fit[["cv.fitted"]]),
    stats = list(
      n_obs = sum(used), n_dropped = sum(!used), n_train = fit$nTrain, n_trees = fit$n.trees,
      interaction_depth = fit$interaction.depth, shrinkage = fit$shrinkage,
      bag_fraction = fit$bag.fraction, cv_folds = fit[["cv.folds"]] %||% 0L
    )
  )
}

# gbm.fit moves some rows of a multinomial model to the front, and leaves $fit in that order.
gbm_fitted <- function(fit) {
  if (fit$distribution$name != "multinomial") {
    return(fit$fit)
  }
  if (!is.null(fit$data)) {
    gbm_link(fit, matrix(fit$data$x, ncol = length(fit$var.type)), fit$n.trees)
  }
}

# For adopt_model: also the columns that new data needs, and a frame that shows their kinds.
gbm_adopt <- function(fit) {
  reply <- gbm_describe(fit)
  frame <- Map(function(seen, type) {
    if (is.character(seen)) factor(character(), seen, ordered = type == 0) else numeric()
  }, fit$var.levels, fit$var.type)
  if (is.null(fit$Terms)) {
    names(frame) <- reply$terms
    return(c(reply, list(variables = names(frame), frame = list2DF(frame))))
  }
  terms <- gbm_terms(fit)
  is_plain <- vapply(terms, is.name, NA)
  frame <- stats::setNames(frame[is_plain], vapply(terms[is_plain], as.character, ""))
  named <- unique(unlist(lapply(c(terms, gbm_offset_terms(fit$Terms)), all.vars)))
  # The script's data knows the columns inside expressions, and the levels that gbm dropped.
  script <- environment(fit$Terms)
  data <- tryCatch(eval(fit[["m"]]$data, script), error = function(error) NULL)
  for (name in intersect(named, names(data))) frame[[name]] <- data[[name]][0L]
  is_column <- function(name) {
    value <- get0(name, script)
    name %in% names(frame) || is.null(value) || NROW(value) == NROW(fit$fit)
  }
  c(reply, list(variables = Filter(is_column, named), frame = list2DF(frame)))
}
