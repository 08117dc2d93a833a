# The two fits alone, on the data that benchmarks/two_part.py writes.

suppressPackageStartupMessages(library(mgcv))

data <- read.csv(inputs[1])
first <- score > 0 ~ s(age) + female + severity
second <- log(score) ~ s(age) + female + severity

cases <- list(fits = function() {
  gam(first, binomial, data, method = "REML")
  gam(second, gaussian, data[data$score > 0, ], method = "REML")
})
