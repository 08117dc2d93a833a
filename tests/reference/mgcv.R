# The catalogue of mgcv fits, as an R user would write them.

library(mgcv)
library(splines)
data(cancer, package = "survival")
data(mcycle, package = "MASS")
data(Insurance, package = "MASS")
data(quine, package = "MASS")
data(bacteria, package = "MASS")
air <- airquality
shakes <- quakes[1:300, ]
chicks <- as.data.frame(ChickWeight)
chicks <- chicks[as.integer(as.character(chicks$Chick)) %% 5 == 0, ]
growth <- as.data.frame(Orthodont)
mares <- as.data.frame(Ovary)[1:110, ]
oats <- as.data.frame(Oats)
cars <- mtcars

fits <- list(
  default = gam(accel ~ s(times, k = 20), data = mcycle),
  logistic = gam(status ~ s(age) + nodes, family = binomial, data = gbsg, method = "REML"),
  missing = gam(Ozone ~ s(Solar.R) + s(Wind) + factor(Month), Gamma(link = "log"), air),
  thin_plate = gam(depth ~ s(long, lat, k = 20), data = shakes),
  tensor = gam(depth ~ te(long, lat, k = 4) + mag, data = shakes, method = "ML"),
  interaction = gam(log(Ozone) ~ ti(Wind) + ti(Temp) + ti(Wind, Temp, k = 3), data = air),
  by_factor = gam(weight ~ Diet + s(Time, by = Diet, k = 5, id = 1), data = chicks),
  by_number = gam(mpg ~ s(wt, by = hp, k = 4) + ns(qsec, 2), data = cars, weights = gear),
  random = gam(distance ~ s(age, k = 4) + s(Subject, bs = "re"), data = growth, method = "REML"),
  factor_smooth = gam(weight ~ s(Time, Chick, bs = "fs", k = 3), data = chicks, method = "REML"),
  offset = gam(Claims ~ Age + s(District, bs = "re") + offset(log(Holders)), poisson, Insurance),
  offset_argument = gam(stations ~ s(depth), quasipoisson, shakes, offset = mag),
  counts = gam(cbind(ncases, ncontrols) ~ s(as.numeric(agegp), k = 4) + alcgp, binomial, esoph),
  cyclic = gam(Temp ~ s(Day, bs = "cc", k = 6) + s(Wind, bs = "ps"),
    data = air, knots = list(Day = c(0.5, 31.5))
  ),
  select = gam(Temp ~ s(Wind) + s(Day), data = air, select = TRUE, gamma = 1.4, method = "REML"),
  fixed = gam(Temp ~ s(Wind) + s(Day) + s(Solar.R, k = 4, fx = TRUE), data = air, sp = c(0.1, -1)),
  ridge = gam(mpg ~ wt + s(hp, k = 4), data = cars, paraPen = list(wt = list(diag(1)))),
  parametric = gam(Days ~ Sex + Age, family = nb, data = quine),
  negative_binomial = gam(stations ~ s(mag), family = nb, data = shakes),
  tweedie = gam(Ozone ~ s(Temp, k = 5), family = tw, data = air),
  ordered = gam(I(gear - 2) ~ s(wt, k = 4), family = ocat(R = 3), data = cars),
  cox = gam(time ~ s(age, k = 4) + sex, family = cox.ph, data = lung, weights = status - 1),
  location_scale = gam(list(accel ~ s(times, k = 12), ~ s(times, k = 5)), gaulss, mcycle),
  multinomial = gam(list(I(Month %% 3) ~ s(Temp, k = 4), ~Wind), multinom(K = 2), air),
  bam = bam(Ozone ~ s(Wind) + s(Temp), data = air, weights = Day, chunk.size = 50),
  bam_discrete = bam(stations ~ s(mag) + te(long, lat, k = 4), poisson, shakes, discrete = TRUE),
  bam_series = bam(Temp ~ s(Wind) + s(Day), data = air, rho = 0.4, AR.start = Day == 1),
  gamm = gamm(distance ~ s(age, k = 4) + Sex, random = list(Subject = ~age), data = growth),
  gamm_series = gamm(follicles ~ s(Time),
    random = list(Mare = ~1), correlation = corAR1(form = ~ 1 | Mare), data = mares, method = "REML"
  ),
  gamm_nested = gamm(yield ~ s(nitro, k = 4), random = list(Block = ~1, Variety = ~1), data = oats),
  gamm_variance = gamm(Ozone ~ s(Wind) + s(Temp),
    weights = varIdent(form = ~ 1 | Month), data = air
  ),
  gamm_pql = gamm(y ~ s(week, k = 4) + trt,
    random = list(ID = ~1), family = binomial, data = bacteria, verbosePQL = FALSE
  )
)

rows <- list(
  default = mcycle, logistic = gbsg, missing = air, thin_plate = shakes, tensor = shakes,
  interaction = air, by_factor = chicks, by_number = cars, random = growth, factor_smooth = chicks,
  offset = Insurance, counts = esoph, cyclic = air, select = air, fixed = air, ridge = cars,
  parametric = quine, negative_binomial = shakes, tweedie = air, ordered = cars, cox = lung,
  location_scale = mcycle, multinomial = air, bam = air, bam_discrete = shakes, bam_series = air,
  gamm = growth, gamm_series = mares, gamm_nested = oats, gamm_variance = air, gamm_pql = bacteria
)

report <- function(fit, name) {
  mixed <- inherits(fit, "gamm")
  model <- if (mixed) fit$gam else fit
  overview <- summary(model)
  likelihood <- if (mixed) fit$lme else fit
  predicted <- if (!is.null(rows[[name]])) {
    predict(model, head(rows[[name]], 8), type = "response", se.fit = TRUE)
  }
  list(
    parametric = overview$p.table, smooths = overview$s.table, terms = overview$pTerms.table,
    coefficients = c(coef(model)), covariance = unname(model$Vp),
    sp = if (length(model$full.sp)) model$full.sp else model$sp,
    fitted = unname(fitted(model)), residuals = unname(residuals(model)),
    likelihood = c(logLik(likelihood), AIC(likelihood), BIC(likelihood)), scale = overview$scale,
    prediction = unname(predicted$fit), prediction_error = unname(predicted$se.fit)
  )
}

drawn <- function(fit, ...) {
  pdf(NULL)
  lapply(plot(fit, ...), function(panel) panel[intersect(c("x", "fit", "p.resid"), names(panel))])
}

with_seed <- function(seed, value) {
  set.seed(seed)
  value
}

ages <- data.frame(age = seq(21, 80, length.out = 100), nodes = 0)
spectra <- as.matrix(iris[2:4])
channel <- matrix(1:3, 150, 3, byrow = TRUE)
ring <- lapply(setNames(1:5, 5:9), function(i) c((i - 2) %% 5 + 1, i %% 5 + 1))
air$month <- factor(air$Month)
components <- gam.vcomp(fits$random)
series <- fits$gamm_series$lme

emit(list(
  catalogue = Map(report, fits, names(fits)),
  design = predict(fits$missing, type = "lpmatrix"),
  penalties = fits$tensor$smooth[[1]]$S,
  terms = predict(fits$logistic, head(gbsg), type = "terms"),
  one_term = predict(fits$logistic, ages, type = "terms", se.fit = TRUE)$se.fit[, "s(age)"],
  with_mean = predict(fits$logistic, ages, type = "iterms", se.fit = TRUE)$se.fit[, "s(age)"],
  population = predict(fits$random, head(growth), exclude = "s(Subject)", se.fit = TRUE),
  corrected = predict(fits$logistic, head(gbsg), se.fit = TRUE, unconditional = TRUE)$se.fit,
  limits = predict(fits$logistic, head(gbsg), type = "response", se.fit = 0.9),
  sandwich = vcov(fits$logistic, sandwich = TRUE),
  pearson = residuals(fits$missing, type = "pearson"),
  k_check = with_seed(3, k.check(fits$missing)),
  concurvity = concurvity(fits$select),
  pairwise = concurvity(fits$select, full = FALSE)$worst,
  vcomp = if (is.list(components)) components$vc else components,
  theta = fits$negative_binomial$family$getTheta(TRUE),
  explained = with(summary(fits$missing), c(r.sq, dev.expl, sp.criterion)),
  curves = drawn(fits$missing, residuals = TRUE),
  surface = drawn(fits$tensor),
  diet_curves = drawn(fits$by_factor),
  anova = anova(fits$logistic, update(fits$logistic, . ~ age + nodes), test = "Chisq")[[5]],
  functional = predict(gam(iris$Sepal.Length ~ s(channel, by = spectra, k = 3))),
  field = coef(gam(Temp ~ s(month, bs = "mrf", xt = list(nb = ring)), data = air)),
  mixed = list(
    covariance = pdMatrix(fits$gamm$lme$modelStruct$reStruct$Subject) * fits$gamm$lme$sigma^2,
    effects = ranef(fits$gamm$lme)$Subject,
    nested = ranef(fits$gamm_nested$lme)$Variety,
    conditional = fitted(fits$gamm$lme),
    phi = coef(series$modelStruct$corStruct, unconstrained = FALSE),
    ratios = coef(fits$gamm_variance$lme$modelStruct$varStruct, unconstrained = FALSE),
    pearson = residuals(series, type = "pearson"),
    sigma_limits = intervals(series, which = "var-cov")$sigma
  )
))
