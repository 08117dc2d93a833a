# What R prints is the test of whether a model's table was understood.

# For each printed row of a table of estimates and standard errors: its `numbers`, how far rounding
# can have moved each, its `line`, and the `heading` and the `title` above it. It `is_unbroken` if
# no other text stands between it and its heading.
printed_rows <- function(lines) {
  texts <- regmatches(lines, number_places(lines))
  is_heading <- are_headings(lines, texts)
  is_row <- logical(length(lines))
  is_inside <- FALSE
  for (i in seq_along(lines)) {
    is_gap <- !grepl("\\S", lines[i]) && is_row[max(i - 1L, 1L)]
    is_end <- is_gap || grepl("^-{3}$|^Signif", lines[i])
    is_other <- length(texts[[i]]) < 2L && grepl("^\\s{4,}\\S+\\s+\\S|^\\s+Pr\\(", lines[i]) &&
      !grepl("[.]\\d|NA|NaN", lines[i])
    is_inside <- is_heading[i] || is_inside && !is_end && !is_other
    is_figure <- grepl("[:=] +[-.0-9]", lines[i]) && !is_heading[max(i - 1L, 1L)]
    is_row[i] <- is_inside && !is_heading[i] && length(texts[[i]]) > 1L && !is_figure
    # A row without numbers, as of NaN, also shows that the table has begun.
    if (is_inside && grepl(" (NA|NaN) *$", lines[i]) && !grepl("\\S", c(lines, "")[i + 1L])) {
      is_inside <- FALSE
    }
  }
  lapply(which(is_row)[!duplicated(texts[is_row])], function(i) {
    above <- max(which(is_heading[seq_len(i)]))
    before <- grep("\\S", lines[seq_len(above - 1L)], value = TRUE)
    c(printed_numbers(texts[[i]]), list(
      is_unbroken = all(is_row[above:i] | !grepl("[[:alpha:]]", lines[above:i]) | above:i == above),
      line = lines[i], heading = lines[above], title = c("", before)[length(before) + 1L]
    ))
  })
}

number_places <- function(lines) {
  # Not the number in a label such as theta[1].
  start <- "(?<![^\\s(\\[<])(?<!\\S[(\\[])"
  number <- paste0(start, "[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?(?![^\\s*)\\],])")
  gregexpr(number, lines, perl = TRUE)
}

printed_numbers <- function(texts) {
  places <- nchar(sub("^[^.]*[.]?", "", sub("[eE].*", "", texts)))
  power <- ifelse(grepl("[eE]", texts), suppressWarnings(as.double(sub(".*[eE]", "", texts))), 0)
  numbers <- as.double(texts)
  unit <- 10^(power - places)
  # Some methods round to as few as three digits, and then print zeros.
  digits <- sub("^0+", "", gsub("\\D", "", sub("[eE].*", "", texts)))
  n_zeros <- nchar(digits) - pmax(nchar(sub("0+$", "", digits)), 3L)
  list(numbers = numbers, unit = unit, slack = unit * pmax(1, 10^n_zeros / 2))
}

# Where only one of the two is headed as usual, the next line must bear the other out.
are_headings <- function(lines, texts) {
  n_usual <- have_heading(lines, "estimate") + have_heading(lines, "std_error")
  is_borne_out <- function(i) {
    row <- printed_numbers(c(texts, list(character()))[[i + 1L]])
    !length(texts[[i]]) && length(ratio_columns(t(row$numbers), t(row$unit / 2))) > 0L
  }
  doubtful <- which(n_usual == 1L)
  replace(n_usual == 2L, doubtful, vapply(doubtful, is_borne_out, NA))
}

have_heading <- function(lines, kind) {
  is_found <- vapply(heading_places(lines, kind), `[[`, 0L, 1L) > 0L
  is_found & !grepl(": +[-.0-9]", lines)
}

heading_places <- function(lines, kind) {
  pattern <- heading_pattern(kind)
  if (kind == "std_error") pattern <- sprintf("(%s|[(]%s[)])", pattern, pattern)
  pattern <- paste0("(?<![^\\s|])", pattern, "(?![^\\s|])")
  gregexpr(pattern, lines, ignore.case = TRUE, perl = TRUE)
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
  parts
}

# A table from coef and vcov has no tests. They are taken from the row of another that R prints.
with_printed_tests <- function(table, others, printed) {
  if (length(columns_like(table, "p_value"))) {
    return(table)
  }
  own <- printed_matches(table, printed)
  tests <- matrix(NA_real_, nrow(table), 2L)
  for (other in Filter(function(one) length(columns_like(one, "p_value")), others)) {
    shared <- own %*% t(printed_matches(other, printed)) > 0
    found <- cbind(column_like(other, "statistic") %||% NA_real_, column_like(other, "p_value"))
    for (i in which(is.na(tests[, 2L]) & rowSums(shared) == 1L)) tests[i, ] <- found[shared[i, ], ]
    if (any(shared)) colnames(tests) <- c(statistic_heading(other), "p")
  }
  if (all(is.na(tests))) table else cbind(table, tests)
}

statistic_heading <- function(table) {
  c(rev(colnames(table)[columns_like(table, "statistic")]), "statistic")[1L]
}

lacking_note <- function(n_rows) {
  if (n_rows) paste("The table lacks", n_rows, "of the rows that R prints. See r_summary().")
}

# A printed table that the summary does not hold has its heading from code: that which prints the
# summary, or which sums up or prints one of its parts. Only what the code says is remembered.
may_print_more <- function(overview) {
  if (isS4(overview)) {
    return(TRUE)
  }
  scripts <- environment(may_print_more)
  if (is.null(scripts$printers)) scripts$printers <- new.env()
  methods <- .BaseNamespaceEnv$.__S3MethodsTable__.
  inner <- if (is.list(overview)) unlist(lapply(unclass(overview), oldClass), use.names = FALSE)
  names <- c(
    paste0("print.", c(oldClass(overview), inner)),
    sprintf(c("summary.%s", "print.summary.%s"), rep(inner, each = 2L))
  )
  for (name in names) {
    method <- methods[[name]] %||% globalenv()[[name]]
    if (typeof(method) != "closure") next
    if (!identical(scripts$printers[[name]]$method, method)) {
      scripts$printers[[name]] <- list(method = method, is_found = spells_heading(method))
    }
    if (scripts$printers[[name]]$is_found) {
      return(TRUE)
    }
  }
  FALSE
}

# Whether some call's texts and argument names head a table, in a function or in those of its
# package that it calls.
spells_heading <- function(fun, depth = 1L) {
  texts_in <- function(code) {
    parts <- as.list(code)
    own <- paste(c(names(parts), unlist(Filter(is.character, parts))), collapse = " ")
    c(own, unlist(lapply(Filter(is.call, parts), texts_in), use.names = FALSE))
  }
  texts <- gsub("\\s", " ", if (is.call(body(fun))) texts_in(body(fun)))
  texts <- texts[have_heading(texts, "std_error")]
  helper_does <- function(name) {
    helper <- get0(name, environment(fun), mode = "function", inherits = FALSE)
    is.function(helper) && spells_heading(helper, depth - 1L)
  }
  any(have_heading(texts, "estimate"), have_heading(texts, "statistic")) ||
    depth > 0L && length(Find(helper_does, unique(all.names(body(fun))))) > 0L
}
