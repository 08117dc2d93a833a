# Folds and resamples that follow a survey's design. `sample` has the columns y, weight, stratum
# and psu.

# Each row's PSU, numbered across the strata.
risk_psus <- function(sample) {
  labels <- paste(sample$stratum, sample$psu)
  match(labels, unique(labels))
}

risk_psus_by_stratum <- function(sample, psu) {
  unname(split(seq_len(max(psu)), sample$stratum[!duplicated(psu)]))
}

risk_shuffle <- function(values) {
  values[sample.int(length(values))]
}

# The fold of each row. No fold gets a second PSU of a stratum before each has one. Within that
# rule a PSU goes where it fills a gap, and else where events are fewest, or non-events if it has
# no event.
risk_design_folds <- function(sample, n_folds) {
  note_departure("folds and resamples of whole PSUs")
  psu <- risk_psus(sample)
  counts <- rowsum(cbind(sample$y, 1 - sample$y), psu)
  held <- matrix(0, n_folds, 2)
  fold <- integer(nrow(counts))
  for (units in risk_shuffle(risk_psus_by_stratum(sample, psu))) {
    units <- risk_shuffle(units)
    free <- integer()
    for (unit in units[order(counts[units, 1] == 0)]) {
      if (!length(free)) free <- sample.int(n_folds)
      fills <- (held[free, , drop = FALSE] == 0) %*% (counts[unit, ] > 0)
      k <- free[order(-fills, held[free, if (counts[unit, 1] > 0) 1 else 2])[1]]
      fold[unit] <- k
      held[k, ] <- held[k, ] + counts[unit, ]
      free <- free[free != k]
    }
  }
  if (any(held == 0)) {
    refuse(
      "Each of ", n_folds, " folds needs an event and a non-event, but of ", nrow(counts),
      " PSUs, which stay whole, ", sum(counts[, 1] > 0), " have events and ", sum(counts[, 2] > 0),
      " non-events. Lower n_folds, and give strata if the PSUs are numbered within them."
    )
  }
  fold[psu]
}

# The `rows` of a resample, and weights under which they, or else the rows that it leaves out,
# stand for their whole stratum. A stratum of n PSUs gets n - 1 draws: with n draws, the usual two
# PSUs would show only half of their variance.
risk_design_resample <- function(sample) {
  note_departure("folds and resamples of whole PSUs")
  psu <- risk_psus(sample)
  times <- inflation <- numeric(max(psu))
  for (units in risk_psus_by_stratum(sample, psu)) {
    n <- length(units)
    drawn <- tabulate(sample.int(n, n - 1, replace = TRUE), n)
    times[units] <- drawn
    inflation[units] <- n / ifelse(drawn > 0, n - 1, sum(drawn == 0))
  }
  list(rows = rep(seq_along(psu), times[psu]), weight = sample$weight * inflation[psu])
}
