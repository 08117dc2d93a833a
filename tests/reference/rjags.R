# rjags as its manual uses it: all the chains in one model, and one call for each stage.
# The models are the .bug files in the folder that `inputs` names.

suppressPackageStartupMessages(library(rjags))

run <- function(name, data, variables, n_iter, n_chains, seed, n_adapt = 1000, n_burn = 0,
                thin = 1, inits = function(chain) list(), dic = NULL) {
  set.seed(seed)
  seeds <- sample.int(.Machine$integer.max, n_chains)
  starts <- lapply(seq_len(n_chains), function(chain) {
    modifyList(list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = seeds[chain]), inits(chain))
  })
  file <- file.path(inputs[1], paste0(name, ".bug"))
  model <- suppressWarnings(jags.model(file, data, starts, n_chains, n_adapt, quiet = TRUE))
  if (n_burn) update(model, n.iter = n_burn)
  samples <- coda.samples(model, variables, n_iter, thin = thin)
  overview <- summary(samples)
  r_hat <- if (n_chains > 1) gelman.diag(samples, autoburnin = FALSE, multivariate = FALSE)$psrf
  penalised <- if (!is.null(dic)) dic.samples(model, n_iter, thin, dic)
  list(
    draws = as.matrix(samples), start = start(samples),
    summary = cbind(overview$statistics[, -3], overview$quantiles, effectiveSize(samples)),
    r_hat = r_hat[, 1], dic = c(sum(penalised$deviance), sum(penalised$penalty)),
    hpd = HPDinterval(mcmc(as.matrix(samples)), 0.9)[, ], geweke = geweke.diag(samples[[1]])$z
  )
}

sprays <- list(count = InsectSprays$count, spray = as.integer(InsectSprays$spray))
engines <- list(manual = mtcars$am, x = cbind(1, mtcars$wt - 3, mtcars$qsec - 18))
trees <- list(girth = matrix(Orange$circumference, 5, byrow = TRUE), age = Orange$age[1:7] / 365)
air <- list(ozone = log(airquality$Ozone), temp = airquality$Temp - 78)

cases <- list(
  line = run("line", cars, c("b", "sigma"), 400, 2, 1, n_burn = 200, dic = "pD"),
  thinned = run("line", cars, c("b", "mu[2:4]"), 1003, 3, 2, n_burn = 150, thin = 7),
  own_generators = run("line", cars, "b", 200, 2, 3, inits = function(chain) {
    list(sigma = 10 * chain, .RNG.name = "base::Wichmann-Hill", .RNG.seed = chain)
  }),
  drawn_inits = run("line", cars, "b", 200, 2, 4, inits = function(chain) list(b = rnorm(2))),
  one_chain_untuned = run("line", cars, c("b", "sigma"), 200, 1, 5, n_adapt = 0, n_burn = 100),
  groups = run("groups", sprays, c("rate", "shape"), 300, 2, 6, dic = "popt"),
  missing_outcomes = run("air", air, c("ozone[5]", "slope"), 200, 2, 7, n_burn = 50),
  matrix = run("trees", trees, c("line", "change"), 200, 2, 8, n_burn = 100),
  partly_adapted = run("metropolis", sprays[1], c("shape", "scale"), 200, 4, 9, 300, n_burn = 100)
)
load.module("glm", quiet = TRUE)
cases$glm_module <- run("logistic", engines, "b", 200, 2, 10, n_burn = 50)
cases$dispersed <- run("logistic", engines, "b", 200, 2, 10, n_burn = 50, inits = function(chain) {
  list(b = chain * c(0.1, -0.7, 0.3))
})
set.factory("glm::Holmes-Held", "sampler", FALSE)
cases$without_a_sampler <- run("logistic", engines, "b", 200, 2, 10, n_burn = 50)
unload.module("glm", quiet = TRUE)
load.module("dic", quiet = TRUE)
cases$deviance <- run("logistic", engines, c("b", "deviance"), 200, 2, 10, n_burn = 50)
emit(cases)
