# How well the thresholds' places are known.

# One bootstrap replicate of the search for k bends.
two_part_threshold_replicate <- function(data, design, k, min_share, clusters = NULL,
                                         combined = FALSE) {
  data <- two_part_resample(data, clusters)
  space <- two_part_search_space(data, design, "bend", min_share, combined)
  best <- two_part_find_changes(space, k, two_part_forms(space, two_part_bent(space, integer())))
  if (is.null(best)) {
    refuse("The resample has no room for ", k, " thresholds.")
  }
  I(two_part_places(space, best$chosen))
}

# The same where there is a step. Each threshold keeps its kind, and moves on from its place.
two_part_kinds_replicate <- function(data, design, places, kinds, min_share, clusters = NULL,
                                     combined = FALSE) {
  data <- two_part_resample(data, clusters)
  space <- two_part_search_space(data, design, "any", min_share, combined)
  space <- two_part_priced(space, nrow(data), 1)
  kinds <- unlist(kinds)
  thresholds <- Map(function(place, kind) {
    two_part_kind_columns(which.min(abs(space$points - place)) + (kind == "step"), kind)
  }, places, kinds)
  for (round in seq_len(5L)) {
    before <- thresholds
    forms <- two_part_forms(space, two_part_bent(space, unlist(thresholds)))
    thresholds <- two_part_reshape(forms, space, thresholds, kinds)
    if (is.null(thresholds)) {
      refuse("The resample has no room for ", length(kinds), " thresholds.")
    }
    if (identical(thresholds, before)) break
  }
  I(space$points[vapply(thresholds, min, 0)])
}

# For each threshold, what its limits must take in. A bend is found at the nearest candidate, so
# however clear the data are, it can lie half way to the next. The bootstrap alone covers it too
# seldom, so `widened` limits take in the likelihood's too. A step's limits are all here.
two_part_least_limits <- function(space, best, inflation, x, widened) {
  points <- unique(space$points)
  places <- two_part_places(space, best$chosen)
  beside <- function(place, by) points[min(max(match(place, points) + by, 1L), length(points))]
  limits <- vapply(seq_along(places), function(j) {
    if (two_part_kinds(space, best$chosen)[j] == "bend") {
      ends <- rep(places[j], 2L)
      if (widened) ends <- two_part_likely_places(space, best, places[j], inflation)
      return((ends + c(beside(ends[1L], -1L), beside(ends[2L], 1L))) / 2)
    }
    # A step is found at the next value. If only some values are candidates, it is at the nearest.
    ends <- two_part_likely_places(space, best, places[j], inflation)
    c(beside(ends[1L], -1L), beside(ends[2L], length(points) < length(unique(x))))
  }, double(2L))
  data.frame(low = limits[1L, ], high = limits[2L, ])
}

# The shortest run of places with 95% of the likelihood, over all kinds and given the other
# thresholds. A step's place rests on the few rows beside it, which a bootstrap does not mimic: its
# limits are several times too wide.
two_part_likely_places <- function(space, best, place, inflation) {
  is_own <- space$points[best$chosen] == place
  options <- two_part_options(two_part_forms(space, best), space, best$chosen[!is_own])
  noise <- inflation * two_part_local_noise(space, best, space$scaled[best$chosen[is_own][1L]])
  likelihood <- exp((options$gain - max(options$gain)) / (2 * noise))
  places <- sort(unique(space$points[options$column]))
  shares <- cumsum(rowsum(likelihood, match(space$points[options$column], places)))
  shares <- shares / max(shares)
  last <- findInterval(c(0, shares[-length(shares)]) + 0.95, shares) + 1L
  first <- which.min(places[last] - places)
  range(place, places[c(first, last[first])])
}

# By how much the tenth of the rows nearest to `at` is noisier than the model has it, if at all.
two_part_local_noise <- function(space, best, at) {
  max(1, unlist(Map(function(part, fit) {
    is_near <- abs(part$x - at) <= stats::quantile(abs(part$x - at), 0.1)
    mean((fit$weights * fit$residuals^2)[is_near]) / fit$scale
  }, space$parts, best$fits)))
}
