# Predictions for new rows as a table, whatever form a class's own method gives them.

# A table with a row for each of `rows`. A `hook` is a function of the model, the rows and the
# arguments of R's own method, by which a wrapper corrects that. It gives NULL to leave them to R.
predicted_through <- function(hook, model, rows, arguments = list()) {
  if (length(hook)) {
    bound <- bind_arguments(c(list(model, rows), arguments), model_home(model))
    values <- eval(as.call(c(hook, bound$arguments)), bound$inputs)
    if (!is.null(values)) {
      return(prediction_table(values, nrow(rows)))
    }
  }
  # A package that loads may bring another method.
  route <- remembered("predict's method", list(class(model), n_namespaces()), predict_route(model))
  generic <- route$generic
  method <- route$method
  new <- if (inherits(model, "rma")) moderators_at(model, rows) else list(rows)
  if (length(new)) names(new) <- names(new) %||% route$rows_name
  values_for <- function(new) {
    bound <- bind_arguments(c(list(model), new, arguments), environment(method) %||% globalenv())
    attaching_if_needed(model, function() eval(as.call(c(generic, bound$arguments)), bound$inputs))
  }
  predict_with <- function(new) {
    values <- values_for(new)
    is_several <- is_bundle(values) && (length(values) > 1L || is.null(names(values)))
    may_be_across <- is.matrix(values) && ncol(values) == nrow(rows) && length(values) > 1L
    if ((may_be_across || is_several) && !inherits(model, "rma")) {
      # Such as a grid of times, which may by chance be as long as the rows. Other rows show it.
      at <- rep_len(seq_len(nrow(rows)), if (nrow(rows) == 2L) 3L else 2L)
      other <- keeping_seed(attempt(values_for(lapply(new, take_rows, at))))
      values <- along_rows(values, other, nrow(rows), length(at))
    }
    prediction_table(values, nrow(rows))
  }
  if (length(names(new)) || !length(new)) {
    return(predict_with(new))
  }
  # The rows are the method's second argument, or else it hands them on in its dots.
  by_name <- if (length(route$needed)) attempt(predict_with(stats::setNames(new, route$needed)))
  by_name %||% attempt(predict_with(new)) %||% attempt(predict_with(list(newdata = rows))) %||%
    predict_with(new)
}

# `other` is the answer for `n_other` rows. What grows with the rows may be a matrix's columns, the
# entries of a list, or some of its parts.
along_rows <- function(values, other, n_rows, n_other) {
  if (is.matrix(values)) {
    return(if (identical(dim(other), c(nrow(values), n_other))) t(values) else values)
  }
  parts <- unclass(values)
  is_by_entry <- length(parts) == n_rows && is.list(other) && length(unclass(other)) == n_other &&
    all(vapply(parts, is.numeric, NA)) && length(unique(lengths(parts))) == 1L
  if (is_by_entry) do.call(rbind, lapply(unname(parts), c)) else growing_parts(values, other)
}

is_bundle <- function(values) {
  is.list(values) && !is.data.frame(values) && !inherits(values, "ranger.prediction")
}

# The parts whose size changes with the number of rows. Without such, all stay.
growing_parts <- function(values, other) {
  parts <- unclass(values)
  if (!is.list(other) || length(unclass(other)) != length(parts)) {
    return(values)
  }
  grows <- vapply(parts, is.atomic, NA) & lengths(parts) != lengths(unclass(other))
  if (any(grows)) parts[grows] else values
}

# The generic, the S3 method, and the name by which a method takes new rows.
predict_route <- function(model) {
  generic <- method_finder("predict", model)
  method <- s3_method("predict", classes_of(model))
  takers <- c(method, if (isS4(model)) methods_for("predict", generic, list(model)))
  names <- lapply(takers, function(taker) intersect(c("newdata", "data"), formal_names(taker)))
  # After the dots, an argument is reached only by its name.
  later <- if (length(method)) as.list(formals(method))[-1L]
  needed <- names(later)[!nzchar(vapply(later, deparse1, ""))]
  list(
    generic = generic, method = method, rows_name = Find(nzchar, unlist(names)),
    needed = if (identical(needed[1L], "...")) utils::head(needed[-1L], 1L)
  )
}

prediction_table <- function(values, n_rows) {
  if (inherits(values, "ranger.prediction")) values <- values$predictions
  if (inherits(values, "list.rma")) {
    values <- unclass(values)[c("pred", "se", "ci.lb", "ci.ub", "pi.lb", "pi.ub")]
    # Without moderators there is one prediction for all.
    values <- lapply(Filter(length, values), function(x) if (length(x) > 1L) x else rep(x, n_rows))
  }
  if (is.list(values) && !is.data.frame(values)) {
    # Beside `fit` and `se.fit`, such a list may hold single numbers.
    is_by_row <- function(part) is.atomic(part) && length(part) && n_rows %in% c(NROW(part), 1L)
    tables <- lapply(Filter(is_by_row, unclass(values)), prediction_table, n_rows)
    if (!length(tables)) refuse("The package's predict gave nothing for each row. Use rb.call.")
    columns <- lapply(tables, function(one) if (length(one) > 1L) c(one) else list(one[[1L]]))
    values <- if (length(tables) > 1L) as_table(do.call(c, columns)) else tables[[1L]]
  } else if (!is.data.frame(values)) {
    # R drops the matrix of one row to a vector.
    is_dropped <- n_rows == 1L && is.null(dim(values)) && length(values) > 1L
    values <- as_columns(if (is_dropped) t(values) else values)
  }
  if (NROW(values) != n_rows) {
    refuse("The package's predict gave ", NROW(values), " rows for ", n_rows, ". Use rb.call.")
  }
  values
}

# metafor predicts from a matrix of moderators, and would ignore a frame.
moderators_at <- function(model, rows) {
  if (model$int.only) {
    return(list())
  }
  formula <- model_formula(model) %||% refuse("These moderators were given without a formula.")
  terms <- stats::delete.response(stats::terms(formula, data = model$data))
  fitted <- stats::model.frame(terms, model$data, na.action = stats::na.pass)
  terms <- attr(fitted, "terms")
  frame <- new_frame(terms, rows, xlev = stats::.getXlevels(terms, fitted))
  design <- stats::model.matrix(terms, frame)
  list(newmods = unname(design[, setdiff(colnames(model$X), "intrcpt"), drop = FALSE]))
}
