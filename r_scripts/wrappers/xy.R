# What glmnet and gbm share.

# Only R knows its collation order.
xy_sort_levels <- function(levels) {
  I(sort(levels))
}

# A copy of a package's function that finds `stand_ins` before the package's own functions.
# The package itself is left alone.
xy_rewired <- function(fun, stand_ins) {
  environment(fun) <- list2env(stand_ins, parent = environment(fun))
  fun
}

# What fit_model would attach to its fit, for a call that is carried out by another route.
xy_recipe <- function(fun, arguments, dots = list(), libraries = character(), steps = list(),
                      inputs = list(), show = quote(print(fit))) {
  package <- as.character(fun[[2L]])
  check_arguments(names(arguments), fun, dots)
  bound <- bind_arguments(arguments, asNamespace(package))
  list2env(inputs, bound$inputs)
  list(
    libraries = union(package, libraries), steps = steps, call = as.call(c(fun, bound$arguments)),
    show = show, inputs = bound$inputs, variables = ls(bound$inputs)
  )
}

# Evaluates the recipe's call with `stand_in` in place of its function.
xy_follow <- function(recipe, stand_in) {
  call <- recipe$call
  call[[1L]] <- call[[1L]][[3L]]
  name <- as.character(call[[1L]])
  assign(name, stand_in, recipe$inputs)
  on.exit(rm(list = name, envir = recipe$inputs))
  structure(eval(call, recipe$inputs), rbridge_recipe = recipe)
}
