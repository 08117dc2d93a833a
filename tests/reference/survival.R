# coxph as a statistician would call it.

library(survival)
lung$sex <- factor(c("male", "Female")[lung$sex])
fits <- list(
  default = coxph(Surv(rfstime, status) ~ hormon + factor(grade) + log(nodes), gbsg),
  missing = coxph(Surv(time, status) ~ age + wt.loss + strata(sex), lung),
  breslow = coxph(Surv(time, status) ~ celltype * karno, veteran, ties = "breslow"),
  exact = coxph(Surv(time, status) ~ x, aml, ties = "exact"),
  counting = coxph(Surv(start, stop, event) ~ age + transplant, heart, id = id),
  clustered = coxph(Surv(futime, status) ~ trt + type, retinopathy, cluster = id),
  weighted = coxph(Surv(rfstime, status) ~ splines::ns(age, 2) + offset(meno), gbsg, size / 20),
  aliased = coxph(Surv(rfstime, status) ~ age + I(2 * age) + nodes, gbsg),
  varying = coxph(Surv(time, status) ~ karno + tt(karno), veteran, tt = function(x, t, ...) x * t)
)
penalised <- coxph(Surv(time, status) ~ pspline(age, df = 2) + frailty(id), kidney)

fit <- fits$missing
rows <- lung[c(7, 2, 3), ]
curves <- function(fit, rows) {
  do.call(rbind, lapply(seq_len(nrow(rows)), function(i) {
    at <- summary(survfit(fit, rows[i, ], conf.int = 0.9), times = c(100, 400))
    cbind(at$surv, at$std.err, at$lower, at$upper)[2:1, ]
  }))
}
kinds <- c("martingale", "deviance", "score", "dfbeta", "dfbetas", "schoenfeld", "scaledsch")
emit(list(
  fits = lapply(fits, function(fit) {
    table <- coef(summary(fit))
    errors <- if ("robust se" %in% colnames(table)) "robust se" else "se(coef)"
    list(
      table = table[, c("coef", errors, "z", "Pr(>|z|)"), drop = FALSE],
      stats = c(logLik(fit), AIC(fit), BIC(fit), fit$concordance[["concordance"]], fit$nevent),
      test = summary(fit)$logtest, residuals = unname(residuals(fit))
    )
  }),
  penalised = list(estimate = coef(penalised), test = summary(penalised)$logtest),
  predictions = lapply(setNames(nm = c("lp", "risk", "expected", "survival")), function(type) {
    predict(fit, rows, type = type)
  }),
  lp_error = predict(fit, rows, se.fit = TRUE, reference = "sample")$se.fit,
  stratified_curves = curves(fit, rows), curves = curves(fits$default, gbsg[1:3, ]),
  baseline = basehaz(fit, centered = FALSE)$hazard, zph = cox.zph(fit, transform = "rank")$table,
  residuals = lapply(setNames(nm = kinds), function(type) unname(as.matrix(residuals(fit, type)))),
  sequential = as.matrix(anova(fits$default)),
  nested = as.matrix(anova(coxph(Surv(rfstime, status) ~ hormon, gbsg), fits$default))
))
