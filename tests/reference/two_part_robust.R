# Limits from a rougher fit, errors by clusters, and the search for steps, each the long way round.

data <- transform(survival::gbsg, y = pgr, clinic = pid %% 40)
ages <- c(35, 50, 61)
parts <- list(
  list(response = "y > 0", family = binomial(), rows = function(data) data),
  list(response = "log(y)", family = gaussian(), rows = function(data) data[data$y > 0, ])
)
fit_part <- function(part, data, terms, ...) {
  mgcv::gam(reformulate(terms, str2lang(part$response)), part$family, part$rows(data), ...)
}

# mgcv's cubic regression spline, with the smoothing parameter that gives these degrees of freedom.
with_edf <- function(part, data, edf) {
  k <- ceiling(1.3 * edf) + 4
  knots <- list(age = quantile(unique(part$rows(data)$age), 0:(k - 1) / (k - 1)))
  at <- function(log_sp) {
    fit_part(part, data, sprintf("s(age, bs = 'cr', k = %d, sp = %.17g)", k, exp(log_sp)),
      knots = knots
    )
  }
  at(uniroot(function(log_sp) sum(at(log_sp)$edf[-1]) - edf, c(-5, 15), tol = 1e-6)$root)
}

recycle <- function(fits) {
  chance <- predict(fits[[1]], data.frame(age = ages), type = "response")
  amount <- exp(predict(fits[[2]], data.frame(age = ages))) * mean(exp(residuals(fits[[2]])))
  unname(cbind(chance, amount, chance * amount))
}

bands <- function() {
  edf <- sapply(parts, function(part) sum(fit_part(part, data, "s(age)", method = "REML")$edf[-1]))
  rough <- function(rows) Map(with_edf, parts, list(rows), pmax(1.4 * edf + 1.7, 5))
  fits <- rough(data)
  set.seed(1)
  replicates <- sapply(sample.int(.Machine$integer.max, 2), function(seed) {
    set.seed(seed)
    recycle(rough(data[sample.int(nrow(data), replace = TRUE), ]))
  }, simplify = "array")
  basis <- predict(fits[[1]], data.frame(age = ages), type = "lpmatrix")[, -1]
  list(
    factors = 1.15 - 0.15 / edf,
    centres = recycle(fits), errors = apply(replicates, 1:2, sd),
    effect = as.vector(basis %*% coef(fits[[1]])[-1]),
    effect_errors = unname(sqrt(diag(basis %*% fits[[1]]$Ve[-1, -1] %*% t(basis))))
  )
}

# Bell and McCaffrey's CR2, from each cluster's block of the hat matrix. Every woman is a cluster,
# of one to three rows that differ only in their outcomes.
by_clusters <- function() {
  women <- data[data$y > 0, ][1:60, ]
  rows <- women[rep(1:60, rep(1:3, 20)), ]
  rows$y <- data$y[data$y > 0][seq_len(nrow(rows))]
  members <- split(seq_len(nrow(rows)), rows$pid)
  scores <- function(fit, columns) {
    x <- model.matrix(fit)
    hat <- x %*% solve(crossprod(x), t(x))
    t(sapply(members, function(own) {
      spectrum <- eigen(diag(length(own)) - hat[own, own], symmetric = TRUE)
      root <- spectrum$vectors %*% (t(spectrum$vectors) / sqrt(spectrum$values))
      crossprod(columns[own, , drop = FALSE], root %*% residuals(fit)[own])
    }))
  }
  grouped <- lm(log(y) ~ cut(age, c(0, 45, 60, Inf), right = FALSE) + size, rows)
  x <- model.matrix(grouped)
  weights <- x %*% solve(crossprod(x))
  errors <- sqrt(colSums(scores(grouped, weights)^2) * 60 / 59)
  shares <- t(sapply(members, function(own) colSums(weights[own, , drop = FALSE]^2)))
  null <- lm(log(y) ~ size, rows)
  added <- residuals(lm(x[, 2:3] ~ size, rows))
  total <- colSums(added * residuals(null))
  share <- sum(total * solve(crossprod(scores(null, added)), total)) / 60
  list(
    rows = rows[c("y", "age", "size", "pid")], joint = pbeta(share, 1, 29, lower.tail = FALSE),
    each = unname(2 * pt(-abs(coef(grouped) / errors), colSums(shares)^2 / colSums(shares^2)))[2:3]
  )
}

# Every age that leaves 5% of the rows on each side.
best_step <- function() {
  rows <- data[data$y > 0, ]
  cuts <- Filter(function(cut) abs(mean(rows$age < cut) - 0.5) <= 0.45, sort(unique(data$age)))
  fits <- lapply(cuts, function(cut) lm(log(y) ~ age + I(age >= cut) + size, rows))
  best <- which.min(sapply(fits, deviance))
  unname(c(cuts[best], coef(fits[[best]])[2:3]))
}

emit(list(bands = bands(), clusters = by_clusters(), step = best_step()))
