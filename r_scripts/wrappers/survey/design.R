# Survey designs. One is built once and kept without its variables; each analysis brings the
# columns that it needs. `kept` holds the design, and the steps and inputs that made it.

survey_start <- function(constructor, arguments, sampling, lonely_psu,
                         adjust_domain_lonely = NULL) {
  fun <- call("::", quote(survey), as.name(constructor))
  check_arguments(names(arguments), fun, list(utils::getS3method(
    constructor, "default",
    envir = asNamespace("survey")
  )))
  kept <- list(lonely_psu = lonely_psu, inputs = list(sampling = sampling), steps = list())
  kept$adjust_domain_lonely <- adjust_domain_lonely
  frames <- survey_frames(arguments, sampling)
  survey_require_complete(frames, "A design needs it in every row")
  would_merge <- constructor == "svydesign" && survey_units_merge(frames$strata, frames$ids)
  if (would_merge && departs("long ids kept apart")) {
    units <- Filter(length, frames[intersect(c("ids", "strata"), names(frames))])
    arguments[names(units)] <- lapply(units, survey_numbered_units)
  }
  survey_apply(kept, constructor, c(arguments, data = quote(sampling)))
}

# svydesign tells strata and clusters apart by their labels, joined from the first stage down.
survey_units_merge <- function(strata, ids) {
  any(vapply(seq_len(max(length(strata), length(ids))), function(stage) {
    own <- utils::head(as.list(ids), stage)
    nested <- c(utils::head(as.list(strata), stage), own)
    length(survey_shared_label(own)) || length(survey_shared_label(nested))
  }, NA))
}

survey_numbered_units <- function(units) {
  list2DF(lapply(units, function(unit) {
    distinct <- sort(unique(unit))
    factor(match(unit, distinct), labels = paste0(seq_along(distinct), ": ", distinct))
  }))
}

# A label that R gives to two different groups, if there is one. It writes numbers with 15 digits,
# and joins columns with a dot, so that (1, 5.5) and (1.5, 5) are both "1.5.5".
survey_shared_label <- function(columns) {
  labels <- lapply(columns, function(column) as.character(unique(column)))
  has_dots <- any(grepl(".", unlist(labels), fixed = TRUE))
  if (length(columns) > 1L && has_dots) {
    codes <- lapply(unname(columns), function(column) match(column, unique(column)))
    first <- !duplicated(do.call(paste, codes))
    labels <- list(do.call(paste, c(lapply(unname(columns), `[`, first), sep = ".")))
  }
  utils::head(unlist(lapply(labels, function(some) some[duplicated(some)])), 1L)
}

survey_check_groups <- function(groups) {
  for (label in survey_shared_label(groups)) {
    guard(
      "R would pool two different groups under the label ", quoted(label), ". Recode ",
      quoted(names(groups)), " as text without dots."
    )
  }
}

# What each argument that is a formula evaluates to.
survey_frames <- function(arguments, data) {
  formulas <- Filter(function(one) is.call(one) && identical(one[[1L]], quote(`~`)), arguments)
  lapply(formulas, function(formula) {
    stats::model.frame(eval(formula, asNamespace("survey")), data, na.action = stats::na.pass)
  })
}

survey_require_complete <- function(frames, reason) {
  for (frame in frames) {
    for (name in names(Filter(anyNA, frame))) {
      n_missing <- sum(!stats::complete.cases(frame[[name]]))
      refuse(
        quoted(name), " is missing in ", n_missing, " rows. ", reason, ": fill them in, or drop ",
        "them before making the design."
      )
    }
  }
}

# Replaces the design with `fun(design, ...)`. `data` holds the columns that the arguments name.
survey_adjust <- function(kept, fun, arguments, data = NULL, dots = NULL, seed = NULL) {
  if (fun != "[") {
    check_arguments(names(arguments), call("::", quote(survey), as.name(fun)), c(
      survey_methods(fun, kept$design), lapply(dots, getExportedValue, ns = "survey")
    ))
  }
  is_wrong <- fun == "trimWeights" && survey_trims_wrongly(kept$design, arguments)
  if (is_wrong && departs("replicates trimmed with their rows")) {
    if (any(survey_weights(kept$design) == 0)) {
      refuse("Trimming would give weight to rows that have none. Drop them, or trim before subset.")
    }
    return(survey_keep(survey_after(kept, survey_trim_steps(kept$design, arguments))))
  }
  if (fun %in% c("postStratify", "rake")) {
    margins <- c(arguments$strata, arguments$sample.margins)
    lapply(survey_frames(margins, data), survey_check_groups)
  }
  before <- if (!is.null(seed)) list(call("set.seed", seed))
  if (!is.null(data)) {
    name <- paste0("data", length(kept$inputs))
    kept$inputs[[name]] <- data
    before <- c(before, bquote(design$variables <- .(as.name(name))))
  }
  survey_apply(kept, fun, c(quote(design), arguments), before)
}

# trimWeights gives weight to rows that had none, as outside a subset. With replicates it leaves the
# full sample's weights untrimmed, and trims away the variation between the replicates.
survey_trims_wrongly <- function(design, bounds) {
  has_replicates <- inherits(design, "svyrep.design")
  weights <- c(survey_weights(design), if (has_replicates) stats::weights(design, "analysis"))
  is_outside <- weights < (bounds$lower %||% -Inf) | weights > (bounds$upper %||% Inf)
  any(is_outside) && (has_replicates || any(weights == 0))
}

# A row's replicate weights change in proportion to its sampling weight.
survey_trim_steps <- function(design, arguments) {
  c(
    quote(untrimmed <- c(as.matrix(weights(design, "sampling")))),
    quote(rows <- svydesign(~1, weights = ~untrimmed, data = data.frame(untrimmed))),
    bquote(design$pweights <- weights(.(as.call(c(quote(trimWeights), quote(rows), arguments))))),
    if (design$combined.weights) {
      quote(design$repweights <- as.matrix(design$repweights) * design$pweights / untrimmed)
    }
  )
}

# For fit_each: a group is a subset of the design, which may keep the other rows without weight.
survey_each_rows <- function(arguments, pool, rows) {
  if (!is.null(rows)) {
    n_rows <- length(survey_weights(arguments$kept$design))
    part <- survey_subset(arguments$kept, seq_len(n_rows) %in% rows)
    arguments$kept <- part$kept$object
    rows <- if (length(part$weights) < n_rows) rows
  }
  each_rows(arguments, pool, rows)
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
  survey_keep(survey_after(kept, c(before, call("<-", quote(design), call))))
}

survey_after <- function(kept, steps) {
  scope <- list2env(c(kept$inputs, list(design = kept$design)), parent = asNamespace("survey"))
  survey_with_options(kept, for (step in steps) eval(step, scope))
  kept$design <- scope$design
  kept$steps <- c(kept$steps, steps)
  kept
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
  rows <- eval(condition, data, globalenv())
  is_condition <- is.logical(rows) || is.numeric(rows) && all(rows %in% c(0, 1, NA))
  if (!is_condition || !length(rows) %in% c(1L, nrow(data))) {
    refuse("subset needs a condition that is TRUE or FALSE for each row, such as 'age >= 50'.")
  }
  I(rep_len(as.vector(rows & !is.na(rows)), nrow(data)))
}

survey_matching <- function(pattern, names) {
  as.list(grep(pattern, names, value = TRUE))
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

# survey reads from options what to do with a stratum that has a single PSU. `settings` is a kept
# design or a model's recipe.
survey_options <- function(settings) {
  Filter(Negate(is.null), list(
    survey.lonely.psu = settings$lonely_psu,
    survey.adjust.domain.lonely = settings$adjust_domain_lonely
  ))
}

survey_with_options <- function(settings, work) {
  defaults <- list(survey.lonely.psu = "fail", survey.adjust.domain.lonely = FALSE)
  before <- options(utils::modifyList(defaults, survey_options(settings)))
  on.exit(options(before))
  withCallingHandlers(work, error = function(error) {
    message <- conditionMessage(error)
    advice <- c(
      "only one PSU" = "Merge it with another, or give Design lonely_psu='adjust'.",
      "not nested in strata" = "If PSU numbers start again in each stratum, pass nest=True.",
      "after. adding replicate weights" = "Call as_replicates first.",
      "does not return influence" = "Leave out covmat, or use a design from as_replicates.",
      "only one primary sampling unit|FPC implies|group must be binary|correct rho" = ""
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
  steps <- c(
    if (length(survey_options(kept))) as.call(c(quote(options), survey_options(kept))),
    kept$steps, quote(design$variables <- data)
  )
  recipe <- make_recipe(
    call("::", quote(survey), as.name(fun)), c(arguments, design = quote(design)),
    c(survey_methods(fun, design), dots), libraries, steps, c(kept$inputs, list(data = data)), show
  )
  settings <- kept[intersect(c("lonely_psu", "adjust_domain_lonely"), names(kept))]
  # The script makes the design step by step, and here it is made already.
  survey_with_options(kept, follow_recipe(c(recipe, settings), list(design = design)))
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
  frames <- survey_frames(list(formula), data)
  survey_require_complete(frames, "Weights cannot depend on it")
  as.list(distinct_terms(colnames(stats::model.matrix(stats::terms(frames[[1L]]), frames[[1L]]))))
}
