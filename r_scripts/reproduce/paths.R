# Paths from an author's machine, led to the one file of the copy that fits.

start_paths <- function() {
  paper$led <- list()
  own <- c(paper$folder, Sys.getenv("RBRIDGE_SCRIPTS"))
  paper$not_the_papers <- c(own, tempdir(), R.home(), .libPaths(), "/dev", "/proc")
  mode <- quote(if (grepl("[wa]", open)) "write" else if (nzchar(open)) "read" else "open")
  for (name in c("file", "gzfile", "bzfile", "xzfile")) {
    watch_path("base", name, "description", mode)
  }
  watch_path("base", "setwd", "dir", "enter")
  watch_path("base", "list.files", "path", "list")
  watch_path("base", "dir", "path", "list")
  watch_path("base", "dir.create", "path", "make")
  watch_path("base", "sys.source", "file", "read")
  for (name in c("unlink", paste0("file.", c("remove", "copy", "rename", "create", "append")))) {
    prepend("base", name, "spare_original", name, quote(environment()))
  }
  watch_path("utils", "unzip", "zipfile", "read")
  prepend("utils", "read.table", "choose_encoding", quote(environment()))
  for (name in c("pdf", "postscript")) watch_path("grDevices", name, "file", "write")
  for (name in c("png", "jpeg", "tiff", "bmp", "svg", "cairo_pdf", "cairo_ps")) {
    watch_path("grDevices", name, "filename", "write")
  }
  # Readers and writers in compiled code open their files themselves.
  for_named_functions(function(package, names) {
    reading <- "^(read|import|load|fread|vroom|excel_sheets|st_read|render$|knit$)"
    writing <- "^(write|save|export|fwrite|ggsave|gtsave|st_write|agg_)"
    for (name in grep(paste0(reading, "|", writing), names, value = TRUE)) {
      fun <- getExportedValue(package, name)
      known <- c("file", "filename", "path", "input", "xlsxFile", "data_file", "dsn", "xls")
      arguments <- intersect(if (is.function(fun)) names(formals(fun)), known)
      if (length(arguments)) {
        watch_path(package, name, arguments, if (grepl(reading, name)) "read" else "write")
      }
    }
  })
}

watch_path <- function(package, name, arguments, mode) {
  prepend(package, name, "repair_argument", quote(environment()), list(arguments), mode)
}

repair_argument <- function(frame, arguments, mode) {
  given <- Filter(function(name) !eval(call("missing", as.name(name)), frame), arguments)
  if (!length(given) || isTRUE(paper$is_repairing)) {
    return(NULL)
  }
  name <- given[1L]
  # ggsave has its folder in an argument of its own.
  if (setequal(given, c("filename", "path")) && is.character(frame$path)) {
    frame$filename <- file.path(frame$path, frame$filename)
    frame$path <- NULL
    name <- "filename"
  }
  path <- frame[[name]]
  if (is.character(path) && length(path) == 1L && !is.na(path)) {
    repaired <- repaired_path(path, mode)
    if (!identical(repaired, path)) frame[[name]] <- repaired
  }
  NULL
}

# A function that changes files is called again, with any path into the paper's folder led away.
spare_original <- function(name, frame) {
  formal <- names(formals(get(name, baseenv())))
  given <- Filter(function(one) !eval(call("missing", as.name(one)), frame), setdiff(formal, "..."))
  arguments <- c(mget(given, frame), if ("..." %in% formal) eval(quote(list(...)), frame))
  is_original <- function(paths) is.character(paths) && any(is_within(paths, paper$original))
  if (any(vapply(arguments, is_original, NA))) {
    note_repair("path", "Paths into the paper's folder now lead into its copy.")
    list(do.call(name, lapply(arguments, function(paths) {
      if (is_original(paths)) vapply(paths, in_copy, "", USE.NAMES = FALSE) else paths
    })))
  }
}

in_copy <- function(path) {
  inner <- substring(path, nchar(paper$original) + 1L)
  if (is_within(path, paper$original)) paste0(paper$root, inner) else path
}

repaired_path <- function(path, mode) {
  is_no_path <- !validUTF8(path) || nchar(path) > 1000L || grepl("^$|\n|^[a-z]{2,}://", path)
  if (is_no_path || path %in% c("stdin", "clipboard")) {
    return(path)
  }
  if (any(is_within(path, paper$not_the_papers)) && !is_within(path, paper$root)) {
    return(path)
  }
  paper$is_repairing <- TRUE
  on.exit(paper$is_repairing <- FALSE)
  found <- lead_path(path, mode)
  if (!identical(found, path)) {
    shown <- sub(paste0(dirname(paper$root), "/"), "", found, fixed = TRUE)
    note_repair("path", quoted(path), " was taken for ", quoted(shown), ".")
  }
  if (mode %in% c("write", "make") && is_within(whole_path(found), paper$root)) {
    # Pipelines and knitr make their own.
    is_a_tools <- grepl("(^|/)([.][^./]|_targets)|_files/", relative_path(found))
    if (!dir.exists(dirname(found)) && !is_a_tools) {
      dir.create(dirname(found), recursive = TRUE)
      note_repair("folder", "The folder ", quoted(relative_path(dirname(found))), " was made.")
    }
  }
  if (mode %in% c("read", "write", "open")) {
    is_stored <- mode != "write" && grepl("[.](rds|rda|rdata)$", tolower(found))
    paper$has_loaded <- isTRUE(paper$has_loaded) || is_stored
    journal("file", path = whole_path(found), mode = mode)
  }
  found
}

# Without "." and "..", whether or not it exists.
whole_path <- function(path) {
  path <- path.expand(path)
  parts <- strsplit(if (startsWith(path, "/")) path else file.path(getwd(), path), "/")[[1L]]
  step <- function(kept, part) if (part == "..") utils::head(kept, -1L) else c(kept, part)
  paste0("/", paste(Reduce(step, parts[!parts %in% c("", ".")], character()), collapse = "/"))
}

lead_path <- function(path, mode) {
  whole <- whole_path(path)
  if (is_within(whole, paper$original)) {
    return(in_copy(whole))
  }
  is_inside <- is_within(whole, paper$root)
  # Packages keep their own files in hidden folders.
  is_hidden <- !is_inside && grepl("/[.]", whole)
  is_home <- mode == "enter" && startsWith(path, "~")
  if ((file.exists(path) || is_hidden) && !is_home) {
    return(path)
  }
  slashed <- gsub("\\\\+", "/", path)
  is_foreign <- grepl("^[A-Za-z]:|^//", slashed) || !is_within(whole_path(slashed), paper$root)
  if (!mode %in% c("write", "make")) {
    found <- fitting_entry(slashed, mode %in% c("enter", "list"), is_foreign)
    stays <- if (mode == "enter" && is_foreign) getwd()
    if (length(found) || length(stays) || mode != "open") {
      return(found %||% stays %||% path)
    }
  }
  if (!is_foreign) {
    spelled <- in_known_case(slashed)
    return(if (spelled == whole) path else spelled)
  }
  if (dir.exists(dirname(whole)) && !grepl("^[A-Za-z]:|\\\\", path)) {
    return(path)
  }
  fitting_entry(slashed, mode == "make", TRUE) %||% new_place(slashed)
}

# For output that has no counterpart. It must not land on another file of the same name.
new_place <- function(path) {
  place <- file.path(fitting_entry(dirname(path), TRUE, TRUE) %||% getwd(), basename(path))
  if (file.exists(place)) file.path(getwd(), basename(dirname(path)), basename(path)) else place
}

# The path as the folders that exist spell it.
in_known_case <- function(path) {
  found <- paper$root
  for (part in strsplit(substring(whole_path(path), nchar(found) + 2L), "/")[[1L]]) {
    there <- list.files(found, all.files = TRUE)
    like <- there[tolower(there) == tolower(part)]
    found <- file.path(found, if (length(like) == 1L) like else part)
  }
  found
}

# Whether two paths, given from their ends, differ only by folders that say nothing of what a file
# is. data/ does not, but 2019/ and clean/ do.
paths_fit <- function(wanted, own, is_foreign) {
  n <- min(length(own), length(wanted))
  n_alike <- sum(cumprod(own[seq_len(n)] == wanted[seq_len(n)]))
  is_neutral <- function(folders) {
    all(grepl("^(dat|data|datasets?|files|inputs?|csv|code|scripts?|r|src|analysis)$", folders))
  }
  more_wanted <- setdiff(wanted[-seq_len(n_alike)], tolower(basename(paper$root)))
  more_own <- own[-seq_len(n_alike)]
  if (!length(more_wanted) || !is_foreign) {
    return(n_alike == n && is_neutral(more_wanted))
  }
  # Above the project, another machine's folders may have any names.
  stage <- "^[0-9]+$|^(clean|process|derived|cache|pilot|old$|backup|(study|wave|exp).?[0-9])"
  usual <- grepl("raw|^(result|output|table|figure)s?$", more_own)
  !grepl(stage, more_wanted[1L]) && is_neutral(more_own[!usual])
}

# The one file or folder that fits.
fitting_entry <- function(path, is_folder, is_foreign) {
  spelled <- if (!is_foreign) in_known_case(path)
  if (length(spelled) && file.exists(spelled)) {
    return(spelled)
  }
  backwards <- function(one) {
    parts <- strsplit(tolower(one), "/")[[1L]]
    rev(parts[!parts %in% c("", ".", "..")])
  }
  wanted <- backwards(path)
  listing <- if (is_folder) list.dirs else list.files
  entries <- listing(paper$root, full.names = FALSE, recursive = TRUE)
  entries <- entries[tolower(basename(entries)) %in% wanted[1L]]
  if (is_folder && wanted[1L] %in% tolower(basename(paper$root))) entries <- c(entries, "")
  shared <- vapply(lapply(entries, backwards), function(own) {
    n <- min(length(own), length(wanted))
    sum(cumprod(own[seq_len(n)] == wanted[seq_len(n)]))
  }, 0)
  best <- entries[shared == max(0, shared)]
  if (length(best) != 1L || nzchar(best) && !paths_fit(wanted, backwards(best), is_foreign)) {
    return(NULL)
  }
  # 2019/data.csv and 2020/data.csv cannot both be the same file.
  earlier <- paper$led[[paste0("/", best)]] %||% wanted[2L]
  paper$led[[paste0("/", best)]] <- earlier
  if (is_folder || !isTRUE(earlier != wanted[2L])) sub("/$", "", file.path(paper$root, best))
}

# On the author's Windows, such a file was in the native encoding.
choose_encoding <- function(frame) {
  is_unsaid <- eval(quote(!missing(file) && missing(fileEncoding) && missing(encoding)), frame)
  if (!is_unsaid || !is.character(frame$file) || length(frame$file) != 1L) {
    return(NULL)
  }
  path <- frame$file <- repaired_path(frame$file, "read")
  text <- if (file.exists(path)) attempt(rawToChar(readBin(path, "raw", file.size(path))))
  if (length(text) && !validUTF8(text) && !grepl("[.](gz|bz2|xz)$", path)) {
    note_repair("encoding", relative_path(path), " is not UTF-8, and was read as Windows-1252.")
    frame$fileEncoding <- if (is.na(iconv(text, "CP1252", "UTF-8"))) "latin1" else "CP1252"
  }
  NULL
}
