# From chains to coda's summaries, and to the script that repeats them.

# `chains` holds a matrix for each chain, and `settings` the arguments of rjags_run.
rjags_collect <- function(chains, labels, start, settings, inits, adapted) {
  # coda.samples leaves out the elements of an array that the model never defines.
  defined <- !Reduce(`|`, lapply(chains, function(chain) colSums(is.na(chain)) > 0))
  # 'beta' and 'beta[1]' may both be monitored.
  defined <- defined & !duplicated(labels)
  fit <- coda::mcmc.list(lapply(chains, function(chain) {
    colnames(chain) <- labels
    coda::mcmc(chain[, defined, drop = FALSE], start = start, thin = settings$thin)
  }))
  if (!adapted) {
    warning("Adaptation incomplete: the samplers are not tuned yet. Raise n_adapt.")
  }
  recipe <- rjags_recipe(settings, inits)
  call <- vapply(c(recipe$steps, recipe$call), deparse1, "")
  entries <- list(model = keep(with_recipe(fit, recipe)), call = paste(call, collapse = "; "))
  c(entries, rjags_diagnose(fit))
}

rjags_recipe <- function(settings, inits) {
  variables <- settings$variables
  named <- list(data = settings$data, inits = inits)
  if (sum(nchar(variables)) > 200L) {
    named$variables <- variables
    variables <- quote(variables)
  }
  steps <- c(
    lapply(settings$modules, function(name) call("load.module", name)),
    lapply(settings$disable_samplers, function(name) call("set.factory", name, "sampler", FALSE)),
    bquote(model <- jags.model(
      "model.bug", data, inits,
      n.chains = .(length(inits)), n.adapt = .(settings$n_adapt)
    )),
    if (settings$n_burn > 0L) bquote(update(model, n.iter = .(settings$n_burn)))
  )
  run <- list(n.iter = settings$n_iter, thin = settings$thin)
  show <- quote(print(summary(fit)))
  if (!is.null(settings$dic)) {
    dic <- as.call(c(quote(dic.samples), quote(model), run, type = settings$dic))
    show <- bquote(print(list(summary(fit), .(dic))))
  }
  if (length(variables) > 1L) variables <- as.call(c(quote(c), variables))
  arguments <- c(quote(model), variables, run)
  make_recipe(quote(coda.samples), arguments, list(), "rjags", steps, named, show)
}

rjags_adopt <- function(model) {
  if (!inherits(model, c("mcmc.list", "mcmc"))) {
    refuse("Expected what coda.samples returns, an 'mcmc.list', not ", quoted(class(model)), ".")
  }
  chains <- lapply(coda::as.mcmc.list(model), as.matrix)
  c(rjags_diagnose(chains), list(
    model = keep(model), chains = chains, start = stats::start(model), thin = coda::thin(model)
  ))
}

# What summary(), gelman.diag() and effectiveSize() say of a list of chains (draws x parameters).
rjags_parameters <- function(chains) {
  chains <- lapply(chains, as.matrix)
  n_draws <- nrow(chains[[1L]])
  pooled <- do.call(rbind, chains)
  by_chain <- function(measure) do.call(rbind, lapply(chains, apply, 2L, measure))
  spectrum <- by_chain(rjags_spectrum)
  sizes <- ifelse(spectrum == 0, 0, n_draws * by_chain(stats::var) / spectrum)
  quantiles <- t(apply(pooled, 2L, stats::quantile, c(0.025, 0.25, 0.5, 0.75, 0.975)))
  colnames(quantiles) <- c("q2.5", "q25", "q50", "q75", "q97.5")
  half <- seq_len(n_draws %/% 2L)
  halves <- c(
    lapply(chains, function(chain) chain[half, , drop = FALSE]),
    lapply(chains, function(chain) chain[n_draws - length(half) + half, , drop = FALSE])
  )
  data.frame(
    mean = apply(pooled, 2L, mean), sd = sqrt(apply(pooled, 2L, stats::var)), quantiles,
    r_hat = rjags_r_hat(chains), r_hat_split = rjags_r_hat(halves), ess = colSums(sizes),
    mcse = sqrt(apply(spectrum, 2L, mean) / nrow(pooled)), row.names = colnames(pooled)
  )
}

# coda takes a chain whose SD is under 1.5e-8 for a constant, with no Monte Carlo error. A power
# of two rescales it without rounding.
rjags_spectrum <- function(draws) {
  spread <- stats::sd(draws)
  if (!is.finite(spread) || spread == 0) {
    return(if (is.finite(spread)) 0 else NA_real_)
  }
  is_lost <- spread < 1e-6 && coda::spectrum0.ar(draws)$spec == 0
  unit <- if (is_lost && departs("tiny parameters rescaled")) 2^floor(log2(spread)) else 1
  unname(coda::spectrum0.ar(draws / unit)$spec) * unit^2
}

# On all the kept draws. gelman.diag forms every covariance, so it gets a few columns at a time.
rjags_r_hat <- function(chains) {
  columns <- seq_len(ncol(chains[[1L]]))
  if (length(chains) < 2L || nrow(chains[[1L]]) < 2L) {
    return(rep(NA_real_, length(columns)))
  }
  unlist(use.names = FALSE, lapply(split(columns, columns %/% 16L), function(block) {
    part <- lapply(chains, function(chain) coda::mcmc(chain[, block, drop = FALSE]))
    coda::gelman.diag(coda::mcmc.list(part), autoburnin = FALSE, multivariate = FALSE)$psrf[, 1L]
  }))
}

rjags_diagnose <- function(chains) {
  table <- rjags_parameters(chains)
  worst <- pmax(table$r_hat, table$r_hat_split, na.rm = TRUE)
  # Chains that are stuck, each at its own value, have no R-hat at all.
  worst[which(table$sd > 0 & table$ess == 0 & is.na(worst))] <- Inf
  converged <- !any(worst > 1.1, na.rm = TRUE)
  if (!converged) {
    warning(sprintf(
      paste(
        "The chains have not mixed: R-hat is above 1.1 for %d of %d parameters, and %.2f for %s.",
        "Look at .plot(), and raise n_burn and n_iter."
      ),
      sum(worst > 1.1, na.rm = TRUE), nrow(table), max(worst, na.rm = TRUE),
      rownames(table)[which.max(worst)]
    ))
  }
  largest <- if (all(is.na(worst))) NA_real_ else max(worst, na.rm = TRUE)
  list(parameters = table, max_r_hat = largest, converged = converged)
}

rjags_hpd <- function(model, level) {
  limits <- coda::HPDinterval(coda::mcmc(as.matrix(model)), level)
  data.frame(low = limits[, "lower"], high = limits[, "upper"], row.names = rownames(limits))
}

rjags_geweke <- function(model) {
  scores <- lapply(coda::as.mcmc.list(model), function(chain) coda::geweke.diag(chain)$z)
  data.frame(stats::setNames(scores, seq_along(scores)), row.names = names(scores[[1L]]))
}
