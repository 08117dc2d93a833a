# Runs a script that defines `cases`, a list of functions, and times each case named on stdin.

inputs <- commandArgs(trailingOnly = TRUE)[-1L]
invisible(capture.output(source(commandArgs(trailingOnly = TRUE)[1L])))
requests <- file("stdin", "r")
while (length(case <- readLines(requests, 1L))) {
  invisible(capture.output(elapsed <- system.time(cases[[case]]())[["elapsed"]]))
  cat(elapsed, "\n")
  flush(stdout())
}
