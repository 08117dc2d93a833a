# Telling a step from two bends.
#
# A line with one step comes close to a plateau or a ramp, and BIC prefers it for being one
# threshold and not two. So a step has to be about as likely as two bends, whatever they cost.
# The constants here come from simulation.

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

# Each shape is judged by its mean likelihood over its places, given the other thresholds. The best
# place would flatter a step, the more so the more values the risk factor has.
two_part_step_holds <- function(step, bent, space, inflation) {
  is_own <- space$points[bent$chosen] == space$points[step]
  others <- bent$chosen[!is_own]
  forms <- two_part_forms(space, bent)
  options <- two_part_options(forms, space, others)
  evidence <- function(gains) {
    top <- max(gains, -Inf) / inflation
    if (length(gains)) top + 2 * log(mean(exp((gains / inflation - top) / 2))) else top
  }
  kind <- two_part_kinds(space, bent$chosen[is_own])
  own <- evidence(options$gain[options$kind == kind] + space$cost[step])
  # Any other thresholds were placed to suit the step, which flatters it too.
  lead <- if (length(others)) 5 else 2
  # The second bend gives each part another slope, which gains 1 by chance.
  own > evidence(options$gain[options$kind == "bend"]) + lead &&
    own > evidence(two_part_ramp_gains(forms, space, others)) - 1 - length(space$parts)
}

# The gain of each pair of bends beside the columns `others`. They have a quarter of the rows
# between them, since closer bends would mimic a true step.
two_part_ramp_gains <- function(forms, space, others) {
  share <- stats::ecdf(space$parts[[1L]]$x)(space$scaled)
  is_open <- two_part_free(space, others) & !space$is_step
  first <- space$pairs[, 1L]
  second <- space$pairs[, 2L]
  is_ramp <- is_open[first] & is_open[second] & share[second] - share[first] >= 0.25
  pairs <- space$pairs[is_ramp, , drop = FALSE]
  Reduce(`+`, lapply(forms, function(form) {
    links <- form$information[others, , drop = FALSE]
    slopes <- if (length(others)) solve(links[, others], links) else links
    left <- form$score - colSums(form$score[others] * slopes)
    information <- form$information - crossprod(links, slopes)
    own <- diag(information)
    ratio <- information[pairs] / own[pairs[, 1L]]
    left[pairs[, 1L]]^2 / own[pairs[, 1L]] + (left[pairs[, 2L]] - ratio * left[pairs[, 1L]])^2 /
      (own[pairs[, 2L]] - ratio * information[pairs])
  }))
}
