# rb.fit and rb.from_r.

# The names of `columns` are the arguments whose text is a column's name, and those of `absent` are
# the variables that the data lacks. Those of `factors` are the categories that are terms.
generic_fit <- function(arguments, package, name, columns, absent, summary_args, factors = NULL) {
  if (!name %in% getNamespaceExports(package)) {
    advice <- if (package == "stats") " Name its package too, as in 'lme4::lmer'."
    refuse(
      "R's package ", package, " has no function ", quoted(name), ".",
      advice %||% hint(name, getNamespaceExports(package))
    )
  }
  fun <- getExportedValue(package, name)
  for (column in names(factors)) {
    # A group of fit_each may lack levels. Any other factor must keep its own contrasts.
    used <- droplevels(arguments$data[[column]])
    if (nlevels(used) < nlevels(arguments$data[[column]])) arguments$data[[column]] <- used
  }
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
    method <- utils::getS3method(name, "formula", TRUE, asNamespace(package)) %||% fun
    if (identical(formals(method)$na.action, quote(na.fail))) arguments$na.action <- quote(na.omit)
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
  if (is.null(recipe_of(fit))) check_same_data(in_reach(fit))
  reply <- generic_describe(fit, summary_args)
  formulas <- generic_formulas(fit, generic_call(fit))
  right_sides <- lapply(formulas, function(formula) all.vars(formula[[length(formula)]]))
  parameters <- if (inherits(fit, c("nls", "nlme", "gnls"))) names(attempt(stats::coef(fit)))
  variables <- setdiff(as.character(unlist(right_sides)), c(".", parameters))
  frame <- generic_frame(fit) %||% named_rows(fit)
  if (NROW(frame) + length(attr(frame, "na.action")) != nrow(reply$residuals)) {
    frame <- reply$residuals[0L]
  }
  c(reply, list(variables = variables, frame = frame))
}

# Without a Hessian, these take their standard errors from whatever their data's name holds now.
check_same_data <- function(fit) {
  if (inherits(fit, c("polr", "multinom")) && is.null(fit$Hessian)) {
    home <- environment(s3_method("vcov", class(fit)))
    utils::capture.output(again <- attempt(eval(fit$call, home)))
    outcome <- function(model) c(model$deviance, stats::coef(model))
    if (length(again) && !isTRUE(all.equal(outcome(again), outcome(fit)))) {
      guard(
        "This model's data has changed since the fit, and R would take its standard errors from ",
        "the changed data. Fit it with Hess = TRUE, or call from_r before the change."
      )
    }
  }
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
  # Packages such as VGAM have only S4 methods.
  measure <- function(name) {
    attempt(getExportedValue("stats", name)(usable)) %||%
      if (isS4(usable)) attempt(method_finder(name, usable)(usable))
  }
  is_placed <- rows_are_placed(usable, data, rows)
  reply <- model_reply(fit,
    formula = if (is.null(formula)) "" else formula_text(formula), r_class = I(c(class(fit))),
    coefficients = table, covariance = generic_covariance(usable, table),
    variance_components = generic_components(usable),
    fitted_values = on_rows(if (is_placed) measure("fitted"), rows),
    residuals = on_rows(if (is_placed) measure("residuals"), rows),
    stats = list(
      n_obs = sum(rows), n_dropped = sum(!rows), log_likelihood = as_number(measure("logLik")),
      aic = as_number(measure("AIC")), bic = as_number(measure("BIC")),
      df_residual = as_number(generic_df_residual(usable) %||% measure("df.residual"))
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
  if (inherits(fit, "multinom")) nrow(fit$fitted.values) - fit$edf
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

generic_formulas <- function(fit, call) {
  is_formula <- function(code) is.call(code) && identical(code[[1L]], quote(`~`))
  c(generic_formula(fit), Filter(is_formula, as.list(call)))
}

generic_frame <- function(fit) {
  frame <- attempt(stats::model.frame(fit))
  if (is.data.frame(frame)) frame
}
