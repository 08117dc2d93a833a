# gbm as one would call it by hand. `inputs` is the path of gbm_cluster.R.

library(gbm)
library(survival)
source(inputs)

air <- airquality[!is.na(airquality$Ozone), ]
tumours <- as.matrix(gbsg[c("age", "size", "grade", "nodes", "pgr", "er")])

numbers <- function(seed, fit, data) {
  # `fit` is evaluated only after this.
  set.seed(seed)
  influence <- summary(fit, plotit = FALSE)
  predicted <- function(...) unname(drop(predict(fit, data, ...)))
  list(
    train = fit$train.error, test = fit$valid.error, cv = fit$cv.error,
    oob_improvement = fit$oobag.improve, fitted = unname(fit$fit), cv_fitted = fit$cv.fitted,
    terms = influence$var, importance = influence$rel.inf, link = predicted(),
    response = predicted(n.trees = 7, type = "response"),
    all_trees = predicted(n.trees = fit$n.trees),
    best = if (fit$bag.fraction < 1) as.vector(gbm.perf(fit, plot.it = FALSE))
  )
}

set.seed(1)
ozone <- gbm(Ozone ~ ., "gaussian", air, interaction.depth = 3)
grown <- local({
  set.seed(2)
  gbm.more(ozone, 20)
})
set.seed(1)
cells <- gbm(time ~ celltype + karno, "gaussian", veteran, interaction.depth = 2)

# The weighted folds as they should be: each row with its own weight.
set.seed(5)
folds <- sample(rep(1:3, length.out = 1000))
seeds <- as.integer(runif(3, -(2^31 - 1), 2^31))
fold_errors <- sapply(1:3, function(fold) {
  ordered <- quakes[order(folds == fold), ]
  set.seed(seeds[fold])
  fit <- gbm.fit(ordered[c("mag", "lat")], ordered$stations,
    distribution = "gaussian", w = ordered$depth, shrinkage = 0.1, nTrain = sum(folds != fold),
    verbose = FALSE
  )
  fit$valid.error * sum(folds == fold)
})

grid <- function(fit, ...) plot(fit, ..., return.grid = TRUE)
set.seed(3)
relapse <- gbm(status ~ age + nodes + pgr, data = gbsg, interaction.depth = 2)

emit(list(
  fits = list(
    gaussian = numbers(1, gbm(Ozone ~ ., "gaussian", air, interaction.depth = 3), air),
    guessed = numbers(2, gbm(
      status ~ age + log(nodes) + factor(grade),
      data = gbsg, weights = size, train.fraction = 0.7, var.monotone = c(0, 1, 0)
    ), gbsg),
    poisson = numbers(3, gbm(
      ncases ~ agegp + alcgp + tobgp, "poisson", esoph,
      n.minobsinnode = 3, bag.fraction = 1, shrinkage = 0.05
    ), esoph),
    coxph = numbers(4, gbm(Surv(time, status) ~ ., "coxph", veteran, cv.folds = 3), veteran),
    weighted_cv = numbers(5, gbm(
      stations ~ mag + lat, "gaussian", quakes,
      weights = depth, cv.folds = 3
    ), quakes),
    stratified_cv = numbers(6, gbm(
      status ~ age + nodes + pgr, "bernoulli", gbsg,
      cv.folds = 4, class.stratify.cv = TRUE, train.fraction = 0.9
    ), gbsg),
    one_core = numbers(7, gbm(Ozone ~ ., "laplace", air, cv.folds = 3, n.cores = 1), air),
    quantile = numbers(8, gbm(Ozone ~ Temp + Wind, list(name = "quantile", alpha = 0.9), air), air),
    adaboost = numbers(9, gbm(status ~ nodes + pgr, "adaboost", gbsg, keep.data = FALSE), gbsg),
    multinomial = numbers(10, gbm(
      Species ~ ., "multinomial", iris,
      n.trees = 30, cv.folds = 3
    ), iris),
    matrix = numbers(11, gbm.fit(tumours, gbsg$status, nTrain = 500, verbose = FALSE), tumours),
    frame = numbers(12, gbm.fit(
      iris[-1], iris[[1]],
      distribution = "tdist", w = iris$Petal.Width, shrinkage = 0.1, verbose = FALSE
    ), iris[-1]),
    survival = numbers(13, gbm.fit(
      tumours, Surv(gbsg$rfstime, gbsg$status),
      distribution = "coxph", n.trees = 40, verbose = FALSE
    ), tumours)
  ),
  exposure = numbers(1, gbm(stations ~ mag + offset(log(depth)), "poisson", quakes), quakes),
  log_depth = log(quakes$depth), aligned_cv = rowSums(fold_errors) / 1000,
  oob = as.vector(gbm.perf(ozone, FALSE, method = "OOB")),
  early = summary(ozone, n.trees = 10, plotit = FALSE)$rel.inf,
  permuted = local({
    set.seed(4)
    summary(ozone, method = permutation.test.gbm, plotit = FALSE)$rel.inf
  }),
  by_wind = grid(ozone, "Wind", n.trees = 50), by_cell = grid(cells, c("celltype", "karno")),
  risk = grid(relapse, "nodes", type = "response"),
  interaction = interact.gbm(cells, veteran, c("celltype", "karno")),
  tree = pretty.gbm.tree(ozone, 3), grown = predict(grown, air, 120)
))
