library(mgcv)
library(nlme)
library(survival)

set.seed(1)
n <- 30000
d <- data.frame(age = runif(n, 30, 80), bmi = rnorm(n, 27, 4), site = gl(300, n / 300))
d$treated <- rbinom(n, 1, plogis((d$age - 55) / 20))
risk <- sin(d$age / 10) + (d$bmi - 27)^2 / 60 - 0.3 * d$treated + rnorm(300, sd = 0.3)[d$site]
d$event <- rbinom(n, 1, plogis(risk - 1))
d$time <- rexp(n, exp(risk) / 10)
d$score <- risk + rnorm(n)

crude <- glm(event ~ treated, binomial, d)
adjusted <- glm(event ~ treated + poly(age, 3) + poly(bmi, 2), binomial, d)
smooth <- gam(event ~ treated + s(age) + s(bmi) + ti(age, bmi), binomial, d, method = "REML")
mixed <- lme(score ~ treated + age + bmi, d, ~ age | site, control = lmeControl(opt = "optim"))
cox <- coxph(Surv(time, event) ~ treated + pspline(age) + bmi, d)
summary(smooth)
summary(mixed)

effects <- replicate(400, coef(update(adjusted, data = d[sample(n, replace = TRUE), ]))[2])
write.csv(round(coef(summary(adjusted)), 4), "table1.csv")
write.csv(round(quantile(effects, c(0.025, 0.975)), 4), "table2.csv")
plot(smooth, pages = 1)
hist(effects)
