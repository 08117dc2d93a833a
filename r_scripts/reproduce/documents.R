# The statements of R Markdown and Quarto documents.

knit_document <- function(path) {
  stem <- sub("[.][^.]*$", "", path)
  lines <- read_script(path)
  set_parameters(lines)
  knitr::opts_knit$set(root.dir = getwd())
  knitr::opts_chunk$set(fig.path = paste0(basename(stem), "_files/figure-gfm/"))
  folder <- setwd(dirname(path))
  on.exit(setwd(folder))
  on.exit(knitr::opts_chunk$restore(), add = TRUE)
  include <- "^\\{\\{< include +([^'\\\\]+?) *>}}"
  joined <- sub(include, "`r knitr::knit_child('\\1', quiet = TRUE)`", lines, perl = TRUE)
  output <- paste0(basename(stem), ".md")
  if (identical(joined, readLines(path, warn = FALSE, encoding = "UTF-8"))) {
    return(knitr::knit(basename(path), output, quiet = TRUE, envir = globalenv()))
  }
  writeLines(knitr::knit(text = joined, quiet = TRUE, envir = globalenv()), output)
}

# Whoever has knitr run a document, it hands us the code. Hooks that are set any sooner would keep
# knitr from setting those for Markdown.
follow_documents <- function(package) {
  paper$evaluate_inline <- knitr::knit_hooks$get("evaluate.inline")
  prepend(package, "process_file", "set_knitr_hooks")
}

set_knitr_hooks <- function() {
  knitr::knit_hooks$set(evaluate = run_chunk, evaluate.inline = run_inline)
  NULL
}

run_inline <- function(code, envir = knitr::knit_global()) {
  place <- place_in_document(code)
  statement <- as_statement(attempt(str2lang(code)), code, place$line)
  value <- run_step(place$script, statement, home = envir, function() {
    value <- paper$evaluate_inline(code, envir)
    is_result <- is.atomic(value) && !grepl("knit_child", code)
    if (is_result) show_as(paper$step, toString(knitr::knit_hooks$get("inline")(value)))
    list(value)
  })
  if (length(value)) value[[1L]] else "??"
}

# Chunks run in the document's order, unless one repeats an earlier one's code.
place_in_document <- function(code) {
  path <- knitr::current_input(dir = TRUE) %||% paper$file
  if (!identical(paper$document$path, path)) {
    lines <- if (file.exists(path)) read_script(path)
    paper$document <- list(path = path, lines = as.character(lines), line = 0L)
  }
  lines <- paper$document$lines
  first <- which(nzchar(trimws(code)))[1L]
  found <- which(grepl(trimws(code[first]), lines, fixed = TRUE)) - first + 1L
  paper$document$line <- c(found[found >= paper$document$line], found, 0L)[1L]
  list(script = relative_path(path), line = paper$document$line, path = path)
}

run_chunk <- function(code, envir, ..., stop_on_error, output_handler) {
  if (!any(nzchar(trimws(code)))) {
    return(list())
  }
  place <- place_in_document(code)
  outer <- paper$file
  paper$file <- place$path
  on.exit(paper$file <- outer)
  lines <- repaired_code(unlist(strsplit(paste0(code, "\n"), "\n", fixed = TRUE)))
  statements <- statements_of(lines, place$line - 1L)
  offer_unattached(statements)
  show <- output_handler$value
  output_handler$value <- function(x, visible) {
    if (visible) paper$shown <- list(x)
    if (length(formals(show)) > 1L) show(x, visible) else if (visible) show(x)
  }
  is_expected <- isTRUE(knitr::opts_current$get("error")) && !isTRUE(knitr::opts_chunk$get("error"))
  results <- list()
  for (one in statements) {
    show_progress(one$first, length(paper$document$lines), place$script)
    run_step(place$script, one, home = envir, function() {
      made <- evaluate::evaluate(
        one$text, envir, ...,
        stop_on_error = 1L, output_handler = output_handler
      )
      errors <- if (!is_expected) Filter(function(part) inherits(part, "error"), made)
      # The numbers in an error's text must not pass for results.
      results <<- c(results, Filter(function(part) is_expected || !inherits(part, "error"), made))
      show_as(paper$step, paste(unlist(lapply(made, text_of_result)), collapse = ""))
      for (error in errors) stop(conditionMessage(error), call. = FALSE)
    })
  }
  paper$document$line <- place$line + length(lines)
  results
}

text_of_result <- function(part) {
  is_said <- inherits(part, c("message", "warning"))
  if (is_said) conditionMessage(part) else if (is.character(part)) c(part)
}
