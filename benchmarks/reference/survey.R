suppressPackageStartupMessages(library(survey))
data <- readRDS(inputs[1L])
design <- svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = data)

cases <- list(
  svyglm = function() summary(svyglm(as.formula(inputs[2L]), design, family = quasibinomial)),
  svyby = function() svyby(~ x0 + y, ~group, design, svymean)
)
