# The survey package's own answers on its own data.

suppressPackageStartupMessages(library(survey))
data(api)
data(nhanes)
data(scd)
data(pbc, package = "survival")

estimate <- function(fit, limits = confint(fit)) {
  list(
    terms = as.list(names(coef(fit))), estimate = as.vector(coef(fit)),
    std_error = as.vector(unlist(SE(fit))), limits = unname(matrix(limits, ncol = 2))
  )
}
model <- function(fit) {
  printed <- coef(summary(fit))
  c(estimate(fit), list(p_value = unname(printed[, ncol(printed)]), covariance = unname(vcov(fit))))
}
test <- function(fit) as.double(c(fit$statistic, fit$parameter, fit$p.value))
term_test <- function(fit) as.double(c(fit$Ftest, fit$chisq, fit$df, fit$ddf, fit$p))

health <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = nhanes)
women <- subset(health, RIAGENDR == 2)
cluster <- svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = apiclus1)
stages <- svydesign(~ dnum + snum, fpc = ~ fpc1 + fpc2, data = apiclus2)
stratified <- svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = apistrat)
types <- data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))
targets <- data.frame(sch.wide = c("No", "Yes"), Freq = c(1072, 5122))
post <- postStratify(cluster, ~stype, types)
calibrated <- calibrate(cluster, ~ stype + api99, c(6194, 755, 1018, 3914069), calfun = "raking")
jackknife <- as.svrepdesign(cluster)
set.seed(11)
bootstrap <- as.svrepdesign(stratified, type = "bootstrap", replicates = 20)
halves <- 2 * cbind(
  c(1, 0, 1, 0, 1, 0), c(1, 0, 0, 1, 0, 1), c(0, 1, 1, 0, 0, 1), c(0, 1, 0, 1, 1, 0)
)
brr <- svrepdesign(
  data = scd, repweights = halves, weights = rep(1, 6), type = "BRR", combined.weights = FALSE
)
pbc$weight <- 1 + (pbc$age > 50)
liver <- svydesign(~1, strata = ~edema, weights = ~weight, data = pbc)

cholesterol <- svyglm(HI_CHOL ~ agecat + factor(race), women, family = quasibinomial)
scores <- svyglm(api00 ~ ell + meals + stype, stages)
rates <- svyglm(api.stu ~ ell + offset(log(enroll)), stratified, family = quasipoisson)
by_type <- svyby(~ api00 + api99, ~stype, cluster, svymean, covmat = TRUE)
by_median <- svyby(
  ~api00, ~awards, stratified, svyquantile,
  quantiles = 0.5, vartype = c("se", "ci")
)
both_years <- svymean(~ api00 + api99, cluster, deff = TRUE)
variances <- svyvar(~ api00 + api99, cluster)
predicted <- predict(cholesterol, nhanes[1:5, ], type = "response")

cases <- list(
  mean_with_missing = estimate(svymean(~ HI_CHOL + agecat, health, na.rm = TRUE)),
  mean_of_subset = estimate(svymean(~HI_CHOL, women, na.rm = TRUE)),
  total_in_two_stages = estimate(svytotal(~ api.stu + stype, stages)),
  ratio = estimate(svyratio(~api.stu, ~enroll, stratified)),
  quantiles = estimate(svyquantile(~ api00 + api99, cluster, c(0.25, 0.5), qrule = "hf7")),
  proportion = estimate(svyciprop(~ I(ell == 0), cluster, method = "beta", level = 0.9)),
  by_two = estimate(svyby(~HI_CHOL, ~ race + agecat, health, svymean, na.rm = TRUE)),
  by_with_covariance = estimate(by_type),
  by_quantile = estimate(by_median, as.matrix(by_median[c("ci_l", "ci_u")])),
  by_ratio = estimate(svyby(~api.stu, ~stype, jackknife, svyratio, denominator = ~enroll)),
  post_stratified_subset = estimate(svymean(~api00, subset(post, awards == "Yes"))),
  raked = estimate(svymean(~api00, rake(cluster, list(~stype, ~sch.wide), list(types, targets)))),
  calibrated_trimmed = estimate(svytotal(~enroll, trimWeights(calibrated, upper = 45))),
  bootstrap = estimate(svymean(~api00, bootstrap)),
  given_replicates = estimate(svyratio(~alive, ~arrests, brr)),
  logistic = model(cholesterol),
  linear = model(scores),
  poisson = model(rates),
  glm_on_replicates = model(svyglm(api00 ~ ell + mobility, jackknife)),
  glm_on_calibrated_subset = model(suppressWarnings(
    svyglm(api00 ~ avg.ed, subset(post, awards == "Yes"))
  )),
  cox_on_calibrated_subset = model(svycoxph(
    Surv(api00, ell > 9) ~ avg.ed, subset(post, meals > 20 & !is.na(avg.ed))
  )),
  cox = model(svycoxph(Surv(time, status == 2) ~ log(bili) + protime, liver))
)

options(survey.lonely.psu = "adjust")
lonely <- svydesign(
  ~SDMVPSU,
  strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE,
  data = subset(nhanes, SDMVSTRA != 83 | SDMVPSU == 1)
)
cases$lonely <- estimate(svymean(~race, lonely))

emit(list(
  cases = cases,
  design_effects = deff(both_years),
  group_design_effects = svyby(~api00, ~stype, cluster, svymean, deff = TRUE)$DEff.api00,
  t_limits = confint(both_years, level = 0.9, df = degf(cluster)),
  glm_limits = confint(scores, level = 0.9, ddf = Inf),
  gain = estimate(svycontrast(both_years, list(gain = c(1, -1)))),
  growth = estimate(svycontrast(both_years, list(growth = quote(api00 / api99)))),
  gap = estimate(svycontrast(by_type, list(gap = c(1, -1, 0, 0, 0, 0)))),
  variances = list(diag(as.matrix(variances)), sqrt(diag(attr(variances, "var")))[c(1, 4)]),
  table = unclass(svytable(~ stype + awards, cluster, Ntotal = 100)),
  chisq = test(svychisq(~ stype + awards, cluster)),
  chisq_of_subset = test(svychisq(
    ~ stype + awards, update(subset(cluster, stype != "H"), stype = droplevels(stype))
  )),
  t_test = test(svyttest(HI_CHOL ~ RIAGENDR, health)),
  wilcoxon = test(svyranktest(api00 ~ awards, cluster)),
  kruskal = svyranktest(api00 ~ stype, cluster)[c("parameter", "p.value")],
  wald = term_test(regTermTest(cholesterol, ~agecat)),
  lrt = term_test(regTermTest(scores, ~ ell + stype, method = "LRT")),
  aic = AIC(scores)[["AIC"]],
  predicted = as.vector(predicted),
  predicted_error = as.vector(SE(predict(cholesterol, nhanes[1:5, ]))),
  fitted_rates = unname(fitted(rates)),
  weights = unname(weights(post))
))
