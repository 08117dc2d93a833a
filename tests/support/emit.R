# Runs a reference script, which hands its results to emit(). Doubles are written in hexadecimal.

local({
  arguments <- commandArgs(trailingOnly = TRUE)
  encode <- function(value) {
    if (is.null(value)) {
      return(NULL)
    }
    is_text <- is.character(value) || is.factor(value)
    values <- if (is.list(value)) {
      lapply(unname(as.list(value)), encode)
    } else if (is_text) {
      as.list(as.character(value))
    } else {
      as.list(ifelse(is.na(as.double(value)), "nan", sprintf("%a", as.double(value))))
    }
    is_table <- length(dim(value)) == 2L
    list(
      kind = if (is.data.frame(value)) "frame" else if (is.list(value)) "list" else "vector",
      values = values, is_text = is_text, names = as.list(names(value)),
      dim = as.list(if (length(dim(value)) > 1L) dim(value)),
      rows = as.list(if (is_table) rownames(value)), columns = as.list(if (is_table) colnames(value))
    )
  }
  emit <- function(value) {
    jsonlite::write_json(encode(value), arguments[2L], auto_unbox = TRUE, null = "null")
  }
  list2env(list(emit = emit, inputs = arguments[-(1:2)]), globalenv())
  source(arguments[1L])
})
