# Data with a known truth.

# Shaped like the paper's calcium scores: the chance of any falls steadily with age, and the amount
# falls until 42, stays level until 66, and then falls again.
two_part_true_predictors <- function(age, female, severity) {
  list(
    probability = 1.6 - 0.02 * age - 0.5 * female + 0.6 * severity,
    positive = 5 - 0.08 * (pmin(age - 42, 0) + pmax(age - 66, 0)) - 0.3 * female + 0.3 * severity
  )
}

two_part_simulate <- function(n) {
  age <- 29L + sample.int(51L, n, replace = TRUE)
  female <- stats::runif(n) < 0.5
  severity <- stats::rnorm(n)
  eta <- two_part_true_predictors(age, female, severity)
  any <- stats::runif(n) < stats::plogis(eta$probability)
  data.frame(score = any * exp(eta$positive + stats::rnorm(n)), age, female, severity)
}

# The recycled predictions in the population that two_part_simulate draws from.
two_part_truth <- function(at) {
  people <- expand.grid(age = 30:80, female = 0:1, severity = seq(-7, 7, by = 0.25))
  share <- stats::dnorm(people$severity)
  positives <- share * stats::plogis(do.call(two_part_true_predictors, people)$probability)
  t(vapply(at, function(age) {
    eta <- two_part_true_predictors(age, people$female, people$severity)
    probability <- stats::plogis(eta$probability)
    amount <- exp(eta$positive + 1 / 2)
    c(
      stats::weighted.mean(probability, share), stats::weighted.mean(amount, positives),
      stats::weighted.mean(probability * amount, share)
    )
  }, double(3L)))
}

# Section 3's design. Thresholds and the last slope are drawn as there, unless given.
two_part_simulate_thresholds <- function(n, sd, thresholds = NULL, slopes = NULL, jumps = NULL) {
  while (is.null(thresholds)) {
    drawn <- sort(39L + sample.int(36L, 2L, replace = TRUE))
    if (diff(drawn) >= 5L) thresholds <- drawn
  }
  thresholds <- as.double(thresholds)
  slopes <- slopes %||% c(-5.2, 0.3, sample(c(-6.2, -5.2, -4.2), 1L))[1:(length(thresholds) + 1L)]
  age <- 29L + sample.int(51L, n, replace = TRUE)
  x <- vapply(1:3, function(spread) stats::rnorm(n, sd = spread), double(n))
  colnames(x) <- paste0("x", 1:3)
  trend <- slopes[1L] * age + two_part_bends(age, thresholds) %*% diff(slopes)
  if (!is.null(jumps)) trend <- trend + outer(age, thresholds, ">=") %*% jumps
  y <- drop(500 + x %*% c(3, -2, 1) + trend) + stats::rnorm(n, sd = sd)
  list(data = data.frame(y, age, x), thresholds = I(thresholds))
}
