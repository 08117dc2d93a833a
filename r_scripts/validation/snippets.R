# Calls as scripts for plain R, with their data written out.

assignment_code <- function(name, value) {
  paste(code_lines(call("<-", as.name(name), value_code(value))), collapse = "\n")
}

value_code <- function(value) {
  attributes(value) <- attributes(value)[!grepl("^rbridge", names(attributes(value)))]
  if (is.factor(value)) {
    maker <- if (is.ordered(value)) "ordered" else "factor"
    return(call(maker, as.character(value), levels = levels(value)))
  }
  is_plain <- is.data.frame(value) && all(vapply(value, function(one) is.null(dim(one)), NA))
  if (is_plain && identical(names(value), make.names(names(value)))) {
    return(as.call(c(quote(data.frame), lapply(value, value_code))))
  }
  # deparse() leaves these out of a call.
  is_data <- is.atomic(value) || is.list(value)
  if (is_data) str2lang(paste(exact_text(value), collapse = "\n")) else value
}

exact_text <- function(value) {
  short <- deparse(value, control = c("keepNA", "keepInteger", "showAttributes", "niceNames"))
  if (identical(attempt(eval(str2lang(paste(short, collapse = "\n")), baseenv())), value)) {
    return(short)
  }
  deparse(value, control = c("keepNA", "keepInteger", "showAttributes", "niceNames", "digits17"))
}

script_text <- function(inputs, variables, steps) {
  made <- vapply(variables, function(name) assignment_code(name, inputs[[name]]), "")
  paste(c(made, unlist(lapply(steps, code_lines))), collapse = "\n")
}

model_code <- function(name, model) {
  recipe <- shown_recipe(model)
  if (is.null(recipe)) {
    return("# This model has no form in plain R.")
  }
  libraries <- library_code(recipe$libraries)
  fit <- call("<-", quote(fit), recipe$call)
  steps <- c(libraries, recipe$steps, fit, call("<-", as.name(name), quote(fit)), recipe$show)
  # Printing a fit seldom shows its standard errors, which may be what differs.
  has_summary <- function(class) is.function(utils::getS3method("summary", class, TRUE))
  if (identical(recipe$show, quote(print(fit))) && any(vapply(class(model), has_summary, NA))) {
    steps <- c(steps, quote(try(print(summary(fit)))))
  }
  script_text(recipe$inputs, recipe$variables, steps)
}

call_code <- function(name, package, fun, arguments) {
  found <- attempt(find_function(package, fun, !is.null(package)))
  if (is.null(found)) {
    return("# rbridge's next step has no form in plain R.")
  }
  # A result's method sends its model under a name that R's function does not have.
  if (identical(names(arguments)[1L], "model") && !"model" %in% names(formals(found$fun))) {
    names(arguments)[1L] <- ""
  }
  if (any(nzchar(names(arguments)))) {
    arguments <- by_r_names(arguments, found$name, found$fun, NULL, takes_data = TRUE)
  }
  bound <- bind_arguments(arguments, emptyenv())
  target <- as.name(found$name)
  libraries <- library_code(package)
  call <- call("<-", as.name(name), as.call(c(target, bound$arguments)))
  script_text(bound$inputs, ls(bound$inputs), c(libraries, call, shown_code(name)))
}

part_code <- function(name, object, key) {
  part <- call("[[", as.name(object), if (is.numeric(key)) key + 1 else key)
  script_text(NULL, character(), c(call("<-", as.name(name), part), shown_code(name)))
}

library_code <- function(packages) {
  attached <- c("base", "stats", "utils", "graphics", "grDevices", "methods", "datasets")
  lapply(setdiff(packages, attached), function(one) call("library", as.name(one)))
}

shown_code <- function(name) {
  call("print", as.name(name))
}
