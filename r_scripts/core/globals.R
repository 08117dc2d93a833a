# R serialises the global environment as a mere reference. So a model or function that leaves a
# workspace takes a copy of the script's objects that it names, and works in any other worker.

with_globals <- function(value) {
  if (has_python_form(value) && !is.list(value) || is.data.frame(value)) {
    return(value)
  }
  if (is.list(value) && !is.object(value)) {
    value[] <- lapply(value, with_globals)
    return(value)
  }
  rehome(value, new.env(parent = globalenv()), depth = 3L)
}

# Points every formula and function in `part` that lives in the global environment at `copies`.
rehome <- function(part, copies, depth) {
  if (is.call(part)) {
    copy_globals(all.names(part), copies)
  }
  if ((is.function(part) || is.call(part)) && identical(environment(part), globalenv())) {
    if (is.function(part)) {
      copy_globals(setdiff(all.names(body(part)), names(formals(part))), copies)
    }
    environment(part) <- copies
  } else if (is.call(part) && is_below_global(environment(part))) {
    environment(part) <- list2env(as.list(environment(part), all.names = TRUE), parent = copies)
  } else if (is.data.frame(part) && !is.null(attr(part, "terms"))) {
    for (name in c("terms", "formula")) attr(part, name) <- rehome(attr(part, name), copies, depth)
  } else if (typeof(part) == "list" && !is.data.frame(part) && depth > 0L) {
    rehomed <- lapply(unclass(part), rehome, copies, depth - 1L)
    attributes(rehomed) <- attributes(part)
    part <- if (isS4(part)) asS4(rehomed) else rehomed
  } else if (typeof(part) == "S4" && depth > 0L) {
    for (slot in names(attributes(part))) {
      attr(part, slot) <- rehome(attr(part, slot), copies, depth - 1L)
    }
  }
  part
}

# coxph puts a small environment of its own between a formula and the global one.
is_below_global <- function(env) {
  is.environment(env) && !isNamespace(env) && identical(parent.env(env), globalenv())
}

copy_globals <- function(names, copies) {
  # Every worker has the packages that our own code sees.
  default_packages <- parent.env(environment(copy_globals))
  for (name in setdiff(names, c("", "..."))) {
    found <- get0(name, globalenv())
    is_known <- exists(name, copies, inherits = FALSE)
    is_ours <- identical(found, get0(name, default_packages)) || is_stand_in(found)
    if (!is_known && !is_ours) {
      # Stored first, so that a function which calls itself ends the search.
      copies[[name]] <- found
      copies[[name]] <- rehome(found, copies, depth = 0L)
    }
  }
}

# Such as the quit() that a script is given.
is_stand_in <- function(found) {
  home <- if (is.function(found)) environment(found)
  while (is.environment(home) && !nzchar(environmentName(home))) {
    if (identical(home, environment(is_stand_in))) {
      return(TRUE)
    }
    home <- parent.env(home)
  }
  FALSE
}
