# What R code can tell Python besides its value.

# Bad input. Python raises it as ValueError.
refuse <- function(...) {
  stop(errorCondition(paste0(...), class = "rbridge_input_error"))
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
