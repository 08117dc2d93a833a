# R's own lowess and ranking of 2,500,000 predictions.
set.seed(1)
risk <- plogis(rnorm(2500000, -5))
y <- rbinom(2500000, 1, risk)

cases <- list(evaluate = function() list(lowess(risk, y, iter = 0), rank(risk)))
