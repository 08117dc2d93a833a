# The full model's posterior by Metropolis, for more predictors than rows. No knots: Weibull.

set.seed(1)
n <- 40
p <- 45
x <- matrix(rnorm((n + 3) * p), ncol = p) + rnorm(n + 3)
time <- (rexp(n) / (0.2 * exp(x[1:n, 1])))^(1 / 1.5)
event <- as.numeric(time < 4)
time <- pmin(time, 4)
z <- scale(x[1:n, ])
new <- scale(x[n + 1:3, ], attr(z, "scaled:center"), attr(z, "scaled:scale"))

# A column for each chain. The rows are the intercept, the shape, the log size and unit effects.
chains <- 120
effects <- function(state) state[-(1:3), ] * rep(exp(state[3, ]) / sqrt(p), each = p)
log_density <- function(state) {
  eta <- cbind(1, log(time)) %*% state[1:2, ] + z %*% effects(state)
  colSums(event * eta - exp(eta)) + sum(event) * log(pmax(state[2, ], 0)) +
    dgamma(exp(state[3, ]), 3, 1.5, log = TRUE) + state[3, ]
}
state <- rbind(-2, 1.5, 0, matrix(rnorm(p * chains, sd = 0.5), p))
present <- log_density(state)
draws <- NULL
for (step in 1:4000) {
  moved <- state
  if (step %% 2) {
    moved[1:3, ] <- state[1:3, ] + rnorm(3 * chains, sd = 0.15)
  } else {
    # This move keeps the unit effects' normal prior, which so drops out of the ratio.
    moved[-(1:3), ] <- sqrt(1 - 0.15^2) * state[-(1:3), ] + 0.15 * rnorm(p * chains)
  }
  proposed <- log_density(moved)
  taken <- log(runif(chains)) < proposed - present
  state[, taken] <- moved[, taken]
  present[taken] <- proposed[taken]
  if (step > 2000 && step %% 100 == 0) {
    draws <- cbind(draws, cbind(1, log(2), new) %*% rbind(state[1:2, ], effects(state)))
  }
}
emit(list(
  data = data.frame(time, event, x[1:n, ]), new = data.frame(x[n + 1:3, ]),
  mean = rowMeans(draws), sd = apply(draws, 1, sd)
))
