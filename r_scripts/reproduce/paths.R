# The files that a paper's code opens: each is led into the copy, and noted in the journal.

# `paper` has these places. `root` is the copy and `original` the paper's folder. `held` has the
# authors' outputs, which are not in the copy. `reach` is what may be read, or NULL if all may.
start_paths <- function() {
  paper$opened <- new.env()
  paper$moved <- new.env()
  paper$led <- new.env()
  own <- c(paper$folder, paper$held, Sys.getenv("RBRIDGE_SCRIPTS"))
  paper$not_the_papers <- paste0(c(own, tempdir(), R.home(), .libPaths(), "/dev", "/proc"), "/")
  link_allowed_into_home()
  # "change" is a write that may keep what the file held, and "open" may be a read or a write.
  mode <- quote(switch(substr(open, 1L, 1L), w = "write", a = "change", r = "read", "open"))
  for (name in c("file", "gzfile", "bzfile", "xzfile")) {
    watch_path("base", name, "description", mode)
  }
  watched <- list(
    enter = c(setwd = "dir"), list = c(list.files = "path", dir = "path"),
    make = c(dir.create = "path"),
    read = c(sys.source = "file", load = "file", file.copy = "from", file.rename = "from"),
    change = c(file.copy = "to", file.rename = "to")
  )
  for (use in names(watched)) Map(watch_path, "base", names(watched[[use]]), watched[[use]], use)
  prepend("base", "file.exists", "hide_if_cache", quote(c(...)), quote(parent.frame()))
  watch_path("utils", "unzip", "zipfile", "read")
  prepend("utils", "read.table", "choose_encoding", quote(environment()))
  for (name in c("pdf", "postscript")) watch_path("grDevices", name, "file", "write")
  for (name in c("png", "jpeg", "tiff", "bmp", "svg", "cairo_pdf", "cairo_ps")) {
    watch_path("grDevices", name, "filename", "write")
  }
  # Readers and writers in compiled code open their files themselves.
  for_named_functions(function(package, names) {
    reading <- paste0(
      "^(read|import|load|fread|qread|vroom|excel_(sheets|format)|getSheetNames|st_read|nc_open|",
      "knit$|lookup[.]xport|(spss|stata|sasxport|csv)[.]get$|(spss[.].*|Stata)[.]file$)"
    )
    writing <- "^(write|save|export|fwrite|ggsave|gtsave|st_write|agg_)"
    for (name in grep(paste0(reading, "|", writing), names, value = TRUE)) {
      fun <- getExportedValue(package, name)
      known <- c(
        "file", "filename", "path", "input", "xlsxFile", "data_file", "dsn", "xls", "source", "con"
      )
      arguments <- intersect(if (is.function(fun)) names(formals(fun)), known)
      if (length(arguments)) {
        watch_path(package, name, arguments, if (grepl(reading, name)) "read" else "write")
      }
    }
  })
}

# The home is a private one, so "~" would not lead to what the user has allowed.
link_allowed_into_home <- function() {
  home <- paper$users_home
  allowed <- as.character(paper$allowed)
  if (any(is_within(home, allowed))) allowed <- list.files(home, full.names = TRUE)
  for (path in sort(allowed[is_within(allowed, home)])) {
    link <- paste0(path.expand("~"), substring(path, nchar(home) + 1L))
    dir.create(dirname(link), showWarnings = FALSE, recursive = TRUE)
    if (!file.exists(link)) file.symlink(path, link)
  }
}

watch_path <- function(package, name, arguments, mode) {
  prepend(package, name, "repair_argument", quote(environment()), list(arguments), mode)
}

repair_argument <- function(frame, arguments, mode) {
  if (isTRUE(paper$is_repairing)) {
    return(NULL)
  }
  given <- arguments[!vapply(arguments, function(name) eval(call("missing", name), frame), NA)]
  name <- given[1L]
  # ggsave has its folder in an argument of its own.
  if (length(given) == 2L && setequal(given, c("filename", "path")) && is.character(frame$path)) {
    frame$filename <- file.path(frame$path, frame$filename)
    frame$path <- NULL
    name <- "filename"
  }
  paths <- if (length(given)) frame[[name]]
  if (is.character(paths) && !anyNA(paths)) {
    if (mode == "write" && isTRUE(frame$append)) mode <- "change"
    repaired <- vapply(paths, repaired_path, "", mode, USE.NAMES = FALSE)
    if (any(repaired != paths)) frame[[name]] <- repaired
  }
  NULL
}

repaired_path <- function(path, mode) {
  is_no_path <- !validUTF8(path) || nchar(path) > 1000L || grepl("^$|\n|^[a-z]{2,}://", path)
  if (is_no_path || path == "stdin") {
    return(path)
  }
  if (any(startsWith(paste0(whole_path(path), "/"), paper$not_the_papers))) {
    note_if_temporary(path)
    return(path)
  }
  if (grepl("^clipboard(-[0-9]+)?$", path) && mode != "read") {
    note_repair("screen", "What was written to the clipboard was dropped.")
    return("/dev/null")
  }
  paper$is_repairing <- TRUE
  on.exit(paper$is_repairing <- FALSE)
  found <- lead_path(path, mode)
  if (!identical(found, path)) {
    shown <- sub(paste0(dirname(paper$root), "/"), "", found, fixed = TRUE)
    note_repair("path", quoted(path), " was taken for ", quoted(shown), ".")
  }
  whole <- whole_path(found)
  if (is_within(whole, paper$root)) {
    if (mode %in% c("write", "change", "make")) prepare_to_write(whole)
    if (mode == "read") put_back(whole)
    if (!mode %in% c("enter", "list", "make")) note_file_use(found, whole, mode)
  } else if (mode == "read" && file.exists(whole) && !grepl("/[.]", found)) {
    paper$current$has_read <- TRUE
    journal("file", path = normalizePath(whole, mustWork = FALSE), mode = mode)
  }
  # Packages look for a project's root in every folder above it.
  is_above <- is_within(paper$root, whole)
  if (mode %in% c("read", "open", "list") && !is_above) note_if_closed(path, whole)
  found
}

note_if_temporary <- function(path) {
  if (is.null(paper$current$uses_temporary) && is_within(path, tempdir())) {
    paper$current$uses_temporary <- TRUE
    journal("temporary")
  }
}

prepare_to_write <- function(path) {
  # Pipelines and knitr make their own.
  is_a_tools <- grepl("(^|/)([.][^./]|_targets)|_files/", substring(path, nchar(paper$root) + 1L))
  if (!dir.exists(dirname(path)) && !is_a_tools) {
    dir.create(dirname(path), recursive = TRUE)
    note_repair("folder", "The folder ", quoted(relative_path(dirname(path))), " was made.")
  }
  if (!is.null(paper$index)) add_to_index(substring(path, nchar(paper$root) + 2L))
}

# The code reads one of the authors' outputs that it has not made. Python marks what rests on it.
put_back <- function(path) {
  held <- paste0(paper$held, substring(path, nchar(paper$root) + 1L))
  if (!file.exists(path) && utils::file_test("-f", held)) {
    dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
    file.copy(held, path, copy.date = TRUE)
    name <- quoted(relative_path(path))
    note_repair("saved", "The authors' own ", name, " was read, since the run had not made it.")
  }
}

# Code that asks for a file, and could write it, may be about to skip its work. So that file is held
# out from here on. If the run then does not make it, Python starts again with it in its place.
hide_if_cache <- function(paths, caller) {
  if (isTRUE(paper$is_repairing) || !is.character(paths)) {
    return(NULL)
  }
  is_stored <- grepl("[.](rds|rda|rdata|qs|fst)$", paths, TRUE, useBytes = TRUE)
  if (identical(topenv(caller), globalenv())) {
    code <- c(paper$current$calls, if (!identical(caller, globalenv())) paper$names)
    is_stored <- is_stored | any(grepl("^(f?write|save|export|sink$|cat$)", code))
  }
  paper$is_repairing <- TRUE
  on.exit(paper$is_repairing <- FALSE)
  for (whole in lapply(paths[is_stored & validUTF8(paths) & !is.na(paths)], whole_path)) {
    name <- substring(whole, nchar(paper$root) + 2L)
    facts <- file.info(whole, extra_cols = FALSE)
    is_unread <- isTRUE(!facts$isdir && facts$mtime < paper$laid_at && facts$atime == 0)
    if (is_unread && is_within(whole, paper$root) && !name %in% paper$needed) {
      dir.create(dirname(held <- file.path(paper$held, name)), FALSE, recursive = TRUE)
      file.copy(whole, held, copy.date = TRUE)
      unlink(whole)
      journal("hid", path = name)
    }
  }
  NULL
}

# The journal has paths from the copy's root.
note_file_use <- function(given, whole, mode) {
  path <- substring(whole, nchar(paper$root) + 2L)
  if (mode != "read") {
    # The authors' files start with an access time of zero, so this shows a reader that we missed.
    facts <- file.info(whole, extra_cols = FALSE)
    is_authors <- isTRUE(!facts$isdir && as.double(facts$mtime) < paper$laid_at)
    if (is_authors && facts$atime > 0) journal("file", path = path, mode = "read")
    paper$opened[[paste0("/", given)]] <- path
    paper$current$written <- c(paper$current$written, path)
  }
  if (mode != "write") paper$current$built_on <- c(paper$current$built_on, path)
  paper$current$has_read <- isTRUE(paper$current$has_read) || mode == "read"
  journal("file", path = path, mode = mode)
}

# The kernel refuses the reading. This only lets the user know which path to allow.
note_if_closed <- function(given, found) {
  if (is.null(paper$reach) || file.exists(found) && is_within(found, paper$root)) {
    return()
  }
  meant <- if (startsWith(given, "~")) paste0(paper$users_home, substring(given, 2L)) else given
  meant <- whole_path(meant)
  # A link that leads out of the paper's folder is not in the copy.
  if (is_within(meant, paper$root)) {
    meant <- paste0(paper$original, substring(meant, nchar(paper$root) + 1L))
  }
  if (file.exists(meant) && !is_in_reach(meant <- normalizePath(meant))) {
    if (!is_within(meant, paper$original)) journal("closed", path = meant)
  }
}

is_in_reach <- function(path) {
  own <- c(paper$root, path.expand("~"), dirname(tempdir()))
  is.null(paper$reach) || any(is_within(normalizePath(path), c(paper$reach, own)))
}

relative_path <- function(path) {
  path <- normalizePath(path, mustWork = FALSE)
  if (is_within(path, paper$root)) substring(path, nchar(paper$root) + 2L) else path
}

is_within <- function(path, folder) {
  startsWith(sprintf("%s/", path), sprintf("%s/", sub("/$", "", folder)))
}

# Without "." and "..", whether or not it exists.
whole_path <- function(path) {
  path <- path.expand(path)
  if (!startsWith(path, "/")) path <- paste0(getwd(), "/", path)
  if (!grepl("/[.]{0,2}(/|$)", path)) {
    return(path)
  }
  parts <- strsplit(path, "/", fixed = TRUE)[[1L]]
  step <- function(kept, part) if (part == "..") kept[-length(kept)] else c(kept, part)
  paste0("/", paste(Reduce(step, parts[!parts %in% c("", ".")], character()), collapse = "/"))
}

# On the author's Windows, such a file was in the native encoding.
choose_encoding <- function(frame) {
  is_unsaid <- eval(quote(!missing(file) && missing(fileEncoding) && missing(encoding)), frame)
  if (!is_unsaid || !is.character(frame$file) || length(frame$file) != 1L) {
    return(NULL)
  }
  path <- frame$file <- repaired_path(frame$file, "read")
  n_lines <- if (frame$nrows >= 0) frame$skip + frame$nrows + 1 else Inf
  if (length(encoding <- if (file.exists(path)) attempt(windows_encoding(path, n_lines)))) {
    note_repair("encoding", relative_path(path), " is not UTF-8, and was read as Windows-1252.")
    frame$fileEncoding <- encoding
  }
  NULL
}

# NULL if the lines that will be read are UTF-8.
windows_encoding <- function(path, n_lines) {
  paper$is_repairing <- TRUE
  connection <- file(path, "r")
  on.exit({
    close(connection)
    paper$is_repairing <- FALSE
  })
  encoding <- NULL
  while (n_lines > 0 && length(lines <- readLines(connection, min(n_lines, 1e4), warn = FALSE))) {
    n_lines <- n_lines - length(lines)
    if (length(odd <- lines[!validUTF8(lines)])) {
      encoding <- if (anyNA(iconv(odd, "CP1252", "UTF-8"))) "latin1" else encoding %||% "CP1252"
    }
  }
  encoding
}
