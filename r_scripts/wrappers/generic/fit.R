# rb.fit and rb.from_r.

# The names of `columns` are the arguments whose text is a column's name, and those of `absent` are
# the variables that the data lacks.
generic_fit <- function(arguments, package, name, columns, absent, summary_args) {
  if (!name %in% getNamespaceExports(package)) {
    advice <- if (package == "stats") " Name its package too, as in 'lme4::lmer'."
    refuse(
      "R's package ", package, " has no function ", quoted(name), ".",
      advice %||% hint(name, getNamespaceExports(package))
    )
  }
  fun <- getExportedValue(package, name)
  data <- arguments$data
  for (variable in names(absent)) {
    # R would take one of its own data sets, such as precip, for the missing column.
    if (NROW(found <- get0(variable, asNamespace(package))) > 1L && !is.function(found)) {
      stop("object '", variable, "' not found")
    }
  }
  # Code that looks among the columns finds the column, and any other code finds the text.
  texts <- stats::setNames(arguments[names(columns)], unlist(arguments[names(columns)]))
  arguments[names(columns)] <- lapply(texts, as.name)
  arguments <- by_r_names(arguments, fun)
  if (!"formula" %in% names(formals(fun))) names(arguments)[1L] <- ""
  if (anyNA(data, recursive = TRUE)) {
    # These stop at a missing value, where every other model drops its row.
    if (identical(formals(fun)$na.action, quote(na.fail))) arguments$na.action <- quote(na.omit)
    if (name == "geeglm") arguments$subset <- stats::complete.cases(data)
  }
  fit <- fit_model(call("::", as.name(package), as.name(name)), arguments,
    dots = if ("..." %in% names(formals(fun))) list(names(arguments)),
    libraries = generic_libraries(package, arguments), inputs = texts, show = quote(print(fit))
  )
  generic_describe(fit, summary_args, data)
}

# R's spelling of snake case. A name that misses only by its case would vanish in `...`.
by_r_names <- function(arguments, fun) {
  known <- names(formals(fun))
  others <- setdiff(names(arguments), known)
  fold <- function(names) tolower(chartr("_", ".", names))
  for (name in others[chartr("_", ".", others) != others | fold(others) %in% fold(known)]) {
    dotted <- chartr("_", ".", name)
    if (!dotted %in% known && fold(name) %in% fold(known)) {
      guard("There is no argument ", quoted(name), ".", hint(name, known))
    }
    # What goes into `...` is for another of the package's functions.
    handed_on <- if (!dotted %in% known) {
      functions <- Filter(is.function, as.list(topenv(environment(fun))))
      unlist(lapply(functions, function(one) names(formals(one))))
    }
    if (dotted %in% c(known, handed_on) && !name %in% handed_on) {
      names(arguments)[names(arguments) == name] <- dotted
    }
  }
  arguments
}

# What library(package) would let a formula use.
generic_libraries <- function(package, arguments) {
  depends <- names(readRDS(system.file("Meta", "package.rds", package = package))$Depends)
  used <- unlist(lapply(Filter(is.language, arguments), all.names))
  c(package, depends, if ("Surv" %in% used) "survival")
}

generic_adopt <- function(fit, summary_args) {
  reply <- generic_describe(fit, summary_args)
  formulas <- c(generic_formula(fit), Filter(is_formula_code, as.list(generic_call(fit))))
  right_sides <- lapply(formulas, function(formula) all.vars(formula[[length(formula)]]))
  parameters <- if (inherits(fit, c("nls", "nlme", "gnls"))) names(attempt(stats::coef(fit)))
  variables <- setdiff(as.character(unlist(right_sides)), c(".", parameters))
  frame <- generic_frame(fit)
  if (NROW(frame) + length(attr(frame, "na.action")) != nrow(reply$residuals)) {
    frame <- reply$residuals[0L]
  }
  c(reply, list(variables = variables, frame = frame))
}

is_formula_code <- function(code) {
  is.call(code) && identical(code[[1L]], quote(`~`))
}

# `data` is what rb.fit was given.
generic_describe <- function(fit, summary_args, data = NULL) {
  usable <- in_reach(fit)
  table <- generic_table(usable, summary_args)
  if (inherits(fit, "geeglm") && length(fit$geese$clusz) > length(unique(fit$id)) && length(data)) {
    guard("geepack takes each run of equal ids for a cluster of its own. Sort the rows by id.")
  }
  rows <- generic_rows(usable, data)
  formula <- recipe_of(fit)$call[[2L]] %||% generic_formula(fit)
  likelihood <- function(measure) as_number(attempt(measure(usable)))
  reply <- model_reply(fit,
    formula = if (is.null(formula)) "" else formula_text(formula), r_class = I(c(class(fit))),
    coefficients = table, covariance = generic_covariance(usable, table),
    variance_components = generic_components(usable),
    fitted_values = on_rows(attempt(stats::fitted(usable)), rows),
    residuals = on_rows(attempt(stats::residuals(usable)), rows),
    stats = list(
      n_obs = sum(rows), n_dropped = sum(!rows), log_likelihood = likelihood(stats::logLik),
      aic = likelihood(stats::AIC), bic = likelihood(stats::BIC),
      df_residual = likelihood(generic_df_residual)
    )
  )
  if (!is.null(reply[["model"]])) reply$estimand <- generic_estimand(usable)
  reply
}

# Methods such as polr's vcov evaluate the model's call again, and must find its variables.
in_reach <- function(fit) {
  script <- environment(generic_formula(fit))
  if (is.null(recipe_of(fit)) && is_below_global(script)) list2env(as.list(script), globalenv())
  self_contained(fit)
}

# What a method gives, or NULL where the model's class has none that works.
attempt <- function(value) {
  tryCatch(suppressMessages(suppressWarnings(value)), error = function(error) NULL)
}

# mice registers methods for these two classes, and no number may depend on whether it is loaded.
generic_df_residual <- function(fit) {
  if (inherits(fit, "lme")) {
    return(fit$fixDF$X[[1L]])
  }
  if (inherits(fit, "multinom")) nrow(fit$fitted.values) - fit$edf else stats::df.residual(fit)
}

as_number <- function(value) {
  if (is.numeric(value) && length(value) == 1L) as.double(value) else NA_real_
}

generic_call <- function(fit) {
  attempt(stats::getCall(fit))
}

generic_formula <- function(fit) {
  found <- if (inherits(fit, "rma")) fit$formula.yi %||% fit$formula.mods else attempt(formula(fit))
  if (inherits(found, "formula")) found
}

generic_frame <- function(fit) {
  frame <- attempt(stats::model.frame(fit))
  if (is.data.frame(frame)) frame
}

# Whether the model used each of the rows that it was given.
generic_rows <- function(fit, data) {
  if (inherits(fit, "rma")) {
    return(as.vector(fit$not.na))
  }
  frame <- generic_frame(fit)
  omitted <- attempt(stats::na.action(fit)) %||% attr(frame, "na.action")
  omitted <- as.integer(if (is.list(omitted)) omitted$omit else omitted)
  n_used <- nrow(frame) %||% NROW(stats::na.omit(attempt(stats::residuals(fit))))
  if (!n_used) n_used <- as.integer(attempt(stats::nobs(fit)) %||% NROW(data))
  if (length(data) && n_used + length(omitted) != nrow(data)) {
    is_complete <- stats::complete.cases(data)
    return(if (sum(is_complete) == n_used) is_complete else rep(TRUE, nrow(data)))
  }
  !seq_len(n_used + length(omitted)) %in% omitted
}

# A frame with a row for each of `rows`, from values for all of them or for those that are TRUE.
on_rows <- function(values, rows) {
  if (!is.data.frame(values)) values <- if (is.atomic(values) && length(values)) as_columns(values)
  if (!length(values) || !nrow(values) %in% c(length(rows), sum(rows))) {
    return(as_table(list(value = rep(NA_real_, length(rows)))))
  }
  at <- if (nrow(values) == length(rows)) TRUE else match(seq_along(rows), which(rows))
  as_table(lapply(values, function(column) if (is.list(column)) I(column[at]) else column[at]))
}

as_columns <- function(values) {
  if (length(dim(values)) != 2L) {
    return(as_table(list(value = if (is.factor(values)) unname(values) else as.vector(values))))
  }
  names <- colnames(values) %||% seq_len(ncol(values))
  as_table(lapply(stats::setNames(seq_along(names), names), function(j) as.vector(values[, j])))
}
