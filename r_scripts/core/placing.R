# Which of its data's rows a model's rows are. Names and order only suggest that, since packages
# sort and rename rows. The values that the model holds decide.

# What a model holds for each row that it used: `fitted`, `residuals`, `linear` and its `frame`.
# Those that belong to no rows are only named, as `unplaced`. `is_drawn` says that R used chance.
row_values <- function(model) {
  seed <- globalenv()$.Random.seed
  values <- lapply(c(fitted = "fitted", residuals = "residuals"), own_values, model)
  is_drawn <- !identical(seed, globalenv()$.Random.seed)
  values <- Filter(function(one) length(one) && is_flat(one), values)
  unplaced <- names(Filter(is_by_pair, values))
  values[unplaced] <- NULL
  values$linear <- part_of(model, "linear.predictors")
  frame <- stored_frame(model)
  omitted <- attempt(stats::na.action(model)) %||% attr(frame, "na.action")
  omitted <- if (is.list(omitted)) omitted$omit else left_out(omitted)
  if (is.numeric(omitted) && length(omitted)) {
    # Some models put NA in the places of the rows that they left out.
    values <- lapply(values, function(one) {
      is_padded <- NROW(one) >= max(omitted) && all(is.na(take_rows(one, omitted)))
      if (is_padded) take_rows(one, -omitted) else one
    })
  } else if (length(frame) && is_filled_up(values$residuals, nrow(frame))) {
    # The frame is of the package's own making, as of lags, and the values are on the given rows.
    frame <- NULL
  }
  c(values, list(
    frame = frame, omitted = if (is.numeric(omitted)) omitted, unplaced = unplaced,
    is_drawn = is_drawn
  ))
}

is_filled_up <- function(values, n_rows) {
  NROW(values) > n_rows && sum(stats::complete.cases(values)) == n_rows
}

own_values <- function(name, model) {
  model_value(name, model) %||% if (length(s3_method(name, oldClass(model)))) {
    attempt(attaching_if_needed(model, function() getExportedValue("stats", name)(model)))
  }
}

# Such as distances, or the residual correlations of variables. A square of pairs mirrors itself,
# or has nothing where a thing meets itself.
is_by_pair <- function(values) {
  is_square <- is.matrix(values) && nrow(values) > 1L && nrow(values) == ncol(values)
  numbers <- if (is_square && is.numeric(unclass(values))) plain_values(values)
  inherits(values, "dist") ||
    length(numbers) && (are_close(numbers, t(numbers)) || all(is.na(diag(numbers))))
}

# Some na.action functions list the rows that they have filled in and kept.
left_out <- function(omitted) {
  if (!is.object(omitted) || inherits(omitted, c("omit", "exclude"))) omitted
}

is_flat <- function(values) {
  is.atomic(values) || is.data.frame(values) && !any(lengths(lapply(values, dim)))
}

# Something with a row for each of the model's.
held_rows <- function(held) {
  held$frame %||% held$residuals %||% held$fitted %||% held$linear
}

take_rows <- function(values, at) {
  if (length(dim(values)) == 2L) values[at, , drop = FALSE] else values[at]
}

names_of_rows <- function(values) {
  if (is.data.frame(values)) attr(values, "row.names") else rownames(values) %||% names(values)
}

# The position in `data` of each of the model's rows, or NULL if they are not all there.
# Its attribute `is_checked` says that values bear it out.
place_rows <- function(model, data, held = row_values(model)) {
  n_rows <- NROW(held_rows(held))
  if (!n_rows || n_rows > nrow(data)) {
    return(NULL)
  }
  pairs <- shared_values(model, data, held)
  agrees <- function(at, some = pairs) {
    all(vapply(some, function(pair) are_close(pair$held, take_rows(pair$given, at)), NA))
  }
  first <- NULL
  for (suggest in row_suggestions(model, data, held)) {
    at <- attempt(suggest())
    if (length(at) != n_rows || anyNA(at) || max(at) > nrow(data)) next
    if (agrees(at)) {
      return(structure(at, is_checked = length(pairs) > 0L))
    }
    first <- first %||% at
  }
  if (length(pairs)) match_rows(pairs) %||% sorted_rows(model, data, first, agrees)
}

# Tied values cannot tell rows apart, but they can bear out a sorting by one or two other columns.
sorted_rows <- function(model, data, at, agrees) {
  keys <- union(intersect(model_words(model), names(data)), utils::head(names(data), 2L))
  is_key <- function(name) is.atomic(data[[name]]) && is.null(dim(data[[name]]))
  keys <- utils::head(Filter(is_key, setdiff(keys, all.vars(model_outcome(model)))), 10L)
  found <- list()
  for (one in if (length(at)) keys) {
    for (other in keys) {
      sorted <- at[order(data[[one]][at], data[[other]][at])]
      if (agrees(sorted)) found <- unique(c(found, list(sorted)))
    }
  }
  if (length(found) == 1L) structure(found[[1L]], is_checked = TRUE)
}

row_suggestions <- function(model, data, held) {
  by_name <- function(values) match(names_of_rows(values), attr(data, "row.names"))
  chosen <- function() chosen_rows(model, data)
  list(
    function() by_name(held$frame),
    function() if (inherits(model, "fixest")) getExportedValue("fixest", "obs")(model),
    function() if (inherits(model, "rma")) chosen()[model$not.na],
    function() if (length(held$omitted)) chosen()[-held$omitted] else chosen(),
    function() by_name(held$residuals %||% held$fitted %||% held$linear),
    function() {
      read <- intersect(names(data), unlist(lapply(model_formulas(model), all.vars)))
      intersect(chosen(), which(stats::complete.cases(data[read])))
    },
    function() intersect(chosen(), which(stats::complete.cases(data)))
  )
}

# Those of the call's `subset`.
chosen_rows <- function(model, data) {
  rows <- seq_len(nrow(data))
  subset <- attempt(eval(model_call(model)[["subset"]], data, model_home(model)))
  if (is_formula(subset)) subset <- attempt(eval(subset[[2L]], data, model_home(model)))
  if (is.logical(subset) || is.numeric(subset)) as.vector(stats::na.omit(rows[subset])) else rows
}

# The outcome and the plain columns, each as the model `held` it and as it was `given`.
shared_values <- function(model, data, held) {
  frame <- c(unclass(held$frame), unclass(attr(held$frame, "index")))
  names <- intersect(names(frame), names(data))
  # A package may recode a factor, or the outcome.
  outcome <- model_outcome(model)
  is_alike <- function(name) is_categorical(frame[[name]]) == is_categorical(data[[name]])
  names <- Filter(function(name) is_alike(name) || !name %in% names(held$frame), names)
  pairs <- lapply(utils::head(names, 20L), function(name) {
    list(held = plain_values(frame[[name]]), given = plain_values(data[[name]]))
  })
  if (is.null(outcome) || is.name(outcome) && as.character(outcome) %in% names) {
    return(pairs)
  }
  given <- plain_values(attempt(eval(outcome, data, model_home(model))))
  for (candidate in if (NROW(given) == nrow(data)) held_outcomes(model, held)) {
    own <- plain_values(attempt(candidate()))
    is_like <- NROW(own) == NROW(held_rows(held)) &&
      NCOL(own) == NCOL(given) && is.character(own) == is.character(given)
    # Otherwise it is another quantity, such as a deviation from a group's mean.
    if (is_like && mean(rounded(own) %in% rounded(given)) > 0.9) {
      return(c(pairs, list(list(held = own, given = given))))
    }
  }
  pairs
}

held_outcomes <- function(model, held) {
  list(
    function() .subset2(held$frame, 1L),
    function() part_of(model, "y"),
    function() unclass(held$fitted) + unclass(held$residuals),
    function() unclass(held$fitted) + unclass(model_value("residuals", model, type = "response"))
  )
}

# Text or doubles, in a vector or a matrix.
plain_values <- function(values) {
  if (is_categorical(values)) {
    return(as.character(values))
  }
  if (!is.atomic(values) || !length(values) || is.complex(values)) {
    return(NULL)
  }
  numbers <- as.double(unclass(values))
  if (NCOL(values) > 1L) matrix(numbers, NROW(values)) else numbers
}

are_close <- function(one, other, tolerance = 1e-8) {
  if (identical(one, other)) {
    return(TRUE)
  }
  if (length(one) != length(other) || !identical(c(is.na(one)), c(is.na(other)))) {
    return(FALSE)
  }
  if (is.character(one) || is.character(other)) {
    return(all(one == other, na.rm = TRUE))
  }
  sizes <- abs(one[is.finite(one)])
  # A column far from zero, such as a time, differs from row to row only in its last digits.
  allowed <- tolerance * diff(range(one[is.finite(one)], if (length(unique(sizes)) < 2L) 0)) +
    1e-4 * tolerance * max(sizes, 0)
  all(one == other | abs(one - other) <= allowed, na.rm = TRUE)
}

rounded <- function(values) {
  if (is.character(values)) values else signif(round(values, 10L), 8L)
}

# For rows in another order. Rows that cannot be told apart by their values are not placed.
match_rows <- function(pairs) {
  key <- function(side) {
    columns <- lapply(pairs, function(pair) as.data.frame(rounded(pair[[side]])))
    do.call(paste, c(unname(do.call(c, columns)), sep = "\t"))
  }
  given <- key("given")
  at <- match(key("held"), given)
  is_clear <- !anyNA(at) && !anyDuplicated(at) && !any(given[at] %in% given[duplicated(given)])
  if (is_clear) structure(at, is_checked = TRUE)
}

# The positions of `values`, which may be fewer than the frame's rows, as first differences are.
place_values <- function(values, at, held) {
  own <- names_of_rows(values)
  if (length(own) && length(held$frame) && NROW(values) <= length(at)) {
    in_frame <- attr(held$frame, "row.names")
    # Spelling out a million names takes longer than the fit.
    ends <- c(1L, 2L, NROW(values) %/% 2L + 1L, NROW(values))
    is_in_turn <- NROW(values) == length(at) && isTRUE(all(own[ends] == in_frame[ends]))
    found <- if (!is_in_turn) match(own, in_frame)
    # A panel's rows also go by their unit and time.
    keys <- unname(as.list(attr(held$frame, "index"))[1:2])
    if (anyNA(found) && all(lengths(keys))) found <- match(own, do.call(paste, c(keys, sep = "-")))
    is_renumbered <- NROW(values) == length(at) && isTRUE(all(own[ends] == ends))
    if (length(found) && !anyNA(found) && !anyDuplicated(found) && !is_renumbered) {
      return(at[found])
    }
  }
  if (NROW(values) == length(at)) as.vector(at)
}
