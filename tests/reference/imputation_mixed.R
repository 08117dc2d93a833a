# The three-level model by nlme, from a CSV of its rows.

fit <- nlme::lme(y ~ x + age, read.csv(inputs[1L]), random = ~ 1 | psu / person)
effects <- nlme::ranef(fit)
ratios <- vapply(as.matrix(fit$modelStruct$reStruct), drop, 0)
emit(list(
  person = unname(effects$person[order(as.integer(sub(".*/", "", rownames(effects$person)))), 1L]),
  psu = effects$psu[[1L]], person_ratio = ratios[["person"]], psu_ratio = ratios[["psu"]],
  sigma = fit$sigma
))
