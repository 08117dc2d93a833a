# clogit: conditional logistic regression, which R fits as a Cox model.

survival_clogit <- function(arguments) {
  case <- formula_response(arguments$formula, arguments$data, asNamespace("survival"))
  survival_check_event(case, deparse1(arguments$formula[[2L]]))
  survival_check_used(arguments)
  unused <- intersect(c("weights", "cluster", "robust"), names(Filter(Negate(isFALSE), arguments)))
  if (length(unused) && identical(arguments[["method"]] %||% "exact", "exact")) {
    guard("The exact method takes no ", unused[1L], "=. Use method='efron' or 'breslow'.")
  }
  dots <- list(survival::coxph, survival::coxph.control)
  fit <- fit_model(quote(survival::clogit), arguments, dots)
  survival_require_events(fit$nevent)
  if (!is.null(fit$pterms)) {
    refuse("clogit takes no pspline(), frailty() or ridge(). Use ns() for a spline.")
  }
  survival_describe(survival_with_levels(fit, arguments$data), arguments$data)
}
