# Hmisc::aregImpute.

hmisc_areg_impute <- function(arguments, repair) {
  hmisc_describe(hmisc_fit(arguments, repair))
}

# With `repair`, a recipient that weighted matching found no donor for gets the closest one.
hmisc_fit <- function(arguments, repair) {
  check_arguments(names(arguments), quote(Hmisc::aregImpute))
  # aregImpute stops at a level without rows, which pandas keeps after every filter.
  arguments$data <- droplevels(arguments$data)
  if (!is.null(arguments[["group"]])) arguments$group <- factor(arguments$group)
  # Passed as an argument, kclosest reaches model.frame and fails there.
  k <- arguments[["kclosest"]]
  arguments$kclosest <- NULL
  bound <- bind_arguments(arguments, asNamespace("Hmisc"))
  call <- as.call(c(quote(aregImpute), bound$arguments))

  far <- new.env()
  copy <- list2env(list(aregImpute = hmisc_quicker_copy(k, far)), parent = bound$inputs)
  # Compiling the copies would take longer than a small imputation.
  jit <- compiler::enableJIT(0L)
  on.exit(compiler::enableJIT(jit))
  fit <- withCallingHandlers(eval(call, copy), error = function(error) {
    hmisc_explain(conditionMessage(error), arguments)
  })
  environment(fit$formula) <- bound$inputs
  n_missing <- vapply(arguments$data[names(fit$nna)], function(column) sum(is.na(column)), 0L)
  for (name in names(which(fit$nna > n_missing))) {
    refuse("The formula's function of ", quoted(name), " gives missing values. Make it a column.")
  }

  bound$inputs$far <- hmisc_far_cells(fit, arguments$data, far)
  show <- quote(print(fit))
  if (repair && nrow(bound$inputs$far)) {
    mend <- quote(for (i in seq_len(nrow(far))) {
      fit$imputed[[far$variable[i]]][far$recipient[i], far$imputation[i]] <- far$closest[i]
    })
    fit <- eval(call("{", mend, quote(fit)), list(fit = fit, far = bound$inputs$far))
    show <- call("{", mend, show)
  }
  attr(fit, "rbridge_recipe") <- list(
    libraries = "Hmisc", call = call, show = show, inputs = bound$inputs,
    steps = if (!is.null(k)) list(call("<-", quote(formals(aregImpute)$kclosest), k)),
    variables = intersect(ls(bound$inputs), c(all.names(call), all.names(show)))
  )
  fit
}

# Hmisc's weighted matching, noting in `far` each draw without a donor, and its closest donor.
hmisc_watch_weighted <- function(far) {
  far$n_draws <- 0
  function(x, w, f) {
    chosen <- Hmisc::whichClosePW(x, w, f)
    beyond <- hmisc_beyond_all_donors(x, w, f, chosen)
    far$draw <- c(far$draw, far$n_draws + beyond)
    far$donor <- c(far$donor, if (length(beyond)) Hmisc::whichClosest(x, w[beyond]))
    far$n_draws <- far$n_draws + length(w)
    chosen
  }
}

# Those draws as cells of `fit$imputed`. Every iteration draws for each missing value of each
# variable in turn, and the last iterations are the imputations.
hmisc_far_cells <- function(fit, data, far) {
  per_iteration <- sum(fit$nna)
  draw <- far$draw - 1 - (far$n_draws - per_iteration * fit$n.impute)
  donor <- far$donor[draw >= 0]
  draw <- draw[draw >= 0]
  cell <- draw %% per_iteration + 1
  variable <- rep(names(fit$nna), fit$nna)[cell]
  data[] <- lapply(data, function(column) if (is.character(column)) factor(column) else column)
  observed <- function(name, position) as.double(data[[name]][-fit$na[[name]]][position])
  data.frame(
    variable = variable, recipient = sequence(fit$nna)[cell],
    imputation = as.integer(draw %/% per_iteration + 1),
    first = as.double(Map(observed, variable, rep(1L, length(cell)))),
    closest = as.double(Map(observed, variable, donor)), stringsAsFactors = FALSE
  )
}

# Where Hmisc finds too few knots, its error has no message or one about something else.
hmisc_explain <- function(message, arguments) {
  if (startsWith(message, "a bootstrap resample had too few unique values")) {
    refuse(
      "A bootstrap sample missed a rare level of ", quoted(sub(".*\n", "", message)),
      ". Merge its rare levels."
    )
  }
  in_spline <- vapply(sys.calls(), function(call) identical(call[[1L]], quote(rcspline.eval)), NA)
  if (any(in_spline) || message == "missing value where TRUE/FALSE needed") {
    plain <- Filter(is.name, as.list(attr(stats::terms(eval(arguments$formula)), "variables")))
    columns <- Filter(Negate(is_categorical), arguments$data[as.character(plain[-1L])])
    counts <- Filter(function(n) length(n) > 2L, lapply(columns, table))
    if (length(counts)) {
      name <- names(which.max(vapply(counts, function(n) sum(proportions(n)^2), 0)))
      refuse(
        "A variable has too few distinct values for a spline; the most tied is ", quoted(name),
        ". Write it as I(", name, ") to keep it linear, or make it categorical."
      )
    }
  }
}

hmisc_describe <- function(fit) {
  incomplete <- stats::setNames(nm = names(fit$nna)[fit$nna > 0])
  model_reply(fit,
    formula = formula_text(fit$formula), match = fit$match, variables = character(),
    stats = list(n_obs = fit$n, n_dropped = 0L, n_impute = fit$n.impute),
    table = hmisc_variables(fit),
    imputed = lapply(incomplete, function(name) hmisc_imputed(fit, name)),
    resampling = fit$resampacc, far = fit_inputs(fit)$far
  )
}

hmisc_variables <- function(fit) {
  data.frame(
    type = unname(c(s = "spline", l = "linear", c = "categorical")[fit$type]),
    df = as.double(fit$df), n_missing = unname(fit$nna),
    r_squared = unname(fit$rsq[names(fit$nna)]), row.names = names(fit$nna),
    stringsAsFactors = FALSE
  )
}

# R labels imputed rows by row name, so positions come from `na`. A level is given by its number.
hmisc_imputed <- function(fit, name) {
  values <- unname(fit$imputed[[name]])
  storage.mode(values) <- "double"
  list(
    rows = I(fit$na[[name]]), values = values, levels = as.list(fit$cat.levels[[name]]),
    labels = if (is.null(fit_inputs(fit))) as.list(rownames(fit$imputed[[name]]))
  )
}
