# Folds of people, not of rows: a copy on the other side of a split would reward overfitting.
registry_folds <- function(person, n_folds) {
  people <- unique(person)
  sample(rep(seq_len(n_folds), length.out = length(people)))[match(person, people)]
}

# One bootstrap replicate: the whole procedure on a resample, judged on it, on the original and on
# the people it left out. `stratum` numbers the sexes from 1. The table has a row for everybody and
# then one for each.
registry_replicate <- function(data, stratum, method, settings, bounded = FALSE) {
  fit_resampled <- switch(method,
    lasso = registry_lasso_resampled,
    boosting = registry_boosting_resampled
  )
  drawn <- sample.int(length(stratum), replace = TRUE)
  risk <- numeric(length(stratum))
  size <- integer(max(stratum))
  for (level in seq_along(size)) {
    person <- drawn[stratum[drawn] == level]
    if (length(unique(data$y[person])) < 2L) refuse("A resample has no events in one sex.")
    fit <- fit_resampled(registry_rows(data, person), person, settings)
    risk[stratum == level] <- fit$risk(registry_rows(data, which(stratum == level)))
    size[level] <- fit$size
  }
  data.frame(
    resample = registry_measures(data$y[drawn], risk[drawn], stratum[drawn], bounded),
    original = registry_measures(data$y, risk, stratum, bounded),
    out_of_bag.auc = registry_unseen_auc(data$y, risk, stratum, drawn),
    size = c(sum(size), size)
  )
}

# Missing for a group in which all the people with an event, or all without, were drawn.
registry_unseen_auc <- function(y, risk, stratum, drawn) {
  unseen <- which(tabulate(drawn, length(y)) == 0L)
  groups <- c(list(unseen), split(unseen, factor(stratum[unseen], seq_len(max(stratum)))))
  vapply(unname(groups), function(rows) {
    if (length(unique(y[rows])) < 2L) {
      return(NA_real_)
    }
    registry_assess(y[rows], risk[rows])$measures[["auc"]]
  }, double(1L))
}

registry_measures <- function(y, risk, stratum, bounded = FALSE) {
  groups <- unname(c(list(seq_along(y)), split(seq_along(y), stratum)))
  as.data.frame(t(vapply(
    groups, function(rows) registry_assess(y[rows], risk[rows], bounded)$measures, double(3L)
  )))
}
