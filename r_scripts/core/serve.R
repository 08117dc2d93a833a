# The worker's side of a call: one request in, one reply out.

# Returns the function that answers requests. `send` passes a message on before the reply.
make_server <- function(scripts, send) {
  options(device = function(...) grDevices::pdf(NULL), warn = 1L, keep.source = FALSE)
  shared <- NULL
  working_folder <- NULL
  function(message) {
    request <- jsonlite::parse_json(message)
    before <- NULL
    may_hide_options <- FALSE
    outcome <- observe(send, function() {
      # A script's own setwd() holds until Python moves too.
      if (!request$stateful || !identical(request$working_folder, working_folder)) {
        working_folder <<- request$working_folder
        setwd(working_folder)
      }
      if (!request$keep_shared) {
        shared <<- NULL
        shared <<- wire_read(request$shared, paste0(request$prefix, "-shared"))
      }
      arguments <- c(shared, wire_read(request$arguments, paste0(request$prefix, "-in")))
      session <- describe_session(as.character(request$packages))
      if (!request$stateful) {
        before <<- session_state()
      }
      if (!is.null(request$seed)) {
        set.seed(request$seed)
      }
      may_hide_options <<- request$`function` == "call_function" && runs_users_code(arguments)
      value <- invoke(request$`function`, arguments, scripts)
      may_hide_options <<- may_hide_options && !identical(n_namespaces(), before$n_namespaces)
      sprintf(
        '"value":%s,"session":%s', wire_write(value, paste0(request$prefix, "-out")), session
      )
    })
    is_reusable <- is.null(before) || restore_session(before, may_hide_options)
    sprintf(
      '{%s,"has_shared":%s,"is_reusable":%s}',
      outcome, json_values(!is.null(shared)), json_values(is_reusable)
    )
  }
}

# Passes arguments by name, so that tracebacks do not spell out the data.
invoke <- function(name, arguments, scripts) {
  frame <- list2env(as.list(arguments), parent = scripts)
  symbols <- lapply(stats::setNames(nm = names(arguments)), as.name)
  eval(as.call(c(as.name(name), symbols)), frame)
}

# Runs `work`, and returns JSON fields: its own or its error, and the warnings either way.
observe <- function(send, work) {
  warnings <- character()
  n_unlisted <- 0L
  calls <- list()
  depth <- sys.nframe()
  fields <- tryCatch(
    withCallingHandlers(
      work(),
      warning = function(warning) {
        # options(warn = ) in a script still turns warnings off, or into errors.
        if (getOption("warn") < 2L) {
          message <- paste(conditionMessage(warning), collapse = "\n")
          if (getOption("warn") >= 0L && !message %in% warnings) {
            # Some models warn once for every row.
            is_listed <- length(warnings) < 20L
            warnings <<- c(warnings, if (is_listed) message)
            n_unlisted <<- n_unlisted + !is_listed
          }
          tryInvokeRestart("muffleWarning")
        }
      },
      rbridge_progress = function(progress) {
        send(sprintf(
          '{"progress":[%.0f,%.0f,%s]}', progress$done, progress$total, json_values(progress$label)
        ))
      },
      error = function(error) calls <<- sys.calls()[-seq_len(depth)]
    ),
    error = function(error) describe_error(error, calls)
  )
  warnings <- c(warnings, if (n_unlisted) sprintf("R gave %d more warnings.", n_unlisted))
  sprintf('%s,"warnings":[%s]', fields, json_values(warnings))
}

describe_error <- function(error, calls) {
  lines <- vapply(calls, call_line, "")
  plumbing <- "^(\\.handleSimpleError|h\\(simpleError|\\(function \\(error|eval\\(|withVisible\\()"
  lines <- lines[seq_along(lines) > max(0L, grep("^(invoke|evaluate_in_turn)\\(", lines))]
  missing <- if (inherits(error, "packageNotFoundError")) error$package else NA
  sprintf(
    '"error":{"message":%s,"call":%s,"traceback":[%s],"bad_input":%s,"missing_package":%s}',
    json_values(paste(conditionMessage(error), collapse = "\n")),
    json_values(if (is.null(conditionCall(error))) "" else call_line(conditionCall(error))),
    json_values(utils::tail(lines[!grepl(plumbing, lines)], 20L)),
    json_values(inherits(error, "rbridge_input_error")),
    json_values(missing)
  )
}

call_line <- function(call) {
  substr(paste(trimws(deparse(call, width.cutoff = 200L, nlines = 2L)), collapse = " "), 1L, 200L)
}
