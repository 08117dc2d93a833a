# R values as a JSON tree beside Arrow files. rbridge/convert/wire.py is the other end.

wire_read <- function(tree, prefix) {
  tables <- list()
  read_column <- function(entry) {
    key <- as.character(entry$table)
    if (is.null(tables[[key]])) {
      path <- paste0(prefix, "-", key, ".arrow")
      tables[[key]] <<- with_plain_vectors(read_arrow_columns(path))
    }
    tables[[key]][[entry$column + 1L]]
  }
  build <- function(entry) {
    if (is.null(entry)) {
      return(NULL)
    }
    value <- switch(entry$type,
      code = return(parse_expression(entry$text)),
      object = return(read_object(entry, prefix)),
      list = lapply(entry$items, build),
      if (is.null(entry$table)) read_inline(entry) else read_column(entry)
    )
    if (!is.null(entry$attributes)) {
      attributes(value) <- lapply(entry$attributes, build)
    }
    finish_value(value)
  }
  build(tree)
}

# ALTREP vectors would point into a file that is about to be removed.
with_plain_vectors <- function(expression) {
  before <- options(arrow.use_altrep = FALSE, arrow.use_threads = FALSE)
  on.exit(options(before))
  expression
}

read_arrow_columns <- function(path) {
  file <- arrow::ReadableFile$create(path)
  on.exit(file$close())
  reader <- arrow::RecordBatchFileReader$create(file)
  as.list(as.data.frame(reader$read_table()))
}

read_inline <- function(entry) {
  values <- entry$values
  values[lengths(values) == 0L] <- NA
  convert <- match.fun(paste0("as.", entry$type))
  vapply(values, convert, convert(NA))
}

read_object <- function(entry, prefix) {
  if (is.null(entry$blob)) {
    refuse(
      "This R object came from a recording, or from a file loaded without trusted=True, ",
      "so R cannot use it. Fit it again."
    )
  }
  file <- file(paste0(prefix, "-", entry$blob, ".bin"), "rb", raw = TRUE)
  on.exit(close(file))
  object <- unserialize(file)
  # Code that was a value in R stays one; only rb.RCode is evaluated.
  if (is.language(object)) call("quote", object) else object
}

parse_expression <- function(text) {
  parsed <- tryCatch(str2expression(text), error = function(error) {
    refuse("R cannot read `", text, "`: ", conditionMessage(error))
  })
  if (length(parsed) != 1L) {
    refuse("Expected one R expression, not `", text, "`.")
  }
  parsed[[1L]]
}

# The two things that only R can build: its own collation order, and an S4 matrix.
finish_value <- function(value) {
  switch(oldClass(value)[1L] %||% "",
    rbridge_text = {
      sorted <- sort(levels(value))
      structure(match(levels(value), sorted)[unclass(value)], levels = sorted, class = "factor")
    },
    rbridge_sparse = {
      sparse <- methods::getClass("dgCMatrix", where = asNamespace("Matrix"))
      do.call(methods::new, c(sparse, unclass(value)))
    },
    value
  )
}

wire_write <- function(value, prefix) {
  inline_length <- 128L
  tables <- list()
  n_blobs <- 0L
  write_object <- function(object, text) {
    file <- file(paste0(prefix, "-", n_blobs, ".bin"), "wb")
    on.exit(close(file))
    serialize(object, file, xdr = FALSE)
    n_blobs <<- n_blobs + 1L
    sprintf(
      '{"type":"object","blob":%d,"class":[%s],"text":%s}',
      n_blobs - 1L, json_values(class(object)), json_values(text)
    )
  }
  write_vector <- function(values) {
    attributes(values) <- NULL
    if (length(values) <= inline_length) {
      return(sprintf('"values":[%s]', json_values(values)))
    }
    key <- as.character(length(values))
    tables[[key]] <<- c(tables[[key]], list(if (is.character(values)) as_utf8(values) else values))
    sprintf('"table":%s,"column":%d', key, length(tables[[key]]) - 1L)
  }
  describe <- function(part) {
    if (is.null(part)) {
      return("null")
    }
    if (inherits(part, "rbridge_kept")) {
      return(write_object(part$object, ""))
    }
    part <- plain_form(part)
    if (!has_python_form(part)) {
      return(write_object(part, printed(part)))
    }
    body <- if (is.list(part)) {
      sprintf('"items":[%s]', paste(vapply(unclass(part), describe, ""), collapse = ","))
    } else {
      write_vector(part)
    }
    kept <- wire_attributes(part)
    fields <- sprintf('"%s":%s', names(kept), vapply(kept, describe, ""))
    sprintf('{"type":"%s",%s,"attributes":{%s}}', typeof(part), body, paste(fields, collapse = ","))
  }
  tree <- describe(value)
  for (key in names(tables)) {
    write_arrow_columns(tables[[key]], paste0(prefix, "-", key, ".arrow"))
  }
  tree
}

write_arrow_columns <- function(columns, path) {
  names(columns) <- seq_along(columns)
  batch <- do.call(arrow::record_batch, columns)
  file <- arrow::FileOutputStream$create(path)
  on.exit(file$close())
  writer <- arrow::RecordBatchFileWriter$create(file, batch$schema)
  writer$write_batch(batch)
  writer$close()
}

as_utf8 <- function(text) {
  text <- enc2utf8(text)
  broken <- !validUTF8(text)
  text[broken] <- iconv(text[broken], "UTF-8", "UTF-8", sub = "byte")
  text
}

# jsonlite::toJSON rounds doubles and costs a fraction of a millisecond for every node.
json_values <- function(values) {
  text <- switch(typeof(values),
    logical = ifelse(values, "true", "false"),
    integer = as.character(values),
    double = ifelse(is.finite(values), sprintf("%.16e", values), sprintf('"%f"', values)),
    character = sprintf('"%s"', gsub('(["\\\\])', "\\\\\\1", as_utf8(values), perl = TRUE))
  )
  text[is.na(values)] <- "null"
  paste(text, collapse = ",")
}
