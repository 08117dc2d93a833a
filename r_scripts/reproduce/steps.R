# Running a paper's scripts one statement at a time.

# `names` are all the names in the paper's code, and `defined` those that it sets itself. `places`
# is for start_paths. A rerun gathers nothing, and may have another clock.
reproduce_start <- function(folder, places, names, defined, installers, is_rerun, moves_clock) {
  scripts <- environment(reproduce_start)
  scripts$paper <- list2env(c(lapply(places, unlist), list(
    folder = folder, names = unlist(names), defined = unlist(defined), is_rerun = is_rerun,
    installers = unlist(installers), moves_clock = moves_clock,
    n_steps = 0L, step = 0L, current = new.env(), is_seeded = FALSE, next_progress = 0,
    stand_ins = attach(NULL, length(search()) - 1L, "rbridge:repairs"), open_file = file,
    pid = Sys.getpid()
  )))
  options(warn = 0L)
  .libPaths(c(.libPaths(), paper$late_library))
  start_journal()
  end_script <- function(save = "default", status = 0L, ...) invokeRestart("end_script", status)
  for (name in c("quit", "q")) replace_function("base", name, end_script)
  start_harvest()
  start_repairs()
  start_paths()
  watch_for_spare_packages()
  prepend("base", "set.seed", "note_seed", quote(environment()), quote(parent.frame()))
  if (moves_clock) move_clock()
  when_loaded("knitr", follow_documents)
  when_loaded("rmarkdown", follow_rendering)
  when_loaded("quarto", follow_quarto)
  when_loaded("drake", follow_drake)
  when_loaded("targets", follow_targets)
  NULL
}

reproduce_script <- function(script, working_folder, here_root) {
  paper$here_root <- here_root
  setwd(file.path(paper$root, working_folder))
  path <- file.path(paper$root, script)
  # The authors may have run each script in a new R, without the seed of an earlier one.
  if (paper$is_rerun && !paper$moves_clock && isTRUE(paper$has_run)) set.seed(NULL)
  paper$has_run <- script != ".Rprofile"
  paper$file <- path
  list2env(as_under_rscript(path)[c("commandArgs", "sys.nframe")], paper$stand_ins)
  withRestarts(end_script = function(status) journal("quit", status = as.integer(status)), {
    if (grepl("[.](rmd|qmd|rnw)$", tolower(script))) {
      run_step(script, as_statement(NULL, "knit"), function() knit_document(path))
    } else if (basename(script) %in% c("_targets.R", "_drake.R")) {
      run_pipeline(script)
    } else {
      run_file(path, prints = TRUE)
    }
  })
  harvest_waiting_tables()
  paper$has_finished_script <- paper$has_run
  versions <- vapply(loadedNamespaces(), function(name) getNamespaceVersion(name)[[1L]], "")
  journal("packages", names = names(versions), versions = versions)
  harvest_unread()
}

run_file <- function(path, prints) {
  script <- relative_path(path)
  outer <- paper$file
  paper$file <- normalizePath(path)
  on.exit(paper$file <- outer)
  assign("ofile", paper$file, sys.frame(1L))
  statements <- tryCatch(statements_of(repaired_code(read_script(path))), error = function(error) {
    list(list(text = "", first = 0L, error = conditionMessage(error)))
  })
  before <- announce(script, statements)
  offer_unattached(statements)
  outcome <- list(value = NULL, visible = FALSE)
  work <- function() {
    if (length(one$error)) stop(one$error, call. = FALSE)
    outcome <- withVisible(eval(one$code, globalenv()))
    if (outcome$visible) paper$current$shown <- list(outcome$value)
    if (outcome$visible && !prints) paper$current$unprinted <- list(outcome$value)
    if (outcome$visible && prints) print_at_top_level(outcome$value)
    outcome
  }
  for (i in seq_along(statements)) {
    one <- statements[[i]]
    show_progress(i - 1L, length(statements), script)
    outcome <- run_step(script, one, work, number = before + i)
  }
  harvest_waiting_tables()
  paper$has_finished_script <- TRUE
  invisible(outcome)
}

# `work` runs the statement, whose variables are in `home`. Returns its value, or NULL if it fails.
run_step <- function(script, statement, work, home = globalenv(),
                     number = announce(script, list(statement)) + 1L) {
  # Compiling our own functions takes as long as 500 statements do without it.
  if (number > 500L) start_compiler()
  with_compiler(take_step(statement, work, home, number), is_on = FALSE)
}

take_step <- function(statement, work, home, number) {
  outer_step <- paper$step
  outer <- paper$current
  outer$has_inner <- TRUE
  paper$step <- number
  current <- paper$current <- new.env(FALSE)
  current$calls <- c(statement$named$calls, statement$named$qualified)
  current$seed <- random_state()
  current$was_seeded <- paper$is_seeded
  # quit() leaves by another way.
  on.exit({
    end_step(statement, current, home)
    paper$current <- outer
    paper$step <- outer_step
    if (outer_step) show_as(outer_step)
  })
  tick(outer_step)
  show_as(number)
  remember_variables(statement, current, home)
  earlier <- if (any(c("load", "list2env") %in% current$calls)) as.list(home)
  value <- try_statement(work, current)
  while (length(current$failure) && may_try_again(statement, current, home)) {
    value <- try_statement(work, current)
  }
  current$before <- NULL
  if (length(earlier)) note_replaced(earlier, home)
  if (!paper$is_rerun) harvest_step(statement$named, current, home)
  value
}

# The variables that a statement has set again without naming them.
note_replaced <- function(earlier, home) {
  again <- names(Filter(isFALSE, Map(identical, earlier, lapply(names(earlier), get0, home))))
  if (length(again)) journal("replaces", names = again)
}

try_statement <- function(work, current) {
  current$failure <- current$warnings <- NULL
  working <- function() with_compiler(work())
  tryCatch(withCallingHandlers(working(), warning = note_warning), error = function(error) {
    # R names the file only in a warning.
    is_unopened <- grepl("cannot open", conditionMessage(error)[1L], useBytes = TRUE)
    unopened <- if (is_unopened) utils::tail(current$warnings, 1L)
    current$failure <- paste(c(conditionMessage(error), unopened), collapse = "\n")
    NULL
  })
}

note_warning <- function(warning) {
  if (getOption("warn") < 2L) {
    keep_warning(warning)
    if (sink.number("message") != 2L) message("Warning message:\n", conditionMessage(warning))
    tryInvokeRestart("muffleWarning")
  }
}

keep_warning <- function(warning) {
  current <- paper$current
  said <- paste(conditionMessage(warning), collapse = "\n")
  if (length(current$warnings) < 10L) current$warnings <- union(current$warnings, said)
}

# Most statements have only their time to tell.
end_step <- function(statement, current, home) {
  note_sizes(current$written)
  if (identical(random_state(), current$seed)) {
    # A package may have set a seed, and put the earlier state back.
    paper$is_seeded <- current$was_seeded
  } else if (has_drawn(current$seed)) {
    is_own <- paper$is_seeded || !isTRUE(attempt(only_handles_data(statement$code, home)))
    if (is_own) journal("drew", is_seeded = paper$is_seeded)
  }
  if (length(current$warnings)) journal("warnings", texts = current$warnings)
  if (length(current$failure)) {
    texts <- unname(attempt(texts_in(statement$code)))
    is_fit <- any(c("~", fitters()) %in% all.names(statement$code))
    journal("failure", error = current$failure, texts = texts, is_fit = is_fit)
  }
  tick(-1)
}
