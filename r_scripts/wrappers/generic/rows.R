# Which rows any model used, and its values on them.

# Whether the model used each of the rows that it was given.
generic_rows <- function(fit, data) {
  if (inherits(fit, "rma")) {
    return(as.vector(fit$not.na))
  }
  if (inherits(fit, "fixest")) {
    return(seq_len(fit$nobs_origin) %in% getExportedValue("fixest", "obs")(fit))
  }
  frame <- generic_frame(fit)
  omitted <- attempt(stats::na.action(fit)) %||% attr(frame, "na.action")
  omitted <- as.integer(if (is.list(omitted)) omitted$omit else omitted)
  n_used <- nrow(frame) %||% NROW(stats::na.omit(attempt(stats::residuals(fit))))
  if (!n_used) n_used <- as.integer(attempt(stats::nobs(fit)) %||% NROW(data))
  if (length(data) && n_used + length(omitted) != nrow(data)) {
    is_complete <- stats::complete.cases(data)
    # Failing that, only their number is known.
    counted <- structure(seq_len(nrow(data)) <= n_used, is_count = n_used < nrow(data))
    return(if (sum(is_complete) == n_used) is_complete else counted)
  }
  !seq_len(n_used + length(omitted)) %in% omitted
}

# Some packages, such as plm, sort the rows. Their values must not land on other rows.
rows_are_placed <- function(fit, data, rows) {
  frame <- if (length(data)) generic_frame(fit)
  agrees <- function(name) {
    !is.numeric(data[[name]]) || !is.numeric(frame[[name]]) ||
      identical(as.double(unclass(frame[[name]])), as.double(data[[name]][rows]))
  }
  !isTRUE(attr(rows, "is_count")) && all(vapply(intersect(names(frame), names(data)), agrees, NA))
}

# For a model that keeps no frame: one without columns that has the names of the model's rows.
named_rows <- function(fit) {
  labels <- if (inherits(fit, "lme")) rownames(fit$fitted) else names(attempt(stats::resid(fit)))
  if (!length(labels) || anyDuplicated(labels) || anyNA(labels)) {
    return(NULL)
  }
  omitted <- attempt(stats::na.action(fit))
  if (is.list(omitted) || any(names(omitted) %in% labels)) omitted <- NULL
  if (all(grepl("^[1-9][0-9]{0,8}$", c(labels, names(omitted))))) labels <- as.integer(labels)
  structure(list(), row.names = labels, class = "data.frame", na.action = omitted)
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
