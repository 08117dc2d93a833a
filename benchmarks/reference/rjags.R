suppressPackageStartupMessages(library(rjags))
load.module("glm", quiet = TRUE)
patients <- survival::gbsg
data <- list(y = patients$status, x = cbind(patients[c("hormon", "meno", "grade", "nodes")], 1))

cases <- list(sample = function() {
  set.seed(1)
  inits <- lapply(sample.int(.Machine$integer.max, 2), function(seed) {
    list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = seed)
  })
  model <- jags.model(inputs[1L], data, inits, n.chains = 2, n.adapt = 100, quiet = TRUE)
  update(model, n.iter = 100)
  samples <- coda.samples(model, "b", n.iter = 1500)
  list(summary(samples), gelman.diag(samples), effectiveSize(samples))
})
