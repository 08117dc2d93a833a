# The base functions that these scripts use and that R has gained since 3.5.

backports <- function() {
  newer <- list(
    `%||%` = function(x, y) if (is.null(x)) y else x,
    deparse1 = function(expr) paste(deparse(expr, width.cutoff = 500L), collapse = " "),
    str2expression = function(text) parse(text = text, keep.source = FALSE),
    str2lang = function(text) parse(text = text, keep.source = FALSE)[[1L]],
    proportions = prop.table,
    list2DF = function(x) {
      n_rows <- if (length(x)) length(x[[1L]]) else 0L
      structure(x, class = "data.frame", row.names = .set_row_names(n_rows))
    },
    tryInvokeRestart = function(name) if (!is.null(findRestart(name))) invokeRestart(name)
  )
  absent <- newer[!vapply(names(newer), exists, NA, baseenv())]
  if (getRversion() >= "4.0.0") {
    return(absent)
  }
  # Before R 4.0 these made factors of text, a default that packages and users' code must keep.
  c(absent, lapply(list(data.frame = data.frame, as.data.frame = as.data.frame), function(make) {
    function(..., stringsAsFactors = FALSE) { # nolint: object_name_linter. It is R's name.
      make(..., stringsAsFactors = stringsAsFactors)
    }
  }))
}
