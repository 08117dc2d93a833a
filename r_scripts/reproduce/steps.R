# Running a paper's scripts one statement at a time. What happens goes into a journal as it
# happens, so that a crash loses none of it.

# `names` are all the names in the paper's code, and `defined` those that it sets itself.
reproduce_start <- function(root, original, folder, names, defined) {
  scripts <- environment(reproduce_start)
  scripts$paper <- list2env(list(
    root = root, original = original, folder = folder, names = unlist(names),
    defined = unlist(defined), n_steps = 0L, step = 0L, is_seeded = FALSE, variables = character(),
    stand_ins = attach(NULL, length(search()) - 1L, "rbridge:repairs"), open_file = file,
    next_progress = 0
  ))
  options(warn = 0L)
  end_script <- function(save = "default", status = 0L, ...) invokeRestart("end_script", status)
  for (name in c("quit", "q")) replace_function("base", name, end_script)
  start_harvest()
  start_repairs()
  start_paths()
  prepend("base", "set.seed", "note_seed", quote(environment()), quote(parent.frame()))
  when_loaded("knitr", follow_documents)
  when_loaded("drake", follow_drake)
  when_loaded("targets", follow_targets)
  NULL
}

reproduce_script <- function(script, working_folder) {
  setwd(file.path(paper$root, working_folder))
  path <- file.path(paper$root, script)
  paper$file <- path
  list2env(as_under_rscript(path)[c("commandArgs", "sys.nframe")], paper$stand_ins)
  withRestarts(end_script = function(status) journal("quit", status = as.integer(status)), {
    if (grepl("[.](rmd|qmd)$", tolower(script))) {
      run_step(script, as_statement(NULL, "knit"), function() knit_document(path))
    } else if (basename(script) %in% c("_targets.R", "_drake.R")) {
      run_pipeline(script)
    } else {
      run_file(path, prints = TRUE)
    }
  })
  harvest_waiting_tables()
  versions <- vapply(loadedNamespaces(), function(name) getNamespaceVersion(name)[[1L]], "")
  journal("packages", names = names(versions), versions = unname(versions))
}

journal <- function(kind, ...) {
  event <- lapply(list(kind = kind, step = paper$step, ...), function(one) unname(c(one)))
  content <- serialize(event, NULL, xdr = FALSE, version = 2L)
  output <- paper$open_file(file.path(paper$folder, "journal"), "ab")
  on.exit(close(output))
  writeBin(c(writeBin(length(content), raw()), content), output)
  NULL
}

# Tells Python whose output follows. It passes by any sink() of the script's.
show_as <- function(step, text = "") {
  output <- paper$open_file("/dev/stdout", "a", raw = TRUE)
  on.exit(close(output))
  cat("\036", step, "\036", text, sep = "", file = output)
}

show_progress <- function(...) {
  if ((now <- as.double(Sys.time())) > paper$next_progress) {
    paper$next_progress <- now + 0.1
    report_progress(...)
  }
}

relative_path <- function(path) {
  path <- normalizePath(path, mustWork = FALSE)
  if (is_within(path, paper$root)) substring(path, nchar(paper$root) + 2L) else path
}

is_within <- function(path, folder) {
  startsWith(paste0(path, "/"), paste0(folder, "/"))
}

run_file <- function(path, prints) {
  script <- relative_path(path)
  outer <- paper$file
  paper$file <- normalizePath(path)
  on.exit(paper$file <- outer)
  assign("ofile", paper$file, sys.frame(1L))
  statements <- statements_of(repaired_code(read_script(path)))
  entry <- function(name) unlist(lapply(statements, `[[`, name))
  journal("script", script = script, lines = entry("first"), texts = entry("text"))
  offer_unattached(statements)
  outcome <- list(value = NULL, visible = FALSE)
  for (i in seq_along(statements)) {
    one <- statements[[i]]
    show_progress(i - 1L, length(statements), script)
    outcome <- run_step(script, one, function() {
      if (length(one$error)) stop(one$error, call. = FALSE)
      outcome <- withVisible(eval(one$code, globalenv()))
      if (outcome$visible) paper$shown <- list(outcome$value)
      if (outcome$visible && prints) print_at_top_level(outcome$value)
      outcome
    })
  }
  harvest_waiting_tables()
  invisible(outcome)
}

# `work` runs the statement, whose variables are in `home`. Returns its value, or NULL if it fails.
run_step <- function(script, statement, work, home = globalenv()) {
  code <- statement$code
  named <- statement$named
  outer <- mget(c("step", "fitted", "shown", "seed", "has_loaded"), paper, ifnotfound = list(NULL))
  step <- paper$step <- paper$n_steps <- paper$n_steps + 1L
  paper$fitted <- paper$shown <- list()
  paper$has_loaded <- FALSE
  paper$seed <- list(before = random_state(), was_seeded = paper$is_seeded)
  on.exit({
    list2env(outer, paper)
    show_as(paper$step)
  })
  journal("start",
    script = script, line = statement$first, text = statement$text,
    time = as.double(Sys.time()), parent = outer$step,
    uses = c(named$uses, named$calls), defines = named$defines, replaces = named$replaces,
    is_function = isTRUE(named$is_function)
  )
  show_as(step)
  failure <- NULL
  warnings <- character()
  end <- function() {
    drew <- has_drawn() && (paper$is_seeded || !isTRUE(attempt(only_handles_data(code, home))))
    journal("end",
      time = as.double(Sys.time()), error = failure, warnings = warnings,
      drew = drew, is_seeded = settle_seed(),
      texts = if (length(failure)) attempt(texts_in(code))
    )
  }
  # quit() leaves by another way.
  on.exit(end(), add = TRUE, after = FALSE)
  value <- tryCatch(
    withCallingHandlers(work(), warning = function(warning) {
      if (getOption("warn") < 2L) {
        if (length(warnings) < 10L) warnings <<- union(warnings, conditionMessage(warning))
        if (sink.number("message") != 2L) message("Warning message:\n", conditionMessage(warning))
        tryInvokeRestart("muffleWarning")
      }
    }),
    error = function(error) {
      # R names the file only in a warning.
      unopened <- if (grepl("cannot open", conditionMessage(error)[1L])) utils::tail(warnings, 1L)
      failure <<- paste(c(conditionMessage(error), unopened), collapse = "\n")
      NULL
    }
  )
  attempt(harvest_step(if (is.null(failure)) named, home))
  value
}
