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
  # plm, for one, chooses its algorithms as it is attached. The worker detaches it again.
  if ("options" %in% all.names(body(asNamespace(package)$.onAttach %||% identity))) {
    suppressPackageStartupMessages(library(package, character.only = TRUE))
  }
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
  if (!"formula" %in% names(formals(fun))) names(arguments)[1L] <- ""
  taker <- data_argument(fun)
  names(arguments)[names(arguments) == "data"] <- taker
  arguments <- by_r_names(arguments, name, fun, arguments[1L])
  names(arguments)[names(arguments) == taker] <- "data"
  if (anyNA(data, recursive = TRUE)) {
    # These stop at a missing value, where every other model drops its row.
    method <- utils::getS3method(name, "formula", TRUE, asNamespace(package)) %||% fun
    if (identical(formals(method)$na.action, quote(na.fail))) arguments$na.action <- quote(na.omit)
  }
  target <- call("::", as.name(package), as.name(name))
  if (name %in% c("gee", "geeglm")) arguments <- clusters_together(arguments)
  refuse_what_wrapper_corrects(package, name, arguments)
  fit <- if (package == "mgcv" && name %in% c("gam", "bam")) {
    dots <- c(names(arguments), "start", "mustart", "etastart")
    for (key in names(columns)) arguments[[key]] <- eval(arguments[[key]], data)
    if (is.character(arguments[["family"]])) arguments$family <- as.name(arguments$family)
    mgcv_fit(target, arguments, list(), dots = dots)
  } else {
    fit_given <- function(given) {
      fit_with <- function(frame = NULL, before = list()) {
        is_plain <- is.null(frame) && taker == "data"
        inputs <- c(texts, if (!is_plain) given["data"])
        if (!is_plain) given$data <- frame %||% quote(data)
        names(given)[names(given) == "data"] <- taker
        fit_model(target, given,
          dots = if ("..." %in% names(formals(fun))) list(names(given)), before = before,
          libraries = generic_libraries(package, given), inputs = inputs, show = NULL
        )
      }
      as_in_a_script(package, given$data, names(absent), fit_with)
    }
    with_named_index(fun, arguments, function(given) with_complete_rows(given, fit_given))
  }
  generic_describe(fit, summary_args, data)
}

generic_adopt <- function(fit, summary_args) {
  if (is.null(recipe_of(fit))) check_same_data(in_reach(fit))
  if (inherits(fit, c("gee", "geeglm")) && is_scattered(fit$id)) {
    guard("R has taken each run of equal ids for a cluster. Sort the rows by id, or use rb.fit.")
  }
  reply <- generic_describe(fit, summary_args)
  own <- reply$own_rows
  right_sides <- lapply(model_formulas(fit), function(one) all.vars(one[[length(one)]]))
  variables <- as.character(unlist(right_sides))
  if ("." %in% variables && "." %in% all.vars(model_formula(fit) %||% quote(.))) {
    left <- lapply(model_formulas(fit), function(one) if (length(one) == 3L) all.vars(one[[2L]]))
    variables <- c(variables, setdiff(names(own$data), unlist(left)))
  }
  # A name that is neither a column nor one of the script's is a parameter, as in nls.
  known <- c(names(own$data), names(own$held$frame), lapply(script_scopes(model_home(fit)), names))
  if (length(own$data)) variables <- intersect(variables, unlist(known))
  parameters <- if (inherits(fit, c("nls", "nlme", "gnls"))) names(attempt(stats::coef(fit)))
  variables <- setdiff(variables, c(".", parameters))
  frame <- own$held$frame %||% own$data %||% data.frame()
  # A column that the package made itself, such as an instrument, is asked for only if it is needed.
  code <- data_code(fit)
  given <- if (is.name(code)) get0(as.character(code), model_home(fit))
  is_made <- function(name) !name %in% names(given) && !exists(name, model_home(fit))
  made <- if (is.data.frame(given)) Filter(is_made, intersect(variables, names(frame)))
  if (length(made) < length(variables)) variables <- setdiff(variables, made)
  c(reply, list(variables = variables, frame = frame, may_read_others = TRUE))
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
  # polr cannot fit again from its own estimates once it has dropped an aliased term.
  if (inherits(fit, "polr") && is.null(fit$Hessian) && is.null(attempt(stats::vcov(usable)))) {
    again <- attempt(eval(`$<-`(usable$call, "Hess", TRUE), model_home(usable)))
    fit$Hessian <- usable$Hessian <- again$Hessian
  }
  table <- generic_table(usable, summary_args)
  rows <- generic_rows(usable, data)
  formula <- recipe_of(fit)$call[[2L]] %||% model_formula(fit) %||% model_formulas(fit)[1L][[1L]]
  if (length(summary_args)) attr(fit, "rbridge_summary_args") <- summary_args
  measure <- function(name) as_number(model_value(name, usable))
  values <- lapply(c(fitted = "fitted", residuals = "residuals"), generic_values, rows)
  is_lost <- function(name) {
    name %in% rows$held$unplaced || all(is.na(values[[name]][[1L]]), !all(is.na(rows$held[[name]])))
  }
  lost <- c("fitted values", "residuals")[vapply(names(values), is_lost, NA)]
  lost <- paste(lost, collapse = " and ")
  reply <- model_reply(fit,
    formula = if (is.null(formula)) "" else formula_text(formula), r_class = I(c(class(fit))),
    coefficients = `attributes<-`(table, attributes(table)[c("names", "class", "row.names")]),
    covariance = generic_covariance(usable, table, summary_args),
    smooths = if (inherits(fit, "gam") && length(wrapper_of(fit))) {
      mgcv_smooth_table(mgcv_smooth_part(usable), mgcv::summary.gam(usable))
    },
    variance_components = generic_components(usable),
    fitted_values = values$fitted, residuals = values$residuals,
    stats = list(
      n_obs = rows$n_obs, n_dropped = rows$n_dropped, log_likelihood = measure("logLik"),
      aic = measure("AIC"), bic = measure("BIC"),
      df_residual = as_number(generic_df_residual(usable) %||% model_value("df.residual", usable))
    ),
    notes = as.list(c(
      attr(table, "note"),
      if (nzchar(lost)) paste("R's", lost, "match no rows, and are NaN."),
      if (rows$held$is_drawn) "R draws the residuals or the fitted values at random.",
      if (isTRUE(rows$is_foreign)) "Some of the model's rows are not in its data as that is now.",
      if (isTRUE(rows$is_rearranged)) "R has its own layout and labels for the fitted values.",
      if (isTRUE(rows$is_unknown)) "The rows of the fitted values and residuals are not known."
    ))
  )
  if (!is.null(reply[["model"]])) reply$estimand <- generic_estimand(usable)
  if (is.null(data)) reply[c("row_labels", "own_rows")] <- list(rows$labels, rows$own)
  reply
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
