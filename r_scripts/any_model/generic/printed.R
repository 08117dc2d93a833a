# What R prints is the test of whether a model's table was understood.

# For each printed row of a table of estimates and standard errors: its `numbers`, and how far
# rounding can have moved each.
printed_rows <- function(lines) {
  # Not the number in a label such as theta[1].
  start <- "(?<![^\\s(\\[])(?<!\\S[(\\[])"
  number <- paste0(start, "[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?(?![^\\s*)\\],])")
  texts <- regmatches(lines, gregexpr(number, lines, perl = TRUE))
  is_heading <- have_heading(lines, "estimate") & have_heading(lines, "std_error")
  is_row <- logical(length(lines))
  is_inside <- FALSE
  for (i in seq_along(lines)) {
    is_gap <- !grepl("\\S", lines[i]) && is_row[max(i - 1L, 1L)]
    is_end <- is_gap || grepl("^-{3}$|^Signif", lines[i])
    is_other <- length(texts[[i]]) < 2L && grepl("^\\s{4,}\\S+\\s+\\S|^\\s+Pr\\(", lines[i])
    is_inside <- is_heading[i] || is_inside && !is_end && !is_other
    has_cells <- length(texts[[i]]) > 1L && !grepl("[:=] +[-.0-9]", lines[i])
    is_row[i] <- is_inside && !is_heading[i] && has_cells
  }
  lapply(unique(texts[is_row]), function(text) {
    places <- nchar(sub("^[^.]*[.]?", "", sub("[eE].*", "", text)))
    exponent <- ifelse(grepl("[eE]", text), suppressWarnings(as.double(sub(".*[eE]", "", text))), 0)
    numbers <- as.double(text)
    # Some methods round to three digits, and then print more.
    list(numbers = numbers, slack = pmax(10^(exponent - places), 5e-3 * abs(numbers)))
  })
}

# Some methods make a table only to print it. A copy of the method shows what it made.
tables_made_by <- function(generic, object) {
  method <- s3_method(generic, classes_of(object))
  if (!length(method)) {
    return(NULL)
  }
  made <- list()
  frame <- emptyenv()
  noting <- function(x, ...) made <<- c(made, list(printed = x))
  body(method) <- call("{", as.call(list(function() frame <<- parent.frame())), body(method))
  printers <- list(print = noting, printCoefmat = noting, print.default = noting, show = noting)
  environment(method) <- list2env(printers, parent = environment(method))
  keeping_seed(attempt(printed_lines(method(object))))
  own <- setdiff(names(frame), formal_names(method))
  c(tables_in(made), tables_in(attempt(mget(sort(own), frame)), depth = 2L))
}

have_heading <- function(lines, kind) {
  pattern <- paste0("(^|\\s)", heading_pattern(kind), "(\\s|$)")
  grepl(pattern, lines, ignore.case = TRUE) & !grepl(": +[-.0-9]", lines)
}

# A matrix with a row for each of the table's and a column for each printed one.
printed_matches <- function(table, printed) {
  estimate <- column_like(table, "estimate")
  error <- column_like(table, "std_error") %||% rep(NA_real_, nrow(table))
  found <- vapply(printed, function(row) {
    at <- lapply(list(estimate, error), function(values) {
      abs(outer(values, row$numbers, `-`)) <= rep(row$slack, each = length(values))
    })
    # One number cannot stand for both.
    (rowSums(at[[1L]]) > 0 & rowSums(at[[2L]]) > 0 & rowSums(at[[1L]] | at[[2L]]) > 1) %in% TRUE
  }, logical(nrow(table)))
  matrix(found, nrow(table))
}

# Which of the printed rows these parts have.
are_explained <- function(parts, printed) {
  none <- logical(length(printed))
  Reduce(`|`, lapply(parts, function(table) colSums(printed_matches(table, printed)) > 0), none)
}

# The source that has most of the printed rows, and the other tables that have the rest.
best_parts <- function(sources, others, printed) {
  sources <- c(sources, lapply(others, function(table) list(fixed = table)))
  explained <- lapply(sources, are_explained, printed)
  n_unprinted <- vapply(sources, function(parts) {
    sum(vapply(parts, function(table) {
      is_known <- !is.na(column_like(table, "estimate"))
      sum(is_known & rowSums(printed_matches(table, printed)) == 0)
    }, 0))
  }, 0)
  # Rows that are not printed count against a source only if another table has them otherwise.
  labels_of <- function(parts) unlist(lapply(parts, rownames))
  shown <- Filter(function(table) any(printed_matches(table, printed)), others)
  is_contradicted <- n_unprinted > 0 & vapply(seq_along(sources), function(i) {
    has_more <- function(table) any(are_explained(list(table), printed) & !explained[[i]])
    rest <- Filter(has_more, shown)
    any(labels_of(rest) %in% labels_of(sources[[i]])) && !anyDuplicated(labels_of(sources[[i]]))
  }, NA)
  best <- which.max(vapply(explained, sum, 0) - is_contradicted / 2)
  parts <- sources[[best]]
  is_read <- explained[[best]]
  for (i in seq_along(others)) {
    is_new <- rowSums(printed_matches(others[[i]], printed[!is_read])) > 0
    if (any(is_new)) {
      added <- stats::setNames(list(others[[i]][is_new, , drop = FALSE]), names(others)[i])
      attr(parts, "more") <- c(attr(parts, "more"), added)
      is_read <- is_read | are_explained(added, printed)
    }
  }
  structure(parts, note = lacking_note(sum(!is_read)))
}

lacking_note <- function(n_rows) {
  if (n_rows) paste("The table lacks", n_rows, "of the rows that R prints. See r_summary().")
}
