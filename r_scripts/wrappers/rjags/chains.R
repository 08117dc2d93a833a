# Running JAGS: jags.model, adapt, update and coda.samples, in steps that can report progress.

# Each chain's initial values, with its generator. JAGS ignores set.seed, and seeds itself from
# the clock unless a chain has both a generator's name and a seed.
rjags_inits <- function(n_chains, inits = NULL) {
  seeds <- sample.int(.Machine$integer.max, n_chains)
  make <- if (is.language(inits)) eval(inits, asNamespace("stats"))
  if (is.language(inits) && !is.function(make)) {
    refuse("inits as R code must be a function, such as 'function() list(mu = rnorm(1))'.")
  }
  chains <- lapply(seq_len(n_chains), function(chain) {
    values <- if (is.null(make)) {
      inits[[chain]]
    } else if ("chain" %in% names(formals(make))) {
      make(chain = chain)
    } else {
      make()
    }
    values <- as.list(values)
    values$.RNG.name <- values[[".RNG.name"]] %||% "base::Mersenne-Twister"
    if (is.null(values[[".RNG.state"]])) {
      values$.RNG.seed <- values[[".RNG.seed"]] %||% seeds[chain]
    }
    values
  })
  if (anyDuplicated(chains)) {
    guard(
      "Chain ", anyDuplicated(chains), " has the same inits and '.RNG.seed' as an earlier one, so ",
      "it would be a copy and R-hat would mean nothing. Give each its own seed, or leave it out."
    )
  }
  chains
}

# Opaque, so that an array of one element keeps its shape on the way to its task.
rjags_kept_inits <- function(n_chains, inits) {
  chains <- rjags_inits(n_chains, inits)
  values <- lapply(chains, function(chain) chain[!startsWith(names(chain), ".RNG.")])
  list(chains = lapply(chains, keep), are_alike = length(unique(values)) == 1L)
}

# Runs the chains of one model: one for each entry of `inits`.
#   keep_adapting: go on adapting through the burn-in, as rjags does with all of a model's chains
#                  when any one of them has not finished.
#   unless_tied:   return NULL at once if the model's chains would depend on its first one.
rjags_run <- function(model, data, inits, variables, n_iter, n_adapt = 1000L, n_burn = 0L,
                      thin = 1L, modules = NULL, disable_samplers = NULL, dic = NULL,
                      keep_adapting = FALSE, unless_tied = FALSE) {
  on.exit(rjags_configure())
  rjags_configure(modules, disable_samplers)
  n_iter <- n_iter - n_iter %% thin
  in_steps <- rjags_stepper(as.double(n_adapt) + n_burn + n_iter * (1 + !is.null(dic)))
  rjags_explaining(model, data, {
    # Not every model has a DIC. A throwaway copy finds that out before the long run.
    if (!is.null(dic)) {
      rjags_dic(rjags_compile(model, data, inits), 1L, 1L, dic)
    }
    jags <- rjags_compile(model, data, inits)
    rjags_check_variables(variables, c(stats::variable.names(jags), rjags_virtual(modules)))
    samplers <- rjags_samplers(jags)
    if (unless_tied && rjags_is_tied(samplers$sampler)) {
      return(NULL)
    }
    in_steps(n_adapt, function(n) rjags::adapt(jags, n))
    adapted <- n_adapt == 0L || rjags::adapt(jags, 0L)
    if (n_adapt > 0L && adapted && !keep_adapting) {
      rjags::adapt(jags, 0L, end.adaptation = TRUE)
    }
    # The argument is n.iter. Any other name vanishes in `...`, and one iteration is run.
    in_steps(n_burn, function(n) stats::update(jags, n.iter = n))
    start <- jags$iter() + thin
    pieces <- in_steps(n_iter, multiple = thin, function(n) {
      rjags::coda.samples(jags, variables, n, thin, na.rm = FALSE)
    })
    run <- list(
      chains = lapply(seq_along(inits), function(chain) {
        do.call(rbind, lapply(pieces, function(piece) unclass(piece[[chain]])))
      }),
      start = start, adapted = adapted, state = jags$state(internal = TRUE), samplers = samplers
    )
    c(run, list(
      dic = if (!is.null(dic)) rjags_dic(jags, n_iter, thin, dic),
      shapes = rjags_shapes(jags, variables), jags_version = as.character(rjags::jags.version())
    ))
  })
}

rjags_compile <- function(model, data, inits) {
  text <- textConnection(model)
  on.exit(close(text))
  rjags::jags.model(text, data, inits, n.chains = length(inits), n.adapt = 0L, quiet = TRUE)
}

# A loaded module changes the samplers for the rest of the process, as does set.factory. Without
# arguments this goes back to how rjags starts.
rjags_configure <- function(modules = NULL, disable_samplers = NULL) {
  for (name in setdiff(rjags::list.modules(), c("basemod", "bugs"))) {
    rjags::unload.module(name, quiet = TRUE)
  }
  installed <- tools::file_path_sans_ext(list.files(getOption("jags.moddir")))
  for (name in modules) {
    if (!name %in% installed) {
      refuse("JAGS has no module ", quoted(name), ". It has ", quoted(unique(installed)), ".")
    }
    rjags::load.module(name, quiet = TRUE)
  }
  factories <- rjags::list.factories("sampler")$factory
  for (name in setdiff(disable_samplers, factories)) {
    refuse("The loaded modules have no sampler ", quoted(name), ", only ", quoted(factories), ".")
  }
  for (name in factories) {
    rjags::set.factory(name, "sampler", !name %in% disable_samplers)
  }
}

# One update() can report nothing until it ends, so it is cut into steps of about a second. Where
# the cuts fall changes no draw.
rjags_stepper <- function(total) {
  done <- 0
  size <- 10
  function(n, advance, multiple = 1L) {
    values <- list()
    end <- done + n
    while (done < end) {
      step <- min(multiple * ceiling(size / multiple), end - done)
      seconds <- system.time(values <- c(values, list(advance(step))), gcFirst = FALSE)[["elapsed"]]
      size <<- min(step / max(seconds, 1e-3), 20 * size, 1e6)
      done <<- done + step
      report_progress(done, total, "JAGS")
    }
    values
  }
}

rjags_virtual <- function(modules) {
  if ("dic" %in% modules) "deviance"
}

# rjags would only warn, and only after the burn-in.
rjags_check_variables <- function(variables, known) {
  for (name in setdiff(sub("\\[.*", "", variables), known)) {
    guard("The model has no variable ", quoted(name), ".", hint(name, known))
  }
}

# Evaluates `work`, and turns JAGS's complaints into refusals that show the model's line.
rjags_explaining <- function(model, data, work) {
  explain <- function(condition) {
    message <- trimws(gsub("\n+", "\n", conditionMessage(condition)))
    if (grepl("SimpleRange::contains", message, fixed = TRUE)) {
      refuse("A part named in `variables` has another number of indices than its array.")
    }
    number <- as.integer(regmatches(message, regexec("on line ([0-9]+)", message))[[1L]][2L])
    lines <- strsplit(model, "\n", fixed = TRUE)[[1L]]
    # A parser notices a missing bracket on the next line, so the one before is shown too.
    shown <- intersect(min(number, length(lines)) - 1:0, seq_along(lines))
    words <- unlist(strsplit(c(message, lines[utils::tail(shown, 1L)]), "[^[:alnum:]._]+"))
    sizes <- vapply(intersect(words, names(data)), function(name) {
      size <- dim(data[[name]]) %||% length(data[[name]])
      if (prod(size) == 1L) paste("=", data[[name]]) else paste("has size", toString(size))
    }, "")
    refuse(paste(collapse = "\n", c(
      paste("JAGS:", message), sprintf("%4d | %s", shown, lines[shown]),
      if (length(sizes)) paste0("In data, ", paste(names(sizes), sizes, collapse = "; "), ".")
    )))
  }
  withCallingHandlers(work,
    error = function(error) if (!inherits(error, "rbridge_input_error")) explain(error),
    warning = function(warning) {
      message <- conditionMessage(warning)
      if (grepl("^Failed to set|ERROR:", message) && !is_original()) {
        explain(warning)
      }
      # A chain that runs alone is always chain 1.
      if (grepl("^Unused initial .* in chain", message)) {
        warning(sub(" in chain [0-9]+$", ": the model lacks it.", message), call. = FALSE)
        invokeRestart("muffleWarning")
      }
    }
  )
}

rjags_samplers <- function(jags) {
  nodes <- rjags::list.samplers(jags)
  table <- data.frame(
    variable = sub("\\[.*", "", as.character(unlist(nodes))),
    sampler = rep(as.character(names(nodes)), lengths(nodes)), stringsAsFactors = FALSE
  )
  data.frame(unique(table), row.names = NULL)
}

# Some samplers, such as the conjugate normal and gamma, work out their coefficients once, at the
# first chain's initial values. The rounding of that reaches the last bits of every chain.
rjags_is_tied <- function(samplers) {
  !all(grepl("^base::|^glm::|Slicer$|Metropolis$|Conjugate(Beta|Dirichlet|Wishart)$", samplers))
}

rjags_dic <- function(jags, n_iter, thin, type) {
  dic <- rjags::dic.samples(jags, n_iter, thin, type)
  deviance <- sum(dic$deviance)
  penalty <- sum(dic$penalty)
  list(type = type, mean_deviance = deviance, penalty = penalty, value = deviance + penalty)
}

# The whole size of each array of which only a part is monitored. It costs one more iteration.
rjags_shapes <- function(jags, variables) {
  partial <- unique(sub("\\[.*", "", grep("[", variables, fixed = TRUE, value = TRUE)))
  if (length(partial)) {
    lapply(rjags::jags.samples(jags, partial, 1L), function(one) {
      as.list(unname(utils::head(dim(one), -2L)))
    })
  }
}
