# The statements of R Markdown, Quarto and Sweave documents.

# To Markdown, which needs neither pandoc nor LaTeX. `stem` is the report's path without its ending.
knit_document <- function(path, stem = sub("[.][^./]*$", "", path), params = NULL,
                          home = globalenv(), root = getwd()) {
  force(root)
  lines <- read_script(path)
  knitr::opts_knit$set(root.dir = root)
  undo <- set_up_knitr(lines, path, params, home)
  knitr::opts_chunk$set(fig.path = paste0(basename(stem), "_files/figure-gfm/"))
  print_frames_as(header_of(lines)$output)
  folder <- setwd(dirname(path))
  paper$is_set_up <- TRUE
  on.exit({
    setwd(folder)
    undo()
    knitr::opts_knit$set(root.dir = NULL)
  })
  include <- "^\\{\\{< include +([^'\\\\]+?) *>}}"
  joined <- sub(include, "`r knitr::knit_child('\\1', quiet = TRUE)`", lines, perl = TRUE)
  output <- paste0(stem, ".md")
  if (endsWith(tolower(path), ".rnw")) {
    knit_sweave(lines, home)
  } else if (identical(joined, readLines(path, warn = FALSE, encoding = "UTF-8"))) {
    knitr::knit(basename(path), output, quiet = TRUE, envir = home)
  } else {
    writeLines(knitr::knit(text = joined, quiet = TRUE, envir = home), output)
  }
  invisible(output)
}

# Its LaTeX is not kept, since the numbers of its prose would pass for the code's own.
knit_sweave <- function(lines, home) {
  # A device such as tikz needs LaTeX.
  knitr::opts_hooks$set(dev = function(options) replace(options, "dev", "png"))
  text <- suppressMessages(knitr::Sweave2knitr(text = lines))
  knitr::knit(text = text, quiet = TRUE, envir = home)
}

# rmarkdown's `df_print` decides which rows and digits of a data frame the report shows.
print_frames_as <- function(output) {
  is_notebook <- "html_notebook" %in% c(names(output), unlist(output))
  output <- unlist(output)
  way <- c(output[endsWith(as.character(names(output)), "df_print")], if (is_notebook) "paged", "")
  as_markdown <- function(x) {
    knitr::asis_output(paste(c("", "", knitr::kable(x, "markdown"), "", ""), collapse = "\n"))
  }
  shown <- switch(way[[1L]],
    paged = function(x) as_markdown(format(utils::head(as.data.frame(x), 1000L))),
    kable = as_markdown,
    tibble = function(x) tibble::as_tibble(x)
  )
  if (length(shown)) {
    knitr::opts_chunk$set(render = function(x, ...) {
      is_own <- inherits(x, c("flextable", "gt_tbl", "huxtable", "skim_df"))
      knitr::knit_print(if (is.data.frame(x) && !is_own) shown(x) else x, ...)
    })
  }
}

# Whoever has knitr run a document, it hands us the code. Hooks that are set any sooner would keep
# knitr from setting those for Markdown.
follow_documents <- function(package) {
  paper$evaluate_inline <- knitr::knit_hooks$get("evaluate.inline")
  wrappers <- list(
    process_file = with_our_hooks, split_file = telling_whats_ahead, parse_block = taking_any_head,
    call_block = going_on_past, call_inline = going_on_past
  )
  for (name in names(wrappers)) {
    replace_function(package, name, wrappers[[name]](get(name, asNamespace(package))))
  }
}

with_our_hooks <- function(process) {
  force(process)
  function(...) {
    set_knitr_hooks()
    text <- process(...)
    journal("knitted")
    text
  }
}

# knitr reads every chunk's head before it runs any, and one that it refuses would stop them all.
taking_any_head <- function(parse) {
  force(parse)
  function(...) {
    tryCatch(parse(...), error = function(error) {
      said <- conditionMessage(error)
      if (grepl("^duplicate (chunk )?label", said, ignore.case = TRUE)) {
        label <- sub("^[^']*'(.*?)'(, which.*)?$", "\\1", said)
        note_repair("document", "The chunk label ", quoted(label), " was allowed to repeat.")
        before <- options(knitr.duplicate.label = "allow")
        on.exit(options(before))
        return(parse(...))
      }
      # The chunk fails in its turn. An old knitr gives only the lines, with the head as the first.
      params <- list(label = "unreadable", eval = call("stop", said))
      head <- if (...length() > 1L) ..2 else ..1[1L]
      structure(list(params = params, params.src = head), class = "block")
    })
  }
}

# Python lists these statements as not run, if R ends before it comes to them.
telling_whats_ahead <- function(split) {
  force(split)
  function(...) {
    parts <- split(...)
    outer <- paper$document
    paper$document <- NULL
    ahead <- if (!paper$is_rerun) do.call(c, lapply(parts, function(x) attempt(statements_in(x))))
    journal("ahead",
      script = place_in_document("")$script,
      lines = unlist(lapply(ahead, `[[`, "first")), texts = unlist(lapply(ahead, `[[`, "text"))
    )
    paper$document <- outer
    parts
  }
}

# Those of a chunk, or of the text between two.
statements_in <- function(part) {
  if (inherits(part, "inline")) {
    return(lapply(part$code, function(x) list(text = x, first = place_in_document(x)$line)))
  }
  code <- as.character(knitr::knit_code$get(part$params$label))
  is_r <- tolower(part$params$engine %||% "r") == "r"
  is_off <- deparse1(part$params[["eval"]] %||% knitr::opts_chunk$get("eval")) %in% c("F", "FALSE")
  if (is_r && any(nzchar(trimws(code)))) {
    line <- place_in_document(code)$line
    paper$document$line <- line + length(code)
    if (!is_off) statements_of(code, line - 1L)
  }
}

set_knitr_hooks <- function() {
  knitr::knit_hooks$set(evaluate = run_chunk, evaluate.inline = run_inline)
  ignore_knitr_cache()
  # Code that is laid out anew is not found at its own lines.
  knitr::opts_hooks$set(tidy = function(options) replace(options, "tidy", FALSE))
  # knit() alone goes on past errors, which no author has then asked for.
  if (!isTRUE(paper$is_set_up) && !knitr::opts_knit$get("child")) {
    knitr::opts_chunk$set(error = FALSE)
  }
  paper$is_set_up <- FALSE
}

# A chunk's options can fail too, and so can its engine. The document goes on, as a script does.
going_on_past <- function(process) {
  force(process)
  function(block) {
    tryCatch(process(block), error = function(error) {
      text <- if (inherits(block, "block")) block$params.src else block$code[1L]
      place <- place_in_document(text)
      code <- attempt(str2lang(if (inherits(block, "block")) sprintf("c(%s)", text) else text))
      run_step(place$script, as_statement(code, text, place$line), function() stop(error))
      "??"
    })
  }
}

# A report for the web is rendered as its authors did. Any other is knitted to Markdown.
follow_rendering <- function(package) {
  prepend(package, "render", "render_without_tools", quote(environment()))
}

render_without_tools <- function(frame) {
  path <- frame$input <- repaired_path(frame$input, "read")
  format <- frame$output_format %||% attempt(rmarkdown::default_output_format(path)$name)
  kind <- if (is.list(format)) format$pandoc$to else format
  is_for_web <- length(kind) && all(grepl("html|md_doc|github|markdown_|gfm", kind))
  if (is_for_web && rmarkdown::pandoc_available() || !grepl("[.](rmd|qmd)$", tolower(path))) {
    return(NULL)
  }
  name <- sub("[.][[:alpha:]]{2,4}$", "", frame$output_file %||% basename(path))
  folder <- normalizePath(frame$output_dir %||% dirname(path), mustWork = FALSE)
  stem <- if (startsWith(name, "/")) name else file.path(folder, name)
  root <- normalizePath(frame$knit_root_dir %||% dirname(path))
  list(knit_in_place_of("render", path, stem, frame$params, frame$envir, root))
}

follow_quarto <- function(package) {
  replace_function(package, "quarto_render", function(input, ..., execute_params = NULL) {
    path <- normalizePath(repaired_path(input, "read"))
    stem <- sub("[.][^./]*$", "", path)
    home <- new.env(parent = globalenv())
    knit_in_place_of("quarto_render", path, stem, execute_params, home, dirname(path))
  })
}

knit_in_place_of <- function(name, path, ...) {
  note_repair("document", name, "() knitted ", basename(path), " to Markdown.")
  knit_document(normalizePath(path), ...)
}

run_inline <- function(code, envir = knitr::knit_global()) {
  place <- place_in_document(code)
  statement <- as_statement(attempt(str2lang(code)), code, place$line)
  value <- run_step(place$script, statement, home = envir, function() {
    value <- paper$evaluate_inline(code, envir)
    # A value that knitr cannot show must fail here, where the document can go on.
    text <- if (length(value)) as.character(knitr::knit_hooks$get("inline")(value))
    if (!grepl("knit_child", code)) show_as(paper$step, toString(text))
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
    if (visible) paper$current$shown <- list(x)
    if (length(formals(show)) > 1L) show(x, visible) else if (visible) show(x)
  }
  results <- lapply(statements, function(one) {
    show_progress(one$first, length(paper$document$lines), place$script)
    kept <- list()
    run_step(place$script, one, home = envir, function() {
      made <- evaluate::evaluate(
        one$text, envir, ...,
        stop_on_error = 1L, output_handler = output_handler
      )
      is_failure <- vapply(made, is_unexpected_error, NA)
      # The numbers in an error's text must not pass for results.
      kept <<- made[!is_failure]
      for (part in Filter(function(part) inherits(part, "warning"), made)) keep_warning(part)
      show_results(made, is_own = any(c("message", "warning") %in% one$named$calls))
      for (error in made[is_failure]) stop(conditionMessage(error), call. = FALSE)
    })
    kept
  })
  paper$document$line <- place$line + length(lines)
  do.call(c, c(list(list()), results))
}

# Under error=TRUE the authors meant to show an error, but not that of a package which they had.
is_unexpected_error <- function(part) {
  inherits(part, "error") &&
    (!isTRUE(knitr::opts_current$get("error")) || length(missing_package(part)) > 0L)
}

# What packages say as they load or work is no result, but a statement's `is_own` message may be.
show_results <- function(made, is_own) {
  is_said <- vapply(made, inherits, NA, "condition")
  texts <- vapply(made, function(part) {
    text <- if (is.character(part)) part
    if (inherits(part, "condition")) text <- conditionMessage(part)
    paste0(c(text, if (inherits(part, c("knit_asis", "warning"))) "\n"), collapse = "")
  }, "")
  if (any(is_said) && !is_own) journal("said", texts = c("Warning Error in", texts[is_said]))
  show_as(paper$step, paste(texts[is_own | !is_said], collapse = ""))
}
