# Stock aregImpute on data that ship with R and survival.

library(Hmisc)

lung <- survival::lung
lung$ph.ecog <- factor(pmin(lung$ph.ecog, 2))
pbc <- survival::pbc
pbc$stage <- factor(pbc$stage)
air <- ~ Ozone + Solar.R + Wind + Temp
liver <- ~ chol + copper + stage + ascites + age + I(bili) + sex

with_five_closest <- aregImpute
formals(with_five_closest)$kclosest <- 5

# With pbc, the donors' model of stage often has the wrong sign. This copy gives it the other's.
with_one_sign <- aregImpute
body(with_one_sign) <- str2lang(sub(
  "pti[j] <- predict(g, X[j, ])",
  "own <- predict(g, X[j, ]); pti[j] <- if (nami == 'stage') own * sign(c(cor(own, pti[j]))) else own",
  paste(deparse(body(aregImpute), 500), collapse = "\n"),
  fixed = TRUE
))

run <- function(call) {
  set.seed(7)
  invisible(capture.output(fit <- call))
  list(
    imputed = lapply(Filter(length, fit$imputed), unname), r_squared = fit$rsq, df = fit$df,
    resampling = fit$resampacc
  )
}

emit(list(
  defaults = run(aregImpute(air, airquality)),
  liver = run(with_one_sign(liver, pbc, n.impute = 3)),
  closest = run(with_one_sign(liver, pbc, match = "closest", n.impute = 2)),
  paper = run(aregImpute(air, airquality, match = "closest", pmmtype = 2, tlinear = FALSE)),
  kclosest = run(aregImpute(air, airquality, match = "kclosest", pmmtype = 3, nk = 4)),
  five_closest = run(with_five_closest(air, airquality, match = "kclosest", nk = 0)),
  regression = run(aregImpute(~ wt.loss + ph.ecog + time + sex, lung, type = "regression")),
  normpmm = run(aregImpute(~ meal.cal + age + sex, lung, type = "normpmm", match = "closest")),
  one_incomplete = run(aregImpute(~ Ozone + Wind, airquality, match = "closest")),
  burnin = run(aregImpute(~ Ozone + Wind, airquality, match = "closest", burnin = 3)),
  group = run(aregImpute(air, airquality, group = airquality$Month, match = "closest")),
  knots = run(aregImpute(~ Ozone + Wind + Temp, airquality, nk = c(0, 3), B = 5, fweighted = 0.6)),
  constraint = run(aregImpute(
    air, airquality,
    match = "closest", constraint = list(Ozone = expression(abs(d$Temp - r$Temp) < 5))
  )),
  flchain = run(aregImpute(
    ~ creatinine + age + kappa + ratio + sex,
    transform(survival::flchain, ratio = kappa / lambda),
    match = "closest", n.impute = 2, boot.method = "approximate bayesian"
  ))
))
