# Predictions of any model, with a row for each new row.

# `absent` names the predictors that the new rows lack. The answer is a table, or else a list that
# is named after the further columns that the model needs.
generic_predict <- function(model, newdata, arguments, absent) {
  model <- in_reach(model)
  absent <- unlist(absent)
  needing <- function(names) as.list(stats::setNames(nm = names))
  # R would take the script's variable of that name, and so the old rows' values.
  is_shadowed <- function(name) !is.function(get0(name, model_home(model)) %||% identity)
  if (length(shadowed <- Filter(is_shadowed, absent))) {
    return(needing(shadowed))
  }
  arguments <- remembered("predict's arguments", list(arguments, is_original()), {
    if (!can_predict(model)) refuse("R cannot predict from class ", quoted(class(model)[1L]), ".")
    by_r_names(arguments, "predict", method_finder("predict", model), list(model))
  })
  predict_at <- function(rows, ...) {
    attempt(predicted_rows(model, rows, list(...))) %||% {
      # Some methods cannot do without an argument, such as a number of trees.
      if (length(arguments)) forget_this_proof()
      predicted_rows(model, rows, arguments)
    }
  }
  verdict <- prove_predictions(model, NULL, newdata, absent, predict_at,
    wrapper = wrapper_of(model)
  )
  if (length(verdict) > 1L && verdict[1L] == "needs" && !is_original()) {
    return(needing(verdict[-1L]))
  }
  answer <- function(rows) generic_predicted(model, rows, arguments, verdict)
  # A calling handler leaves R's error its traceback.
  withRestarts(
    withCallingHandlers(with_own_types(model, newdata, answer), error = function(e) {
      lacking <- lacking_columns(model, names(newdata), arguments, conditionMessage(e))
      if (length(lacking)) invokeRestart("ask_for", lacking)
    }),
    ask_for = needing
  )
}

# R spells the double 100000 "1e+05" and the integer in full. So a round number that the fit had
# finds its group only in the fit's type, and any column may name groups.
with_own_types <- function(model, rows, answer) {
  is_round <- function(values) values != 0 & values %% 1e5 == 0
  is_plain <- function(values) is.numeric(values) && !is.object(values) && is.null(dim(values))
  suspects <- Filter(function(one) is_plain(one) && any(is_round(one), na.rm = TRUE), unclass(rows))
  data <- if (length(suspects)) fit_inputs(model)[["data"]] %||% own_rows(model)$data
  for (name in intersect(names(suspects), names(data))) {
    own <- data[[name]]
    given <- rows[[name]]
    is_known <- is_round(given) & given %in% own
    if (!is_plain(own) || typeof(own) == typeof(given) || !any(is_known, na.rm = TRUE)) next
    cast <- suppressWarnings(as.vector(given, typeof(own)))
    is_kept <- is.na(given) | (cast == given) %in% TRUE
    if (!all(is_kept)) {
      # A fraction was no label in the fit, and must not keep the other rows from theirs.
      parts <- lapply(split(rows, is_kept), with_own_types, model = model, answer = answer)
      return(on_rows(do.call(rbind, unname(parts)), order(order(is_kept))))
    }
    rows[[name]] <- cast
  }
  answer(rows)
}

# The columns without which the model's own rows fail too, as the outcome for type = "expected".
# Without such rows, the formulas' variables that R's `error` names.
lacking_columns <- function(model, given, arguments, error) {
  own <- own_rows(model)
  in_formulas <- unlist(lapply(model_formulas(model), all.vars))
  absent <- setdiff(c(names(own$data), in_formulas), c(given, "."))
  named <- intersect(absent, strsplit(error, "['\u2018\u2019]")[[1L]])
  if (is.null(own$data)) {
    return(named)
  }
  rows <- proof_rows(model, own, own$data, FALSE)$rows
  given <- intersect(given, names(rows))
  works <- function(more) !is.null(attempt(predicted_rows(model, rows[c(given, more)], arguments)))
  if (works(NULL)) {
    return(NULL)
  }
  more <- Find(works, list(setdiff(read_columns(model, rows), given), setdiff(names(rows), given)))
  if (length(more) && length(more) < 100L) {
    return(fewest_columns(more, works))
  }
  # Some methods need more than a few rows.
  rows <- own$data
  named <- intersect(named, names(rows))
  if (length(named) && works(named) && !works(NULL)) named
}

generic_predicted <- function(model, newdata, arguments, verdict) {
  is_complete <- if (length(newdata)) stats::complete.cases(newdata) else rep(TRUE, nrow(newdata))
  if (identical(verdict, "alone") && any(is_complete) && departs("rows predicted one by one")) {
    rows <- newdata[is_complete, , drop = FALSE]
    table <- each_alone(rows, function(row) predicted_rows(model, row, arguments))
    return(on_rows(table, match(seq_along(is_complete), which(is_complete))))
  }
  # Some methods predict from incomplete rows, some drop them and some stop.
  is_tried <- !all(is_complete) && !inherits(model, "rma")
  whole <- if (is_tried) attempt(predicted_rows(model, newdata, arguments))
  if (!any(is_complete) || length(whole)) {
    return(on_rows(whole, seq_along(is_complete)))
  }
  rows <- if (all(is_complete)) newdata else newdata[is_complete, , drop = FALSE]
  table <- predicted_rows(model, rows, arguments)
  on_rows(table, match(seq_along(is_complete), which(is_complete)))
}

can_predict <- function(model) {
  length(s3_method("predict", classes_of(model))) > 0L ||
    isS4(model) && length(methods_for("predict", method_finder("predict", model), list(model))) > 0L
}
