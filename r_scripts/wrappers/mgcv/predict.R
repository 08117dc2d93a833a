# Prediction. Terms arrive as positions in mgcv_terms(), after 0 for the intercept.

# predict.gam on new rows, or on the model's own. Rows that it dropped are left for the caller.
mgcv_predict_rows <- function(model, newdata, dropped, ...) {
  model$na.action <- NULL
  exclude <- mgcv_excluded_labels(model, dropped)
  if (is.null(newdata)) {
    return(stats::predict(model, exclude = exclude, ...))
  }
  stats::predict(model, mgcv_new_rows(model, newdata), exclude = exclude, ...)
}

mgcv_excluded_labels <- function(model, dropped) {
  if (!length(dropped)) {
    return(NULL)
  }
  n_parametric <- length(attr(model$pterms, "term.labels"))
  # predict.gam would drop such a term from every predictor that has it, or from none.
  if (is.list(model$formula) && any(unlist(dropped) <= n_parametric)) {
    refuse("In a model of several formulas, only smooths can be left out of a prediction.")
  }
  c("(Intercept)", names(mgcv_terms(model)))[unlist(dropped) + 1L]
}

mgcv_new_rows <- function(model, newdata) {
  needed <- all.vars(model$pred.formula)
  # Only excluded terms can lack their variables, so any valid value will do. mgcv also takes pi
  # for a variable, and fails on its length.
  for (name in setdiff(needed, names(newdata))) {
    known <- model$model[[name]] %||% model$var.summary[[name]] %||% get0(name, baseenv())
    first <- rep(1L, nrow(newdata))
    newdata[[name]] <- if (is.matrix(known)) known[first, , drop = FALSE] else known[first]
  }
  # predict.gam fails on an unseen level with "replacement has length zero", or takes it as zero.
  factors <- Filter(is.factor, as.list(model$model)[-1L])
  is_used <- names(factors) %in% needed | grepl("(", names(factors), fixed = TRUE)
  check_levels(newdata, lapply(factors[is_used], levels))
  if (!length(newdata)) {
    newdata$row <- seq_len(nrow(newdata))
  }
  newdata
}

mgcv_with_objects <- function(newdata, objects) {
  for (name in names(objects)) {
    if (!NROW(objects[[name]]) %in% c(1L, nrow(newdata))) {
      refuse("objects[", quoted(name), "] must have a row for each row of the data.")
    }
    newdata[[name]] <- objects[[name]]
  }
  newdata
}

# A matrix with a column for each linear predictor, or for each value that the family predicts.
mgcv_predict <- function(model, type, newdata = NULL, objects = NULL, dropped = NULL) {
  model <- mgcv_smooth_part(model)
  predicted <- mgcv_predict_rows(model, mgcv_with_objects(newdata, objects), dropped, type = type)
  list(
    values = mgcv_all_rows(predicted, if (is.null(newdata)) model$na.action),
    labels = as.list(if (type == "terms") colnames(predicted))
  )
}

# A table for each column of mgcv_predict's matrix.
mgcv_interval <- function(model, type, level, unconditional, newdata = NULL, objects = NULL,
                          dropped = NULL) {
  model <- mgcv_smooth_part(model)
  # bam's methods drop the corrected covariance before they look for it.
  model$Vp <- mgcv_vcov(model, unconditional)
  family <- model$family
  # Families such as ocat and ziP have a mean that is no function of one linear predictor.
  by_link <- type == "response" && is.null(family[["predict"]])
  predicted <- mgcv_predict_rows(model, mgcv_with_objects(newdata, objects), dropped,
    type = if (by_link) "link" else type, se.fit = TRUE
  )
  omitted <- if (is.null(newdata)) model$na.action
  estimate <- mgcv_all_rows(predicted$fit, omitted)
  std_error <- mgcv_all_rows(predicted$se.fit, omitted)
  lapply(seq_len(ncol(estimate)), function(j) {
    link <- if (by_link) family$linfo[[j]] %||% family
    interval_table(estimate[, j], std_error[, j], level, family = link)
  })
}
