# Hmisc::aregImpute.

hmisc_areg_impute <- function(arguments, repair) {
  hmisc_describe(hmisc_fit(arguments, repair))
}

# With `repair`, a recipient that weighted matching found no donor for gets the closest one.
hmisc_fit <- function(arguments, repair) {
  # aregImpute stops at a level without rows, which pandas keeps after every filter.
  arguments$data <- droplevels(arguments$data)
  if (!is.null(arguments[["group"]])) arguments$group <- factor(arguments$group)
  # Passed as an argument, kclosest reaches model.frame and fails there.
  k <- arguments[["kclosest"]]
  arguments$kclosest <- NULL
  draws <- new.env()
  recipe_with <- function(show = quote(print(fit)), ...) {
    steps <- c(
      if (!is.null(k)) call("<-", quote(formals(aregImpute)$kclosest), k),
      if (isTRUE(draws$is_turned)) hmisc_turning_step()
    )
    make_recipe(quote(aregImpute), arguments, libraries = "Hmisc", before = steps, show = show, ...)
  }
  is_quicker <- is_patched(hmisc_patched_versions(), repair)
  patch <- if (is_quicker) list(aregImpute = hmisc_quicker_copy(k, draws))
  is_weighted <- identical(arguments[["match"]] %||% "weighted", "weighted")
  if (repair && is.null(patch) && is_weighted && !identical(arguments[["type"]], "regression")) {
    warning("With this version of Hmisc, far recipients get the first donor. Use match='closest'.")
  }
  # Compiling the copies would take longer than a small imputation.
  jit <- compiler::enableJIT(0L)
  on.exit(compiler::enableJIT(jit))
  fit <- withCallingHandlers(
    follow_recipe(recipe_with(), patch),
    error = function(error) hmisc_explain(conditionMessage(error), arguments)
  )
  if (isTRUE(draws$is_turned)) fit <- with_recipe(fit, recipe_with())
  if (is.null(patch) && !is_original() && hmisc_could_reverse(fit, arguments[["type"]])) {
    warning("With this version of Hmisc, donors may be matched backwards. Use pmmtype=2.")
  }
  n_missing <- vapply(arguments$data[names(fit$nna)], function(column) sum(is.na(column)), 0L)
  for (name in names(which(fit$nna > n_missing))) {
    guard("The formula's function of ", quoted(name), " gives missing values. Make it a column.")
  }
  far <- hmisc_far_cells(fit, arguments$data, draws)
  if (repair && nrow(far)) {
    note_departure("closest donor for far recipients")
    mend <- quote(for (i in seq_len(nrow(far))) {
      fit$imputed[[far$variable[i]]][far$recipient[i], far$imputation[i]] <- far$closest[i]
    })
    eval(mend)
    mended <- recipe_with(inputs = list(far = far), show = call("{", mend, quote(print(fit))))
    fit <- with_recipe(fit, mended)
  }
  structure(fit, rbridge_far = far)
}

# Whether two models each transform a target, and so each choose a direction for it.
hmisc_could_reverse <- function(fit, type) {
  is_transformed <- lengths(fit$cat.levels)[names(fit$nna)] > 2L | (fit$type == "s" & !fit$tlinear)
  (type %||% "pmm") == "pmm" && fit$pmmtype != 2 && any(is_transformed & fit$nna > 0)
}

# Where Hmisc finds too few knots, its error has no message or one about something else.
hmisc_explain <- function(message, arguments) {
  if (startsWith(message, "a bootstrap resample had too few unique values")) {
    refuse(
      "A bootstrap sample missed a rare level of ", quoted(sub(".*\n", "", message)),
      ". Merge its rare levels."
    )
  }
  if (hmisc_is_stopped_by_ties()) {
    plain <- Filter(is.name, as.list(attr(stats::terms(eval(arguments$formula)), "variables")))
    columns <- Filter(Negate(is_categorical), arguments$data[as.character(plain[-1L])])
    counts <- Filter(function(n) length(n) > 2L, lapply(columns, table))
    if (length(counts)) {
      name <- names(which.max(vapply(counts, function(n) sum(proportions(n)^2), 0)))
      refuse(
        "A variable has too few distinct values for a spline; the most tied is ", quoted(name),
        ". Write it as I(", name, ") to keep it linear, or make it categorical. ",
        "nk=0 keeps every variable linear."
      )
    }
  }
}

# While the error is signalled, Hmisc's own variables show how far it had come.
hmisc_is_stopped_by_ties <- function() {
  calls <- sys.calls()
  frames_of <- function(name) which(vapply(calls, function(call) identical(call[[1L]], name), NA))
  # Before areg has filled `X`, it may find fewer values than knots, or more knots than columns.
  is_tied <- function(frame) {
    step <- sys.frame(frame)
    if (is.null(step$X)) any(step$tooTied) else sum(step$xdf) > ncol(step$X)
  }
  length(frames_of(quote(rcspline.eval))) > 0L || any(vapply(frames_of(quote(areg)), is_tied, NA))
}

hmisc_describe <- function(fit) {
  incomplete <- stats::setNames(nm = names(fit$nna)[fit$nna > 0])
  model_reply(fit,
    formula = formula_text(fit$formula), match = fit$match, variables = character(),
    stats = list(n_obs = fit$n, n_dropped = 0L, n_impute = fit$n.impute),
    table = hmisc_variables(fit),
    imputed = lapply(incomplete, function(name) hmisc_imputed(fit, name)),
    resampling = fit$resampacc, far = attr(fit, "rbridge_far")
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
