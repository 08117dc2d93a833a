# Cross-validated AUC on the survey package's stratified cluster sample of NHANES.

library(survey)
data(nhanes)
nhanes <- nhanes[!is.na(nhanes$HI_CHOL), ][seq(1, 7846, by = 8), ]
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = nhanes)

set.seed(3)
blocks <- lapply(0:1, function(status) {
  rows <- sample(which(nhanes$HI_CHOL == status))
  split(rows, ceiling(seq_along(rows) / ceiling(length(rows) / 5)))
})
emit(sapply(1:5, function(k) {
  held <- c(blocks[[1]][[k]], blocks[[2]][[k]])
  fit <- svyglm(HI_CHOL ~ agecat + RIAGENDR, design[-held, ], family = quasibinomial)
  test <- nhanes[held, ]
  risk <- as.vector(predict(fit, test))
  case <- test$HI_CHOL == 1
  in_order <- (sign(round(outer(risk[case], risk[!case], "-"), 10)) + 1) / 2
  weighted.mean(in_order, outer(test$WTMEC2YR[case], test$WTMEC2YR[!case]))
}))
