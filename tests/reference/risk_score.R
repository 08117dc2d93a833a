# Risk scores of survival::flchain by the plain loop in risk_score_loop.R.

source(inputs[1L])
data <- survival::flchain[seq(1, 7874, by = 30), ]
x <- sapply(data[c("kappa", "lambda")], clip_and_scale)
sex <- match(data$sex, c("F", "M"))
era <- cut(data$sample.yr, c(0, 1995, 1996, 9999), c("early", "middle", "late"))
z <- model.matrix(~ data$age + era)[, -1]

as_points <- function(fit, x) {
  values <- sapply(1:2, function(j) fit$component(j, x[, j]))
  lowest <- apply(values, 2, min)
  list(values = values, lowest = lowest, scale = 100 / sum(apply(values, 2, max) - lowest))
}

fit <- gamm_loop(data$death, x, z, sex)
points <- as_points(fit, x)
grid <- seq(min(x[, 1]), max(x[, 1]), length.out = 100)
set.seed(7)
replicates <- lapply(1:2, function(replicate) {
  rows <- resample(sex)
  again <- gamm_loop(data$death[rows], x[rows, ], z[rows, ], sex[rows])
  inside <- grid[c(10, 50, 90)]
  level <- mean(points$values[, 1]) - mean(again$component(1, x[, 1])) - points$lowest[1]
  list(again$coefficients, (again$component(1, inside) + level) * points$scale)
})

decile <- cut(fit$risk, quantile(fit$risk, 0:10 / 10), include.lowest = TRUE)
observed <- xtabs(cbind(data$death, 1 - data$death) ~ decile)
expected <- xtabs(cbind(fit$risk, 1 - fit$risk) ~ decile)

# Two outcomes are two more groups in a long table.
twice <- rep(seq_along(sex), 2)
both <- gamm_loop(
  c(data$death, data$futime >= 3000), x[twice, ], z[twice, 1, drop = FALSE], c(sex, sex + 2)
)

emit(list(
  coefficients = fit$coefficients, iterations = fit$iterations, risk = fit$risk,
  log_likelihood = fit$log_likelihood,
  score = (rowSums(points$values) - sum(points$lowest)) * points$scale,
  curve = (fit$component(1, grid) - points$lowest[1]) * points$scale,
  replicates = t(sapply(replicates, `[[`, 1)), replicate_curves = t(sapply(replicates, `[[`, 2)),
  hosmer_lemeshow = sum((observed - expected)^2 / expected),
  one_population = gamm_loop(data$death, x[, 1, drop = FALSE], NULL, rep(1, nrow(x)))$coefficients,
  two_outcomes = both$coefficients
))
