# How far a curve moves with a fifth of its penalty, and its derivative with a tenth, by mgcv::gam.

source(inputs[1L])
data <- survival::flchain[seq(1, 7874, by = 4), ]
x <- clip_and_scale(data$kappa)
unit <- diff(quantile(data$kappa, c(0.05, 0.95), names = FALSE)) / diff(range(x))
basis <- osullivan(x)
splines <- basis(x)
grid <- seq(min(x), max(x), length.out = 100)

score_with <- function(share) {
  penalty <- list(splines = list(diag(10), sp = share / as.numeric(inputs[2L])))
  beta <- coef(mgcv::gam(data$death ~ x + splines, family = binomial, paraPen = penalty))
  function(at) -drop(cbind(at, basis(at)) %*% beta[-1])
}
curve <- function(score) score(grid) - mean(score(x))
derivative <- function(score) (score(grid + 1e-5) - score(grid - 1e-5)) / 2e-5 / unit

emit(list(
  curve = curve(score_with(1 / 5)) - curve(score_with(1)),
  derivative = derivative(score_with(1 / 10)) - derivative(score_with(1))
))
