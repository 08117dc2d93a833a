# stpm2 as a statistician would call it.

suppressPackageStartupMessages(library(rstpm2))
gbsg <- survival::gbsg
gbsg$years <- gbsg$rfstime / 365.25
gbsg$rate <- 0.0002 * exp(0.07 * gbsg$age)
gbsg$stage <- factor(c("low", "mid", "High")[gbsg$grade])
gbsg$lower <- gbsg$rfstime %/% 100 * 100 + 1
gbsg$upper <- gbsg$lower + 99
gbsg$kind <- 3 * gbsg$status
lung <- survival::lung
plain <- Surv(years, status) ~ hormon + nodes

fits <- list(
  default = stpm2(Surv(rfstime, status) ~ hormon, data = gbsg),
  years = stpm2(Surv(years, status) ~ hormon + nodes, data = gbsg, df = 4),
  odds = stpm2(Surv(years, status) ~ stage + ns(age, 2), data = gbsg, df = 2, link.type = "PO"),
  probit = stpm2(Surv(years, status) ~ hormon * meno, data = gbsg, link.type = "probit"),
  additive = stpm2(Surv(years, status) ~ hormon, data = gbsg, link.type = "AH"),
  aranda = stpm2(Surv(years, status) ~ hormon, data = gbsg, link.type = "AO", theta.AO = 0.5),
  tvc = stpm2(Surv(years, status) ~ hormon + nodes, data = gbsg, tvc = list(hormon = 2)),
  formulas = stpm2(Surv(years, status) ~ hormon,
    data = gbsg,
    smooth.formula = ~ ns(log(years), df = 2), tvc.formula = ~ hormon:log(years)
  ),
  knots = stpm2(Surv(years, status) ~ hormon,
    data = gbsg,
    smooth.formula = ~ nsx(log(years), knots = log(c(1, 3)), Boundary.knots = log(c(0.2, 6)))
  ),
  delayed = stpm2(Surv(start, stop, event) ~ age + transplant, data = survival::heart, df = 2),
  relative = stpm2(Surv(years, status) ~ hormon + bhazard(rate), data = gbsg),
  cure = stpm2(Surv(years, status) ~ hormon, data = gbsg, bhazard = rate, cure = TRUE),
  weighted = stpm2(Surv(years, status) ~ hormon, data = gbsg, weights = grade, robust = TRUE),
  missing = stpm2(Surv(time, status) ~ sex + wt.loss, data = lung),
  frailty = stpm2(Surv(time, status) ~ sex, data = survival::kidney, df = 2, cluster = id),
  clustered = stpm2(Surv(futime, status) ~ trt,
    data = survival::retinopathy, cluster = id, robust = TRUE
  ),
  interval = stpm2(Surv(lower, upper, kind, type = "interval") ~ hormon, data = gbsg, df = 2)
)

smaller <- stpm2(Surv(years, status) ~ hormon, data = gbsg, df = 4)
rows <- gbsg[rep(1:3, each = 2), ]
rows$years <- c(1, 4)
everyone <- gbsg[rep(seq_len(nrow(gbsg)), 2), ]
everyone$years <- rep(c(1, 4), each = nrow(gbsg))
treat <- function(data) transform(data, hormon = 1)
predicted <- function(type, fit = fits$tvc, data = rows, ...) {
  limits <- predict(fit, data, type = type, exposed = treat, se.fit = TRUE, level = 0.9, ...)
  list(
    point = as.vector(predict(fit, data, type = type, exposed = treat)),
    limits = matrix(unlist(limits), ncol = 3)
  )
}
each <- function(types, ...) lapply(setNames(nm = types), predicted, ...)

treated <- stpm2(Surv(rectime, censrec == 1) ~ hormon, data = brcancer)
delta <- eform(treated, method = "Delta")["hormon", ]
fall <- function(ratio) {
  brcancer$fixed <- log(ratio) * brcancer$hormon
  2 * (stpm2(Surv(rectime, censrec == 1) ~ offset(fixed), data = brcancer)@min - treated@min)
}

with_frailty <- c("hazard", "surv", "margsurv", "marghaz", "meansurv")

emit(list(
  fits = lapply(fits, function(fit) {
    list(
      table = coef(summary(fit)), covariance = unname(vcov(fit)),
      stats = c(stats4::logLik(fit), stats4::AIC(fit), stats4::BIC(fit), nrow(fit@x))
    )
  }),
  predictions = c(
    each(c("surv", "fail", "cumhaz", "hazard", "density", "odds", "link", "rmst")),
    each(c("hr", "or", "sdiff", "hdiff", "rmstdiff")),
    each(c("meansurv", "meansurvdiff", "meanhr", "af"), data = everyone)
  ),
  relative = each(c("surv", "hazard"), fit = fits$relative),
  own_times = predict(fits$years, gbsg[1:5, ]),
  one_more_node = predict(fits$years, rows, type = "hr", var = "nodes"),
  mean_hazard = list(
    analytic = predicted("meanhaz", data = everyone),
    numeric = predicted("meanhaz", data = everyone, use.gr = FALSE)
  ),
  # R's formula for the gradient of a frailty model's hazard fails.
  frailty = lapply(setNames(nm = with_frailty), function(type) {
    rows <- data.frame(sex = 1:2, time = 100)
    limits <- predict(fits$frailty, rows, type = type, se.fit = TRUE, use.gr = type != "hazard")
    matrix(unlist(limits), ncol = 3)
  }),
  large_column = each(c("surv", "hazard", "rmst"),
    fit = stpm2(Surv(years, status) ~ x, data = transform(gbsg, x = age * 200)),
    data = transform(rows, x = age * 200)
  ),
  eform = list(
    delta = delta, fall_at_delta = sapply(delta[-1], fall),
    fall_at_default = sapply(eform(treated)["hormon", -1], fall)
  ),
  shifted = -stpm2(Surv(rfstime / 365.25, status) ~ hormon, data = gbsg)@min,
  survreg = sapply(c(PH = "weibull", PO = "loglogistic", probit = "lognormal"), function(dist) {
    logLik(survreg(plain, gbsg, dist = dist))
  }),
  from_zero = as.numeric(logLik(survreg(
    Surv(ifelse(status == 1 & lower < 302, NA, lower), ifelse(status == 1, upper, NA),
      type = "interval2"
    ) ~ hormon, gbsg
  ))),
  kaplan_meier = summary(survfit(Surv(years, status) ~ 1, gbsg))[c("time", "surv")],
  anova = unclass(bbmle::anova(fits$years, smaller))[2, ],
  knot_times = exp(quantile(log(gbsg$years[gbsg$status == 1]), names = FALSE))
))
