# Tables that a method makes only to print them, or prints without ever making them.

# Every value that a method hands to a function that prints or rounds, and then its own variables.
# A copy of it runs, and of its package's functions that it calls.
values_made_by <- function(generic, object) {
  method <- s3_method(generic, classes_of(object)) %||% if (isS4(object)) {
    name <- if (generic == "print") "show" else generic
    attempt(methods::selectMethod(name, class(object), FALSE)@.Data)
  }
  if (!length(method) || is.primitive(method)) {
    return(NULL)
  }
  made <- list()
  home <- environment(method)
  watched <- new.env(parent = home)
  noting <- function(original) {
    force(original)
    function(...) {
      given <- attempt(list(...))
      made[[length(made) + 1L]] <<- Filter(Negate(is.character), given)
      original(...)
    }
  }
  printers <- c(
    "print", "printCoefmat", "print.default", "print.table", "prmatrix", "show", "cat", "format",
    "formatC", "format.pval", "prettyNum", "sprintf", "paste", "paste0", "round", "signif"
  )
  for (name in printers) {
    original <- get0(name, home, mode = "function")
    if (length(original)) watched[[name]] <- noting(original)
  }
  watch_helpers(method, home, watched)
  frame <- emptyenv()
  body(method) <- call("{", as.call(list(function() frame <<- parent.frame())), body(method))
  environment(method) <- watched
  keeping_seed(attempt(printed_lines(method(object))))
  own <- setdiff(names(frame), formal_names(method))
  made <- do.call(c, made)
  c(stats::setNames(as.list(made), rep("printed", length(made))), attempt(mget(sort(own), frame)))
}

watch_helpers <- function(fun, home, watched) {
  for (name in setdiff(all.names(body(fun)), names(watched))) {
    helper <- get0(name, home, mode = "function", inherits = FALSE)
    is_own <- is.function(helper) && !isS4(helper) && identical(environment(helper), home)
    if (is_own && !identical(home, .BaseNamespaceEnv) && is.null(watched[[name]])) {
      watched[[name]] <- `environment<-`(helper, watched)
      watch_helpers(helper, home, watched)
    }
  }
}

made_tables <- function(values) {
  is_printed <- names(values) == "printed"
  each <- function(at, depth) lapply(at, function(i) tables_in(values[i], depth = depth))
  do.call(c, c(each(which(is_printed), 3L), each(which(!is_printed), 2L)))
}

# The printed rows as tables, each number with the digits that it had among `values`. A row is left
# out if its estimate or its error cannot be told there.
traced_tables <- function(printed, values) {
  printed <- Filter(function(row) row$is_unbroken, printed)
  pool <- unique(short_numbers_in(values))
  rows <- lapply(printed, function(row) {
    cells <- printed_cells(row)
    vapply(cells, function(at) if (is.na(at)) NA_real_ else traced_number(row, at, pool), 0)
  })
  is_traced <- vapply(rows, function(row) length(row) && !anyNA(row[1:2]), NA)
  printed <- printed[is_traced]
  if (!length(printed)) {
    return(NULL)
  }
  table <- do.call(rbind, rows[is_traced])
  colnames(table) <- c("estimate", "se", "statistic", "p")
  rownames(table) <- vapply(printed, row_label, "")
  titles <- gsub("^_|_$", "", gsub("\\W+", "_", tolower(vapply(printed, `[[`, "", "title"))))
  titles[!nzchar(titles) | nchar(titles) > 40L] <- "printed"
  split.data.frame(table, factor(titles, unique(titles)))
}

row_label <- function(row) {
  at <- printed_cells(row)[[1L]]
  before <- substr(row$line, 1L, number_places(row$line)[[1L]][at] - 1L)
  # Without the cells of earlier columns.
  sub("(\\s+-?\\d*[.]\\d+)*[\\s:|]*$", "", trimws(before), perl = TRUE)
}

# Which of a row's numbers are its estimate, error, statistic and p-value. Each stands under its
# heading, or else the row's arithmetic shows it.
printed_cells <- function(row) {
  span <- function(found) cbind(found, found + attr(found, "match.length") - 1L)
  cells <- span(number_places(row$line)[[1L]])
  kinds <- c("estimate", "std_error", "statistic", "p_value")
  headings <- lapply(kinds, function(kind) span(heading_places(row$heading, kind)[[1L]]))
  # Of several tables side by side, one would pass for all.
  if (anyDuplicated(substring(row$heading, headings[[2L]][, 1L], headings[[2L]][, 2L]))) {
    return(NULL)
  }
  headings <- lapply(headings, utils::tail, 1L)
  under <- vapply(headings, function(heading) {
    at <- which(cells[, 1L] <= heading[2L] & cells[, 2L] >= heading[1L])
    if (length(at) == 1L) at else NA_integer_
  }, 0L)
  # "Wald p" heads one column.
  if (under[3L] %in% under[4L]) under[3L] <- NA
  by_ratio <- ratio_columns(t(row$numbers), t(row$unit / 2))
  is_aligned <- !anyNA(under[1:2]) && !anyDuplicated(stats::na.omit(under))
  if (is_aligned && (is.na(under[3L]) || !length(by_ratio) || by_ratio[1L] == under[1L])) {
    return(under)
  }
  if (length(by_ratio)) {
    is_tested <- headings[[4L]][1L] > 0L && by_ratio[3L] < nrow(cells)
    return(c(by_ratio, if (is_tested) by_ratio[3L] + 1L else NA))
  }
  # With further headings, two numbers may be a fixed estimate and anything but its error.
  rest <- trimws(substring(row$heading, headings[[1L]][2L] + 1L))
  is_last <- rest == substr(row$heading, headings[[2L]][1L], headings[[2L]][2L])
  if (nrow(cells) == 2L && is_last) c(1L, 2L, NA, NA)
}

# The one number that prints as this cell. Its own roundings do not count as others.
traced_number <- function(row, at, pool) {
  shown <- row$numbers[at]
  if (grepl("< ?$", substr(row$line, 1L, number_places(row$line)[[1L]][at] - 1L))) {
    return(NA_real_)
  }
  near <- pool[abs(pool - shown) <= 0.56 * row$unit[at]]
  is_rounding <- function(one) {
    others <- near[near != one]
    any(vapply(0:15, function(n) any(one == c(round(others, n), signif(others, n))), NA))
  }
  near <- if (length(near) < 50L) Filter(Negate(is_rounding), near)
  if (length(near) && diff(range(near)) <= 1e-10 * abs(near[1L])) near[1L] else NA_real_
}

# Nothing as long as the data may be, where some number would be near by chance.
short_numbers_in <- function(value, depth = 4L) {
  if (is.numeric(value)) {
    numbers <- if (length(value) <= 5000L) as.double(unclass(value))
    return(numbers[is.finite(numbers)])
  }
  if (depth) unlist(lapply(parts_in(value), short_numbers_in, depth - 1L), use.names = FALSE)
}
