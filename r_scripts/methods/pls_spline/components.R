# The first stage: PLS scores, and their number. `y` is a Surv matrix throughout.

pls_spline_surv <- function(outcome) {
  survival::Surv(outcome$time, outcome$event)
}

# Only the martingale residual has a mean of zero however long a row is followed.
pls_spline_response <- function(y, response) {
  if (response == "time") {
    return(y[, "time"])
  }
  unname(stats::residuals(survival::coxph(y ~ 1), type = response))
}

# Up to `most` components, or as many as the data hold.
pls_spline_components <- function(x, y, response, most) {
  scaling <- pls_spline_scaling(x)
  z <- pls_spline_standardise(x, scaling)
  target <- pls_spline_response(y, response)
  most <- min(most, nrow(x) - 1L, ncol(x))
  fit <- pls::plsr(target ~ z, ncomp = most, na.action = stats::na.pass)
  kept <- seq_len(pls_usable_components(fit))
  # With exact copies among the predictors, a component past their rank repeats an earlier one.
  kept <- seq_len(qr(fit$scores[, kept, drop = FALSE])$rank)
  list(
    scaling = scaling, scores = unname(unclass(fit$scores)[, kept, drop = FALSE]),
    projection = unname(fit$projection[, kept, drop = FALSE]),
    explained = unname(pls::explvar(fit))[kept]
  )
}

pls_spline_new_scores <- function(components, x) {
  pls_spline_standardise(x, components$scaling) %*% components$projection
}

# Chooses the number of components if `settings` has none, and extracts them from all the rows.
pls_spline_first_stage <- function(x, y, settings, subjects = seq_len(nrow(x)), validate = FALSE) {
  wanted <- settings$n_components
  validation <- if (validate || is.null(wanted)) pls_spline_cross_validate(x, y, settings, subjects)
  wanted <- wanted %||% validation$best
  components <- pls_spline_components(x, y, settings$response, wanted)
  if (ncol(components$scores) < wanted) {
    refuse(
      "n_components is ", wanted, ", but these rows and predictors hold only ",
      ncol(components$scores), "."
    )
  }
  c(components, list(validation = validation))
}

# Events are dealt evenly. A bootstrap's copies of one subject stay in one fold.
pls_spline_folds <- function(event, n_folds, subjects) {
  first <- which(!duplicated(subjects))
  if (sum(event[first]) < n_folds) {
    refuse(
      "Cross-validation in ", n_folds, " folds needs as many events, but there are ",
      sum(event[first]), ". Lower folds, or give n_components with permutations=0."
    )
  }
  shuffled <- first[sample.int(length(first))]
  dealt <- shuffled[order(event[shuffled])]
  rep_len(seq_len(n_folds), length(dealt))[match(subjects, subjects[dealt])]
}

# Each fold is scored by the partial likelihood of a Cox model on the other folds' scores. That
# respects censoring, needs no baseline, and so serves all scales and knots alike.
pls_spline_cross_validate <- function(x, y, settings, subjects) {
  fold <- pls_spline_folds(y[, "status"], settings$folds, subjects)
  most <- settings$n_components %||% min(settings$max_components, ncol(x))
  sizes <- settings$n_components %||% seq_len(most)
  control <- survival::coxph.control()
  folds <- lapply(seq_len(settings$folds), function(k) {
    held <- fold == k
    train <- y[!held]
    test <- y[held]
    components <- pls_spline_components(x[!held, , drop = FALSE], train, settings$response, most)
    scores <- pls_spline_new_scores(components, x[held, , drop = FALSE])
    risks <- lapply(sizes, function(size) {
      used <- seq_len(min(size, ncol(scores)))
      beta <- pls_spline_cox(components$scores[, used, drop = FALSE], train, control)$coefficients
      scores[, used, drop = FALSE] %*% as.double(replace(beta, !is.finite(beta), 0))
    })
    log_likelihood <- vapply(risks, function(risk) {
      pls_spline_cox(risk, test, replace(control, "iter.max", 0L), init = 1)$loglik[1L]
    }, 0)
    list(y = test, risks = risks, log_likelihood = log_likelihood)
  })
  log_likelihood <- Reduce(`+`, lapply(folds, `[[`, "log_likelihood"))
  log_likelihood[!is.finite(log_likelihood)] <- -Inf
  best <- which.max(log_likelihood)
  pairs <- Reduce(`+`, lapply(folds, function(one) pls_spline_pairs(one$y, one$risks[[best]])))
  list(
    table = data.frame(n_components = sizes, log_likelihood = log_likelihood),
    best = sizes[best], concordance = pls_spline_concordance(pairs)
  )
}

# Too many components make it diverge, with a warning. The held-out likelihood then rejects them.
pls_spline_cox <- function(x, y, control, init = NULL) {
  suppressWarnings(survival::coxph.fit(
    x, y,
    strata = NULL, offset = NULL, init = init, control = control, weights = NULL,
    method = "efron", rownames = NULL, resid = FALSE
  ))
}

pls_spline_pairs <- function(y, risk) {
  counts <- survival::concordancefit(y, as.vector(risk), reverse = TRUE, std.err = FALSE)$count
  unname(counts[1:3])
}

# Harrell's C from the concordant, discordant and tied pairs.
pls_spline_concordance <- function(pairs) {
  (pairs[1L] + pairs[3L] / 2) / sum(pairs)
}
