# The sorted searches in inputs[1] beside Hmisc's scans, on donors that tie in every way.

source(inputs[1L])

after_seed <- function(seed, donors) {
  set.seed(seed)
  c(donors, runif(1))
}

cases <- lapply(1:150, function(seed) {
  set.seed(seed)
  x <- round(rnorm(sample(4:40, 1)), sample(0:3, 1))
  # From 1e17, the distances to all donors round to the same double.
  w <- c(round(rnorm(8), 2), x[1], mean(x[1:2]), 1e17, -1e17)
  k <- sample(4, 1)
  data.frame(
    ours = c(hmisc_closest(x, w), after_seed(seed, hmisc_one_of_closest(x, w, k))),
    stock = c(Hmisc::whichClosest(x, w), after_seed(seed, Hmisc::whichClosek(x, w, k)))
  )
})
emit(as.list(do.call(rbind, cases)))
