# Runs under each environment's own Rscript, with the data as an .rds file of format 2.

data <- readRDS(inputs[1L])
smooth <- mgcv::gam(type ~ s(glu) + s(age) + bmi, binomial, data, method = "REML")
x <- as.matrix(data[names(data) != "type"])
set.seed(1)
lasso <- glmnet::cv.glmnet(x, data$type, family = "binomial")
data$bmi[seq(1, 332, by = 7)] <- NA
suppressMessages(library(Hmisc))
set.seed(1)
imputed <- aregImpute(~ bmi + glu + age, data, n.impute = 3, match = "closest", pr = FALSE)
saveRDS(list(smooth = smooth, lasso = lasso), inputs[2L], version = 2)

emit(list(
  parametric = unname(summary(smooth)$p.table[, 1:2]),
  p_values = unname(summary(smooth)$s.table[, 4]),
  predicted = as.vector(predict(smooth, readRDS(inputs[1L])[1:5, ])),
  cvm = lasso$cvm, lambda_min = lasso$lambda.min,
  risks = as.vector(predict(lasso, x[1:5, ], type = "response")),
  imputed = unname(imputed$imputed$bmi)
))
