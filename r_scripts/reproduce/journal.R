# What happens goes into a journal as it happens, so that a crash loses none of it.

start_journal <- function() {
  paper$journal <- file(file.path(paper$folder, "journal"), "ab")
  paper$output <- file("/dev/stdout", "a", raw = TRUE)
  start_numbers()
  paper$connections <- getAllConnections()
  # closeAllConnections() and showConnections() go by this.
  own <- c(paper$journal, paper$output, paper$numbers)
  paper$all_connections <- getAllConnections
  replace_function("base", "getAllConnections", function() setdiff(paper$all_connections(), own))
}

# Each field is NULL or a plain vector.
journal <- function(kind, ...) {
  content <- serialize(list(kind = kind, step = paper$step, ...), NULL, xdr = FALSE, version = 2L)
  writeBin(c(writeBin(length(content), raw()), content), paper$journal)
  flush.connection(paper$journal)
  NULL
}

# Tells Python of statements that are about to run, and returns the number before the first one's.
announce <- function(script, statements) {
  entry <- function(name) unlist(lapply(statements, `[[`, name))
  # One text is quicker for Python to read than six vectors.
  names <- vapply(lapply(statements, `[[`, "named"), function(one) {
    groups <- c(one$uses, "", one$calls, "", one$qualified, "", one$defines, "", one$replaces, "")
    paste(c(groups, if (isTRUE(one$is_function)) "function"), collapse = "\037")
  }, "")
  before <- paper$n_steps
  paper$n_steps <- before + length(statements)
  journal("statements",
    script = script, before = before, lines = entry("first"), texts = entry("text"), names = names
  )
  before
}

# That a step starts within the step `parent`, or ends if that is -1. Every statement has these two
# events, so they are just four numbers. The first, 0, stands where other events have their size.
tick <- function(parent) {
  writeBin(c(0, paper$step, parent, now()), paper$journal)
  flush.connection(paper$journal)
}

# Tells Python whose output follows. It passes by any sink() of the script's.
show_as <- function(step, text = "") {
  cat("\036", step, "\036", text, sep = "", file = paper$output)
  flush.connection(paper$output)
}

# The real time, whatever a rerun does to the paper's clock.
now <- function() {
  .Internal(Sys.time())
}

show_progress <- function(...) {
  if (now() > paper$next_progress) {
    paper$next_progress <- now() + 0.1
    report_progress(...)
  }
}

note_repair <- function(kind, ...) {
  script <- relative_path(paper$file %||% paper$root)
  journal("repair", repair = kind, script = script, detail = paste0(...))
}

# How long each file is that the statement wrote to, so that its lines can be traced to statements.
note_sizes <- function(written) {
  numbers <- paper$all_connections()
  if (length(numbers) > length(paper$connections)) {
    for (connection in lapply(setdiff(numbers, paper$connections), getConnection)) {
      facts <- summary(connection)
      if (facts$class == "file" && facts$opened == "opened" && facts$`can write` == "yes") {
        flush(connection)
        written <- c(written, paper$opened[[paste0("/", facts$description)]])
      }
    }
  }
  if (length(written)) {
    written <- unique(written)
    journal("sizes", paths = written, sizes = file.size(file.path(paper$root, written)))
  }
}
