# Imputations for independent rows, which belong to no person or cluster.
#
# aregImpute's model and matching, less three faults. A regression on a skewed target misses that
# the predictors multiply it, and recipients beyond all donors get too mild a value. Both flatten
# slopes. And every imputation has the same donors, so the pooled limits are too narrow.

imputation_independent <- function(arguments, where, aliases, may_rank = FALSE, repair = TRUE) {
  rows <- seq_len(nrow(arguments$data))
  imputation_repeat(arguments, where, aliases, rows, repair, function(data) {
    terms <- imputation_terms(data, arguments, list(), may_rank)
    target <- data[[1L]]
    if (nlevels(target) > 2L) {
      return(imputation_by_level(terms, target, arguments$n.impute, function(terms) {
        # A whole line for each level would hold as many copies of the predictors.
        fitted <- imputation_line(terms)$fitted
        function(i) imputation_resampled(imputation_line(terms, fitted), arguments, repair)
      }))
    }
    model <- imputation_line(terms)
    numbers <- if (!is.factor(target)) model$y
    function(i) c(imputation_resampled(model, arguments, repair, numbers), model["r_squared"])
  })
}

imputation_line <- function(terms, fitted = NULL) {
  x <- cbind(1, terms$x)
  y <- terms$y
  seen <- x[terms$donors, , drop = FALSE]
  predict <- function(weights) {
    beta <- stats::lm.wfit(seen, y, weights)$coefficients
    drop(x %*% replace(beta, is.na(beta), 0))
  }
  fitted <- fitted %||% predict(rep(1, length(y)))
  sds <- c(noise = stats::sd(y - fitted[terms$donors]), fit = stats::sd(fitted[terms$donors]))
  list(
    y = y, donors = terms$donors, predict = predict, fitted = fitted, blur = 0.05 * min(sds),
    r_squared = 1 - sds[["noise"]]^2 / stats::var(y)
  )
}

imputation_resampled <- function(model, arguments, repair, numbers = NULL) {
  # A Bayesian bootstrap leaves no row out of the fit, and so cannot lose a rare level.
  weights <- stats::rexp(length(model$y))
  pool <- imputation_donor_pool(model$y, weights)
  drawn <- model$predict(weights)
  of_donors <- switch(arguments$pmmtype,
    model$fitted, drawn, model$predict(stats::rexp(length(weights)))
  )
  scores <- list(
    donors = of_donors[model$donors], recipients = drawn[!model$donors], blur = model$blur
  )
  fitted <- list(donors = model$fitted[model$donors], recipients = model$fitted[!model$donors])
  imputation_from_pool(scores, pool, numbers, arguments, repair, fitted)
}
