# What the plan needs to know of a paper's scripts, read without running them.

# `codes` has a text for each script.
reproduce_scan <- function(codes) {
  lines <- strsplit(unlist(codes), "\n", fixed = TRUE)
  scripts <- lapply(lines, function(one) {
    Filter(function(one) is.null(one$error) && length(one$named), statements_of(one))
  })
  functions <- Filter(function(one) one$named$is_function, do.call(c, unname(scripts)))
  helpers <- lapply(functions, function(one) one$code[[3L]])
  names(helpers) <- vapply(functions, function(one) one$named$replaces, "")
  Map(function(statements, lines) {
    facts <- scan_script(statements)
    facts$writes <- paths_written(statements, helpers)
    facts$once_wrote <- paths_written(commented_out(lines), helpers)
    facts$from_root <- paths_from_root(statements)
    lapply(facts, function(entry) if (is.logical(entry)) entry else as.list(unname(entry)))
  }, scripts, lines)
}

commented_out <- function(lines) {
  comments <- grep("^\\s*#+.*\\(.*[\"']", lines, value = TRUE)
  codes <- lapply(sub("^\\s*#+", "", comments), function(text) attempt(str2lang(text)))
  Map(as_statement, codes, comments)
}

# renv stops at some valid code, and then is asked about each statement on its own.
packages_in <- function(statements) {
  file <- tempfile(fileext = ".R")
  on.exit(unlink(file))
  ask <- function(texts) {
    writeLines(texts, file)
    attempt(as.character(renv::dependencies(file, quiet = TRUE)$Package))
  }
  texts <- vapply(statements, `[[`, "", "text")
  # renv is slow. Of code that can name no package, it need see each set of functions only once.
  calls <- vapply(statements, function(one) paste(one$named$calls, collapse = " "), "")
  may_name <- grepl("::|library|require|load|import|use\\(|[pP]ackage|[nN]amespace|engine", texts)
  texts <- unique(texts[may_name | !duplicated(calls)])
  ask(texts) %||% unlist(lapply(texts, ask))
}

scan_script <- function(statements) {
  codes <- lapply(statements, `[[`, "code")
  named <- lapply(statements, `[[`, "named")
  defined <- new.env()
  needs <- vector("list", length(codes))
  for (i in seq_along(codes)) {
    one <- named[[i]]
    if (!one$is_function) {
      uses <- calls <- NULL
      for (name in one$uses) if (is.null(defined[[name]])) uses <- c(uses, name)
      for (name in one$calls) if (!exists(name, defined, mode = "function")) calls <- c(calls, name)
      needs[i] <- list(c(if (length(uses)) uses[uses %in% plain_names(codes[[i]])], calls))
    }
    for (name in one$defines[nzchar(one$defines)]) defined[[name]] <- identity
  }
  texts <- c(character(), unlist(lapply(with_known_texts(codes, named, statements), texts_in)))
  is_setup <- function(code, one) one$is_function || called_name(code) %in% c("library", "require")
  list(
    packages = union(listed_packages(codes, named), packages_in(statements)),
    needs = unique(unlist(needs)), defines = names(defined),
    names = unique(unlist(lapply(codes, all.names))), texts = texts, holders = names(texts),
    is_library = all(unlist(Map(is_setup, codes, named)))
  )
}

# The code that holds a text, with that in place of a variable such as `out` after out <- "t.csv".
with_known_texts <- function(codes, named, statements) {
  known <- list()
  has_text <- grepl("[\"']", vapply(statements, `[[`, "", "text"))
  for (i in seq_along(codes)) {
    if (length(known) && length(used <- intersect(named[[i]]$uses, names(known)))) {
      codes[[i]] <- do.call(substitute, list(codes[[i]], known[used]))
      has_text[i] <- TRUE
    }
    for (name in named[[i]]$replaces) {
      value <- codes[[i]][[3L]]
      is_path <- is.character(value) || called_name(value) %in% c("file.path", "here", "paste0")
      known[[name]] <- if (is_path) value
    }
  }
  codes[has_text]
}

# renv misses packages that are loaded from a vector of names.
listed_packages <- function(codes, named) {
  loaders <- c("library", "require", "requireNamespace", "install.packages", attaching_installers())
  loaders <- setdiff(loaders, c("p_load_gh", "p_load_current_gh"))
  loads <- function(code) any(loaders %in% all.names(code))
  for (i in seq_along(codes)) {
    is_general <- named[[i]]$is_function && grepl("character.only", deparse1(codes[[i]]))
    if (is_general) loaders <- c(loaders, named[[i]]$replaces)
  }
  loading <- vapply(codes, loads, NA) & !vapply(named, `[[`, NA, "is_function")
  vectors <- unlist(lapply(named[loading], `[[`, "uses"))
  is_vector <- function(code, one) {
    any(one$replaces %in% vectors) && called_name(code[[3L]]) %in% c("c", "list")
  }
  texts <- unlist(lapply(codes[loading | unlist(Map(is_vector, codes, named))], texts_in))
  holders <- strsplit(as.character(names(texts)), " ", fixed = TRUE)
  is_name <- function(calls) {
    outer <- utils::tail(setdiff(calls, c("c", "list")), 1L)
    outer %in% c(loaders, "<-", "=", "for", "lapply", "sapply", "map", "walk") && "c" %in% calls ||
      outer %in% setdiff(loaders, "install.packages")
  }
  # groundhog takes a bare name too.
  is_bare <- function(code) {
    called_name(code) == "groundhog.library" && length(code) > 1L && is.name(code[[2L]])
  }
  bare <- vapply(Filter(is_bare, codes), function(code) as.character(code[[2L]]), "")
  defined <- unlist(lapply(named, `[[`, "defines"))
  c(as.character(texts[vapply(holders, is_name, NA)]), setdiff(bare, defined))
}
