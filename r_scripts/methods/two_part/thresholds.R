# The points where the risk factor's slope changes, shared by the parts in the design.

two_part_thresholds <- function(data, design, max_thresholds, min_share, alpha, null_draws,
                                n_thresholds = NULL, clusters = NULL) {
  data <- two_part_prepare(data)
  two_part_check(data, design)
  space <- two_part_space(data, design, "bend", min_share)
  line <- two_part_bent(space, integer())
  forms <- two_part_forms(space, line)
  sizes <- seq_len(max(max_thresholds, n_thresholds))
  found <- lapply(sizes, function(k) two_part_find_bends(space, k, forms))
  found <- c(list(line), Filter(Negate(is.null), found))
  if (length(found) <= max(1L, n_thresholds)) {
    refuse(
      "There is no room for ", max(1L, n_thresholds), " threshold(s) in ",
      quoted(design$risk_factor), " with 5 rows and a share of min_share on each side. ",
      "Lower min_share or n_thresholds."
    )
  }
  scores <- two_part_null_scores(forms, space, clusters %||% seq_len(nrow(data)), null_draws)
  inflation <- if (is.null(clusters)) 1 else two_part_design_effect(forms, space, scores)
  gain <- line$misfit - vapply(found, `[[`, 0, "misfit")
  # A threshold counts as two parameters, its place and its change of slope. A third for the second
  # part, which often has no bend, would hide clear thresholds in the first.
  bic <- 2 * log(nrow(data)) * (seq_along(found) - 1L) - gain / inflation
  # Two bends are tried too, since a plateau between equal slopes hardly shows in one. Any penalty
  # gives a valid test, because the null draws get it too.
  evidence <- function(forms) {
    max(vapply(seq_len(min(2L, length(found) - 1L)), function(k) {
      two_part_gain(forms, two_part_best(forms, space, k)) / inflation - 2 * k * (1 + length(forms))
    }, 0))
  }
  p_value <- two_part_null_p(evidence(forms), evidence, forms, scores)
  best <- found[[(n_thresholds %||% if (p_value <= alpha) which.min(bic[-1L]) else 0L) + 1L]]
  list(
    thresholds = I(space$points[best$chosen]), p_value = p_value, design_effect = inflation,
    selection = data.frame(deviance_gain = gain, bic = bic),
    tried = lapply(found, function(one) I(space$points[one$chosen])),
    parts = Map(two_part_describe_bends, space$parts, best$fits, MoreArgs = list(
      space = space, chosen = best$chosen, x = data[[design$risk_factor]]
    ))
  )
}

two_part_bent <- function(space, chosen) {
  fits <- lapply(space$parts, two_part_fit_at, space, chosen)
  list(chosen = chosen, fits = fits, misfit = sum(vapply(fits, `[[`, 0, "misfit")))
}

two_part_forms <- function(space, bent) {
  Map(two_part_linearise, space$parts, list(space), bent$fits)
}

# The search is exact only near the fit it starts from, so it repeats while the deviance falls.
two_part_find_bends <- function(space, k, forms) {
  best <- NULL
  repeat {
    chosen <- two_part_best(forms, space, k)
    if (identical(chosen, best$chosen)) break
    trial <- two_part_bent(space, chosen)
    if (!is.null(best) && trial$misfit >= best$misfit) break
    best <- trial
    if (length(forms) == 1L && space$parts[[1L]]$family$family == "gaussian") break
    forms <- two_part_forms(space, best)
  }
  best
}

# How much clustering inflates a gain under the null, on average. BIC would take that for bends.
two_part_design_effect <- function(forms, space, scores) {
  ratios <- Map(function(form, null) rowMeans(null^2) / diag(form$information), forms, scores)
  max(1, mean(unlist(lapply(ratios, `[`, space$inside))))
}

# Each segment's slope, the broken line at its corners, and the partial residuals in 20 bins.
two_part_describe_bends <- function(part, fit, space, chosen, x) {
  beta <- fit$coefficients[c(1L, ncol(part$base) + seq_along(chosen))]
  line <- function(at) drop(cbind(at, two_part_bends(at, space$scaled[chosen])) %*% beta)
  centre <- mean(line(part$x))
  x <- x[part$rows]
  bin <- ceiling(min(20, length(x) %/% 5L) * rank(x, ties.method = "max") / length(x))
  partial <- line(part$x) - centre + fit$residuals
  sums <- unname(rowsum(fit$weights * cbind(1, x, partial), bin))
  list(
    slopes = I(unname(cumsum(beta)) / space$unit),
    line = data.frame(
      value = c(min(x), space$points[chosen], max(x)),
      effect = line(c(min(part$x), space$scaled[chosen], max(part$x))) - centre
    ),
    bins = data.frame(value = sums[, 2L] / sums[, 1L], effect = sums[, 3L] / sums[, 1L])
  )
}

# One bootstrap replicate of the search for k thresholds.
two_part_threshold_replicate <- function(data, design, k, min_share, clusters = NULL) {
  data <- two_part_prepare(two_part_resample(data, clusters))
  two_part_check(data, design)
  space <- two_part_space(data, design, "bend", min_share)
  best <- two_part_find_bends(space, k, two_part_forms(space, two_part_bent(space, integer())))
  if (is.null(best)) {
    refuse("The resample has no room for ", k, " thresholds.")
  }
  I(space$points[best$chosen])
}
