# R Markdown and Quarto documents, for a workspace and for a paper alike.

# Tells knitr what rmarkdown or Quarto would, from the document's header and the project's. Returns
# the function that undoes it.
set_up_knitr <- function(lines, path, params = NULL, home = globalenv()) {
  settings <- list(knitr::opts_chunk, knitr::opts_knit, knitr::opts_hooks, knitr::knit_hooks)
  before <- lapply(settings, function(one) one$get())
  header <- header_of(lines)
  if (length(header$params) || length(params)) {
    defaults <- lapply(knitr::knit_params(lines), `[[`, "value")
    assign("params", utils::modifyList(defaults, as.list(params)), home)
  }
  if (any(grepl("metadata", lines)) && requireNamespace("rmarkdown", quietly = TRUE)) {
    replace_function("rmarkdown", "metadata", header)
  }
  knitr::opts_chunk$set(error = FALSE)
  ignore_knitr_cache()
  if (endsWith(tolower(path), ".qmd")) set_quarto_options(lines, header, dirname(path))
  function() invisible(Map(function(one, earlier) one$restore(earlier), settings, before))
}

# A cached chunk would not run.
ignore_knitr_cache <- function() {
  knitr::opts_hooks$set(cache = function(options) replace(options, "cache", FALSE))
}

header_of <- function(lines) {
  ends <- grep("^(---|[.]{3})\\s*$", lines)
  if (length(ends) < 2L || any(nzchar(trimws(lines[seq_len(ends[1L] - 1L)])))) {
    return(list())
  }
  as_settings(lines[setdiff(seq(ends[1L], ends[2L]), ends)])
}

as_settings <- function(lines) {
  # knit_params() evaluates the code in `params`, and nothing else needs it.
  as_text <- list(r = identity, expr = identity)
  found <- yaml::yaml.load(paste(lines, collapse = "\n"), handlers = as_text)
  if (is.list(found)) found else list()
}

set_quarto_options <- function(lines, header, folder) {
  if (any(startsWith(lines, "#|")) && utils::packageVersion("knitr") < "1.35") {
    refuse("This knitr would ignore the chunk options that start with #|. They need knitr 1.35.")
  }
  root <- normalizePath(folder)
  while (!file.exists(file.path(root, "_quarto.yml")) && root != "/") root <- dirname(root)
  file <- file.path(root, "_quarto.yml")
  project <- if (file.exists(file)) as_settings(readLines(file, warn = FALSE, encoding = "UTF-8"))
  if (identical(project$project$`execute-dir`, "project")) knitr::opts_knit$set(root.dir = root)
  for (level in list(project, header)) {
    execute <- if (isFALSE(level$execute)) list(enabled = FALSE) else as.list(level$execute)
    if (isFALSE(execute$enabled)) execute$eval <- FALSE
    if (isFALSE(execute$output)) execute$results <- "hide"
    known <- c("eval", "error", "echo", "warning", "message", "include", "results")
    chunks <- c(execute[intersect(known, names(execute))], as.list(level$knitr)$opts_chunk)
    knitr::opts_chunk$set(chunks)
    knitr::opts_knit$set(as.list(as.list(level$knitr)$opts_knit))
  }
}

# In a workspace, knitr only says which chunks run and where. Output and plots come as a script's.
run_document <- function(text, file_name) {
  lines <- strsplit(text, "\n", fixed = TRUE)[[1L]]
  undo <- set_up_knitr(lines, file_name)
  folder <- setwd(dirname(file_name))
  # Without a file for its report, knitr prints the half of it that it has at an error.
  report <- tempfile()
  on.exit({
    setwd(folder)
    undo()
    unlink(report)
  })
  knitr::knit_hooks$set(evaluate = function(code, ...) {
    device <- grDevices::dev.cur()
    open_page_device()
    own <- grDevices::dev.cur()
    on.exit(if (own %in% grDevices::dev.list()) grDevices::dev.off(own))
    on.exit(if (device %in% grDevices::dev.list()) grDevices::dev.set(device), add = TRUE)
    goes_on <- isTRUE(knitr::opts_current$get("error"))
    for (expression in str2expression(code)) {
      if (goes_on) try(evaluate_in_turn(list(expression))) else evaluate_in_turn(list(expression))
    }
    list()
  })
  knitr::knit(text = lines, output = report, envir = globalenv(), quiet = TRUE)
  NULL
}
