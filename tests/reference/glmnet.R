# glmnet as one would call it by hand.

library(glmnet)
library(survival)

cars <- as.matrix(mtcars[-1])
tumours <- as.matrix(gbsg[c("age", "size", "grade", "nodes", "pgr", "er")])
flowers <- as.matrix(iris[1:4])
vets <- makeX(veteran[c("trt", "celltype", "karno", "diagtime", "age", "prior")])
cells <- paste0("celltype", levels(veteran$celltype))
vets <- vets[, c("trt", cells, "karno", "diagtime", "age", "prior")]
deaths <- Surv(veteran$time, veteran$status)
quake <- as.matrix(quakes[c("lat", "long", "mag")])
data(gasoline, package = "pls")
spectra <- unclass(gasoline$NIR)
air <- na.omit(airquality)
cancers <- model.matrix(~ agegp + alcgp, esoph, contrasts.arg = list(
  agegp = "contr.treatment", alcgp = "contr.treatment"
))[, -1]
thin <- Matrix::Matrix(tumours * (tumours > 10), sparse = TRUE)
heart_x <- as.matrix(heart[c("age", "year", "surgery")])

stacked <- function(values) {
  as.matrix(if (is.list(values)) do.call(rbind, values) else values)
}

path <- function(fit, x, s, ...) {
  coefficients <- stacked(coef(fit, s = s))
  list(
    lambda = fit$lambda, df = fit$df, dev_ratio = fit$dev.ratio, path = unname(stacked(coef(fit))),
    terms = rownames(coefficients), coef = as.vector(coefficients),
    link = unname(drop(predict(fit, x, s = s, ...))),
    response = unname(drop(predict(fit, x, s = s, type = "response", ...)))
  )
}

chosen <- function(fit, x, ...) {
  curves <- if (is.null(fit$relaxed)) list(fit) else fit$relaxed$statlist
  best <- if (is.null(fit$relaxed)) fit else fit$relaxed
  curve <- function(name) unname(unlist(lapply(curves, `[[`, name)))
  list(
    lambda = curve("lambda"), cvm = curve("cvm"), cvsd = curve("cvsd"), nzero = curve("nzero"),
    measure = unname(fit$name), lambda_min = best$lambda.min, lambda_1se = best$lambda.1se,
    coef_min = as.vector(stacked(coef(fit, s = "lambda.min"))),
    coef_1se = as.vector(stacked(coef(fit))),
    response = unname(drop(predict(fit, x, type = "response", ...)))
  )
}

seeded <- function(seed, x, ..., newoffset = NULL) {
  set.seed(seed)
  chosen(cv.glmnet(x, ...), x, newoffset = newoffset)
}

lasso <- glmnet(cars, mtcars$mpg)
logistic <- glmnet(tumours, gbsg$status, family = "binomial", alpha = 0.5, weights = gbsg$meno + 1)
species <- glmnet(flowers, iris$Species, family = "multinomial", nlambda = 20)
cox <- glmnet(vets, deaths, family = "cox")
by_arm <- stratifySurv(deaths, veteran$trt)
stratified <- glmnet(vets[, -1], by_arm, family = "cox", lambda = c(0.2, 0.1, 0.05))
relaxed <- glmnet(cars, mtcars$mpg, relax = TRUE)
glmnet.control(fdev = 0)
unstopped <- glmnet(cars, mtcars$mpg)
glmnet.control(factory = TRUE)
set.seed(3)
kept <- cv.glmnet(cars, mtcars$mpg, nfolds = 4, keep = TRUE)
survival_at <- function(...) summary(survfit(...), times = c(30, 90, 400), extend = TRUE)$surv

emit(list(
  paths = list(
    gaussian = path(lasso, cars, 0.5),
    binomial = path(logistic, tumours, 0.02),
    poisson = path(
      glmnet(quake, quakes$stations, family = "poisson", offset = log(quakes$depth)), quake, 0.5,
      newoffset = log(quakes$depth)
    ),
    multinomial = path(species, flowers, 0.05),
    cox = path(cox, vets, 0.05),
    stratified = path(stratified, vets[, -1], 0.1),
    start_stop = path(
      glmnet(heart_x, with(heart, Surv(start, stop, event)), family = "cox", nlambda = 4),
      heart_x, 0.05
    ),
    mgaussian = path(
      glmnet(cars[, -3], cbind(mpg = mtcars$mpg, hp = mtcars$hp), "mgaussian"), cars[, -3], 3
    ),
    wide_ridge = path(glmnet(spectra, gasoline$octane, alpha = 0), spectra, 50),
    sparse = path(glmnet(thin, gbsg$status, family = "binomial"), thin, 0.01),
    constrained = path(
      glmnet(cars, mtcars$mpg,
        penalty.factor = c(0, rep(1, 8), 2), exclude = 5, lower.limits = -1,
        upper.limits = c(rep(Inf, 7), 0.5, Inf, Inf), standardize = FALSE, thresh = 1e-10
      ), cars, 5
    ),
    counts = path(glmnet(cancers, cbind(esoph$ncontrols, esoph$ncases), "binomial"), cancers, 0.01),
    gamma = path(
      glmnet(as.matrix(air[-1]), air$Ozone, family = Gamma(link = "log"), nlambda = 8),
      as.matrix(air[-1]), 0.05
    ),
    unstopped = path(unstopped, cars, 0.5)
  ),
  cv = list(
    gaussian = seeded(1, cars, mtcars$mpg),
    weighted = seeded(2, quake, quakes$stations, weights = quakes$depth, type.measure = "mae"),
    binomial = seeded(3, thin, gbsg$status, family = "binomial", alpha = 0.3, nfolds = 5),
    auc = seeded(4, tumours, gbsg$status,
      family = "binomial", type.measure = "auc", nfolds = 3, nlambda = 10
    ),
    poisson = seeded(5, quake, quakes$stations,
      family = "poisson", offset = log(quakes$depth), foldid = rep(1:4, 250),
      newoffset = log(quakes$depth)
    ),
    multinomial = seeded(6, flowers, iris$Species,
      family = "multinomial", type.measure = "class", nfolds = 3, nlambda = 15
    ),
    mgaussian = seeded(7, flowers[, 1:2], flowers[, 3:4], family = "mgaussian", nfolds = 4),
    cox = seeded(8, vets, deaths, family = "cox", nfolds = 4),
    concordance = seeded(9, vets[, -1], by_arm,
      family = "cox", type.measure = "C", nfolds = 3, lambda = c(0.2, 0.1, 0.05)
    ),
    ungrouped = seeded(10, spectra, gasoline$octane,
      grouped = FALSE, alignment = "fraction", nfolds = 3
    ),
    relaxed = seeded(11, cars, mtcars$mpg, relax = TRUE, gamma = c(0, 0.5), nfolds = 3),
    counts = seeded(12, cancers, cbind(esoph$ncontrols, esoph$ncases),
      family = "binomial", nfolds = 4
    ),
    gamma = seeded(13, as.matrix(air[-1]), air$Ozone,
      family = Gamma(link = "log"), nlambda = 5, nfolds = 3
    )
  ),
  exact = as.vector(coef(lasso, s = 0.001, exact = TRUE, x = cars, y = mtcars$mpg)),
  several = unname(predict(lasso, cars, s = c(1, 0.1))),
  blended = as.vector(coef(relaxed, s = 1, gamma = 0.25)),
  species = as.vector(predict(species, flowers, s = 0.05, type = "class")),
  status = as.numeric(predict(logistic, tumours, s = 0.02, type = "class")),
  assessed = sapply(assess.glmnet(logistic, tumours[1:200, ], gbsg$status[1:200], s = 0.02), c),
  assessed_cox = sapply(assess.glmnet(cox, vets, deaths, s = 0.05), c),
  survival = unname(survival_at(cox, s = 0.05, x = vets, y = deaths, newx = vets[1:3, ])),
  survival_by_arm = sapply(c(137, 1, 100), function(row) {
    survival_at(stratified,
      s = 0.1, x = vets[, -1], y = by_arm, newx = vets[row, -1, drop = FALSE],
      newstrata = veteran$trt[row]
    )
  }),
  foldid = kept$foldid, prevalidated = unname(kept$fit.preval)
))
