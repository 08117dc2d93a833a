# Telling a step from two bends.
#
# A line with one step comes close to a plateau or a ramp, and BIC prefers it for being one
# threshold and not two. So a step has to fit about as well as two bends around it, whatever they
# cost. The constants here come from simulation.

# What a step must gain beyond one bend. Each part adds to what it gains by chance.
two_part_strict_price <- function(space) {
  3 + 2 * length(space$parts)
}

# `bent` if all its steps hold, or else the best fit with as many bends.
two_part_without_false_steps <- function(bent, space, line, inflation) {
  steps <- bent$chosen[space$is_step[bent$chosen]]
  if (all(vapply(steps, two_part_step_holds, NA, bent, space, inflation))) {
    return(bent)
  }
  space$inside <- space$inside & !space$is_step
  space <- two_part_bend_pairs(space)
  forms <- two_part_forms(space, line)
  two_part_find_changes(space, length(two_part_places(space, bent$chosen)), forms) %||% bent
}

# The space in which only bends are tried in pairs, and no threshold changes its kind.
two_part_bend_pairs <- function(space) {
  if (!is.null(space$pair_cost)) {
    space$pairs <- space$pairs[space$pair_cost == 0, , drop = FALSE]
    space$pair_cost <- NULL
  }
  space
}

two_part_step_holds <- function(step, bent, space, inflation) {
  is_own <- space$points[bent$chosen] == space$points[step]
  others <- bent$chosen[!is_own]
  pair <- two_part_bends_around(two_part_forms(space, bent), space, step, others)
  if (!length(pair)) {
    return(TRUE)
  }
  misfit <- bent$misfit + (sum(is_own) - 1L) * space$second_cost
  # The second bend gives each part another slope, which gains 1 by chance.
  misfit - two_part_bent(space, c(others, pair))$misfit < inflation * length(space$parts)
}

# The best two bends, given the columns `others`, that have the step and a quarter of the rows
# between them. Closer bends would mimic a true step. It is empty if there is no room.
two_part_bends_around <- function(forms, space, step, others) {
  share <- stats::ecdf(space$parts[[1L]]$x)(space$scaled)
  is_open <- two_part_free(space, others) & !space$is_step
  first <- space$pairs[, 1L]
  second <- space$pairs[, 2L]
  is_around <- is_open[first] & is_open[second] & first < step & second >= step - 1L &
    share[second] - share[first] >= 0.25
  pairs <- space$pairs[is_around, , drop = FALSE]
  gains <- Reduce(`+`, lapply(forms, function(form) {
    links <- form$information[others, , drop = FALSE]
    slopes <- if (length(others)) solve(links[, others], links) else links
    left <- form$score - colSums(form$score[others] * slopes)
    information <- form$information - crossprod(links, slopes)
    own <- diag(information)
    ratio <- information[pairs] / own[pairs[, 1L]]
    left[pairs[, 1L]]^2 / own[pairs[, 1L]] + (left[pairs[, 2L]] - ratio * left[pairs[, 1L]])^2 /
      (own[pairs[, 2L]] - ratio * information[pairs])
  }))
  as.vector(pairs[which.max(gains), ])
}
