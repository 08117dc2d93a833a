# Imputations for independent rows, which belong to no person or cluster.
#
# aregImpute's model and matching, less three faults. A regression on a skewed target misses that
# the predictors multiply it, and recipients beyond all donors get too mild a value. Both flatten
# slopes. And every imputation has the same donors, so the pooled limits are too narrow.

imputation_independent <- function(arguments, where, aliases, may_rank = FALSE, repair = TRUE) {
  rows <- seq_len(nrow(arguments$data))
  imputation_repeat(arguments, where, aliases, rows, repair, function(data) {
    terms <- imputation_terms(data, arguments, list(), may_rank)
    model <- imputation_line(terms)
    target <- data[[1L]]
    draw <- function(model) imputation_resampled(model, arguments, repair)
    function(i) {
      matched <- if (nlevels(target) > 2L) imputation_by_level(terms, target, draw) else draw(model)
      c(matched, model["r_squared"])
    }
  })
}

imputation_line <- function(terms) {
  x <- cbind(1, terms$x)
  y <- terms$y
  seen <- x[terms$donors, , drop = FALSE]
  predict <- function(weights) {
    beta <- stats::lm.wfit(seen, y, weights)$coefficients
    drop(x %*% replace(beta, is.na(beta), 0))
  }
  fitted <- predict(rep(1, length(y)))
  sds <- c(noise = stats::sd(y - fitted[terms$donors]), fit = stats::sd(fitted[terms$donors]))
  list(
    y = y, donors = terms$donors, predict = predict, fitted = fitted, blur = 0.05 * min(sds),
    r_squared = 1 - sds[["noise"]]^2 / stats::var(y)
  )
}

imputation_resampled <- function(model, arguments, repair) {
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
  imputation_from_pool(scores, pool, model$y, arguments, repair, fitted)
}

# One score cannot keep three or more categories apart. So each level in turn, the rarest first, is
# told from those that remain, and a recipient whose donor has that level keeps it.
imputation_by_level <- function(terms, target, draw) {
  codes <- as.integer(target)
  chosen <- integer(length(codes))
  is_open <- rep(TRUE, length(codes))
  n_far <- 0L
  for (level in utils::head(order(tabulate(codes)), -1L)) {
    donors <- which(is_open & terms$donors)
    recipients <- which(is_open & !terms$donors)
    if (!length(recipients)) break
    matched <- draw(imputation_line(list(
      x = terms$x[is_open, , drop = FALSE], y = (codes[donors] == level) + 0,
      donors = terms$donors[is_open]
    )))
    chosen[recipients] <- donors[matched$donors]
    is_open[c(donors, recipients)] <- codes[c(donors, chosen[recipients])] != level
    n_far <- max(n_far, matched$n_far)
  }
  list(donors = cumsum(terms$donors)[chosen[!terms$donors]], n_far = n_far)
}
