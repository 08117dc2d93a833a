data <- survival::flchain

cases <- list(weighted = function() {
  set.seed(1)
  Hmisc::aregImpute(~ creatinine + age + kappa + lambda + sex, data, n.impute = 20)
})
