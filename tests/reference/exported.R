# Runs an exported script, and lists the doubles in its `fit` beside those in the original.

doubles <- function(value) {
  if (isS4(value) && !is.function(value)) {
    value <- attributes(value)
  }
  if (is.list(value)) {
    parts <- unclass(value)
    # pls notes how long it took.
    parts[names(parts) == "fit.time"] <- NULL
    return(unlist(lapply(parts, doubles), use.names = FALSE))
  }
  if (is.numeric(value) && !inherits(value, "proc_time")) as.double(unclass(value))
}

setwd(dirname(inputs[1L]))
# In the global environment, as under Rscript, since polr's summary looks for its data there.
invisible(capture.output(source("analysis.R")))
ours <- readRDS(file.path(inputs[2L], "ours.rds"))
attr(ours, "rbridge_recipe") <- NULL
emit(list(script = doubles(fit), ours = doubles(ours)))
