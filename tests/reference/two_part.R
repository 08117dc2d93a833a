# The two-part analysis straight from the paper's equations, with every sum written out.
# With a path in `inputs` it analyses the RAND data there; otherwise survival::gbsg.

in_package <- function(formula, package) {
  environment(formula) <- asNamespace(package)
  formula
}

fit_both <- function(data, first, second, package = "mgcv", link = "logit") {
  fit <- function(formula, family, rows) {
    switch(package,
      mgcv = mgcv::gam(in_package(formula, "mgcv"), family, rows, method = "REML"),
      gam = gam::gam(in_package(formula, "gam"), family, rows),
      stats = glm(formula, family, rows)
    )
  }
  list(fit(first, binomial(link), data), fit(second, gaussian(), data[data$y > 0, ]))
}

per_row <- function(fits, rows, inverse = exp) {
  errors <- residuals(fits[[2]], type = "response")
  amount <- vapply(predict(fits[[2]], rows), function(eta) mean(inverse(eta + errors)), 0)
  chance <- as.vector(predict(fits[[1]], rows, type = "response"))
  unname(cbind(chance, amount, chance * amount))
}

recycle <- function(fits, data, variable, values, inverse = exp) {
  t(sapply(values, function(value) {
    everyone <- data
    everyone[[variable]][] <- value
    each <- per_row(fits, everyone, inverse)
    c(mean(each[, 1]), mean(each[data$y > 0, 2]), mean(each[, 3]))
  }, USE.NAMES = FALSE))
}

standard_errors <- function(statistic, draw, n, seed) {
  set.seed(seed)
  replicates <- sapply(sample.int(.Machine$integer.max, n), function(one) {
    set.seed(one)
    statistic(draw())
  }, simplify = "array")
  apply(replicates, 1:2, sd)
}

tests_of_gam <- function(fits, lines) {
  unlist(Map(function(fit, line) {
    c(summary.glm(fit)$coefficients[2, 4], anova(line, fit, test = "Chisq")[2, 5])
  }, fits, lines))
}

in_groups <- function(data, x, cuts, covariates) {
  data$group <- cut(data[[x]], c(-Inf, cuts, Inf), right = FALSE)
  formulas <- function(terms) list(reformulate(terms, "y > 0"), reformulate(terms, "log(y)"))
  with <- do.call(fit_both, c(list(data), formulas(c("group", covariates)), "stats"))
  without <- do.call(fit_both, c(list(data), formulas(covariates), "stats"))
  first <- anova(without[[1]], with[[1]], test = "LRT")
  second <- anova(without[[2]], with[[2]], test = "F")
  own <- 1 + seq_along(cuts)
  list(
    tests = rbind(unlist(first[2, c(4, 3, 1, 5)]), unlist(second[2, c(5, 3, 1, 6)])),
    effects = unname(do.call(cbind, lapply(with, function(fit) {
      coef(summary(fit))[own, c(1, 4), drop = FALSE]
    }))),
    recycled = recycle(with, data, "group", levels(data$group)),
    n = as.vector(table(data$group))
  )
}

rand <- function(path) {
  data <- subset(read.csv(path), year == 1)
  data <- data[seq(1, nrow(data), by = 3), ]
  data$y <- data$meddol
  fits <- fit_both(data, y > 0 ~ s(xage) + female + disea, log(y) ~ s(xage) + female + disea)
  old <- fit_both(
    data, y > 0 ~ s(xage, 4) + female + disea, log(y) ~ s(xage, 4) + female + disea, "gam"
  )
  lines <- fit_both(data, y > 0 ~ xage + female + disea, log(y) ~ xage + female + disea, "gam")
  list(
    mgcv = recycle(fits, data, "xage", c(20, 40, 60)),
    gam = recycle(old, data, "xage", c(20, 40, 60)), tests = tests_of_gam(old, lines),
    groups = in_groups(data, "xage", c(18, 41), c("female", "disea"))
  )
}

# Every pair of ages that leaves 5% of each part's rows in each segment.
best_pair <- function(data) {
  positives <- data[data$y > 0, ]
  roomy <- function(age, pair) {
    counts <- c(sum(age < pair[1]), sum(age >= pair[1] & age < pair[2]), sum(age > pair[2]))
    all(counts >= 0.05 * length(age))
  }
  pairs <- combn(sort(unique(data$age)), 2, simplify = FALSE)
  pairs <- Filter(function(pair) roomy(data$age, pair) && roomy(positives$age, pair), pairs)
  columns <- function(rows, pair) {
    cbind(1, rows$size, rows$age, pmax(rows$age - pair[1], 0), pmax(rows$age - pair[2], 0))
  }
  misfit <- sapply(pairs, function(pair) {
    errors <- lm.fit(columns(positives, pair), log(positives$y))$residuals
    binary <- glm.fit(columns(data, pair), data$y > 0, family = binomial())
    c(binary$deviance, nrow(positives) * log(sum(errors^2)))
  })
  positive <- pairs[[which.min(misfit[2, ])]]
  list(
    positive = positive, both = pairs[[which.min(colSums(misfit))]],
    slopes = cumsum(lm.fit(columns(positives, positive), log(positives$y))$coefficients[3:5])
  )
}

receptors <- function() {
  data <- transform(survival::gbsg, y = pgr, grade = factor(grade))
  ages <- c(35, 50, 61.25)
  usual <- function(rows) {
    fit_both(rows, y > 0 ~ s(age) + size + grade, log(y) ~ s(age) + size + grade)
  }
  fits <- usual(data)
  by_row <- function() data[sample.int(nrow(data), replace = TRUE), ]
  by_cluster <- function() {
    clusters <- unique(data$pid %% 40)
    drawn <- clusters[sample.int(40, replace = TRUE)]
    do.call(rbind, lapply(drawn, function(one) data[data$pid %% 40 == one, ]))
  }
  gaps <- function(rows) {
    means <- recycle(usual(rows), rows, "grade", c("1", "2", "3"))
    sweep(means[2:3, ], 2, means[1, ])
  }
  at_ages <- function(rows) recycle(usual(rows), rows, "age", ages)
  own <- fit_both(data, y > 0 ~ s(age) + meno, sqrt(y) ~ s(age) + grade + s(size), link = "probit")
  raw <- fit_both(data, y > 0 ~ s(age, k = 5), y ~ s(age, k = 5))
  old <- fit_both(data, y > 0 ~ s(age, 4) + grade + s(size, 4),
    log(y) ~ s(age, 4) + grade + s(size, 4), "gam"
  )
  lines <- fit_both(data, y > 0 ~ age + grade + s(size, 4),
    log(y) ~ age + grade + s(size, 4), "gam"
  )
  apart <- fit_both(data,
    y > 0 ~ age + s(age, m = c(2, 0)) + size + grade,
    log(y) ~ age + s(age, m = c(2, 0)) + size + grade
  )
  list(
    ages = at_ages(data), errors = standard_errors(at_ages, by_row, 3, 1),
    cluster_errors = standard_errors(at_ages, by_cluster, 3, 1),
    gaps = gaps(data), gap_errors = standard_errors(gaps, by_row, 3, 1),
    sizes = recycle(fits, data, "size", c(10, 30)), rows = per_row(fits, head(data)),
    coefficients = lapply(fits, function(fit) summary(fit)$p.table),
    own = recycle(own, data, "age", ages, function(root) root^2),
    own_grades = recycle(own, data, "grade", c("1", "2", "3"), function(root) root^2),
    raw = recycle(raw, data, "age", ages, identity),
    gam = recycle(old, data, "age", ages), gam_tests = tests_of_gam(old, lines),
    curved = sapply(apart, function(fit) summary(fit)$s.table[1, 4]),
    slopes = sapply(fits, function(fit) {
      curve <- predict(fit, type = "terms")[, "s(age)"]
      coef(lm(curve ~ age + size + grade, fit$model, weights = fit$weights))[["age"]]
    }),
    groups = in_groups(data, "age", c(45, 60), c("size", "grade")),
    group_errors = standard_errors(
      function(rows) in_groups(rows, "age", c(45, 60), c("size", "grade"))$recycled, by_row, 3, 1
    ),
    bends = best_pair(data)
  )
}

emit(if (length(inputs)) rand(inputs[1]) else receptors())
