# The paper's bootstrap as a serial loop over mgcv::gamm.

source(inputs[1L])
data <- read.csv(inputs[2L])
group <- match(data$Gender, c("Male", "Female"))
x <- sapply(data[c("MVPA", "ASTP")], clip_and_scale)
z <- as.matrix(data[inputs[-(1:3)]])
loadNamespace("mgcv")

cases <- list(bootstrap = function() {
  set.seed(4428967)
  for (replicate in seq_len(as.integer(inputs[3L]))) {
    rows <- resample(group)
    gamm_loop(data$yr9_mort[rows], x[rows, ], z[rows, , drop = FALSE], group[rows])
  }
})
