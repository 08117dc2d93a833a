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
    if (!dir.exists(dirname(found)) && !grepl("(^|/)([.][^./]|_targets)", relative_path(found))) {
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
  if (is_within(whole, paper$original) && !is_within(whole, paper$root)) {
    return(paste0(paper$root, substring(whole, nchar(paper$original) + 1L)))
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
  fitting_entry(slashed, mode == "make", TRUE) %||%
    file.path(fitting_entry(dirname(slashed), TRUE, TRUE) %||% getwd(), basename(slashed))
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

# The one file or folder that fits. Either path must end with the other, except that a path from
# another machine need only end alike.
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
    alike <- sum(cumprod(own[seq_len(n)] == wanted[seq_len(n)]))
    if (alike == n || is_foreign) alike + 1 else 0
  }, 0)
  best <- entries[shared > 0 & shared == max(0, shared)]
  if (length(best) != 1L) {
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
