# The numbers that each statement leaves or shows, for tracing an article's numbers to it.

start_numbers <- function() {
  paper$numbers <- file(file.path(paper$folder, "numbers"), "ab")
  paper$numbers_left <- 2e6
  paper$n_edits <- new.env()
}

# A longer vector or table has a row for each observation.
most_number_rows <- function() 200L

harvest_numbers <- function(value, name, is_edit = FALSE) {
  if (is_edit) {
    # Each edit of a table would repeat all its rows. Its last state is kept in any case.
    paper$n_edits[[name]] <- n_edits <- (paper$n_edits[[name]] %||% 0L) + 1L
    if (n_edits > 20L && !is_plain_vector(value)) value <- NULL
  }
  if (is.numeric(value) && is.null(attributes(value))) {
    if (length(value) <= most_number_rows()) write_numbers(value, name, "", NULL)
  } else if (!is.null(value) && !is.function(value)) {
    paper$parts_left <- 300L
    attempt(walk_numbers(value, name, 4L))
  }
}

# Four counts, the values column by column, and then the labels. `texts` stand in for values.
write_numbers <- function(values, name, columns, rows, texts = NULL) {
  size <- length(values) + length(texts)
  if (size && (paper$numbers_left <- paper$numbers_left - size) > 0) {
    labels <- charToRaw(paste(enc2utf8(c(name, columns, rows, texts)), collapse = "\037"))
    counts <- c(paper$step, length(values), length(columns), length(labels))
    writeBin(c(writeBin(as.double(c(counts, values)), raw()), labels), paper$numbers)
    flush.connection(paper$numbers)
  }
}

walk_numbers <- function(value, name, depth) {
  paper$parts_left <- paper$parts_left - 1L
  if (inherits(value, "htest")) {
    frame_numbers(test_parts(value), name, NULL)
  } else if (is.data.frame(value)) {
    frame_numbers(unclass(value), name, if (.row_names_info(value) > 0L) attr(value, "row.names"))
    if (depth && nrow(value) <= most_unkept()) tests_in_columns(unclass(value), name, depth)
  } else if (is_number_like(value)) {
    array_numbers(unclass(value), name)
  } else if (is.factor(value) && grepl("$", name, fixed = TRUE)) {
    # Within a model, it has the groups.
    write_numbers(nlevels(value), name, "n groups", sub(".*[$]", "", name))
  } else if (is.character(value) && length(dim(value)) == 2L) {
    text_numbers(value, name, colnames(value) %||% character(ncol(value)), rownames(value))
  } else if (is.character(value)) {
    text_numbers(value, name, names(value) %||% rep(name, length(value)), NULL)
  } else if (depth && typeof(value) %in% c("list", "S4")) {
    if (!is_drawing(value) && !inherits(value, "POSIXlt")) list_numbers(value, name, depth)
  }
}

# R prints the means of two samples, and the limits of their difference.
test_parts <- function(test) {
  error <- unname(test[["stderr"]][1L])
  has_two <- length(error) && length(test$estimate) == 2L
  difference <- if (has_two) unname(-diff(test$estimate))
  c(unclass(plain_table(test)), `mean difference` = difference, se = error)
}

is_number_like <- function(value) {
  typeof(value) %in% c("double", "integer") &&
    !inherits(value, c("factor", "Date", "POSIXct", "integer64", "proc_time"))
}

frame_numbers <- function(columns, name, rows) {
  n_rows <- if (length(columns)) NROW(columns[[1L]]) else 0L
  if (n_rows && n_rows <= most_number_rows() && n_rows * length(columns) <= 5000L) {
    numbers <- Filter(is_number_like, columns)
    # aggregate() gives columns that are matrices.
    headings <- Map(names(numbers), numbers, f = function(heading, column) {
      if (NCOL(column) <= 1L) {
        return(heading)
      }
      paste(heading, colnames(column) %||% seq_len(ncol(column)))
    })
    texts <- Filter(function(column) is.character(column) || is.factor(column), columns)
    labels <- c(if (length(rows)) list(rows), lapply(utils::head(texts, 3L), as.character))
    words <- Filter(function(column) is.null(dim(column)), texts)
    cells <- unlist(lapply(words, as.character), FALSE, FALSE)
    if (any(vapply(words, is.character, NA))) text_numbers(cells, name, names(words), rows)
    rows <- if (length(labels)) substr(valid_text(do.call(paste, unname(labels))), 1L, 100L)
    write_numbers(unlist(lapply(numbers, unclass), FALSE, FALSE), name, unlist(headings), rows)
  }
}

# A column that is a list may hold a test or a small result for each group.
tests_in_columns <- function(columns, name, depth) {
  for (heading in names(columns)[vapply(columns, typeof, "") == "list"]) {
    cells <- unclass(columns[[heading]])
    labels <- part_labels(cells, paste0(name, "$", heading))
    is_data <- vapply(cells, function(cell) is.data.frame(cell) && nrow(cell) > 12L, NA)
    for (i in which(!is_data & !vapply(cells, is_model, NA))) {
      if (paper$parts_left > 0L) walk_numbers(cells[[i]], labels[i], depth - 1L)
    }
  }
}

# Lines of text have one heading, and a table of texts has more.
write_lines <- function(lines, name) {
  write_numbers(NULL, name, "", NULL, substr(valid_text(lines), 1L, 200L))
}

# A table for print has cells such as "12.4 (3.1)" or "17 (40%)". The rows' names go first.
text_numbers <- function(cells, name, columns, rows) {
  n_rows <- length(cells) %/% max(1L, length(columns))
  is_small <- length(cells) <= 5000L && max(n_rows, length(columns)) <= most_number_rows()
  result <- "^[[(<$ ]*-?([0-9,]*[.][0-9]+([^.0-9]|$)|[0-9,]+ ?[(%]|[0-9]{1,3}(,[0-9]{3})+$)"
  if (is_small && any(grepl(result, cells, perl = TRUE, useBytes = TRUE))) {
    texts <- substr(valid_text(c(rows %||% character(n_rows), unclass(cells))), 1L, 100L)
    write_numbers(NULL, name, c("", columns), NULL, texts)
  }
}

array_numbers <- function(value, name) {
  size <- dim(value)
  if (length(size) < 2L) {
    # Names such as Min. and Mean head the parts of one result.
    if (length(value) <= most_number_rows()) write_numbers(value, name, names(value) %||% "", NULL)
  } else if (size[1L] <= most_number_rows() && length(value) <= 5000L) {
    headings <- rep_len(colnames(value) %||% "", length(value) %/% size[1L])
    write_numbers(c(value), name, headings, rownames(value))
  }
}

# Its single numbers make one row, as do those of a test or a meta-analysis.
list_numbers <- function(value, name, depth) {
  parts <- if (isS4(value)) attributes(value) else unclass(value)
  if (is.object(value)) parts <- result_parts(parts)
  parts <- parts[seq_len(min(length(parts), 200L))]
  is_single <- lengths(parts) == 1L & vapply(parts, is_number_like, NA)
  headings <- (names(parts) %||% character(length(parts)))[is_single]
  write_numbers(unlist(lapply(parts[is_single], unclass), FALSE, FALSE), name, headings, NULL)
  labels <- part_labels(parts, name)
  for (i in which(!is_single)) {
    if (paper$parts_left > 0L) walk_numbers(parts[[i]], labels[i], depth - 1L)
  }
}

# Without the data, the settings and the working matrices that a model carries.
result_parts <- function(parts) {
  is_result <- function(part) {
    is_named <- function() length(colnames(part)) || any(grepl("[A-Za-z]", names(part)[1:2]))
    is.list(part) || is_number_like(part) && (length(part) <= 12L || is_named())
  }
  inner <- c(
    "model", "data", "frame", "x", "X", "y", "qr", "R", "family", "call", "terms",
    "smooth", "optinfo", "devcomp", "assign", "residuals", "fitted.values", "effects", "weights",
    "Gp", "vcov", "vb", "cov.unscaled", "cov.scaled", "hessian", "Hessian"
  )
  labels <- names(parts) %||% character(length(parts))
  parts[!labels %in% inner & !grepl("control|optim|prior", labels) & vapply(parts, is_result, NA)]
}
