# Python's spelling of an argument's name: `na_rm` for `na.rm`, and `lambda_` for `lambda`.
# What R's `...` would swallow is refused.

# `subjects` are the values on which `fun` dispatches. With `takes_data`, a name in `...` may be
# the caller's own, as in list(my_name = 1).
by_r_names <- function(arguments, title, fun, subjects = list(), takes_data = FALSE) {
  own <- formal_names(fun)
  others <- setdiff(names(arguments), c(own, ""))
  if (!length(others)) {
    return(arguments)
  }
  takers <- c(fun, methods_for(title, fun, subjects))
  known <- unlist(lapply(takers, formal_names))
  others <- setdiff(others, known)
  further <- if (length(others) && "..." %in% own) {
    # Such as the FUN of sapply.
    given <- lapply(if (takes_data) arguments, function(value) {
      one <- as_function(value)
      name <- if (is.character(value)) value else if (is.language(value)) rev(all.names(value))[1L]
      if (is.function(one)) c(one, if (is.character(name) && !is.na(name)) methods_for(name, one))
    })
    follow_dots(c(takers, unlist(given)))
  }
  for (name in others) {
    spelt <- spelt_like(name, known) %||% spelt_like(name, further$known)
    if (is.null(spelt) && isTRUE(further$is_open) && !takes_data) {
      spelt <- spelt_like(name, c(further$mentioned, package_arguments(takers)))
    }
    if (is.null(spelt)) {
      is_start <- any(startsWith(c(known, further$known), name))
      is_lost <- !is.null(further) && !(further$is_open && takes_data) && !is_start
      by_case <- !takes_data && tolower(dotted(name)) %in% tolower(known)
      if (is_lost || by_case) {
        options <- setdiff(c(known, further$known), "...")
        advice <- formula_advice(subjects) %||% hint(name, options)
        guard(title, " has no argument ", quoted(name), ".", advice)
      }
    } else if (spelt != name && spelt %in% names(arguments)) {
      refuse(quoted(spelt), " is given twice, also as ", quoted(name), ".")
    } else {
      names(arguments)[names(arguments) == name] <- spelt
    }
  }
  arguments
}

# Text does not reach a function's method for formulas, which has arguments of its own.
formula_advice <- function(subjects) {
  has_tilde <- function(one) is.character(one) && length(one) == 1L && grepl("~", one, fixed = TRUE)
  if (any(vapply(subjects, has_tilde, NA))) ' Pass a formula as rb.RCode("y ~ x"), and not as text.'
}

dotted <- function(names) {
  chartr("_", ".", sub("_$", "", names))
}

# A last underscore may stand for a dot, as in `scale.`, or only set a keyword of Python's apart.
spelt_like <- function(name, known) {
  exact <- intersect(c(name, chartr("_", ".", name)), known)
  if (length(exact)) exact[1L] else Find(nzchar, known[dotted(known) == dotted(name)])
}

formal_names <- function(fun) {
  shape <- if (is.primitive(fun)) args(fun) else fun
  # Its help page alone has these.
  if (identical(fun, rep)) shape <- function(x, ..., times, length.out, each) NULL # nolint
  if (is.function(shape)) names(formals(shape))
}

as_function <- function(value) {
  if (is.character(value) && length(value) == 1L && nzchar(value) && nchar(value) < 100L) {
    return(get0(value, globalenv(), "function"))
  }
  is_named <- is.name(value) || is.call(value) && deparse1(value[[1L]]) %in% c("::", "function")
  if (is_named) attempt(eval(value, globalenv())) else value
}

# The methods that a call of `fun` can reach. Without `subjects`, all that it has.
methods_for <- function(name, fun, subjects = list()) {
  classes <- unlist(lapply(subjects, function(one) {
    if (is_formula(one)) "formula" else c(classes_of(one), mode(one))
  }))
  if (methods::is(fun, "genericFunction")) {
    found <- as.list(attempt(methods::findMethods(fun)))
    is_reached <- function(method) !length(classes) || any(method@defined %in% c(classes, "ANY"))
    found <- lapply(Filter(isS4, found), function(one) if (is_reached(one)) inner_method(one))
    default <- fun@default
    return(c(unlist(found), if (is.function(default)) methods_for(name, default@.Data, subjects)))
  }
  if (!is.primitive(fun) && !"UseMethod" %in% all.names(body(fun))) {
    return(list())
  }
  home <- environment(fun) %||% baseenv()
  table <- topenv(home)[[".__S3MethodsTable__."]] %||% emptyenv()
  names <- if (length(classes)) {
    paste(name, c(classes, "default"), sep = ".")
  } else {
    listed <- union(names(table), names(home))
    listed[startsWith(listed, paste0(name, "."))]
  }
  unlist(lapply(unique(names), function(one) {
    get0(one, table, "function", FALSE) %||% get0(one, home, "function")
  }))
}

# An S4 method with arguments of its own has them in a function `.local`.
inner_method <- function(method) {
  first <- if (is.call(body(method)) && length(body(method)) > 1L) body(method)[[2L]]
  is_local <- is.call(first) && length(first) == 3L && identical(first[[2L]], quote(.local))
  if (is_local) eval(first[[3L]], environment(method)) else method@.Data
}

# The arguments of the functions to which `...` is handed on. It `is_open` if one of them reads it
# as a whole, or cannot be found, and may then take any name that is `mentioned` in their code.
follow_dots <- function(functions, depth = 3L) {
  found <- list(known = character(), mentioned = character(), is_open = FALSE)
  seen <- character()
  # Other packages' methods are not followed, or the answer would depend on what has been loaded.
  home_of <- function(fun) environmentName(topenv(environment(fun) %||% baseenv()))
  homes <- c("base", "stats", "utils", "graphics", vapply(functions, home_of, ""))
  while (length(functions)) {
    found$known <- union(found$known, unlist(lapply(functions, formal_names)))
    functions <- Filter(function(fun) "..." %in% formal_names(fun), functions)
    following <- list()
    for (fun in functions) {
      # With its defaults, such as control = list(...).
      code <- if (!is.primitive(fun)) c(Filter(is.call, formals(fun)), body(fun))
      code <- as.call(c(quote(`{`), code))
      symbols <- all.names(code)
      found$mentioned <- union(found$mentioned, symbols)
      found$is_open <- found$is_open || reads_dots(fun, symbols)
      for (head in if ("..." %in% symbols) dots_takers(code)) {
        title <- rev(all.names(head))[1L]
        if (title %in% c(seen, "NextMethod", "UseMethod", "standardGeneric", "chkDots")) next
        seen <- c(seen, title)
        taker <- if (is.name(head)) get0(title, environment(fun), "function") else as_function(head)
        is_found <- is.function(taker) && !title %in% formal_names(fun) && depth > 0L
        # Such as c(...) and paste(...), whose own arguments are not the caller's.
        is_reader <- is_found && identical(formal_names(taker)[1L], "...") && is.primitive(taker)
        found$is_open <- found$is_open || !is_found || is_reader
        if (is_found && !is_reader) {
          methods <- methods_for(title, taker)
          found$known <- union(found$known, unlist(lapply(methods, formal_names)))
          own <- Filter(function(one) home_of(one) %in% c(homes, home_of(taker)), methods)
          following <- c(following, taker, own)
        }
      }
    }
    functions <- following
    depth <- depth - 1L
  }
  found
}

reads_dots <- function(fun, symbols) {
  if (is.primitive(fun)) {
    # sum(x, skip = TRUE) would add 1.
    return(!"na.rm" %in% formal_names(fun))
  }
  readers <- c("sys.call", "...elt", "..1", ".Call", ".External", ".External2")
  has_code <- function(code) any(grepl(code, deparse(body(fun)), fixed = TRUE))
  formal_names(fun)[1L] == "..." || any(readers %in% symbols) ||
    all(c(".Internal", "FUN") %in% symbols) ||
    "environment" %in% symbols && has_code("environment()") ||
    "match.call" %in% symbols && !has_code("$... <- ")
}

# The functions in `code` that are called with `...`.
dots_takers <- function(code) {
  if (!is.call(code) || !"..." %in% all.names(code)) {
    return(list())
  }
  parts <- as.list(code)
  is_taker <- any(vapply(parts[-1L], identical, NA, quote(...)))
  c(if (is_taker) parts[1L], do.call(c, lapply(Filter(is.call, parts), dots_takers)))
}

# Those of all functions of these functions' packages, to which they may pass a call on.
package_arguments <- function(functions) {
  homes <- unique(lapply(functions, function(fun) topenv(environment(fun) %||% baseenv())))
  of_home <- function(home) lapply(Filter(is.function, as.list(home)), formal_names)
  fitters <- c(stats::glm, stats::glm.control, stats::model.frame.default, stats::optim)
  texts <- function(code) {
    if (is.character(code)) code else if (is.call(code)) unlist(lapply(as.list(code), texts))
  }
  quoted_names <- lapply(Filter(Negate(is.primitive), functions), function(fun) texts(body(fun)))
  fitters <- c(fitters, unlist(lapply(Filter(Negate(is.primitive), functions), function(fun) {
    lapply(qualified_names(body(fun)), as_function)
  })))
  settings <- lapply(Filter(Negate(is.primitive), functions), control_settings)
  unique(unlist(c(lapply(homes, of_home), lapply(fitters, formal_names), quoted_names, settings)))
}

# With `control = list(...)`, the names in the lists of the functions that `control` may reach.
control_settings <- function(fun) {
  named_in_lists <- function(code) {
    inner <- unlist(lapply(Filter(is.call, as.list(code)), named_in_lists))
    c(if (identical(code[[1L]], quote(list))) names(code), inner)
  }
  takers_in <- function(fun) {
    called <- lapply(unique(all.names(body(fun))), get0, environment(fun), "function")
    Filter(function(one) "control" %in% formal_names(one) && is.call(body(one)), called)
  }
  if (identical(formals(fun)[["control"]], quote(list(...)))) {
    takers <- c(takers_in(fun), unlist(lapply(takers_in(fun), takers_in)))
    setdiff(unlist(lapply(lapply(takers, body), named_in_lists)), "")
  }
}

# What do.call is given from another package, as in do.call(cmprsk::crr, arguments).
qualified_names <- function(code) {
  if (!is.call(code)) {
    return(NULL)
  }
  is_given <- identical(code[[1L]], quote(do.call)) && "::" %in% all.names(code[2L])
  inner <- unlist(lapply(Filter(is.call, as.list(code)), qualified_names))
  c(if (is_given) list(code[[2L]]), inner)
}
