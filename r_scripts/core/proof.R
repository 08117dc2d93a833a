# A model proves its predictions: a few of its own rows, alone and together, must give its fitted
# values back. One check then covers a forgotten offset, a column that predict needs and did not
# get, and a term that is computed afresh from the new rows, in any class.

# `hook` is the class's, for predicted_through. `newdata` is what is about to be predicted, or NULL
# for rows that are yet to be made. `absent` names predictors that it lacks. `predict_at(rows, ...)`
# stands in for the hook, and is then told by "alone" that the predictions are right only for one
# row at a time, and by "needs" of the further columns that they take. A refusal names `wrapper`.
prove_predictions <- function(model, hook, newdata = NULL, absent = NULL, predict_at = NULL,
                              own = own_rows(model), what = "predictions", needs_rows = FALSE,
                              is_again = FALSE, wrapper = NULL) {
  scripts <- environment(prove_predictions)
  # Once in a call, after which the worker empties the global environment.
  home <- globalenv()
  if (!is_again && isTRUE(home$.rbridge_proved) || is_original() && !is.null(recipe_of(model))) {
    return(invisible())
  }
  home$.rbridge_proved <- TRUE
  if (is_again) forget_this_proof()
  claim <- c(scripts$proofs$occasion, what, needs_rows, names(newdata), "", absent)
  claim <- paste(claim, collapse = "\t")
  if (claim %in% scripts$proofs$known) {
    return(invisible("proved"))
  }
  if (is.null(own$data) && (needs_rows || length(own$changed) && length(own$constants))) {
    refuse_changed(own, what)
  }
  scripts$is_proving <- TRUE
  verdict <- tryCatch(
    keeping_seed(proof_verdict(model, hook, own, newdata, absent, predict_at, needs_rows, claim)),
    finally = scripts$is_proving <- FALSE
  )
  advice <- if (length(wrapper)) paste0(" Use ", wrapper, ".")
  switch(verdict[1L],
    needs = if (is.null(predict_at)) {
      guard("To predict, this model also needs the columns: ", toString(verdict[-1L]))
    },
    changed = refuse(
      "This model does not get its own fitted values back, so it cannot give ", what, ". Either ",
      "the script has changed this model's data", if (length(verdict) > 1L) " or ",
      if (length(verdict) > 1L) quoted(verdict[-1L]), " since the fit, or R's predict is wrong ",
      "for it. Take the model right after its fit, or fit it with rb.fit."
    ),
    depends = guard(
      "This model's prediction for a row depends on the other rows, as with rank(x), ave(x, g) ",
      "or lag(x) in a formula. Compute that term as a column, and fit again.", advice
    ),
    ignores = guard("R's predict takes no notice of new rows for this model. Use rb.call."),
    differs = guard(
      "R's predict does not give this model's own fitted values back for its own rows, so its ",
      what, " cannot be trusted.", advice, " rb.options(original=True) gives them all the same."
    )
  )
  invisible(verdict)
}

# Python sends a claim that is proved with later requests about the same model.
note_proof <- function(claim) {
  scripts <- environment(note_proof)
  if (length(scripts$proofs)) scripts$proofs$new <- claim
}

# For a proof that rests on more than its claim, such as a correction to this copy of the model.
forget_this_proof <- function() {
  scripts <- environment(forget_this_proof)
  scripts$proofs <- NULL
}

proof_verdict <- function(model, hook, own, newdata, absent, predict_at, needs_rows, claim) {
  data <- own$data %||% newdata
  if (!is.data.frame(data) || !length(data)) {
    return("untested")
  }
  is_any_class <- !is.null(predict_at)
  predict_at <- predict_at %||% function(rows, ...) predicted_through(hook, model, rows, list(...))
  items <- predictor_items(model)
  # Such as the matrices in a gam's `objects`.
  loose <- intersect(recipe_of(model)$variables, all.vars(as.expression(items)))
  for (name in setdiff(loose, names(data))) {
    if (NROW(value <- fit_inputs(model)[[name]]) == nrow(data)) data[[name]] <- value
  }
  items <- Filter(is.call, c(items, model_call(model)[["offset"]]))
  if (length(own$data)) pin_terms(model, do.call(c, lapply(items, inner_calls)), data)
  probe <- proof_rows(model, own, data, is_whole = needs_rows && !isTRUE(own$is_sure))
  read <- read_columns(model, data)
  columns <- intersect(names(data), if (is.null(newdata)) read else c(names(newdata), absent))
  check <- function(names) check_rows(model, probe, names, predict_at)
  verdict <- check(columns)
  if (verdict != "proved" && length(own$data) && pin_terms(model, items, data)) {
    verdict <- check(columns)
  }
  more <- setdiff(read, columns)
  with_more <- if (verdict != "proved" && length(more)) check(c(columns, more)) else verdict
  if (with_more != verdict && (with_more == "proved" || verdict == "failed")) {
    return(c("needs", fewest_columns(more, function(some) check(c(columns, some)) == with_more)))
  }
  if (is_any_class && verdict == "failed") verdict <- check_order(newdata, predict_at)
  if (verdict %in% c("differs", "failed") && !isTRUE(own$is_sure)) {
    constants <- model_constants(model, columns = names(data))
    now <- function() plain_values(predict_at(probe$rows[columns])[[1L]])
    for (target in probe$targets) {
      if (restore_constant(model, constants, target, now)) {
        return("proved")
      }
    }
    return(if (verdict == "differs") c("changed", constants) else verdict)
  }
  if (is_any_class && verdict %in% c("proved", "depends")) {
    # Some methods give their answers in an order of their own, which a few rows may not show.
    rows <- scattered_rows(probe$whole()[columns])
    if ("depends" %in% c(verdict, check_rows(model, list(rows = rows), columns, predict_at))) {
      is_sorted <- function(some) are_only_moved(some, predict_at)
      verdict <- if (is_sorted(probe$rows[columns]) || is_sorted(rows)) "alone" else "depends"
    }
  }
  if (verdict == "proved" && length(own$data)) note_proof(claim)
  if (verdict == "depends" && are_own_rows(model, own, newdata, predict_at)) "proved" else verdict
}

read_columns <- function(model, data) {
  words <- model_words(model)
  if ("." %in% words) names(data) else intersect(names(data), words)
}

# Those of `names` without which it no longer `works`.
fewest_columns <- function(names, works) {
  for (name in names) if (works(setdiff(names, name))) names <- setdiff(names, name)
  names
}

# A method that fails on a few rows may work on as many as the fit had, by pairing them with the old
# ones. "ignores" if it gives the old ones' values, "depends" if it mixes them in, or else "failed".
check_order <- function(newdata, predict_at) {
  given <- function(at) plain_values(attempt(predict_at(newdata[at, , drop = FALSE]))[[1L]])
  in_turn <- seq_len(NROW(newdata))
  values <- if (length(in_turn) > 1L) given(in_turn)
  reversed <- if (length(values)) given(rev(in_turn))
  if (are_close(rev(values), reversed, 1e-6) || !identical(values, given(in_turn))) {
    return("failed")
  }
  if (are_close(values, reversed)) "ignores" else "depends"
}

# Up to 30 from all over the frame, in no order that it has.
scattered_rows <- function(rows) {
  at <- round(seq(1, nrow(rows), length.out = min(nrow(rows), 30L)))
  rows[at[order(sin(seq_along(at)))], , drop = FALSE]
}

# The rows of the fit, all together, are no new question.
are_own_rows <- function(model, own, newdata, predict_at) {
  if (!length(newdata)) {
    return(FALSE)
  }
  if (length(own$data)) {
    shared <- intersect(names(newdata), names(own$data))
    sides <- lapply(list(newdata, own$data), function(rows) lapply(rows[shared], plain_values))
    are_equal <- function(one, other) are_close(sort(one), sort(other))
    predicted <- function(rows) plain_values(attempt(predict_at(rows[shared]))[[1L]])
    # In another order too, if that changes nothing.
    return(
      nrow(newdata) == nrow(own$data) && all(unlist(Map(are_equal, sides[[1L]], sides[[2L]]))) &&
        are_equal(predicted(newdata), predicted(own$data))
    )
  }
  fitted <- plain_values(own$held$fitted)
  NROW(fitted) == nrow(newdata) &&
    is_among(fitted, lapply(predict_at(newdata), plain_values), model)
}

are_only_moved <- function(rows, predict_at) {
  alone <- plain_values(attempt(each_alone(rows, predict_at))[[1L]])
  together <- plain_values(attempt(predict_at(rows))[[1L]])
  length(alone) && !are_close(alone, together, 1e-6) && are_close(sort(alone), sort(together), 1e-6)
}

each_alone <- function(rows, predict_at) {
  do.call(rbind, lapply(seq_len(nrow(rows)), function(i) predict_at(rows[i, , drop = FALSE])))
}

# A few `rows` with the extremes among them, and what the model holds for those.
proof_rows <- function(model, own, data, is_whole) {
  held <- if (length(own$data) && length(own$at)) own$held
  # Such as those of each number of components, of which the last is the model's.
  if (length(dim(held$fitted)) == 3L) held$fitted <- held$fitted[, 1L, dim(held$fitted)[3L]]
  targets <- list(held$fitted, held$linear)
  # With instruments, the fitted values are a second stage's, and only the residuals the model's.
  has_residuals <- is.numeric(held$residuals) && length(held$residuals) == length(own$at)
  outcome <- if (has_residuals) attempt(eval(model_outcome(model), data, model_home(model)))
  if (is.numeric(held$fitted) && is.numeric(outcome) && length(outcome) == nrow(data)) {
    targets <- c(targets, list(plain_values(outcome)[own$at] - plain_values(held$residuals)))
  }
  # A sparse frailty is in the fitted values, and has no part in predictions.
  if (!is.null(part_of(model, "frail"))) targets <- list()
  targets <- Filter(function(one) identical(place_values(one, own$at, held), c(own$at)), targets)
  targets <- if (length(held)) Filter(length, lapply(targets, plain_values))
  at <- if (length(held)) c(own$at) else which(stats::complete.cases(data))
  first <- if (length(targets)) xtfrm(as.matrix(targets[[1L]])[, 1L])
  # Not in their order, so that a method which sorts them shows it.
  spread <- round(seq(length(at), 1, length.out = min(length(at), 4L)))
  picked <- unique(c(which.max(first), which.min(first), spread, if (is_whole) seq_along(at)))
  list(
    rows = data[at[picked], , drop = FALSE], targets = lapply(targets, take_rows, picked),
    picked = picked, n_rows = length(at), whole = function() data[at, , drop = FALSE]
  )
}

# "proved", "depends", "differs", or "failed" where predict stops.
check_rows <- function(model, probe, columns, predict_at) {
  predict_for <- function(rows, ...) {
    table <- attempt(predict_at(rows[columns], ...))
    if (length(table)) Filter(length, lapply(table, plain_values))
  }
  together <- predict_for(probe$rows)
  if (!length(together)) {
    return("failed")
  }
  # Two rows alone, all in the other order, and half of a larger probe.
  every <- seq_len(nrow(probe$rows))
  half <- if (length(every) > 6L) list(every[every %% 2L == 0L])
  for (at in if (length(every) > 1L) c(list(1L, 2L, rev(every)), half)) {
    if (are_moved(probe$rows, at, together, predict_for)) {
      return("depends")
    }
  }
  is_met <- function(predicted) any(vapply(probe$targets, is_among, NA, predicted, model))
  if (!length(probe$targets) || is_met(together)) {
    return("proved")
  }
  for (scale in other_scales(model)) {
    if (is_met(do.call(predict_for, c(list(probe$rows), scale)))) {
      return("proved")
    }
  }
  if (is_met(lapply(predict_for(probe$whole()), take_rows, probe$picked))) {
    return("depends")
  }
  # Its fitted values are another quantity, such as deviations from a group's mean.
  is_fixed <- !length(model_constants(model, columns = columns))
  own <- if (is_fixed) attempt(prediction_table(model_value("predict", model), probe$n_rows))
  own <- lapply(Filter(length, lapply(own, plain_values)), take_rows, probe$picked)
  if (length(own) && is_among(own[[1L]], together, model)) "proved" else "differs"
}

# Whether the rows `at` get other predictions on their own than `together` with the rest.
are_moved <- function(rows, at, together, predict_for) {
  apart <- function() {
    predict_for(rows[at, , drop = FALSE]) %||% predict_for(rows[c(at, at), , drop = FALSE])
  }
  alone <- apart()
  are_kept <- function(kept) {
    is_kept <- function(one, all) are_close(c(one[kept], all), c(all[at[kept]], all), 1e-6)
    length(alone) != length(together) || all(mapply(is_kept, alone, together))
  }
  if (are_kept(seq_along(at))) {
    return(FALSE)
  }
  # Some methods draw at random, as to break a tie. That excuses only the rows that vary.
  are_steady <- function(first, again, places) {
    same <- function(one, other) mapply(identical, one[places], other[places])
    Reduce(`&`, do.call(c, lapply(1:16, function(turn) Map(same, first, again() %||% first))), TRUE)
  }
  is_steady <- are_steady(alone, apart, seq_along(at))
  !are_kept(which(is_steady & are_steady(together, function() predict_for(rows), at)))
}

# Arguments with which predict may give the fitted values: the usual ones, and the choices that the
# class's own method lists.
other_scales <- function(model) {
  if (inherits(model, "coxph")) {
    return(list(list(reference = "sample")))
  }
  is_listed <- function(code) {
    is.call(code) && identical(code[[1L]], quote(c)) && all(vapply(code[-1L], is.character, NA))
  }
  method <- s3_method("predict", classes_of(model))
  choices <- lapply(Filter(is_listed, as.list(formals(method %||% identity))), eval)
  choices[["type"]] <- union(c("response", "probs", "prob", "lp", "fitted"), choices[["type"]])
  each <- function(name) lapply(choices[[name]], function(one) stats::setNames(list(one), name))
  do.call(c, lapply(union("type", names(choices)), each))
}

# Whether each row's `target` is among that row's predictions, on their scale or the response's.
is_among <- function(target, predicted, model) {
  target <- as.matrix(target)[, 1L]
  predicted <- Filter(function(one) is.character(one) == is.character(target), predicted)
  if (!length(predicted)) {
    return(FALSE)
  }
  values <- do.call(cbind, predicted)
  if (is.character(target)) {
    return(all(rowSums(values == target) > 0, na.rm = TRUE))
  }
  allowed <- 1e-5 * diff(range(target, na.rm = TRUE)) + 1e-7 * abs(target)
  is_near <- function(scale) {
    gaps <- abs(matrix(scale(values), nrow(values)) - target)
    all(rowSums(gaps <= allowed, na.rm = TRUE) > 0 | is.na(target))
  }
  is_linked <- function(name) {
    link <- stats::make.link(name)
    isTRUE(attempt(is_near(link$linkinv))) || isTRUE(attempt(is_near(link$linkfun)))
  }
  # A class may have a link, and no family that names it.
  is_near(identity) || isTRUE(attempt(is_near(stats::family(model)$linkinv))) ||
    length(Find(is_linked, c("log", "logit", "probit", "cloglog"))) > 0L
}

inner_calls <- function(code) {
  # A model keeps the levels of its factors.
  parts <- if (identical(code[[1L]], quote(factor))) as.list(code)[2L] else as.list(code)[-1L]
  Filter(is.call, unname(parts))
}

# Gives each part of these terms that learns from the rows, such as mean(x) or scale(x), what it
# learnt in the fit. Returns whether there was one.
pin_terms <- function(model, codes, data) {
  home <- model_home(model)
  is_pinned <- FALSE
  for (code in codes) {
    is_read <- is.name(code[[1L]]) && any(all.vars(code) %in% names(data))
    if (!is_read || as.character(code[[1L]]) %in% c("function", "~", "$")) next
    value <- attempt(eval(code, data, home))
    is_summary <- is.atomic(value) && length(value) && NROW(value) != nrow(data) &&
      (NROW(value) <= nrow(data) / 2 || !is.null(names(value)))
    fixed <- if (is_summary) {
      call("quote", value)
    } else if (is.factor(value) && deparse1(code[[1L]]) %in% c("factor", "as.factor")) {
      known <- stats::setNames(list(levels(value)), deparse1(code))
      if (length(code) == 2L) as.call(c(with_levels, code[[2L]], list(known)))
    } else {
      attempt(stats::makepredictcall(value, code))
    }
    if (!is.null(fixed) && !identical(fixed, code)) {
      pin_call(model, code, fixed)
      is_pinned <- TRUE
    }
    if (!is_summary) is_pinned <- pin_terms(model, inner_calls(code), data) || is_pinned
  }
  is_pinned
}

with_levels <- function(values, known) {
  check_levels(stats::setNames(list(values), names(known)), known)
  factor(values, known[[1L]])
}

# Packages keep their terms in many forms, but all evaluate them among the formula's variables. So
# a function of the same name is put there, which answers this one call and passes on the others.
pin_call <- function(model, code, fixed) {
  force(code)
  force(fixed)
  name <- as.character(code[[1L]])
  original <- get(name, model_home(model), mode = "function")
  if (identical(attr(original, "rbridge_pinned"), code)) {
    return()
  }
  pinned <- function(...) {
    asked <- sys.call()
    caller <- parent.frame()
    as_asked <- function() eval(`[[<-`(asked, 1L, original), caller)
    if (!identical(asked, code) || is_original()) {
      return(as_asked())
    }
    value <- eval(fixed, caller)
    is_same <- identical(levels(value), levels(afresh <- attempt(as_asked()))) &&
      are_close(plain_values(value), plain_values(afresh))
    if (!is_same) note_departure("fitted basis in predictions")
    value
  }
  set_in_reach(model, name, structure(pinned, rbridge_pinned = code))
}
