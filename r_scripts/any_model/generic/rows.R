# Which rows any model used, and its values on them.

# `at` has the position of each of the model's rows among the `n_given`. It is NULL, with a `note`,
# where they cannot be told. `data` is what rb.fit was given.
generic_rows <- function(fit, data) {
  if (is.null(data)) {
    own <- own_rows(fit)
    if (is.null(own$at) && length(inner <- wrapped_model(fit, own$held))) {
      rows <- generic_rows(in_reach(inner), NULL)
      if (!rows$is_unknown) {
        return(replace(rows, c("held", "own"), list(own$held, own)))
      }
    }
    if (seems_reordered(fit, own$data, own$at, own$held)) own$at <- NULL
    given <- given_rows(fit, own)
    # Without a frame or data to bear them out, 1, 2, 3 may be a package's own numbers.
    is_counted <- identical(rownames(given$labels), as.character(seq_len(NROW(given$labels))))
    if (is_counted && is.null(own$at) && is.null(own$held$frame)) given <- NULL
    rows <- list(held = own$held, at = given$at, n_given = nrow(given$labels), own = own)
    n_rows <- NROW(own$held$residuals %||% held_rows(own$held))
    if (is.null(given)) {
      # A model of plain vectors has its rows in their order.
      may_have_data <- length(if (length(model_call(fit))) data_code(fit) else model_formulas(fit))
      labels <- if (may_have_data) sprintf("unknown %d", seq_len(n_rows))
      rows[c("at", "n_given")] <- list(seq_len(n_rows), n_rows)
      labels <- labels %||% seq_len(n_rows)
      given$labels <- structure(list(), class = "data.frame", row.names = labels)
    }
    rows$labels <- given$labels
    rows$is_unknown <- n_rows > 0L && identical(rownames(given$labels)[1L], "unknown 1")
    # Some packages fit rows of their own making, as by sampling from those that they were given.
    source <- if (is.name(code <- data_code(fit))) get0(as.character(code), model_home(fit))
    if (!rows$is_unknown && is.data.frame(source)) {
      are_known <- attr(given$labels, "row.names") %in% attr(source, "row.names")
      # Such as a row for each period, with a column for each unit.
      rows$is_rearranged <- !all(are_known) && is.null(own$at) && NCOL(held_rows(own$held)) > 1L &&
        is.null(own$held$frame)
      rows$is_foreign <- !all(are_known) && !rows$is_rearranged
    }
  } else {
    held <- row_values(fit)
    at <- place_rows(fit, data, held)
    if (seems_reordered(fit, data, at, held)) at <- NULL
    rows <- list(held = held, at = at, n_given = nrow(data))
  }
  rows$n_obs <- generic_count(fit, rows$held, isTRUE(attr(rows$own$at %||% rows$at, "is_checked")))
  # Where rows are stacked or counted by their weights, only the positions tell what was dropped.
  n_used <- if (length(rows$at)) length(rows$at) else rows$n_obs
  n_held <- NROW(rows$held$residuals)
  is_known <- isTRUE(n_used <= rows$n_given) &&
    (length(rows$at) || length(data) && (n_held <= n_used || n_held > rows$n_given))
  rows$n_dropped <- if (is_known) rows$n_given - n_used else NA_integer_
  rows
}

# The model inside one that has no call, if its values are the very same. It may know their rows.
wrapped_model <- function(fit, held) {
  has_same_values <- function(part) {
    is.object(part) && length(stored_call(part)) &&
      identical(row_values(part)[c("fitted", "residuals")], held[c("fitted", "residuals")])
  }
  if (length(held$residuals) && is.null(model_call(fit))) Find(has_same_values, parts_in(fit))
}

# Where nothing bears the positions `at` out, the model's copies of the data's columns may speak
# against them. One column alone, such as the times, may have been sorted for another purpose.
seems_reordered <- function(fit, data, at, held) {
  is_named <- length(names_of_rows(held_rows(held))) && is.unsorted(at)
  if (!identical(attr(at, "is_checked"), FALSE) || is_named) {
    return(FALSE)
  }
  copies <- columns_in(fit, length(at), data)
  totals <- vapply(copies, sum, 0)
  is_moved <- function(values) {
    values <- as.double(values[at])
    is_copy <- function(one) are_close(sort(one), sort(values))
    own <- Filter(is_copy, copies[which(abs(totals - sum(values)) <= 1e-9 * sum(abs(values)))])
    length(own) && !any(vapply(own, are_close, NA, values))
  }
  plain <- Filter(function(one) is.numeric(one) && is.null(dim(one)), unclass(data))
  sum(vapply(utils::head(plain, 20L), is_moved, NA)) > 1L
}

# The numeric columns of this length in a model, but for those of the `data` as it was given.
columns_in <- function(value, n_rows, data, depth = 3L) {
  if (is.numeric(value) && NROW(value) == n_rows && length(dim(value)) < 3L) {
    numbers <- matrix(as.double(unclass(value)), n_rows)
    return(lapply(seq_len(min(ncol(numbers), 50L)), function(j) numbers[, j]))
  }
  is_data <- is.data.frame(value) && identical(c(value)[names(data)], c(data))
  parts <- if (depth && !is_data) utils::head(unname(parts_in(value)), 200L)
  do.call(c, lapply(parts, columns_in, n_rows, data, depth - 1L))
}

# The number of rows, or NA where the model does not say. An entry such as `n` may count anything,
# and gives way to rows that were found in the data.
generic_count <- function(fit, held, are_found) {
  is_count <- function(one) is.numeric(one) && identical(unname(c(one >= 1 & one %% 1 == 0)), TRUE)
  stated <- Find(is_count, list(model_value("nobs", fit))) %||%
    if (!are_found) Find(is_count, lapply(c("num.samples", "nobs", "N", "n"), part_of, model = fit))
  n_held <- NROW(held$residuals %||% held$frame %||% held$fitted)
  # One residual alone measures the whole fit.
  if (n_held == 1L) n_held <- 0L
  # nobs sums the weights of some models, and may count fewer rows than a model keeps.
  is_weighted <- !is.null(model_call(fit)[["weights"]]) && n_held > 0L
  # It counts the events or the groups of others.
  if (are_found && is.numeric(held$residuals)) {
    stated <- sum(rowSums(!is.na(as.matrix(plain_values(held$residuals)))) > 0)
  }
  as.integer(if (is_weighted) n_held else stated %||% if (n_held) n_held else NA)
}

# The model's fitted values or residuals, with a row for each row that it was given.
generic_values <- function(name, rows) {
  values <- rows$held[[name]]
  at <- if (length(values)) place_values(values, rows$at, rows$held)
  on_rows(if (length(at)) values, match(seq_len(rows$n_given), at))
}

# A frame with the row of `values` that each of `at` names.
on_rows <- function(values, at) {
  if (!is.data.frame(values)) values <- if (length(dim(values)) < 3L) as_columns(values)
  if (!length(values) || !nrow(values)) {
    return(as_table(list(value = rep(NA_real_, length(at)))))
  }
  as_table(lapply(values, function(column) if (is.list(column)) I(column[at]) else column[at]))
}
