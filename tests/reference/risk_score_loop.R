# The paper's algorithm as a plain serial loop over mgcv::gamm and glm. It shares nothing with
# r_scripts/, and is both the tests' reference and the benchmark's baseline.

clip_and_scale <- function(x) {
  limits <- quantile(x, c(0.05, 0.95))
  as.vector(scale(pmin(pmax(x, limits[1]), limits[2])))
}

# Simpson's rule is exact for the penalty, whose integrand is piecewise quadratic.
osullivan <- function(x) {
  ends <- c(1.01 * min(x) - 0.01 * max(x), 1.01 * max(x) - 0.01 * min(x))
  inner <- quantile(unique(x), (1:8) / 9)
  knots <- c(rep(ends[1], 4), inner, rep(ends[2], 4))
  edges <- c(ends[1], inner, ends[2])
  penalty <- 0
  for (i in 1:9) {
    points <- c(edges[i], mean(edges[i + 0:1]), edges[i + 1])
    second <- splines::splineDesign(knots, points, derivs = 2)
    penalty <- penalty + t(second) %*% diag(c(1, 4, 1) * diff(edges)[i] / 6) %*% second
  }
  parts <- svd(penalty)
  transform <- parts$u[, 1:10] %*% diag(parts$d[1:10]^-0.5)
  function(at) splines::bs(at, knots = inner, Boundary.knots = ends, intercept = TRUE) %*% transform
}

# `group` numbers the populations (or outcome and population pairs) from 1, the reference.
# `x` holds the scaled components, and `z` the covariates without an intercept.
gamm_loop <- function(y, x, z, group, bases = apply(x, 2, osullivan), most_steps = Inf) {
  n_groups <- max(group)
  splines <- do.call(cbind, lapply(seq_along(bases), function(j) bases[[j]](x[, j])))
  ones <- rep(1, length(y))
  own <- do.call(cbind, lapply(seq_len(n_groups), function(k) cbind(ones, z) * (group == k)))
  slopes <- c(-1, rep(0.5, n_groups - 1))
  history <- numeric()
  repeat {
    frame <- data.frame(y = y, one = factor(1))
    frame$f <- cbind(own, x * slopes[group])
    frame$r <- splines * slopes[group]
    fit <- mgcv::gamm(
      y ~ 0 + f,
      random = list(one = nlme::pdIdent(~ 0 + r)), family = binomial, data = frame,
      verbosePQL = FALSE
    )$lme
    theta <- nlme::fixef(fit)[seq_len(ncol(own))]
    linear <- nlme::fixef(fit)[-seq_len(ncol(own))]
    wiggly <- matrix(unlist(nlme::ranef(fit)), 10)
    score <- drop(x %*% linear + splines %*% c(wiggly))
    rest <- drop(own %*% theta)
    for (k in seq_len(n_groups)[-1]) {
      slopes[k] <- coef(glm(y ~ 0 + score, binomial, offset = rest, subset = group == k))
    }
    risk <- plogis(rest + slopes[group] * score)
    history <- c(sum(dbinom(y, 1, risk, log = TRUE)), history)
    if (n_groups == 1 || isTRUE(abs(history[1] / history[2] - 1) <= 1e-6)) break
    if (length(history) == most_steps) break
    stopifnot(length(history) < 60)
  }
  theta <- matrix(theta, ncol = n_groups)
  list(
    coefficients = c(rbind(theta[1, ], slopes, theta[-1, , drop = FALSE])),
    component = function(j, at) drop(at * linear[j] + bases[[j]](at) %*% wiggly[, j]),
    risk = risk, log_likelihood = history[1], iterations = length(history)
  )
}

resample <- function(group) {
  rows <- integer()
  for (k in seq_len(max(group))) {
    rows <- c(rows, which(group == k)[sample(sum(group == k), replace = TRUE)])
  }
  rows
}
