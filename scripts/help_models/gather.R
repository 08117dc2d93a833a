# Runs a package's help-page examples in plain R, and saves each model that they fit.
# Usage: Rscript gather.R PACKAGE FOLDER

local({
  package <- commandArgs(TRUE)[1L]
  folder <- normalizePath(commandArgs(TRUE)[2L])
  suppressMessages(library(package, character.only = TRUE))
  exports <- getNamespaceExports(package)

  # The assignments in a statement whose value comes straight from a function of the package.
  assignments <- function(code) {
    if (!is.call(code) || identical(code[[1L]], quote(`function`))) {
      return(list())
    }
    is_set <- is.name(code[[1L]]) && as.character(code[[1L]]) %in% c("<-", "=")
    if (is_set && is.name(code[[2L]]) && is.call(code[[3L]])) {
      return(if (rev(all.names(code[[3L]][[1L]]))[1L] %in% exports) list(code))
    }
    do.call(c, lapply(Filter(is.call, as.list(code)[-1L]), assignments))
  }

  # A model is what has a coef or predict method, or coefficients, and is no summary or table.
  is_model <- function(value) {
    classes <- if (isS4(value)) methods::is(value) else class(value)
    has_method <- function(generic) {
      any(vapply(classes, function(one) !is.null(utils::getS3method(generic, one, TRUE)), NA)) ||
        isS4(value) && methods::isGeneric(generic) && methods::existsMethod(generic, classes[1L])
    }
    is.object(value) && (is.list(value) || isS4(value)) && !is.data.frame(value) &&
      !any(grepl("^summary|^htest$", classes)) &&
      (has_method("coef") || has_method("predict") || "coefficients" %in% names(value))
  }

  run_page <- function(name, statements) {
    grDevices::pdf(NULL)
    setwd(tempdir())
    set.seed(1L)
    for (i in seq_along(statements)) {
      if (inherits(try(eval(statements[[i]], globalenv())), "try-error")) next
      for (code in assignments(statements[[i]])) {
        fit <- get0(as.character(code[[2L]]), globalenv())
        if (!is_model(fit)) next
        saved <- list(
          fit = fit, call = code[[3L]], variables = as.list(globalenv()), attached = .packages(),
          contrasts = getOption("contrasts"), datadist = getOption("datadist")
        )
        file <- sprintf("%s~%s~%s~%03d.rds", package, class(fit)[1L], name, i)
        if (length(bytes <- serialize(saved, NULL)) < 3e7) {
          writeBin(bytes, file.path(folder, gsub("[/ ]", "_", file)))
        }
      }
    }
  }

  pages <- tools::Rd_db(package)
  for (page in names(pages)) {
    tools::Rd2ex(pages[[page]], path <- tempfile(), commentDonttest = TRUE)
    statements <- if (file.exists(path)) tryCatch(parse(path), error = function(error) NULL)
    last <- max(0L, which(lengths(lapply(statements, assignments)) > 0L))
    if (last) {
      job <- parallel::mcparallel(run_page(sub(".Rd$", "", page), statements[seq_len(last)]))
      if (is.null(parallel::mccollect(job, wait = FALSE, timeout = 5))) {
        tools::pskill(job$pid, tools::SIGKILL)
        parallel::mccollect(job, wait = FALSE, timeout = 1)
      }
    }
  }
})
