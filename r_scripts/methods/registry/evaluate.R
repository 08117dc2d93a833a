# Discrimination and calibration of predicted risks, from one sort.

registry_assess <- function(y, risk, bounded = FALSE) {
  by_risk <- order(risk)
  risk <- risk[by_risk]
  y <- y[by_risk]
  n <- length(y)

  # lowess's robustness steps take rare events for outliers and give zero everywhere.
  observed <- stats::lowess(risk, y, iter = 0)$y
  # lowess fits local lines, which run on past 0 and 1 where people are few.
  if (bounded && any(observed < 0 | observed > 1)) {
    note_departure("observed risk kept between 0 and 1")
    observed <- pmin(pmax(observed, 0), 1)
  }
  # Tied risks share one fitted value, so there is nothing left to interpolate.
  gap <- abs(risk - observed)
  gap_as_given <- numeric(n)
  gap_as_given[by_risk] <- gap

  # Cases and controls at or below each distinct risk. Doubles, as their products pass 2^31.
  ends <- if (is.unsorted(risk, strictly = TRUE)) c(which(diff(risk) > 0), n) else seq_len(n)
  cases <- cumsum(as.double(y))[ends]
  controls <- ends - cases
  with_cases <- unique(findInterval(which(y == 1) - 1L, ends) + 1L)
  below <- function(counts) ifelse(with_cases > 1L, counts[pmax(with_cases - 1L, 1L)], 0)
  concordant <- (cases[with_cases] - below(cases)) * (controls[with_cases] + below(controls)) / 2

  list(
    measures = c(
      auc = sum(concordant) / (cases[length(ends)] * controls[length(ends)]),
      emax = max(gap),
      ici = mean(gap_as_given)
    ),
    risk = risk, y = y, observed = observed, gap = gap,
    ends = ends, cases = cases, controls = controls
  )
}

# A step of the ROC curve tells how many in a range of risk had the event, so each step spans at
# least five people with it and five without. Returns the kept corners from the highest down.
registry_spaced_corners <- function(corners, cases, controls) {
  last <- length(cases)
  counts <- function(corner) c(cases[corner], controls[corner])
  kept <- last
  for (corner in rev(corners)) {
    if (all(counts(kept[length(kept)]) - counts(corner) >= 5, counts(corner) >= 5)) {
      kept <- c(kept, corner)
    }
  }
  kept
}

# The curves are given on grids, so that they stay small and hold nobody's own values.
registry_evaluate <- function(y, risk, upper_limits = NULL, bounded = FALSE) {
  fit <- registry_assess(y, risk, bounded)
  n <- length(y)
  share <- seq(0, 1, length.out = min(101, n %/% 10 + 2))
  lowest <- fit$risk[1]
  highest <- fit$risk[n]
  grid <- c(lowest + share * (highest - lowest), fit$risk[1 + round(share * (n - 1))])
  grid <- sort(unique(signif(grid, 3)))
  left <- pmax(findInterval(grid, fit$risk), 1L)
  right <- pmin(left + 1L, n)
  width <- fit$risk[right] - fit$risk[left]
  along <- ifelse(width > 0, pmax(grid - fit$risk[left], 0) / width, 0)

  if (is.null(upper_limits)) upper_limits <- unique(c(grid[grid >= lowest], 1))
  within <- findInterval(upper_limits, fit$risk)

  last <- length(fit$ends)
  corners <- c(
    findInterval(share * fit$cases[last], fit$cases),
    findInterval(share * fit$controls[last], fit$controls)
  )
  corners <- registry_spaced_corners(sort(unique(corners[corners > 0])), fit$cases, fit$controls)

  tenths <- unique(findInterval(fit$risk[ceiling(n * (1:10) / 10)], fit$risk))
  starts <- c(0L, utils::head(tenths, -1L)) + 1L
  tenth_means <- function(values) mapply(function(a, b) mean(values[a:b]), starts, tenths)

  c(as.list(fit$measures), list(
    calibration = data.frame(
      risk = grid,
      observed = fit$observed[left] + along * (fit$observed[right] - fit$observed[left])
    ),
    emax_curve = data.frame(
      b = upper_limits, emax = cummax(fit$gap)[replace(within, within == 0L, NA)]
    ),
    roc = data.frame(
      false_positive_rate = c(1 - fit$controls[corners] / fit$controls[last], 1),
      true_positive_rate = c(1 - fit$cases[corners] / fit$cases[last], 1)
    ),
    groups = data.frame(
      n = tenths - starts + 1L, risk = tenth_means(fit$risk), observed = tenth_means(fit$y)
    )
  ))
}
