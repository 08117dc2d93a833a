# rb.call and rb.datasets.load.

call_function <- function(name, package, arguments) {
  target <- if (is.null(package)) as.name(name) else call("::", as.name(package), as.name(name))
  bound <- bind_arguments(lapply(arguments, self_contained), globalenv())
  eval(as.call(c(target, bound$arguments)), bound$inputs)
}

runs_users_code <- function(call) {
  is_code <- function(value) is.language(value) || is.function(value)
  call$name %in% c("source", "sys.source") || any(vapply(call$arguments, is_code, NA))
}

# update() and step() evaluate a model's call where they are called, and there `data` is another
# thing. So a wrapper's model that goes to a user's code points at its own variables.
self_contained <- function(value) {
  recipe <- attr(value, "rbridge_recipe", exact = TRUE)
  if (is.null(recipe) || !is.list(value) || !is.call(value[["call"]])) {
    return(value)
  }
  value[["call"]] <- as.call(lapply(value[["call"]], function(part) {
    is_input <- is.name(part) && as.character(part) %in% recipe$variables
    if (is_input) call("$", recipe$inputs, part) else part
  }))
  value
}

load_dataset <- function(package, name) {
  find.package(package)
  items <- utils::data(package = package)$results[, "Item"]
  # An item such as "gbsg (cancer)" lives in the file named in brackets.
  objects <- sub(" .*", "", items)
  if (!name %in% objects) {
    nearest <- utils::head(objects[order(utils::adist(name, objects, ignore.case = TRUE))], 3L)
    refuse(
      "R's package ", package, " has no data set ", quoted(name), ".",
      if (length(nearest)) paste0(" The nearest are ", quoted(nearest), ".")
    )
  }
  file <- sub(".*\\((.*)\\)", "\\1", items[match(name, objects)])
  found <- new.env()
  utils::data(list = file, package = package, envir = found)
  dataset <- found[[name]]
  if (is.data.frame(dataset) && is.integer(attr(dataset, "row.names"))) {
    rownames(dataset) <- NULL
  }
  dataset
}
