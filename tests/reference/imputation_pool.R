# mitools on analyses of data sets that stand in for five imputations: api with shifted scores.

library(survey)
data(api)

copies <- lapply(1:5, function(k) {
  transform(apistrat, api00 = api00 + 40 * ((seq_along(api00) * k) %% 7 - k))
})
designs <- lapply(copies, function(d) svydesign(~1, strata = ~stype, weights = ~pw, data = d))

combine <- function(fits, ...) {
  pooled <- mitools::MIcombine(fits, ...)
  data.frame(
    estimate = coef(pooled), total = diag(vcov(pooled)), df = pooled$df,
    missing_information = pooled$missinfo
  )
}

emit(list(
  lm = combine(lapply(copies, function(d) lm(api00 ~ ell + meals, d))),
  mean = combine(lapply(designs, function(d) svymean(~api00, d))),
  glm = combine(lapply(designs, function(d) svyglm(api00 ~ ell + meals, d))),
  mean_finite = combine(lapply(designs, function(d) svymean(~api00, d)), df.complete = 197),
  df_design = degf(designs[[1L]])
))
