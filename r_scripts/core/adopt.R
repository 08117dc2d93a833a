# Turning a model that an author fitted into what its wrapper would have returned.

# `describe` names the wrapper's function from a fit to its reply. It may add `variables`, the
# columns that prediction needs, and `frame`, the model frame, where the defaults do not work.
# With `may_read_others`, prediction also gets any other column that the model names.
adopt_model <- function(model, r_class, describe, ...) {
  model <- unquoted(model)
  if (!inherits(model, r_class)) {
    refuse("Expected an R model of class ", quoted(r_class), ", not ", quoted(class(model)), ".")
  }
  reply <- get(describe, mode = "function")(model, ...)
  inner <- if (inherits(model, "gamm")) model$gam else model
  own <- reply[["own_rows"]] %||% own_rows(inner)
  # Without a frame of its own, R would make one from whatever the data's name holds now.
  is_stale <- is.null(own$data) && length(own$changed) && is.null(own$held$frame)
  frame <- if (!is_stale) reply[["frame"]] %||% attempt(stats::model.frame(model))
  frame <- if (is.data.frame(frame)) frame
  in_terms <- reply[["variables"]] %||% all.vars(stats::delete.response(stats::terms(model)))
  reply$frame <- reply$own_rows <- NULL
  call <- model_call(model)
  variables <- setdiff(union(in_terms, all.vars(call[["offset"]])), "pi")
  # with_globals has put the script's objects, its data among them, in the formula's environment.
  script <- model_home(inner)
  data <- own$data %||% if (is.name(call[["data"]])) get0(as.character(call[["data"]]), script)
  data <- if (is.list(data)) data
  # Such as `k` in poly(x, k): new data need not have it, but as in R, a column comes first.
  is_constant <- function(name) {
    value <- Find(Negate(is.null), lapply(script_scopes(script), `[[`, name))
    is_short <- !is.null(value) && NROW(value) < NROW(data %||% frame)
    is_short && !name %in% c(names(frame), names(data))
  }
  # A package may keep a call of its own making, with an offset that no caller has ever had.
  inside <- if (is.null(data) && !length(frame)) {
    Filter(function(name) !exists(name, script), setdiff(all.vars(call[["offset"]]), in_terms))
  }
  reply$variables <- lapply(stats::setNames(nm = variables), function(name) {
    values <- frame[[name]] %||% data[[name]]
    is_optional <- is_constant(name) || name %in% inside
    if (is_optional) list(kind = "optional") else describe_variable(values)
  })
  others <- setdiff(intersect(names(own$data), model_words(inner)), variables)
  reply$other_variables <- if (isTRUE(reply$may_read_others)) {
    lapply(own$data[others], describe_variable)
  }
  reply$may_read_others <- NULL
  given <- given_rows(inner, own)
  n_given <- sum(unlist(reply$stats[c("n_obs", "n_dropped")]))
  is_whole <- length(given) && (is_stale || identical(nrow(given$labels), nrow(row_labels(frame))))
  is_whole <- is_whole || is.null(frame) && isTRUE(nrow(given$labels) == n_given)
  reply$row_labels <- reply[["row_labels"]] %||% if (is_whole) given$labels else row_labels(frame)
  reply$row_values <- telling_columns(own$data, given$rows, model_words(inner))
  reply
}

# A few of the model's columns, by which Python knows its rows among the caller's.
telling_columns <- function(data, rows, named) {
  is_plain <- function(values) is.numeric(values) && !is.object(values) && is.null(dim(values))
  columns <- Filter(is_plain, unclass(data)[intersect(names(data), named)])
  if (length(rows) && length(columns)) {
    as_table(lapply(utils::head(columns, 4L), function(values) unname(values[rows])))
  }
}

describe_variable <- function(values) {
  if (is.factor(values) || is.character(values)) {
    kind <- if (is.ordered(values)) "ordered" else "factor"
    levels <- as.list(levels(as.factor(values)))
    return(list(kind = kind, levels = levels, stays_text = is.character(values)))
  }
  if (inherits(values, "difftime")) {
    return(list(kind = "duration", unit = units(values)))
  }
  if (is.numeric(values)) {
    return(list(kind = "number", label_type = typeof(values)))
  }
  list(kind = if (is.logical(values)) "logical" else "any")
}

# A frame without columns whose row names are the model's rows, dropped ones included.
row_labels <- function(frame) {
  if (!length(attr(frame, "row.names"))) {
    return(NULL)
  }
  labels <- attr(frame, "row.names")
  omitted <- left_out(attr(frame, "na.action"))
  if (length(omitted)) {
    all_labels <- vector(typeof(labels), length(labels) + length(omitted))
    all_labels[-omitted] <- labels
    all_labels[omitted] <- as.vector(names(omitted), typeof(labels))
    labels <- all_labels
  }
  structure(list(), names = character(), row.names = labels, class = "data.frame")
}

# For from_r: the names in a model's terms that new data must have, which FUN = median's is not.
adopted_variables <- function(fit) {
  if (!is.null(fit_inputs(fit))) {
    return(NULL)
  }
  env <- environment(fit$terms)
  data <- if (is.name(fit$call$data)) get0(as.character(fit$call$data), env) else fit$call$data
  named <- all.vars(stats::delete.response(fit$terms))
  is_setting <- function(name) {
    value <- get0(name, env)
    name %in% c("T", "F") || is.function(value) || (is.list(data) && is.null(value))
  }
  setdiff(named, Filter(is_setting, setdiff(named, c(names(fit$model), names(data)))))
}
