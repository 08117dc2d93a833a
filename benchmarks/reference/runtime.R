# A first fit from a cold start.

library(mgcv)
print(coef(gam(y ~ s(x) + z, data = read.csv(commandArgs(trailingOnly = TRUE)[1L]))))
