# What a paper's code says, read without running it.

as_statement <- function(code, text, first = 0L) {
  list(code = code, text = text, first = first, named = attempt(names_in(code)))
}

# Authors work line by line, so a statement that R cannot parse has its `error`, and the rest go on.
statements_of <- function(lines, offset = 0L) {
  parsed <- tryCatch(parse(text = lines, keep.source = TRUE), error = conditionMessage)
  if (!is.character(parsed)) {
    if (length(parsed) > 500L) start_compiler()
    # Functions must not carry their source, as they would not under Rscript.
    codes <- as.list(parse(text = lines, keep.source = FALSE))
    places <- matrix(as.integer(unlist(attr(parsed, "srcref"))), 8L)
    named <- attempt(lapply(codes, names_in)) %||% lapply(codes, function(x) attempt(names_in(x)))
    texts <- texts_at(lines, attr(parsed, "srcref"), places)
    return(Map(list, code = codes, text = texts, first = places[7L, ] + offset, named = named))
  }
  parses <- function(n) !is.null(attempt(parse(text = lines[seq_len(n)], keep.source = FALSE)))
  bad <- suppressWarnings(as.integer(sub("^<text>:([0-9]+):.*", "\\1", parsed)))
  if (is.na(bad)) {
    # An error within a string, such as a lone backslash, gives no line.
    message_at <- function(n) tryCatch(parse(text = lines[seq_len(n)]), error = conditionMessage)
    bad <- Position(function(n) identical(message_at(n), parsed), seq_along(lines), nomatch = 1L)
  }
  bad <- min(bad, length(lines))
  good <- Find(parses, rev(seq_len(bad - 1L)), nomatch = 0L)
  # Its rest is what is indented below it, or within its brackets.
  bare <- gsub("\"[^\"]*\"|'[^']*'|#.*", "", lines)
  depth <- cumsum(nchar(gsub("[^[({]", "", bare)) - nchar(gsub("[^])}]", "", bare)))
  depth <- depth - c(0L, depth)[good + 1L]
  bad <- c(which(seq_along(lines) >= bad & depth <= 0L), bad)[1L]
  while (bad < length(lines) && grepl("^[[:space:]]+[^[:space:]]", lines[bad + 1L])) bad <- bad + 1L
  first <- c(which(seq_along(lines) > good & grepl("[^[:space:]]", bare)), good + 1L)[1L]
  text <- paste(lines[min(first, bad):bad], collapse = "\n")
  targets <- regmatches(text, gregexpr("[[:alpha:].][\\w.]*(?=\\S*\\s*<-)", text, perl = TRUE))
  named <- list(defines = targets[[1L]], is_function = FALSE)
  broken <- list(text = text, first = first + offset, error = parsed, named = named)
  c(
    statements_of(lines[seq_len(good)], offset), list(broken),
    if (bad < length(lines)) statements_of(lines[-seq_len(bad)], offset + bad)
  )
}

# as.character() is slow, and most statements lie within one line of plain letters.
texts_at <- function(lines, references, places) {
  own <- lines[places[7L, ]]
  is_plain <- places[7L, ] == places[8L, ] & !grepl("[^ -~]", own, useBytes = TRUE)
  texts <- character(length(own))
  texts[is_plain] <- substring(own[is_plain], places[2L, is_plain], places[4L, is_plain])
  texts[!is_plain] <- vapply(references[!is_plain], paste_lines, "")
  texts
}

paste_lines <- function(reference) {
  paste(as.character(reference), collapse = "\n")
}

called_name <- function(code) {
  head <- if (is.call(code)) code[[1L]]
  if (is.call(head) && as.character(head[[1L]])[1L] %in% c("::", ":::")) head <- head[[3L]]
  if (is.name(head) || is.character(head)) as.character(head) else ""
}

# The variable that `x`, `x$a[2]` or `names(x)` stands for.
root_name <- function(code) {
  while (is.call(code) && length(code) > 1L) code <- code[[2L]]
  if (is.name(code) || is.character(code)) as.character(code)
}

# The variables that a statement `uses` before it sets them, the functions that it `calls`, and the
# variables that it `defines`. Those that it `replaces` owe nothing to their earlier values.
names_in <- function(statement) {
  uses <- calls <- qualified <- defines <- own <- character()
  special <- c(
    "<-", "=", "<<-", "%<>%", ":=", "assign", "function", "for", "$", "@", "::", ":::", "library",
    "require"
  )
  define <- function(name, is_inside) {
    own <<- c(own, name)
    if (!is_inside) defines <<- c(defines, name)
  }
  walk <- function(code, is_inside) {
    if (is.name(code)) {
      if (!as.character(code) %in% own) uses <<- c(uses, as.character(code))
      return()
    }
    if (!is.call(code)) {
      return()
    }
    all_names <- all.names(code)
    if (all(match(all_names, special, 0L) == 0L)) {
      # In plain calls, R's own lists will do.
      is_new <- match(all_names, own, 0L) == 0L
      is_variable <- match(all_names, all.vars(code), 0L) > 0L
      uses <<- c(uses, all_names[is_new & is_variable])
      calls <<- c(calls, all_names[is_new & !is_variable])
      return()
    }
    name <- called_name(code)
    parts <- as.vector(code, "list")[-1L]
    if (name %in% c("<-", "=", "<<-", "%<>%", "assign") && length(parts) > 1L) {
      walk(parts[[2L]], is_inside)
      if (is.call(parts[[1L]]) || name %in% c("%<>%", "assign")) walk(parts[[1L]], is_inside)
      if (name == "assign") calls <<- c(calls, name)
      is_named <- name != "assign" || is.character(parts[[1L]])
      if (is_named) define(root_name(parts[[1L]]), is_inside && name != "<<-")
      return()
    }
    if (name == "function") {
      outer <- own
      own <<- c(own, names(parts[[1L]]))
      lapply(c(as.list(parts[[1L]]), parts[2L]), walk, TRUE)
      own <<- outer
      return()
    }
    if (name == "for") define(root_name(parts[[1L]]), is_inside)
    if (is.name(code[[1L]]) && !name %in% own) calls <<- c(calls, name)
    if (!nzchar(name)) walk(code[[1L]], is_inside)
    if (nzchar(name) && is.call(code[[1L]])) qualified <<- c(qualified, name)
    if (name == "::") uses <<- c(uses, paste0("::", parts[[2L]]))
    if (name %in% c("$", "@")) parts <- parts[1L]
    if (!name %in% c("::", ":::", "library", "require")) lapply(parts, walk, is_inside)
    if (name == "[" && ":=" %in% all.names(code)) define(root_name(code), is_inside)
  }
  walk(statement, FALSE)
  is_plain <- called_name(statement) %in% c("<-", "=") && !is.call(statement[[2L]])
  list(
    uses = uses[nzchar(uses)], calls = calls, qualified = qualified, defines = defines,
    replaces = if (is_plain) root_name(statement),
    is_function = is_plain && called_name(statement[[3L]]) == "function"
  )
}

# The names in the code that cannot be columns of a table, as those in formulas and aes() can.
plain_names <- function(code, is_piped = FALSE) {
  if (!is.call(code)) {
    return(if (is.name(code)) as.character(code))
  }
  name <- called_name(code)
  parts <- as.list(code)[-1L]
  verbs <- paste0(
    "^(with|within|subset|transform|mutate|transmute|filter|select|rename|arrange|group_by|count|",
    "summari[sz]e|distinct|pull|gather|spread|separate|unite|pivot_.*|nest|unnest|ddply|do)(_.*)?$"
  )
  if (name %in% c("~", "aes", "vars", "quote", "expression", "bquote")) {
    parts <- list()
  } else if (grepl(verbs, name)) {
    parts <- if (!is_piped) parts[1L]
  } else if ("data" %in% names(parts)) {
    parts <- parts["data"]
  }
  unlist(Map(plain_names, parts, name == "%>%" & seq_along(parts) == 2L), use.names = FALSE)
}

# The texts in the code, each named after the calls that hold it. file.path("a", "b") is one.
texts_in <- function(code, within = "") {
  if (is.character(code)) {
    return(stats::setNames(code, within)[!is.na(code)])
  }
  if (!is.call(code)) {
    return(character())
  }
  name <- called_name(code)
  found <- unlist(lapply(unname(as.list(code)[-1L]), texts_in, paste(within, name)))
  if (name %in% c("file.path", "here", "path") && length(found)) {
    return(stats::setNames(paste(found, collapse = "/"), within))
  }
  c(character(), found)
}
