# The PLS-spline analysis written out with pls, rstpm2 and survival. `inputs` may name nki70.csv.

suppressPackageStartupMessages(library(rstpm2))
if (length(inputs)) {
  data <- read.csv(inputs[1], stringsAsFactors = TRUE)
} else {
  data <- with(gbsg, data.frame(
    time = rfstime / 365.25, event = status, age, meno, size, nodes, pgr, er, hormon,
    grade = factor(c("low", "mid", "High")[grade])
  ))
}
x <- model.matrix(~ . - time - event, data)[, -1]
links <- c(hazard = "PH", odds = "PO", normal = "probit")

components <- function(rows, k, response = "time", outcome = data) {
  y <- outcome$time[rows]
  if (response != "time") {
    y <- residuals(coxph(Surv(time, event) ~ 1, outcome[rows, ]), response)
  }
  z <- scale(x[rows, ])
  sds <- attr(z, "scaled:scale")
  fit <- pls::plsr(y ~ z, ncomp = k)
  scores <- predict(fit, scale(x, attr(z, "scaled:center"), sds), type = "scores")
  list(
    per_sd = fit$projection * apply(x, 2, sd) / sds,
    train = data.frame(outcome[rows, c("time", "event")], s = matrix(fit$scores, ncol = k)),
    frame = data.frame(outcome[c("time", "event")], s = matrix(scores, ncol = k))
  )
}
formula_for <- function(frame) reformulate(names(frame)[-(1:2)], quote(Surv(time, event)))
spline_on <- function(frame, scale, knots) {
  do.call(stpm2, list(formula_for(frame), frame, df = knots + 1, link.type = links[[scale]]))
}
at_times <- function(frame, times) {
  grid <- frame[rep(seq_len(nrow(frame)), each = length(times)), ]
  grid$time <- times
  grid
}

analyse <- function(scale, knots, k, response = "time", rows = seq_len(nrow(x))) {
  first <- components(rows, k, response)
  fit <- spline_on(first$train, scale, knots)
  grid <- at_times(first$frame[1:4, ], c(0.05, 2, 6, 30))
  list(
    estimate = setNames(as.vector(first$per_sd %*% coef(fit)[1 + 1:k]), colnames(x)),
    stats = c(-fit@min, stats4::AIC(fit), stats4::BIC(fit)),
    curves = lapply(setNames(nm = c("surv", "hazard", "cumhaz")), function(type) {
      predict(fit, grid, type = type)
    })
  )
}

cross_validate <- function(outcome, sizes) {
  order <- sample.int(nrow(x))
  order <- c(order[outcome$event[order] == 0], order[outcome$event[order] == 1])
  fold <- integer(nrow(x))
  fold[order] <- (seq_along(order) - 1) %% 5 + 1
  sapply(sizes, function(k) {
    rowSums(sapply(1:5, function(held) {
      frame <- components(fold != held, k, outcome = outcome)$frame
      test <- frame[fold == held, ]
      test$risk <- predict(coxph(formula_for(frame), frame[fold != held, ]), test)
      pairs <- concordance(Surv(time, event) ~ risk, test, reverse = TRUE)$count
      held_out <- coxph(Surv(time, event) ~ offset(risk), test)$loglik
      c(held_out, pairs[1] + pairs[3] / 2, sum(pairs[1:3]))
    }))
  })
}

one_split <- function(horizon = 4) {
  pick <- function(rows) sample(rows, round(0.7 * length(rows)))
  train <- sort(c(pick(which(data$event == 0)), pick(which(data$event == 1))))
  first <- components(train, 2)
  test <- first$frame[-train, ]
  times <- horizon * 1:20 / 20
  censoring <- survfit(Surv(time, 1 - event) ~ 1, data)
  g <- stepfun(censoring$time, c(1, censoring$surv))
  brier <- function(surv) {
    mean(sapply(1:20, function(j) {
      dead <- test$time <= times[j] & test$event == 1
      alive <- test$time > times[j]
      sum(surv[j, dead]^2 / g(test$time[dead] - 1e-10), (1 - surv[j, alive])^2 / g(times[j]))
    })) / nrow(test)
  }
  c_index <- function(risk) concordance(Surv(test$time, test$event) ~ risk, reverse = TRUE)[[1]]
  splines <- Map(function(scale, knots) {
    fit <- spline_on(first$train, scale, knots)
    surv <- matrix(predict(fit, at_times(test, times)), 20)
    c(c_index(-surv[10, ]), brier(surv), stats4::AIC(fit), stats4::BIC(fit))
  }, rep(names(links), each = 2), 0:1)
  cox <- coxph(Surv(time, event) ~ s.1 + s.2, first$train, model = TRUE)
  surv <- summary(survfit(cox, test), times = times)$surv
  unname(rbind(
    do.call(rbind, splines), c(c_index(predict(cox, test)), brier(surv), AIC(cox), BIC(cox))
  ))
}

set.seed(1)
seeds <- sample.int(.Machine$integer.max, 6)
with_seed <- function(seed, value) {
  set.seed(seed)
  value
}
frame <- components(seq_len(nrow(x)), 2)$frame
emit(list(
  fits = list(
    "odds-1-2-time" = analyse("odds", 1, 2), "hazard-0-1-time" = analyse("hazard", 0, 1),
    "normal-3-3-time" = analyse("normal", 3, 3),
    "hazard-2-2-deviance" = analyse("hazard", 2, 2, "deviance")
  ),
  martingale = analyse("hazard", 1, 2, "martingale")$estimate,
  survreg = sapply(c(hazard = "weibull", odds = "loglogistic", normal = "lognormal"), function(d) {
    logLik(survreg(formula_for(frame), frame, dist = d))
  }),
  validation = with_seed(1, cross_validate(data, 1:3)),
  correlations = cor(x, data$time)[, 1],
  shuffle = with_seed(seeds[1], {
    shuffled <- data[sample.int(nrow(x)), ]
    totals <- cross_validate(shuffled, 2)
    c(totals[2] / totals[3], max(abs(cor(x, shuffled$time))))
  }),
  refits = lapply(seeds[c(2, 4, 6)], function(seed) {
    with_seed(seed, analyse("odds", 1, 2, rows = sample.int(nrow(x), replace = TRUE)))
  }),
  split = with_seed(seeds[1], one_split())
))
