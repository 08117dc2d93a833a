# The files that a user's code opens, so that a recording can tell when one has changed.

# Returns an environment that gains their paths as names, until the next call of this.
watch_files <- function(is_on) {
  scripts <- environment(watch_files)
  if (is_on && is.null(scripts$is_traced)) {
    scripts$is_traced <- TRUE
    # Readers in compiled code, such as readr's, haven's and fread, ask one of the last three.
    openers <- c(
      file = "description", gzfile = "description", bzfile = "description", xzfile = "description",
      unz = "description", normalizePath = "path", path.expand = "path", file.info = "..1"
    )
    for (name in names(openers)) {
      note <- as.call(list(note_file, as.name(openers[[name]])))
      suppressMessages(trace(name, note, print = FALSE, where = baseenv()))
    }
  }
  scripts$watched <- if (is_on) new.env()
}

note_file <- function(paths) {
  watched <- environment(note_file)$watched
  if (!is.null(watched) && is.character(paths)) {
    is_relative <- !grepl("^[/~]", paths, useBytes = TRUE)
    paths[is_relative] <- paste(getwd(), paths[is_relative], sep = "/")
    for (path in paths[!is.na(paths) & nchar(paths, "bytes") < 4096L]) watched[[path]] <- TRUE
  }
}

# R's own files, its packages' and the worker's are no part of a user's program.
users_files <- function(watched) {
  paths <- names(watched)
  for (folder in if (length(paths)) c(R.home(), .libPaths(), Sys.getenv("TMPDIR"))) {
    paths <- paths[!startsWith(paths, paste0(folder, "/"))]
  }
  paths
}
