# The rows and constants that a model was fitted to. A script may have changed its variables since,
# so what they hold counts only if it agrees with what the model holds.

# A list of `data`, the positions `at` which the model's rows lie in it, and what is `held` for
# them. It `is_sure` if every term is known to be as in the fit. Without `data`, what has
# `changed` is named, and `has_constants` says that predictions for new rows are in doubt too.
own_rows <- function(model) {
  held <- row_values(model)
  given <- part_of(model, "survey.design")$variables %||% fit_inputs(model)[["data"]]
  if (!is.null(recipe_of(model)) && is.data.frame(given)) {
    return(list(data = given, at = place_rows(model, given, held), held = held, is_sure = TRUE))
  }
  named <- setdiff(unlist(lapply(model_formulas(model), all.vars)), ".")
  changed <- NULL
  for (source in data_sources(model, held)) {
    data <- with_loose_columns(attempt(source()), named, model_home(model), held)
    # With a dot, the outcome may be all that a formula names.
    if (is.null(data) || length(named) && !any(named %in% names(data))) next
    at <- place_rows(model, data, held)
    if (is.null(at) && length(held_rows(held))) {
      # Values of another number, as for several equations, say nothing against the data.
      n_rows <- NROW(held_rows(held))
      is_other <- is.null(held$frame) && !length(shared_values(model, data, held)) &&
        n_rows %% nrow(data) == 0L
      changed <- changed %||% if (!is_other) "data"
      if (!is_other) next
    }
    differing <- if (length(held$frame)) differing_terms(model, data, at, held$frame)
    if (!length(differing)) {
      return(list(data = data, at = at, held = held, is_sure = length(held$frame) > 0L))
    }
    changed <- changed %||% "data"
  }
  constants <- model_constants(model, held$frame)
  list(held = held, changed = changed, constants = constants)
}

data_sources <- function(model, held) {
  home <- model_home(model)
  code <- data_code(model)
  list(
    function() part_of(model, "survey.design")$variables,
    function() if (is.data.frame(part_of(model, "origData"))) part_of(model, "origData"),
    function() if (is.data.frame(part_of(model, "data"))) part_of(model, "data"),
    function() if (is.null(code)) list() else keeping_seed(eval(code, home)),
    function() if (inherits(model, "nls")) as.list(model$m$getEnv()),
    function() if (length(held$frame)) `attr<-`(held$frame, "terms", NULL)
  )
}

# Under another name than `data`, it is the call's one variable that holds a frame.
data_code <- function(model) {
  call <- model_call(model)
  holds_frame <- function(code) {
    value <- if (is.name(code)) attempt(get0(as.character(code), model_home(model)))
    # One with just a column for each coefficient holds starting values.
    is.data.frame(value) && !setequal(names(value), names(model_value("coef", model)))
  }
  call[["data"]] %||% if (length(frames <- Filter(holds_frame, as.list(call)[-1L])) == 1L) {
    if (length(model_formulas(model))) frames[[1L]]
  }
}

# A plain frame, with the script's vectors that the formulas read beside the data's columns.
# NULL if a variable is nowhere.
with_loose_columns <- function(data, named, home, held) {
  if (is.environment(data) || is.array(data)) data <- attempt(as.data.frame(data))
  if (!is.list(data)) {
    return(NULL)
  }
  loose <- lapply(stats::setNames(nm = setdiff(named, names(data))), get0, home)
  loose <- Filter(function(one) is.atomic(one) || is.data.frame(one), Filter(length, loose))
  is_frame <- is.data.frame(data)
  columns <- c(unclass(data), loose)
  sizes <- vapply(columns[names(columns) %in% named], NROW, 0L)
  n_rows <- if (is_frame) nrow(data) else max(0L, sizes)
  columns <- Filter(function(one) NROW(one) == n_rows, columns)
  if (!n_rows || !is_frame && !any(named %in% names(columns))) {
    return(NULL)
  }
  labels <- if (is_frame) .row_names_info(data, 0L) else .set_row_names(n_rows)
  structure(columns, class = "data.frame", row.names = labels)
}

# The frame's computed columns that the data no longer gives, once constants are put back.
differing_terms <- function(model, data, at, frame) {
  terms <- attr(frame, "terms")
  written <- term_variables(terms)
  codes <- if (is.null(attr(terms, "predvars"))) written else term_variables(terms, "predvars")
  columns <- match(vapply(written, formula_text, ""), names(frame))
  home <- model_home(model)
  differing <- list()
  for (i in which(!is.na(columns) & length(codes) == length(written))) {
    code <- codes[[i]]
    is_read <- is.call(code) && !is_panel_term(code, frame)
    if (!is_read && (is.call(code) || as.character(code) %in% names(data))) next
    stored <- plain_values(.subset2(frame, columns[i]))
    now <- function() plain_values(take_rows(keeping_seed(eval(code, data, home)), at))
    if (is.null(stored) || are_close(stored, attempt(now()))) next
    is_restored <- restore_constant(model, setdiff(all.vars(code), names(data)), stored, now)
    if (!is_restored) differing <- c(differing, code)
  }
  differing
}

# In a panel, lag() and diff() mean what only the panel's own columns can give.
is_panel_term <- function(code, frame) {
  !is.null(attr(frame, "index")) && any(c("lag", "lead", "diff") %in% all.names(code))
}

# The script's short values and functions that the predictors read.
model_constants <- function(model, frame = NULL, columns = names(frame)) {
  terms <- attr(frame, "terms")
  codes <- if (is.null(attr(terms, "predvars"))) {
    predictor_items(model)
  } else {
    term_variables(stats::delete.response(terms), "predvars")
  }
  named <- setdiff(unlist(lapply(Filter(is.call, codes), all.names)), columns)
  scopes <- script_scopes(model_home(model))
  Filter(function(name) {
    value <- Find(Negate(is.null), lapply(scopes, `[[`, name))
    is_own_function <- is.function(value) && !isNamespace(topenv(environment(value) %||% baseenv()))
    is_own_function || is.atomic(value) && length(value) && NROW(value) < max(nrow(frame), 10L)
  }, unique(as.character(named)))
}

# Looks for the number that one of `names` had in the fit, as `k` in a loop over I(x^k). It counts
# only if it gives `stored` exactly, and no other number near it does.
restore_constant <- function(model, names, stored, now) {
  home <- model_home(model)
  for (name in if (is.numeric(stored)) names) {
    present <- get0(name, home)
    if (!is.numeric(present) || length(present) != 1L || name == "pi") next
    at <- function(value) {
      set_in_reach(model, name, value)
      attempt(now())
    }
    misfit <- function(value) {
      values <- at(value)
      total <- if (length(values) == length(stored)) log(sum(abs(values - stored)) + 1e-300)
      if (isTRUE(is.finite(total))) total else 1e3
    }
    fits <- function(one) are_close(stored, at(one))
    # Small whole numbers come first, since a large degree or size takes long to try.
    found <- Find(fits, whole <- unique(c(-10:30, present + -10:10)))
    if (is.null(found)) {
      grid <- sort(unique(c(whole, c(-1, 1) %o% 10^seq(-4, 6, 0.25))))
      best <- which.min(vapply(grid, misfit, 0))
      near <- grid[pmin(pmax(best + c(-1L, 1L), 1L), length(grid))]
      refined <- stats::optimize(misfit, near, tol = 1e-12 * max(abs(near)))$minimum
      found <- Find(fits, c(grid[best], signif(refined, 1:12)))
    }
    found <- found %||% NA_real_
    # A degree changes the number of columns. A cut point could lie anywhere between two rows.
    is_degree <- is.matrix(stored) || !is.na(found) && !length(c(at(found - 1), at(found + 1)))
    others <- found + c(-1, 1) * if (is_degree) 1 else 1e-4 * (abs(found) + 1e-3)
    is_only <- !is.na(found) && !any(vapply(others, function(one) are_close(stored, at(one)), NA))
    set_in_reach(model, name, if (is_only) found else present)
    if (is_only) {
      return(TRUE)
    }
  }
  FALSE
}

# Wherever a method may evaluate the model's terms. The worker's model is a copy, and its global
# environment is emptied after the call.
set_in_reach <- function(model, name, value) {
  forget_this_proof()
  homes <- list(model_home(model), environment(model_formula(model) %||% emptyenv()), globalenv())
  terms <- part_of(model, "terms") %||% part_of(model, "Terms")
  homes <- c(homes, if (length(terms)) environment(terms))
  for (home in Filter(is.environment, homes)) if (!environmentIsLocked(home)) home[[name]] <- value
}

refuse_changed <- function(own, what) {
  cause <- if (length(own$constants)) {
    paste0("The script has changed ", quoted(own$constants), " or the data since the fit")
  } else if (length(own$changed)) {
    "The script has changed this model's data since the fit"
  } else {
    "This model's data cannot be found"
  }
  refuse(
    cause, ", and the model holds no copy. So it cannot give ", what, ". Take the model right ",
    "after its fit, or fit it in a function of its own, as lapply does."
  )
}

# For R's methods that evaluate the call again where the model holds no frame.
need_own_rows <- function(model, hook, what) {
  if (is.null(recipe_of(model)) && is.null(stored_frame(model))) {
    own <- own_rows(model)
    if (is.null(own$data)) refuse_changed(own, what)
    prove_predictions(model, hook, own = own, what = what, needs_rows = TRUE)
  }
}

# The rows that an author's model was given, those with missing values included: their `labels`,
# and the position of each of the model's rows among them.
given_rows <- function(model, own) {
  omitted <- own$held$omitted
  if (length(own$at) && is.null(attr(own$data, "na.action"))) {
    chosen <- chosen_rows(model, own$data)
    n_given <- length(own$at) + length(omitted)
    rows <- if (length(omitted) && length(chosen) != n_given || !all(own$at %in% chosen)) {
      sort(c(own$at, stats::na.omit(match(names(omitted), attr(own$data, "row.names")))))
    } else {
      chosen
    }
    if (!anyDuplicated(rows)) {
      return(list(labels = own$data[rows, 0L], at = match(own$at, rows), rows = rows))
    }
  }
  values <- held_rows(own$held)
  names <- names_of_rows(values)
  if (!length(names) || anyDuplicated(names) || anyNA(names)) {
    return(NULL)
  }
  # Packages have names of their own for rows, such as those of their groups.
  if (length(own$data) && (is.null(own$at) || !all(names %in% attr(own$data, "row.names")))) {
    return(NULL)
  }
  if (all(grepl("^[1-9][0-9]{0,8}$", c(names, names(omitted))))) names <- as.integer(names)
  is_named <- length(omitted) && length(names(omitted)) && !any(names(omitted) %in% names)
  frame <- structure(list(), row.names = names, class = "data.frame")
  if (is_named) frame <- structure(frame, na.action = omitted)
  labels <- row_labels(frame)
  list(labels = labels, at = match(names, attr(labels, "row.names")))
}
