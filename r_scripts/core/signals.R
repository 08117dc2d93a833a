# What R code can tell Python besides its value.

# Bad input. Python raises it as ValueError.
refuse <- function(...) {
  signal_error("rbridge_input_error", paste0(...))
}

# Refuses input that R would take, except under rb.options(original=True). The code that follows
# must be able to go on with it.
guard <- function(...) {
  if (!is_original()) refuse(...)
}

is_original <- function() {
  scripts <- environment(is_original)
  isTRUE(scripts$wants_original) && !isTRUE(scripts$is_proving)
}

# Whether to make a correction. Ask only once it is known to change the result.
departs <- function(name) {
  if (!is_original()) note_departure(name)
  !is_original()
}

note_departure <- function(name) {
  # What is corrected in a model's proof of its predictions is no part of the answer.
  if (!isTRUE(environment(note_departure)$is_proving)) {
    signalCondition(structure(list(name = name), class = c("rbridge_departure", "condition")))
  }
}

signal_error <- function(class, message) {
  stop(structure(list(message = message, call = NULL), class = c(class, "error", "condition")))
}

# Moves the caller's progress bar. Under plain Rscript nobody listens, and it does nothing.
report_progress <- function(done, total, label) {
  progress <- list(done = done, total = total, label = label)
  signalCondition(structure(progress, class = c("rbridge_progress", "condition")))
  invisible()
}

quoted <- function(text) {
  paste0("'", text, "'", collapse = ", ")
}

# The sentence that follows "There is no such name.".
hint <- function(name, known) {
  nearest <- known[which.min(utils::adist(name, known, ignore.case = TRUE))]
  if (length(nearest)) paste0(" The nearest is ", quoted(nearest), ".")
}
