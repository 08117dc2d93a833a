# drake and targets. Each would build in another R, out of reach of the repairs, and stop at its
# first failure. Here every target is a step of this one.

run_pipeline <- function(script) {
  run_step(script, as_statement(NULL, "make"), function() {
    if (basename(script) == "_targets.R") targets::tar_make() else drake::r_make()
  })
}

follow_targets <- function(package) {
  make <- getExportedValue(package, "tar_make")
  run <- get("build_run_expr", asNamespace(package))
  replace_function(package, "build_run_expr", function(expr, envir, ...) {
    run_target(targets::tar_name(), expr, function() run(expr, envir, ...))
  })
  replace_function(package, "tar_make", function(...) {
    note_repair("pipeline", "tar_make() ran in this R, and went on past failed targets.")
    targets::tar_option_set(error = "continue")
    make(callr_function = NULL, reporter = "silent", envir = globalenv())
  })
}

follow_drake <- function(package) {
  runner <- grep("with_call_stack", names(asNamespace(package)), value = TRUE)[1L]
  run <- get(runner, asNamespace(package))
  replace_function(package, runner, function(target, config) {
    command <- (config$spec %||% config$layout)[[target]]$command
    run_target(target, command, function() run(target, config))
  })
  replace_function(package, "r_make", function(source = "_drake.R", ...) {
    note_repair("pipeline", "r_make() ran in this R, and went on past failed targets.")
    config <- run_file(source, prints = FALSE)$value
    if (is.null(config)) stop(source, " gave no configuration.", call. = FALSE)
    if (is.null(config$settings)) config$keep_going <- TRUE else config$settings$keep_going <- TRUE
    (get0("make_impl", asNamespace(package)) %||% drake::make)(config = config)
  })
  skip <- function(...) invisible(note_repair("screen", "A graph of the pipeline was skipped."))
  graphs <- grep("^(r_)?(vis|sankey)_drake_graph$", getNamespaceExports(package), value = TRUE)
  for (name in graphs) replace_function(package, name, skip)
}

# The pipeline learns of a failure as it would have.
run_target <- function(name, command, work) {
  command <- if (is.expression(command)) command[[1L]] else command
  place <- place_of_target(name)
  home <- new.env()
  failure <- NULL
  # Both give each target a seed of its own.
  paper$is_seeded <- TRUE
  code <- call("<-", as.name(name), command)
  run_step(place$script, as_statement(code, deparse1(code), place$line), home = home, function() {
    home[[name]] <- withCallingHandlers(work(), error = function(error) failure <<- error)
    failure <<- if (inherits(home[[name]], "error")) home[[name]]
    if (length(failure)) stop(failure)
  })
  harvest_waiting_tables()
  if (exists(name, home, inherits = FALSE)) home[[name]] else stop(failure)
}

place_of_target <- function(name) {
  if (is.null(paper$sources)) {
    scripts <- list.files(paper$root, "[.][Rr]$", recursive = TRUE)
    sources <- lapply(stats::setNames(file.path(paper$root, scripts), scripts), read_script)
    is_plan <- function(lines) any(grepl("drake_plan|tar_(target|plan)", lines))
    paper$sources <- Filter(is_plan, sources)
  }
  pattern <- paste0("(^\\s*|[(,]\\s*)\\Q", name, "\\E\\s*[=,]")
  for (script in names(paper$sources)) {
    line <- grep(pattern, paper$sources[[script]], perl = TRUE)
    if (length(line)) {
      return(list(script = script, line = line[1L]))
    }
  }
  list(script = c(names(paper$sources), "pipeline")[1L], line = 0L)
}
