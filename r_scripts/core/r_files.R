# rb.read and rb.write.

# In a list, which is empty if the content needs trust and has none.
objects_of_file <- function(content, is_workspace, trusted, encoding = NULL) {
  if (is_workspace) content <- as.list(content)
  if (!trusted && !is_only_data(content)) {
    return(list())
  }
  if (!is.null(encoding)) content <- in_utf8(content, encoding)
  # Objects of an .RData file may name one another, as a model does its data.
  if (is_workspace && trusted) list2env(content, globalenv())
  list(for_user(with_globals(unquoted(content), keeps_columns = TRUE)))
}

# Anything else would be printed on its way to Python, by the method that its class chooses.
is_only_data <- function(value, is_column = FALSE) {
  value <- plain_form(value)
  parts <- if (is.list(value)) unclass(value)
  # The other attributes, such as readr's column types, are carried without being read.
  read <- Filter(has_python_form, attributes(value))
  has_python_form(value, is_column) && all(vapply(parts, is_only_data, NA, is.data.frame(value))) &&
    all(vapply(read, is_only_data, NA))
}

# Files from before R 3.6 do not say which encoding their computer had.
in_utf8 <- function(value, encoding) {
  if (isS4(value) || !typeof(value) %in% c("logical", "integer", "double", "character", "list")) {
    return(value)
  }
  others <- attributes(value)
  if (is.data.frame(value)) others$row.names <- .row_names_info(value, 0L)
  attributes(value) <- NULL
  if (is.list(value)) {
    value <- lapply(value, in_utf8, encoding)
  } else if (is.character(value)) {
    is_native <- Encoding(value) == "unknown" & !validUTF8(value)
    value[is_native] <- iconv(value[is_native], encoding, "UTF-8")
    if (anyNA(value[is_native])) refuse("The file's text is not ", encoding, ".")
  }
  `attributes<-`(value, lapply(others, in_utf8, encoding))
}

# In the byte order that every reader of R's files knows.
objects_for_file <- function(value, is_workspace) {
  whole <- function(one) self_contained(unquoted(one))
  value <- if (is_workspace) as.pairlist(lapply(value, whole)) else whole(value)
  keep(value, is_portable = TRUE)
}
