# Targets that are categories, or have only two values.

# One score cannot keep three or more categories apart. So each level in turn is told from those
# that remain, and a recipient whose donor has that level keeps it. `drawing` takes terms with a
# target of 0 and 1, and returns a function that draws imputation `i`, as this does.
imputation_by_level <- function(terms, target, n_impute, drawing) {
  codes <- match(target, sort(unique(target)))
  left <- terms$donors
  stages <- lapply(imputation_turns(codes[terms$donors], terms$y), function(level) {
    donors <- left
    left <<- left & codes != level
    y <- (codes[donors] == level) + 0
    # The effects that groups have in common are drawn in the direction of the whole target.
    if (stats::cov(y, terms$y[donors[terms$donors]]) < 0) y <- 1 - y
    list(level = level, donors = donors, draw = drawing(list(x = terms$x, y = y, donors = donors)))
  })
  function(i) {
    chosen <- integer(length(codes))
    open <- which(!terms$donors)
    n_far <- 0L
    for (stage in stages) {
      matched <- stage$draw(i)
      chosen[open] <- which(stage$donors)[matched$donors[cumsum(!stage$donors)[open]]]
      open <- open[codes[chosen[open]] != stage$level]
      n_far <- max(n_far, matched$n_far)
    }
    # Only the last imputation's is reported.
    r_squared <- if (i == n_impute) imputation_line(terms)$r_squared
    list(donors = cumsum(terms$donors)[chosen[!terms$donors]], n_far = n_far, r_squared = r_squared)
  }
}

# All levels but the last. Each is the rarer of the two at the ends of the best single `score`,
# since no straight line tells a middle level from those on both its sides.
imputation_turns <- function(codes, score) {
  counts <- tabulate(codes)
  left <- order(score[match(seq_along(counts), codes)])
  turns <- integer()
  while (length(left) > 1L) {
    ends <- left[c(1L, length(left))]
    turns <- c(turns, ends[which.min(counts[ends])])
    left <- setdiff(left, turns)
  }
  turns
}

# A probit model: the mixed model's target becomes a normal value that is positive where the data
# has a 1. In a linear model of 0 and 1, a person's own effect would drown those of the predictors.
imputation_latent_model <- function(terms, units) {
  model <- imputation_mixed_model(terms, units)
  model$signs <- 2 * terms$y - 1
  # The scale is drawn too, which speeds the chain up. Under it, the coefficients' prior is flat.
  model$df <- length(terms$y)
  gls <- imputation_gls(model, model$shares)
  linear <- imputation_of_donors(model, imputation_effects(model, gls, 0, 0))
  sigma <- imputation_sigma(gls, model$df)
  imputation_latent_steps(imputation_draw_latent(model, (linear - 0.5) / sigma), 80L)
}

# Gibbs sampling.
imputation_latent_steps <- function(model, n_steps = 20L) {
  for (step in seq_len(n_steps)) {
    model <- imputation_draw_shares(model, 1L)
    gls <- imputation_gls(model, model$shares)
    sigma <- imputation_draw_sigma(model, gls)
    means <- imputation_of_donors(model, imputation_effects(model, gls, sigma, sigma))
    model <- imputation_draw_latent(model, means / sigma)
  }
  imputation_draw_shares(model, 1L)
}

imputation_of_donors <- function(model, effects) {
  of_units <- effects$unit + effects$cluster[model$cluster_place]
  imputation_fixed(model, effects)[model$donors] + of_units[model$place]
}

imputation_draw_latent <- function(model, means) {
  logs <- log(stats::runif(length(means))) + stats::pnorm(model$signs * means, log.p = TRUE)
  model$y <- means - model$signs * stats::qnorm(logs, log.p = TRUE)
  parts <- imputation_split(cbind(model$y), model$place)
  about <- replace(numeric(nrow(model$x)), model$donors, model$y - parts$means[model$place])
  last <- ncol(model$means)
  products <- c(0, crossprod(model$whitening, crossprod(model$x, about)), parts$within)
  model$means[, last] <- parts$means
  model$within[last, ] <- model$within[, last] <- products
  model
}
