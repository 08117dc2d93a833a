# What each function under r_scripts uses, for tests/test_r_layers.py.
folder <- inputs[[1L]]
functions <- list()
files <- character()
for (file in list.files(folder, "[.]R$", recursive = TRUE)) {
  for (code in parse(file.path(folder, file), keep.source = FALSE)) {
    stopifnot(identical(code[[1L]], quote(`<-`)), identical(code[[3L]][[1L]], quote(`function`)))
    files <- c(files, stats::setNames(file, as.character(code[[2L]])))
    functions <- c(functions, eval(code[[3L]]))
  }
}
# codetools does not look into quote() and formulas, nor at the texts that name a hook.
words <- function(code) {
  if (is.name(code) || is.character(code)) {
    return(as.character(code))
  }
  if (is.call(code) || is.pairlist(code)) unlist(lapply(as.list(code), words))
}
in_base <- names(baseenv())
joined <- function(find) vapply(functions, function(f) paste(find(f), collapse = " "), "")
emit(list(
  name = names(files),
  file = unname(files),
  globals = joined(function(f) setdiff(codetools::findGlobals(f), in_base)),
  words = joined(function(f) intersect(c(words(formals(f)), words(body(f))), names(files)))
))
