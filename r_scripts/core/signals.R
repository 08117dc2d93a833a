# What R code can tell Python besides its value.

# Bad input. Python raises it as ValueError.
refuse <- function(...) {
  signal_error("rbridge_input_error", paste0(...))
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
