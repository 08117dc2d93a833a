# What a fitted model is asked besides predictions.

mgcv_residuals <- function(model, type) {
  model <- mgcv_smooth_part(model)
  omitted <- model$na.action
  model$na.action <- NULL
  mgcv_all_rows(stats::residuals(model, type = type), omitted)
}

mgcv_vcov <- function(model, unconditional, freq = FALSE, sandwich = FALSE) {
  model <- mgcv_smooth_part(model)
  # vcov.gam would return another matrix without a word.
  if (unconditional && (is.null(model[["Vc"]]) || freq || sandwich)) {
    guard("unconditional=True needs a gam or bam fitted by REML or ML, and no freq or sandwich.")
  }
  unname(stats::vcov(model, unconditional = unconditional, freq = freq, sandwich = sandwich))
}

# Each penalty over its own coefficients, in the order of the smoothing parameters.
mgcv_penalties <- function(model) {
  model <- mgcv_smooth_part(model)
  labels <- distinct_terms(names(stats::coef(model)))
  block <- function(penalty, first, size = nrow(penalty)) {
    # gamm keeps one level's block of a factor smooth.
    if (size > nrow(penalty)) {
      penalty <- kronecker(diag(size / nrow(penalty)), penalty)
    }
    own <- labels[first - 1L + seq_len(size)]
    matrix(as.vector(penalty), size, dimnames = list(own, own))
  }
  smooths <- lapply(model$smooth, function(smooth) {
    lapply(smooth$S, block, smooth$first.para, smooth$last.para - smooth$first.para + 1L)
  })
  unname(c(Map(block, model$paraPen$S, model$paraPen$off), unlist(smooths, recursive = FALSE)))
}

mgcv_k_check <- function(model, subsample = 5000, n_rep = 400) {
  model <- mgcv_smooth_part(model)
  model$na.action <- NULL
  table <- mgcv::k.check(model, subsample = subsample, n.rep = n_rep)
  mgcv_test_table(table, c("k", "edf", "k_index", "p_value"))
}

mgcv_concurvity <- function(model, full) {
  mgcv::concurvity(mgcv_smooth_part(model), full = full)
}

mgcv_vcomp <- function(model, level) {
  if (inherits(model, "gamm")) {
    return(mgcv_mixed_intervals(model, level))
  }
  components <- unclass(mgcv::gam.vcomp(model, conf.lev = level))
  if (is.list(components)) {
    components <- components$vc
  }
  # Only REML and ML fits have limits.
  if (!is.matrix(components)) {
    components <- cbind(components, NA_real_, NA_real_)
  }
  mgcv_test_table(components, c("estimate", "conf_low", "conf_high"))
}
