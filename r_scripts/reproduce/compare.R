# The contents of one of R's own files, for the verdict.

# Its vectors of numbers or text, each named by the code that reaches it.
reproduce_leaves <- function(path) {
  is_workspace <- !grepl("[.]rds$", tolower(path))
  content <- if (is_workspace) mget(load(path, home <- new.env()), home) else readRDS(path)
  if (is_workspace) content$.Random.seed <- NULL
  leaves_of(content, "")
}

leaves_of <- function(value, name) {
  if (typeof(value) == "S4") value <- attributes(value)
  if (is.factor(value)) value <- as.character(value)
  if (is.atomic(value) && length(value) && !inherits(value, c("proc_time", "difftime"))) {
    is_text <- is.character(value) || is.complex(value) || is.raw(value)
    plain <- if (is_text) iconv(enc2utf8(as.character(value)), "UTF-8", "UTF-8", sub = "byte")
    values <- plain %||% as.double(unclass(value))
    is_now <- inherits(value, "POSIXct") && isTRUE(all(abs(values - as.double(Sys.time())) < 86400))
    leaf <- function(name, values) list(name = name, values = I(values), is_now = is_now)
    # Names say which number is which, whatever their order.
    is_named <- length(value) <= 1000L && length(names(value)) && !anyDuplicated(names(value))
    if (!is_named) {
      return(list(leaf(name, values)))
    }
    return(unname(Map(leaf, part_labels(value, name), values)))
  }
  if (typeof(value) != "list") {
    return(list())
  }
  parts <- unclass(value)
  leaves <- Map(leaves_of, parts, make.unique(as.character(part_labels(parts, name))))
  do.call(c, c(list(list()), unname(leaves)))
}
