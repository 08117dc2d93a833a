# The whole analysis from the CSV registers in inputs[1], and then for a second, new cohort.
library(Matrix)
library(splines)

index <- as.Date("2018-01-01")
kept <- readLines(file.path(inputs[1], "kept.txt"))

prepare <- function(folder) {
  read <- function(name) read.csv(file.path(inputs[1], folder, paste0(name, ".csv")))
  people <- read("people")
  born <- as.POSIXlt(people$birth_date)
  people$age <- 2018 - (born$year + 1900) - (born$yday > 0)
  people <- people[people$age >= 45, ]
  people$late <- people$immigration_date > "2003-01-01"
  records <- lapply(list(dx = read("diagnoses"), rx = read("redemptions")), function(table) {
    transform(table, code = sub(".", "", code, fixed = TRUE), ago = c(index - as.Date(date)))
  })
  x <- sapply(strsplit(kept, ":"), function(name) {
    table <- records[[if (name[1] == "dx") "dx" else "rx"]]
    table <- table[startsWith(table$code, name[2]) & table$ago > 0 & table$date >= "2003-01-01", ]
    days <- as.numeric(table$ago)
    if (name[1] == "fall") days <- 15 * 365.25 - days
    longest <- tapply(days, factor(table$person_id, people$person_id), max)
    pmax(as.numeric(longest), 0, na.rm = TRUE)
  })
  colnames(x) <- kept
  broken <- subset(records$dx, ago <= 0 & date < "2019-01-01" & grepl("^S(72|52|42|32)", code))
  data.frame(
    people[c("sex", "age", "late")], x,
    y = as.numeric(people$person_id %in% broken$person_id), check.names = FALSE
  )
}
study <- prepare("study")
later <- prepare("later")
sexes <- c(female = "female", male = "male")

lasso <- function(rows, curved = NULL, ...) {
  age <- ns(rows$age - 45, df = 5)
  if (!is.null(curved)) {
    days <- rows[[curved]]
    curve <- ns(days, knots = quantile(days[days > 0], 1:2 / 3), Boundary.knots = c(0, max(days)))
  }
  design <- function(d) {
    x <- cbind(predict(age, d$age - 45), d$late, as.matrix(d[setdiff(kept, curved)]))
    Matrix(if (is.null(curved)) x else cbind(x, predict(curve, d[[curved]])), sparse = TRUE)
  }
  cv <- glmnet::cv.glmnet(design(rows), rows$y, family = "binomial", ...)
  list(cv = cv, risk = function(d) c(predict(cv, design(d), s = "lambda.min", type = "response")))
}

boost <- function(rows, n_trees, rate = 0.1, ...) {
  suppressWarnings(gbm::gbm.fit(
    as.matrix(rows[c("age", "late", kept)]), rows$y,
    n.trees = n_trees, interaction.depth = 2, shrinkage = rate, verbose = FALSE, ...
  ))
}
boosted_link <- function(fit, d, n) predict(fit, as.matrix(d[c("age", "late", kept)]), n)

lasso_case <- function(...) {
  lapply(sexes, function(sex) {
    set.seed(7)
    fit <- lasso(study[study$sex == sex, ], ...)
    list(
      lambda = fit$cv$lambda, cvm = fit$cv$cvm, lambda_min = fit$cv$lambda.min,
      coefficients = as.numeric(coef(fit$cv, s = "lambda.min")),
      study = fit$risk(study[study$sex == sex, ]), later = fit$risk(later[later$sex == sex, ])
    )
  })
}

boosting_case <- function(n_trees, ratio = NULL) {
  lapply(sexes, function(sex) {
    set.seed(7)
    rows <- everyone <- study[study$sex == sex, ]
    if (!is.null(ratio)) {
      controls <- sample(which(rows$y == 0), ratio * sum(rows$y))
      rows <- rows[rows$y == 1 | seq_len(nrow(rows)) %in% controls, ]
    }
    shift <- log(sum(rows$y == 0) / sum(everyone$y == 0))
    fit <- boost(rows, n_trees)
    best <- c(suppressMessages(gbm::gbm.perf(fit, plot.it = FALSE, method = "OOB")))
    risk <- function(d) plogis(boosted_link(fit, d, best) + shift)
    influence <- summary(fit, n.trees = best, plotit = FALSE, order = FALSE)$rel.inf
    list(
      n_trees = best, improvement = fit$oobag.improve, importance = influence,
      study = risk(everyone), later = risk(later[later$sex == sex, ])
    )
  })
}

judge <- function(risk, y) {
  suppressWarnings(rms::val.prob(risk, y, pl = FALSE))[c("C (ROC)", "Emax", "Eavg")]
}

replicate_case <- function(fit_one) {
  set.seed(3)
  set.seed(sample.int(.Machine$integer.max, 2)[2])
  drawn <- sample(nrow(study), replace = TRUE)
  risk <- numeric(nrow(study))
  for (sex in sexes) {
    who <- drawn[study$sex[drawn] == sex]
    split_people <- function(k) {
      fold <- setNames(sample(rep(1:k, length.out = length(unique(who)))), unique(who))
      unname(fold[as.character(who)])
    }
    risk[study$sex == sex] <- fit_one(cbind(study[who, ], who), split_people)(study[study$sex == sex, ])
  }
  left_out <- split(risk[-drawn], study$y[-drawn])
  list(
    resample = judge(risk[drawn], study$y[drawn]), original = judge(risk, study$y),
    unseen = mean(sign(outer(left_out[["1"]], left_out[["0"]], "-")) + 1) / 2
  )
}

predictions <- read.csv(file.path(inputs[1], "predictions.csv"))
emit(list(
  lasso = lasso_case(nfolds = 10),
  curved = lasso_case(curved = "dx:S52", nfolds = 3),
  boosting = boosting_case(1000),
  sampled = boosting_case(60, ratio = 3),
  curved_replicate = replicate_case(function(rows, split_people) {
    lasso(rows, "dx:S52", foldid = split_people(3))$risk
  }),
  boosting_replicate = replicate_case(function(rows, split_people) {
    out <- split_people(5) == 1
    trial <- boost(rbind(rows[!out, ], rows[out, ]), 40, nTrain = sum(!out))
    best <- gbm::gbm.perf(trial, plot.it = FALSE, method = "test")
    fit <- boost(rows, best)
    function(d) plogis(boosted_link(fit, d, best))
  }),
  searched_replicate = replicate_case(function(rows, split_people) {
    once <- rows[!duplicated(rows$who), ]
    state <- .Random.seed
    try_rate <- function(rate) {
      .Random.seed <<- state
      fit <- boost(once, 40, rate, w = as.numeric(table(rows$who)[as.character(once$who)]))
      best <- suppressMessages(gbm::gbm.perf(fit, plot.it = FALSE, method = "OOB"))
      list(fit = fit, n = c(best), gain = sum(attr(best, "smoother")$y[1:best]))
    }
    rates <- c(0.001, 0.003, 0.01, 0.03, 0.1)
    at <- 3
    chosen <- try_rate(rates[at])
    repeat {
      to <- if (chosen$n > 36 && at >= 3) at + 1 else if (chosen$n <= 4 && at <= 3) at - 1 else 0
      if (!to %in% 1:5) break
      other <- try_rate(rates[to])
      if (other$gain <= chosen$gain) break
      chosen <- other
      at <- to
    }
    function(d) plogis(boosted_link(chosen$fit, d, chosen$n))
  }),
  val_prob = lapply(predictions[-1], function(millionths) {
    risk <- millionths / 1e6
    gap <- abs(risk - approx(lowess(risk, predictions$y, iter = 0), xout = risk, ties = mean)$y)
    list(measures = judge(risk, predictions$y), emax_to_2_percent = max(gap[risk <= 0.02]))
  })
))
