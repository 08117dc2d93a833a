# Choosing between a bend, a step and both, where a threshold may be any of them.
#
# `chosen` lists candidates' columns. A threshold that is both has two, side by side.

# What a step, and a step with a bend, must gain in deviance beyond a bend. Neighbouring steps are
# less alike than neighbouring bends, so the best step gains more by chance: its price offsets that.
# A second column costs what BIC asks of a parameter.
two_part_priced <- function(space, n_rows, inflation, step_price = 2) {
  if (anyDuplicated(space$points)) {
    space$cost <- step_price * inflation * space$is_step
    space$pair_cost <- space$cost[space$pairs[, 1L]] + space$cost[space$pairs[, 2L]]
    space$second_cost <- inflation * log(n_rows)
  }
  space
}

two_part_cost <- function(space, chosen) {
  sum(space$cost[chosen], rep(space$second_cost, sum(duplicated(space$points[chosen]))))
}

two_part_places <- function(space, chosen) {
  unique(space$points[chosen])
}

two_part_kinds <- function(space, chosen) {
  vapply(two_part_places(space, chosen), function(place) {
    is_step <- space$is_step[chosen[space$points[chosen] == place]]
    paste(c("step", "bend")[c(any(is_step), !all(is_step))], collapse = " and ")
  }, "")
}

# Gives each of the `thresholds`, a list of columns, its best place and kind in turn, given the
# others, until none moves. With `kinds` they keep those. It is NULL if one has no room.
two_part_reshape <- function(forms, space, thresholds, kinds = NULL) {
  for (round in seq_len(20L)) {
    before <- thresholds
    for (j in seq_along(thresholds)) {
      options <- two_part_options(forms, space, unlist(thresholds[-j]))
      open <- which(options$kind == (kinds[j] %||% options$kind))
      if (!length(open)) {
        return(NULL)
      }
      best <- open[which.max(options$gain[open])]
      thresholds[[j]] <- two_part_kind_columns(options$column[best], options$kind[best])
    }
    if (identical(thresholds, before)) break
  }
  thresholds
}

two_part_kind_columns <- function(first, kind) {
  if (kind == "step and bend") first + 0:1 else first
}

# Each threshold that has room beside the columns `others`: its first column, its kind, and its
# gain less its cost.
two_part_options <- function(forms, space, others) {
  step <- which(duplicated(space$points))
  bend <- step - 1L
  gains <- Reduce(`+`, lapply(forms, function(form) {
    links <- form$information[others, , drop = FALSE]
    slopes <- if (length(others)) solve(links[, others], links) else links
    left <- form$score - colSums(form$score[others] * slopes)
    own <- diag(form$information) - colSums(links * slopes)
    shared <- form$information[cbind(bend, step)] -
      colSums(links[, bend, drop = FALSE] * slopes[, step, drop = FALSE])
    ratio <- shared / own[bend]
    second <- (left[step] - ratio * left[bend])^2 / (own[step] - ratio * shared)
    c(left^2 / own, left[bend]^2 / own[bend] + second)
  }))
  options <- list(
    column = c(seq_along(space$points), bend),
    kind = c(ifelse(space$is_step, "step", "bend"), rep("step and bend", length(bend))),
    gain = unname(gains) - c(space$cost, space$cost[step] + space$second_cost)
  )
  is_free <- two_part_free(space, others)
  lapply(options, `[`, c(is_free, is_free[bend] & is_free[step]))
}
