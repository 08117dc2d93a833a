# What any model's coefficients mean, for pool to check and for ratios to be named.

generic_estimand <- function(fit) {
  call <- model_call(fit)
  formulas <- c(model_formula(fit), Filter(is_formula, as.list(call)))
  family <- attempt(stats::family(fit))
  family <- if (is.list(family)) family
  # A link of the script's own may have a name for each row, as with days of exposure.
  if (length(family$link) > 1L) family$link <- unique(sub("[(].*", "", family$link))[1L]
  frame <- stored_frame(fit) %||% attempt(stats::model.frame(fit))
  factors <- Filter(is.factor, if (is.data.frame(frame)) as.list(frame))
  terms <- attempt(stats::terms(fit))
  variables <- if (inherits(terms, "terms")) vapply(term_variables(terms), formula_text, "")
  # The order of the levels gives an outcome its direction, and most contrasts their meaning.
  coded <- factors[intersect(names(factors), variables)]
  list(
    terms = as.list(unique(vapply(formulas, formula_text, ""))),
    settings = Filter(length, list(
      class = class(fit)[[1L]], link = family$link %||% generic_link(fit),
      # Such a name as "Negative Binomial(2.3)" holds an estimate.
      family = sub("[(].*", "", family$family),
      distribution = if (inherits(fit, "flexsurvreg")) fit$dlist$name,
      quantile = if (inherits(fit, c("rq", "rqs"))) toString(fit$tau),
      weights = if (is.null(call[["weights"]])) "none" else "given",
      event = event_of(fit, family)
    )),
    levels = lapply(coded, function(values) paste(levels(values), collapse = "\t")),
    bases = if (length(variables)) estimand_bases(terms, fit_inputs(fit)$data, names(coded))
  )
}

# Of models that have no family.
generic_link <- function(fit) {
  if (inherits(fit, c("coxph", "coxme"))) {
    return("PH")
  }
  if (inherits(fit, c("lrm", "multinom"))) {
    return("logit")
  }
  if (inherits(fit, c("polr", "clm", "clmm", "orm"))) {
    link <- switch(class(fit)[1L], polr = fit$method, orm = fit$family, fit$link)
    if (is.character(link)) sub("logistic", "logit", link)
  }
}
