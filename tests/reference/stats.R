library(splines)
air <- airquality
treated <- transform(ToothGrowth, arm = ifelse(supp == "OJ", "Treated", "control"))

fits <- list(
  plain = lm(dist ~ speed, cars),
  missing = lm(Ozone ~ ns(Temp, 3) + log(Wind) + Solar.R, air),
  weighted = lm(mpg ~ wt * factor(cyl), mtcars, weights = hp),
  dot = lm(Sepal.Length ~ ., iris),
  aliased = lm(mpg ~ wt + I(2 * wt) + hp, mtcars),
  text = lm(len ~ arm + poly(dose, 2), treated),
  logistic = glm(am ~ wt, binomial, mtcars),
  counts = glm(cbind(ncases, ncontrols) ~ agegp + alcgp, binomial(link = "probit"), esoph),
  poisson = glm(Claims ~ District + Age + offset(log(Holders)), poisson, MASS::Insurance),
  gamma = glm(Ozone ~ Temp, Gamma(link = "log"), air, epsilon = 1e-12),
  quasi = glm(breaks ~ wool * tension, quasipoisson, warpbreaks),
  offset = glm(carb ~ wt, poisson, mtcars, offset = drat)
)
frames <- list(
  cars, air, mtcars, iris, mtcars, treated, mtcars, esoph, MASS::Insurance, air, warpbreaks, mtcars
)

describe <- function(fit, data) {
  list(
    table = coef(summary(fit)), estimate = coef(fit), covariance = vcov(fit), aic = AIC(fit),
    residuals = residuals(fit), n = nobs(fit),
    predicted = suppressWarnings(predict(fit, data[9:1, ], type = "response", se.fit = TRUE))[1:2]
  )
}

emit(list(
  fits = Map(describe, fits, frames),
  limits = confint(fits$weighted), profile = suppressMessages(confint(fits$logistic)),
  prediction = predict(fits$plain, cars, interval = "prediction", level = 0.9),
  sequential = anova(fits$weighted),
  nested = anova(glm(am ~ 1, binomial, mtcars), fits$logistic, test = "Chisq")
))
