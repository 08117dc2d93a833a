# Choosing each recipient's donor, which is given by its place among the donors.

imputation_match <- function(scores, arguments, repair) {
  x <- scores$donors
  w <- scores$recipients
  if (arguments$match == "weighted") {
    f <- arguments[["fweighted"]] %||% 0.2
    chosen <- Hmisc::whichClosePW(x, w, f)
    far <- hmisc_beyond_all_donors(x, w, f, chosen)
    if (repair && length(far)) {
      note_departure("closest donor for far recipients")
      chosen[far] <- hmisc_closest(x, w[far])
    }
    return(list(donors = chosen, n_far = length(far)))
  }
  # A unit's rows can all lie nearest to one donor, whose residual would become the unit's effect.
  # So each looks again from that donor's score, with both sides slightly blurred.
  blurred <- function(score) score + stats::rnorm(length(score), 0, scores$blur)
  sorted <- sort(x)
  w <- blurred(sorted[1L + findInterval(w, (sorted[-1L] + sorted[-length(x)]) / 2)])
  k <- if (arguments$match == "kclosest") arguments[["kclosest"]] %||% 3L else 1L
  chosen <- if (k == 1L) hmisc_closest(blurred(x), w) else hmisc_one_of_closest(blurred(x), w, k)
  list(donors = chosen, n_far = 0L)
}

# With the same donors each time, the imputations are too alike where donors are few.
imputation_donor_pool <- function(y, weights = stats::rexp(length(y))) {
  sample.int(length(y), replace = TRUE, prob = weights)
}

# A recipient whose prediction lies beyond those of all donors in the `pool` moves on from its
# donor's value by that excess, and takes the observed value that is closest to where it lands.
# `predicted` are the scores by which that is judged. `y` is NULL for categories.
imputation_from_pool <- function(scores, pool, y, arguments, repair, predicted = scores) {
  ends <- range(predicted$donors[pool])
  excess <- predicted$recipients - pmin(pmax(predicted$recipients, ends[1L]), ends[2L])
  scores$donors <- scores$donors[pool]
  matched <- imputation_match(scores, arguments, repair)
  matched$donors <- pool[matched$donors]
  beyond <- which(excess != 0)
  if (length(beyond) && length(y)) {
    # Among ties, as counts have, the search would sort all donors again for each recipient.
    distinct <- which(!duplicated(y))
    landed <- y[matched$donors[beyond]] + excess[beyond]
    matched$donors[beyond] <- distinct[hmisc_closest(y[distinct], landed)]
  }
  matched
}
