# rb.Workspace: an author's code in R's global environment.

# `is_garbled` says that the file had bytes which are not UTF-8. In comments they do no harm.
workspace_run <- function(code, file_name, device, is_garbled = FALSE) {
  capture_plots(device)
  source <- srcfilecopy(file_name %||% "<code>", code)
  if (is_garbled && !is_garbled_only_in_comments(code)) {
    refuse(
      file_name, " is not UTF-8, and not only in its comments. Name its encoding, as in ",
      "source(path, encoding='cp1252')."
    )
  }
  expressions <- parse(text = code, srcfile = source, keep.source = FALSE)
  if (!is.null(file_name)) {
    attach(as_under_rscript(file_name), name = "rbridge:Rscript", warn.conflicts = FALSE)
    on.exit(try(detach("rbridge:Rscript"), silent = TRUE))
  }
  withRestarts(evaluate_in_turn(expressions), end_script = function() NULL)
  NULL
}

is_garbled_only_in_comments <- function(code) {
  with_letter <- function(letter) {
    tryCatch(str2expression(gsub("\ufffd", letter, code, fixed = TRUE)), error = function(e) NULL)
  }
  identical(with_letter("a"), with_letter("b"))
}

# What scripts use to find their own file, to learn whether they are the main program, and to end.
as_under_rscript <- function(file_name) {
  quit <- function(save = "default", status = 0L, ...) {
    if (status != 0L) stop("The script ended with quit(status = ", status, ").", call. = FALSE)
    invokeRestart("end_script")
  }
  list(
    quit = quit, q = quit,
    commandArgs = function(trailingOnly = FALSE) { # nolint: object_name_linter. It is R's name.
      if (trailingOnly) character() else c("R", "--no-echo", paste0("--file=", file_name))
    },
    sys.nframe = function() {
      is_sourced <- any(startsWith(vapply(sys.calls(), call_line, ""), "source("))
      if (identical(parent.frame(), globalenv()) && !is_sourced) 0L else sys.parent()
    }
  )
}

evaluate_in_turn <- function(expressions) {
  for (expression in expressions) {
    outcome <- withVisible(eval(expression, globalenv()))
    if (outcome$visible) {
      # From the global environment, where a script's own print methods are.
      eval(quote(base::print(value)), list(value = outcome$value), globalenv())
    }
  }
}

workspace_names <- function() {
  as.list(ls(globalenv()))
}

workspace_has <- function(name) {
  exists(name, globalenv(), inherits = FALSE)
}

workspace_get <- function(name) {
  for_user(with_globals(globalenv()[[name]]))
}

workspace_set <- function(name, value) {
  value <- self_contained(value)
  assign(name, if (reads_as_code(value)) eval(as_code(value), globalenv()) else value, globalenv())
  NULL
}

workspace_remove <- function(name) {
  rm(list = name, envir = globalenv())
}

workspace_close <- function() {
  grDevices::graphics.off()
  closeAllConnections()
  NULL
}

plots_folder <- function() {
  file.path(tempdir(), "rbridge-plots")
}

# Makes the default device write its pages into the worker's private folder, not Rplots.pdf.
capture_plots <- function(device) {
  if (!is.null(getOption("rbridge.plot_device"))) {
    return(invisible())
  }
  n_devices <- 0L
  options(rbridge.plot_device = c(device, units = "in"), device = function(...) {
    dir.create(plots_folder(), showWarnings = FALSE, recursive = TRUE)
    n_devices <<- n_devices + 1L
    open_png(file.path(plots_folder(), sprintf("%05d-%%05d.png", n_devices)))
    grDevices::dev.control("enable")
  })
}

open_png <- function(path) {
  do.call(grDevices::png, c(path, getOption("rbridge.plot_device")))
}

# New pages in base64, by name. A page that is still open is copied and left open, so that the
# next run can add to it; it comes again, under the same name, until it is finished.
workspace_plots <- function() {
  pages <- list.files(plots_folder(), full.names = TRUE)
  encoded <- lapply(stats::setNames(pages, basename(pages)), function(page) {
    if (file.size(page) > 0) read_and_remove(page)
  })
  for (number in grDevices::dev.list()) {
    open_page <- last_page_of(number, pages)
    if (length(open_page)) {
      encoded[[basename(open_page)]] <- copy_open_page(number)
    }
  }
  Filter(Negate(is.null), encoded)
}

last_page_of <- function(device_number, pages) {
  pattern <- attr(get(".Devices", baseenv())[[device_number]], "filepath") %||% ""
  own <- pages[startsWith(pages, sub("%05d.png", "", pattern, fixed = TRUE)) & nzchar(pattern)]
  utils::tail(own[file.exists(own)], 1L)
}

copy_open_page <- function(device_number) {
  current <- grDevices::dev.cur()
  on.exit(grDevices::dev.set(current))
  path <- tempfile(fileext = ".png")
  grDevices::dev.set(device_number)
  grDevices::dev.copy(function() open_png(path))
  grDevices::dev.off()
  if (file.exists(path)) read_and_remove(path)
}

read_and_remove <- function(path) {
  on.exit(unlink(path))
  as_base64(readBin(path, "raw", file.size(path)))
}

as_base64 <- function(bytes) {
  n_padding <- -length(bytes) %% 3L
  triples <- colSums(matrix(c(as.integer(bytes), integer(n_padding)), 3L) * 256^(2:0))
  digits <- rep(triples, each = 4L) %/% 64^(3:0) %% 64
  digits[length(digits) + 1L - seq_len(n_padding)] <- 64
  text <- paste(c(LETTERS, letters, 0:9, "+", "/", "=")[digits + 1], collapse = "")
  # In lines, as recordings hold it.
  gsub("(.{72})(?=.)", "\\1\n", text, perl = TRUE)
}
