# The points where the risk factor's effect bends or steps, shared by the parts in the design.

two_part_thresholds <- function(data, design, max_thresholds, min_share, alpha, null_draws,
                                n_thresholds = NULL, clusters = NULL, shape = "bend",
                                combined = FALSE, strict_steps = FALSE, widened = FALSE) {
  space <- two_part_search_space(data, design, shape, min_share, combined)
  line <- two_part_bent(space, integer())
  forms <- two_part_forms(space, line)
  scores <- two_part_null_scores(forms, space, clusters %||% seq_len(nrow(data)), null_draws)
  inflation <- if (is.null(clusters)) 1 else two_part_design_effect(forms, space, scores)
  # The test of a line is valid at any price, and has more power at the lower one.
  space <- tested <- two_part_priced(space, nrow(data), inflation)
  if (strict_steps) {
    space <- two_part_priced(space, nrow(data), inflation, two_part_strict_price(space))
  }
  sizes <- seq_len(max(max_thresholds, n_thresholds))
  found <- lapply(sizes, function(k) two_part_find_changes(space, k, forms))
  found <- c(list(line), Filter(Negate(is.null), found))
  if (strict_steps) found <- lapply(found, two_part_without_false_steps, space, line, inflation)
  if (length(found) <= max(1L, n_thresholds)) {
    refuse(
      "There is no room for ", max(1L, n_thresholds), " threshold(s) in ",
      quoted(design$risk_factor), " with 5 rows and a share of min_share on each side. ",
      "Lower min_share or n_thresholds."
    )
  }
  gain <- line$misfit - vapply(found, `[[`, 0, "misfit")
  # A threshold counts as two parameters, its place and its size. A third for the second part,
  # which often has no bend, would hide clear thresholds in the first.
  bic <- 2 * log(nrow(data)) * (seq_along(found) - 1L) -
    (gain - vapply(found, `[[`, 0, "cost")) / inflation
  p_value <- two_part_line_test(tested, line, scores, inflation, min(2L, length(found) - 1L))
  best <- found[[(n_thresholds %||% if (p_value <= alpha) which.min(bic[-1L]) else 0L) + 1L]]
  list(
    thresholds = I(two_part_places(space, best$chosen)), p_value = p_value,
    design_effect = inflation, selection = data.frame(deviance_gain = gain, bic = bic),
    tried = lapply(found, function(one) I(two_part_places(space, one$chosen))),
    kinds = lapply(found, function(one) I(two_part_kinds(space, one$chosen))),
    least_limits = two_part_least_limits(
      space, best, inflation, data[[design$risk_factor]], widened
    ),
    parts = Map(two_part_describe_line, space$parts, best$fits, MoreArgs = list(
      space = space, chosen = best$chosen, x = data[[design$risk_factor]], centred = !combined
    ))
  )
}

two_part_search_space <- function(data, design, shape, min_share, combined) {
  searched <- list(data = two_part_prepare(data), design = design)
  if (combined) {
    searched <- two_part_combined(searched$data, design)
  } else {
    two_part_check(searched$data, design)
  }
  two_part_space(searched$data, searched$design, shape, min_share)
}

# Two bends are tried too, since a plateau between equal slopes hardly shows in one. Any penalty
# gives a valid test, because the null draws get it too.
two_part_line_test <- function(space, line, scores, inflation, most) {
  # Pairs with a step would make every draw four times as slow.
  space <- two_part_bend_pairs(space)
  if (!nrow(space$pairs)) most <- 1L
  evidence <- function(forms) {
    max(vapply(seq_len(most), function(k) {
      best <- two_part_best(forms, space, k)
      (two_part_gain(forms, best) - sum(space$cost[best])) / inflation - 2 * k * (1 + length(forms))
    }, 0))
  }
  forms <- two_part_forms(space, line)
  two_part_null_p(evidence(forms), evidence, forms, scores)
}

two_part_bent <- function(space, chosen) {
  fits <- lapply(space$parts, two_part_fit_at, space, chosen)
  list(
    chosen = chosen, fits = fits, misfit = sum(vapply(fits, `[[`, 0, "misfit")),
    cost = two_part_cost(space, chosen)
  )
}

two_part_forms <- function(space, bent) {
  Map(two_part_linearise, space$parts, list(space), bent$fits)
}

# The search is exact only near the fit it starts from, so it repeats while the deviance falls.
two_part_find_changes <- function(space, k, forms) {
  is_mixed <- !is.null(space$pair_cost)
  is_exact <- !is_mixed && length(forms) == 1L && space$parts[[1L]]$family$family == "gaussian"
  best <- NULL
  repeat {
    chosen <- two_part_best(forms, space, k)
    if (is_mixed && length(chosen)) {
      chosen <- sort(unlist(two_part_reshape(forms, space, as.list(chosen))))
    }
    if (is.null(chosen) || identical(chosen, best$chosen)) break
    trial <- two_part_bent(space, chosen)
    if (!is.null(best) && trial$misfit + trial$cost >= best$misfit + best$cost) break
    best <- trial
    if (is_exact) break
    forms <- two_part_forms(space, best)
  }
  best
}

# How much clustering inflates a gain under the null, on average. BIC would take that for bends.
two_part_design_effect <- function(forms, space, scores) {
  ratios <- Map(function(form, null) rowMeans(null^2) / diag(form$information), forms, scores)
  max(1, mean(unlist(lapply(ratios, `[`, space$inside))))
}

# Each segment's slope, each threshold's jump, the broken line at its corners, and the partial
# residuals in 20 bins. A line that is not `centred` is on the outcome's own level.
two_part_describe_line <- function(part, fit, space, chosen, x, centred) {
  beta <- unname(fit$coefficients[c(1L, ncol(part$base) + seq_along(chosen))])
  line <- function(at) drop(cbind(at, two_part_changes(at, space, chosen)) %*% beta)
  centre <- mean(line(part$x))
  if (!centred) centre <- stats::weighted.mean(line(part$x) - part$y, fit$weights)
  x <- x[part$rows]
  bin <- ceiling(min(20, length(x) %/% 5L) * rank(x, ties.method = "max") / length(x))
  partial <- line(part$x) - centre + fit$residuals
  sums <- unname(rowsum(fit$weights * cbind(1, x, partial), bin))
  places <- two_part_places(space, chosen)
  is_step <- space$is_step[chosen]
  sizes <- function(own) {
    replace(0 * places, match(space$points[chosen[own]], places), beta[-1L][own])
  }
  # A step has two corners, before its jump and after.
  corners <- sort(c(match(places, space$points), chosen[is_step]))
  jumps <- sizes(is_step)
  is_before <- duplicated(space$points[corners], fromLast = TRUE)
  to_come <- is_before * jumps[match(space$points[corners], places)]
  list(
    slopes = I(cumsum(c(beta[1L], sizes(!is_step))) / space$unit), jumps = I(jumps),
    line = data.frame(
      value = c(min(x), space$points[corners], max(x)),
      effect = line(c(min(part$x), space$scaled[corners], max(part$x))) - centre - c(0, to_come, 0)
    ),
    bins = data.frame(value = sums[, 2L] / sums[, 1L], effect = sums[, 3L] / sums[, 1L])
  )
}
