# The files that a paper's code names as its output. A run then shows which of them it makes.

# A path has "*" for each part that only a run could tell. `helpers` are the paper's own functions.
paths_written <- function(statements, helpers) {
  found <- character()
  walk <- function(code, known, depth) {
    name <- called_name(code)
    parts <- given_parts(code)
    if (name == "function") {
      return(walk_function(code, NULL, known, depth))
    }
    if (name %in% c("<-", "=", "for") && is.name(parts[[1L]])) {
      path <- path_of(parts[[2L]], known)
      variable <- as.character(parts[[1L]])
      if (!identical(path, "*") || exists(variable, known)) known[[variable]] <- path
    }
    if (name %in% names(helpers)) {
      if (depth < 3L) walk_function(helpers[[name]], code, known, depth + 1L)
    } else {
      found <<- c(found, unlist(lapply(path_arguments(name, parts), path_of, known)))
    }
    for (part in Filter(is.call, parts)) walk(part, known, depth)
  }
  walk_function <- function(definition, call, known, depth) {
    inner <- new.env(parent = known)
    fun <- as.function(c(as.list(definition[[2L]]), list(NULL)))
    given <- if (length(call)) given_parts(attempt(match.call(fun, call)))
    defaults <- given_parts(as.call(c(quote(list), formals(fun))))
    for (name in names(formals(fun))) {
      inner[[name]] <- path_of(given[[name]] %||% defaults[[name]], known)
    }
    if (is.call(definition[[3L]])) walk(definition[[3L]], inner, depth)
  }
  known <- new.env(parent = emptyenv())
  has_text <- grepl("[\"']", vapply(statements, `[[`, "", "text"))
  for (i in seq_along(statements)) {
    one <- statements[[i]]
    may_name_path <- has_text[i] || length(known) && any(one$named$uses %in% names(known))
    if (may_name_path && is.call(one$code)) attempt(walk(one$code, known, 0L))
  }
  unique(grep("[.][[:alnum:]]{1,8}$", found, value = TRUE))
}

# The paths that start at here(), as in here("data", "d.csv") or file.path(here(), "data/d.csv").
paths_from_root <- function(statements) {
  walk <- function(code) {
    parts <- Filter(is.call, given_parts(code))
    is_joined <- called_name(code) %in% c("file.path", "path", "paste", "paste0", "str_c") &&
      length(parts) && called_name(parts[[1L]]) == "here"
    if (is_joined || called_name(code) == "here") path_of(code, emptyenv()) else lapply(parts, walk)
  }
  codes <- Filter(function(code) "here" %in% all.names(code), lapply(statements, `[[`, "code"))
  paths <- as.character(unlist(lapply(codes, function(code) attempt(walk(code)))))
  setdiff(sub("^[*]/", "", paths), "*")
}

given_parts <- function(call) {
  parts <- as.list(call)[-1L]
  parts[!vapply(parts, function(part) is.name(part) && !nzchar(part), NA)]
}

path_arguments <- function(name, parts) {
  labels <- names(parts) %||% character(length(parts))
  named <- parts[labels %in% c("file", "filename", "path", "con", "out", "to", "target", "outfile")]
  unnamed <- parts[!nzchar(labels)]
  printers <- c("cat", "print", "capture.output", "dput", "dump", "stargazer", "tab_model")
  if (name %in% c("file.copy", "file.rename", "writeLines")) {
    if (length(named)) named else utils::tail(unnamed, 1L)
  } else if (name %in% printers || grepl("^(tex|html|screen)reg$", name)) {
    named
  } else if (grepl("^(f?write|save|export|gtsave|sink$|file_out$)", name)) {
    if (length(named)) named else unnamed
  }
}

path_of <- function(code, known) {
  if (!is.call(code)) {
    value <- if (is.name(code)) get0(as.character(code), known) else code
    return(if (is.character(value)) value else "*")
  }
  parts <- given_parts(code)
  plain <- parts[!nzchar(names(parts) %||% character(length(parts)))]
  paths <- function() lapply(plain, path_of, known)
  joined <- function(sep) do.call(paste, c(paths(), sep = sep))
  found <- switch(called_name(code),
    file.path = ,
    here = ,
    path = joined("/"),
    paste0 = ,
    str_c = joined(""),
    paste = joined(if (is.character(parts$sep)) parts$sep else " "),
    c = unlist(paths()),
    sprintf = gsub("%[^[:alpha:]]*[[:alpha:]]", "*", paths()[[1L]]),
    glue = ,
    str_glue = gsub("[{][^}]*[}]", "*", joined("")),
    file = ,
    gzfile = ,
    file_out = ,
    `(` = if (length(parts)) path_of(parts[[1L]], known)
  )
  if (length(found)) found else "*"
}
