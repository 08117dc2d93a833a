# mgcv's fits in a warm R, on the simulated data that benchmarks/mgcv.py uses.

suppressPackageStartupMessages(library(mgcv))

simulate <- function(n) {
  set.seed(1)
  data <- gamSim(1, n = n, verbose = FALSE)
  data$event <- as.integer(data$y > 8)
  data$group <- factor(seq_len(n) %% 100L)
  data
}
sizes <- as.integer(inputs)
data <- lapply(sizes, simulate)
numeric_model <- y ~ s(x0) + s(x1) + s(x2) + s(x3)
binary_model <- event ~ s(x0) + s(x1) + s(x2) + s(x3)
cubic_model <- event ~ s(x0, bs = "cr") + s(x1, bs = "cr") + s(x2, bs = "cr") + s(x3, bs = "cr")

cases <- list(
  small = function() gam(y ~ s(x0) + s(x2), data = data[[1]], method = "REML"),
  gam = function() gam(binary_model, binomial, data[[2]], method = "REML"),
  bam = function() bam(cubic_model, binomial, data[[3]]),
  gamm = function() gamm(numeric_model, random = list(group = ~1), data = data[[4]])
)
