# `inputs` is the CSV file that benchmarks/gbm.py wrote.

library(gbm)

data <- read.csv(inputs, stringsAsFactors = TRUE)
boost <- function(...) {
  set.seed(1)
  gbm(y ~ ., "bernoulli", data, interaction.depth = 3, ...)
}

cases <- list(
  fit = function() boost(n.trees = 200),
  cv = function() boost(n.trees = 100, cv.folds = 5, n.cores = 1)
)
