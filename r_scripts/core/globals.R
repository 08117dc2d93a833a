# R serialises the global environment as a mere reference. So a model or function that leaves a
# workspace takes a copy of the script's objects that it names, and works in any other worker.

# A model's data is cut to the columns that it names, unless it `keeps_columns` for update().
with_globals <- function(value, keeps_columns = FALSE) {
  if (has_python_form(value) && !is.list(value) || is.data.frame(value)) {
    return(value)
  }
  if (is.list(value) && !is.object(value)) {
    value[] <- lapply(value, with_globals, keeps_columns)
    return(value)
  }
  taken <- list2env(list(copies = new.env(parent = globalenv()), codes = list(), scopes = list()))
  # A plot's layers, facets and scales hold their code deeper down.
  is_of_a_plot <- is_figure(value) || inherits(value, c("gg", "ggproto"))
  value <- rehome(value, taken, depth = if (is_of_a_plot) 6L else 3L)
  call <- stored_call(value)
  if (is.call(call)) rehome(call, taken, 0L)
  if (is.call(call) && !keeps_columns) drop_unused_columns(call[["data"]], taken)
  # Such as ranger's, which keeps its formula only as code.
  is_homeless <- is.call(call) && length(taken$copies) && is.null(recipe_of(value)) &&
    !length(script_scopes(model_home(value)))
  if (is_homeless) {
    nearest <- if (length(taken$scopes)) taken$scopes[[length(taken$scopes)]][[2L]]
    attr(value, "rbridge_globals") <- nearest %||% taken$copies
  }
  value
}

# Points every formula and function in `part` that lives in the global environment at the copies.
rehome <- function(part, taken, depth) {
  if (is.call(part)) {
    taken$codes <- c(taken$codes, list(part))
    copy_globals(all.names(part), taken)
  }
  if (is.function(part) && identical(environment(part), globalenv())) {
    taken$codes <- c(taken$codes, list(body(part)))
    copy_globals(setdiff(all.names(body(part)), names(formals(part))), taken)
    environment(part) <- taken$copies
  } else if (is.call(part) && is.environment(environment(part))) {
    environment(part) <- copied_scope(environment(part), taken)
  } else if (is.data.frame(part) && !is.null(attr(part, "terms"))) {
    for (name in c("terms", "formula")) attr(part, name) <- rehome(attr(part, name), taken, depth)
  } else if (typeof(part) == "list" && !is.data.frame(part) && depth > 0L) {
    parts <- lapply(unclass(part), identity)
    rehomed <- lapply(parts, rehome, taken, depth - 1L)
    # Some lists, such as xgboost's, serialise what their pointers hold. A new list would not.
    if (!identical(rehomed, parts)) {
      attributes(rehomed) <- attributes(part)
      part <- if (isS4(part)) asS4(rehomed) else rehomed
    }
  } else if (is.environment(part) && inherits(part, "ggproto") && depth > 0L) {
    part <- rehome_ggproto(part, taken, depth)
  } else if (typeof(part) %in% c("S4", "object") && depth > 0L) {
    for (slot in setdiff(names(attributes(part)), "S7_class")) {
      rehomed <- rehome(attr(part, slot, TRUE), taken, depth - 1L)
      # R would check a slot such as `dim` as if it were the attribute of that name.
      if (!identical(rehomed, attr(part, slot, TRUE))) attr(part, slot) <- rehomed
    }
  }
  part
}

# ggplot2 copies a scale by deriving from it. Only its own classes, which stay, add a class's name.
rehome_ggproto <- function(part, taken, depth) {
  parent_of <- function(one) {
    if (is.environment(one) && is.function(super <- get0("super", one, inherits = FALSE))) super()
  }
  fields <- as.list.environment(part, all.names = TRUE)
  fields <- lapply(fields, rehome, taken, depth - 1L)
  parent <- parent_of(part)
  if (!is.null(parent) && identical(class(parent), class(parent_of(parent)))) {
    fields$super <- as.function(list(call("(", rehome_ggproto(parent, taken, depth))), baseenv())
  }
  `attributes<-`(list2env(fields, parent = parent.env(part)), attributes(part))
}

# The environments from `env` up to the global one, such as those of the script's functions, or
# the small one that coxph puts around a formula. None if a package's lies between.
script_scopes <- function(env) {
  scopes <- list()
  while (is.environment(env) && !identical(env, globalenv())) {
    if (isNamespace(env) || identical(env, emptyenv()) || identical(env, baseenv())) {
      return(list())
    }
    scopes <- c(scopes, env)
    env <- parent.env(env)
  }
  scopes
}

# Each is copied once, so that a model's formulas go on sharing their variables.
copied_scope <- function(env, taken) {
  if (identical(env, globalenv())) {
    return(taken$copies)
  }
  for (pair in taken$scopes) {
    if (identical(pair[[1L]], env) || identical(pair[[2L]], env)) {
      return(pair[[2L]])
    }
  }
  if (identical(env, taken$copies) || !length(script_scopes(env))) {
    return(env)
  }
  parent <- copied_scope(parent.env(env), taken)
  # Not an argument that its function was never given.
  values <- lapply(stats::setNames(nm = setdiff(names(env), "...")), function(name) {
    attempt(list(get(name, env)))
  })
  copy <- list2env(lapply(Filter(length, values), `[[`, 1L), parent = parent)
  taken$scopes <- c(taken$scopes, list(list(env, copy)))
  copy
}

copy_globals <- function(names, taken) {
  # Every worker has the packages that our own code sees.
  default_packages <- parent.env(environment(copy_globals))
  for (name in setdiff(names, c("", "...", names(taken$copies)))) {
    found <- get0(name, globalenv())
    is_known <- exists(name, taken$copies, inherits = FALSE)
    if (!is_known && !identical(found, get0(name, default_packages)) && !is_stand_in(found)) {
      # Stored first, so that a function which calls itself ends the search.
      taken$copies[[name]] <- found
      taken$copies[[name]] <- rehome(found, taken, depth = 0L)
    }
  }
}

# Only where the frame is named as `data` and nowhere else, since code may read it by position.
drop_unused_columns <- function(code, taken) {
  name <- if (is.name(code)) as.character(code) else ""
  is_frame <- function(home) nzchar(name) && is.data.frame(home[[name]])
  homes <- Filter(is_frame, c(lapply(taken$scopes, `[[`, 2L), taken$copies))
  if (!length(homes)) {
    return()
  }
  codes <- unique(taken$codes)
  words <- unlist(lapply(codes, function(one) {
    if (is_formula(one) || !is.call(one)) {
      return(all.names(one))
    }
    if (identical(one[["data"]], code)) one[["data"]] <- NULL
    c(all.names(one), call_words(one))
  }))
  # Such as index = keys.
  texts <- Filter(is.character, as.list(taken$copies)[intersect(words, names(taken$copies))])
  words <- c(words, unlist(texts[lengths(texts) < 100L]))
  has_terms <- any(vapply(codes, inherits, NA, "terms"))
  if (name %in% words || "." %in% words && !has_terms || !any(vapply(codes, is_formula, NA))) {
    return()
  }
  for (home in homes) {
    data <- home[[name]]
    kept <- attributes(data)
    is_used <- names(data) %in% words
    kept[c("names", "row.names")] <- list(names(data)[is_used], .row_names_info(data, 0L))
    kept$.internal.selfref <- NULL
    home[[name]] <- `attributes<-`(.subset(data, is_used), kept)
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
