# Survey designs. One is built once and kept without its variables; each analysis brings the
# columns that it needs. `kept` holds the design, and the steps and inputs that made it.

survey_start <- function(constructor, arguments, sampling, lonely_psu) {
  fun <- call("::", quote(survey), as.name(constructor))
  check_arguments(names(arguments), fun, list(utils::getS3method(
    constructor, "default",
    envir = asNamespace("survey")
  )))
  kept <- list(lonely_psu = lonely_psu, inputs = list(sampling = sampling), steps = list())
  survey_apply(kept, constructor, c(arguments, data = quote(sampling)))
}

# Replaces the design with `fun(design, ...)`. `data` holds the columns that the arguments name.
survey_adjust <- function(kept, fun, arguments, data = NULL, dots = NULL, seed = NULL) {
  if (fun != "[") {
    check_arguments(names(arguments), call("::", quote(survey), as.name(fun)), c(
      survey_methods(fun, kept$design), lapply(dots, getExportedValue, ns = "survey")
    ))
  }
  # trimWeights shares what it cuts off among all rows, which brings excluded ones back.
  if (fun == "trimWeights" && any(survey_weights(kept$design) == 0)) {
    refuse("Trimming would give weight to rows that have none. Drop them, or trim before subset.")
  }
  before <- if (!is.null(seed)) list(call("set.seed", seed))
  if (!is.null(data)) {
    name <- paste0("data", length(kept$inputs))
    kept$inputs[[name]] <- data
    before <- c(before, bquote(design$variables <- .(as.name(name))))
  }
  survey_apply(kept, fun, c(quote(design), arguments), before)
}

survey_subset <- function(kept, rows) {
  survey_apply(kept, "[", list(quote(design), rows = as.logical(rows)))
}

survey_apply <- function(kept, fun, arguments, before = list()) {
  for (i in which(!vapply(arguments, reads_as_code, NA))) {
    name <- paste0(make.names(names(arguments)[i]), length(kept$inputs))
    kept$inputs[[name]] <- arguments[[i]]
    arguments[[i]] <- as.name(name)
  }
  call <- as.call(c(as.name(fun), lapply(arguments, as_code)))
  if (fun == "[") {
    call <- bquote(design[.(arguments$rows), ])
  }
  steps <- c(before, call("<-", quote(design), call))
  scope <- list2env(c(kept$inputs, list(design = kept$design)), parent = asNamespace("survey"))
  survey_with_options(kept$lonely_psu, for (step in steps) eval(step, scope))
  kept$design <- scope$design
  kept$steps <- c(kept$steps, steps)
  survey_keep(kept)
}

survey_keep <- function(kept) {
  design <- kept$design
  weights <- survey_weights(design)
  kept$design$variables <- design$variables[0L]
  inside <- weights != 0
  facts <- if (inherits(design, "svyrep.design")) {
    list(type = design$type, n_replicates = ncol(design$repweights))
  } else {
    count <- function(units) length(unique(units[inside, 1L]))
    list(n_strata = count(design$strata), n_psus = count(design$cluster))
  }
  list(
    kept = keep(structure(kept, class = "survey_kept")), weights = I(weights),
    df_design = as.double(survey::degf(design)), facts = facts
  )
}

survey_adopt_design <- function(design) {
  variables <- design$variables
  design$variables <- variables[0L]
  kept <- list(design = design, inputs = list(design = design), steps = list())
  c(survey_keep(kept), list(data = variables))
}

survey_with_variables <- function(kept, data) {
  design <- kept$design
  design$variables <- data
  design
}

survey_rows_where <- function(condition, data) {
  rows <- eval(condition, data, baseenv())
  if (!is.logical(rows) || length(rows) != nrow(data)) {
    refuse("subset needs a condition that is TRUE or FALSE for each row, such as 'age >= 50'.")
  }
  I(rows & !is.na(rows))
}

survey_weights <- function(design) {
  as.double(as.matrix(stats::weights(design, "sampling")))
}

# survey's generics hand their arguments to a method for the design's class.
survey_methods <- function(generic, design) {
  Filter(is.function, lapply(c(class(design), "default"), function(class) {
    get0(paste0(generic, ".", class), asNamespace("survey"))
  }))
}

# survey reads from an option what to do with a stratum that has a single PSU.
survey_with_options <- function(lonely_psu, work) {
  before <- options(survey.lonely.psu = lonely_psu %||% "fail")
  on.exit(options(before))
  withCallingHandlers(work, error = function(error) {
    message <- conditionMessage(error)
    advice <- c(
      "has only one PSU" = "Merge it with another, or give Design lonely_psu='adjust'.",
      "not nested in strata" = "If PSU numbers start again in each stratum, pass nest=True.",
      "only one primary sampling unit|FPC implies|group must be binary" = ""
    )
    for (i in which(vapply(names(advice), grepl, NA, message))) {
      refuse(trimws(paste0(sub("[.]$", "", message), ". ", advice[[i]])))
    }
  })
}

# Calls survey's `fun` on the design with `data` as its variables.
survey_fit <- function(fun, arguments, kept, data, dots = list(), libraries = character(),
                       show = quote(print(fit))) {
  design <- survey_with_variables(kept, data)
  fit <- survey_with_options(kept$lonely_psu, fit_model(
    call("::", quote(survey), as.name(fun)), c(arguments, design = quote(design)),
    dots = c(survey_methods(fun, design), dots), libraries = libraries,
    inputs = list(design = design), show = show
  ))
  # The script makes the design step by step, instead of reading it from a file.
  recipe <- attr(fit, "rbridge_recipe")
  rm("design", envir = recipe$inputs)
  list2env(c(kept$inputs, list(data = data)), recipe$inputs)
  recipe$variables <- c(names(kept$inputs), "data", setdiff(recipe$variables, "design"))
  recipe$steps <- c(
    if (!is.null(kept$lonely_psu)) call("options", survey.lonely.psu = kept$lonely_psu),
    kept$steps, quote(design$variables <- data)
  )
  recipe$lonely_psu <- kept$lonely_psu
  attr(fit, "rbridge_recipe") <- recipe
  fit
}

# `complete` marks the rows without missing values.
survey_stats <- function(design, complete) {
  weights <- survey_weights(design)
  list(
    n_obs = sum(weights != 0 & complete), n_dropped = sum(weights != 0 & !complete),
    sum_of_weights = sum(weights[complete]), df_design = as.double(survey::degf(design))
  )
}

# calibrate matches unnamed totals by position, so they are put in this order first.
survey_calibration_terms <- function(formula, data) {
  as.list(colnames(stats::model.matrix(eval(formula, asNamespace("survey")), data)))
}
