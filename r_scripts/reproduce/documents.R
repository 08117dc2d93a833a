# The statements of R Markdown and Quarto documents.

knit_document <- function(path) {
  stem <- sub("[.][^.]*$", "", path)
  set_parameters(read_script(path))
  knitr::opts_knit$set(root.dir = getwd())
  knitr::opts_chunk$set(fig.path = paste0(basename(stem), "_files/figure-gfm/"))
  folder <- setwd(dirname(path))
  on.exit(setwd(folder))
  knitr::knit(basename(path), paste0(basename(stem), ".md"), quiet = TRUE, envir = globalenv())
}

# Whoever has knitr run a document, it hands us the code.
follow_documents <- function(package) {
  evaluate_inline <- knitr::knit_hooks$get("evaluate.inline")
  knitr::knit_hooks$set(evaluate = run_chunk, evaluate.inline = function(code, envir = globalenv()) {
    place <- place_in_document(code)
    value <- run_step(place$script, place$line, code, code = attempt(str2lang(code)), function() {
      value <- evaluate_inline(code, envir)
      if (is.atomic(value)) show_as(paper$step, toString(knitr::knit_hooks$get("inline")(value)))
      list(value)
    }, home = envir)
    if (length(value)) value[[1L]] else "??"
  })
}

# Chunks run in the document's order, unless one repeats an earlier one's code.
place_in_document <- function(code) {
  path <- knitr::current_input(dir = TRUE) %||% paper$file
  path <- fitting_entry(relative_path(path), FALSE, FALSE) %||% path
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
  statements <- statements_of(lines)
  offer_unattached(lapply(statements, `[[`, "code"))
  show <- output_handler$value
  output_handler$value <- function(x, visible) {
    if (visible) paper$shown <- list(x)
    if (length(formals(show)) > 1L) show(x, visible) else if (visible) show(x)
  }
  is_expected <- isTRUE(knitr::opts_current$get("error")) && !isTRUE(knitr::opts_chunk$get("error"))
  results <- list()
  for (one in statements) {
    line <- place$line + one$first - 1L
    report_progress(line, length(paper$document$lines), place$script)
    run_step(place$script, line, one$text, code = one$code, home = envir, function() {
      made <- evaluate::evaluate(one$text, envir, ..., stop_on_error = 1L, output_handler = output_handler)
      results <<- c(results, made)
      show_as(paper$step, paste(unlist(lapply(made, text_of_result)), collapse = ""))
      for (error in Filter(function(part) inherits(part, "error"), made)) {
        if (!is_expected) stop(conditionMessage(error), call. = FALSE)
      }
    })
  }
  paper$document$line <- place$line + length(lines)
  results
}

text_of_result <- function(part) {
  if (inherits(part, c("message", "warning"))) conditionMessage(part) else if (is.character(part)) c(part)
}
