# Calling a modelling function as a statistician would have typed it.

# Code and scalars go into the call itself. Everything else becomes a variable, since do.call
# would embed the data in the model's stored call.
bind_arguments <- function(arguments, parent) {
  inputs <- new.env(parent = parent)
  labels <- names(arguments) %||% character(length(arguments))
  # model.frame looks among the columns first, so no variable may share a column's name.
  taken <- unlist(lapply(Filter(is.data.frame, arguments), names))
  for (i in which(!vapply(arguments, reads_as_code, NA))) {
    name <- make.names(if (nzchar(labels[i])) labels[i] else paste0("x", i))
    while (name %in% taken) name <- paste0(name, "_")
    taken <- c(taken, name)
    inputs[[name]] <- arguments[[i]]
    arguments[[i]] <- as.name(name)
  }
  list(arguments = lapply(arguments, as_code), inputs = inputs)
}

reads_as_code <- function(value) {
  if (is_bare_list(value)) {
    return(any(rapply(value, is.language, how = "unlist")) || is_short(value))
  }
  is.null(value) || is.language(value) || is_short(value)
}

is_bare_list <- function(value) {
  is.list(value) && all(names(attributes(value)) == "names")
}

is_short <- function(value) {
  if (is_bare_list(value)) {
    return(length(value) <= 8L && all(vapply(value, is_short, NA)))
  }
  is.atomic(value) && length(value) == 1L && is.null(attributes(value))
}

# A list that holds code becomes a call to list(), so that the code in it is evaluated.
as_code <- function(value) {
  if (!is_bare_list(value)) {
    return(value)
  }
  as.call(c(quote(list), lapply(value, as_code)))
}

# Evaluates `fun`, such as quote(mgcv::gam), on `arguments`, and attaches the recipe that
# export_script writes out.
#   dots:      the functions that `...` is handed on to, or their argument names. Any other name
#              is refused, because R would swallow it.
#   libraries: packages whose functions formulas may use without `::`.
#   before:    quoted steps to run first, among the same variables.
#   inputs:    further named variables for those steps.
#   show:      the exported script's last line.
fit_model <- function(fun, arguments, dots = list(), libraries = character(), before = list(),
                      inputs = list(), show = quote(print(summary(fit)))) {
  package <- as.character(fun[[2L]])
  check_arguments(names(arguments), fun, dots)
  bound <- bind_arguments(arguments, asNamespace(package))
  list2env(inputs, bound$inputs)
  call <- as.call(c(fun, bound$arguments))
  variables <- ls(bound$inputs)
  used <- unique(unlist(lapply(c(before, call), all.names)))
  if (any(c("ns", "bs") %in% used)) {
    libraries <- union(libraries, "splines")
  }
  for (library in libraries) {
    for (name in setdiff(intersect(used, getNamespaceExports(library)), variables)) {
      bound$inputs[[name]] <- getExportedValue(library, name)
    }
  }
  for (step in before) eval(step, bound$inputs)
  fit <- eval(call, bound$inputs)
  attr(fit, "rbridge_recipe") <- list(
    libraries = union(package, libraries), steps = before, call = call, show = show,
    inputs = bound$inputs, variables = variables
  )
  fit
}

check_arguments <- function(given, fun, dots = list()) {
  accepted <- unlist(lapply(c(eval(fun), dots), function(target) {
    if (is.function(target)) names(formals(target)) else target
  }))
  accepted <- accepted[accepted != "..."]
  for (name in given[!given %in% accepted]) {
    nearest <- accepted[which.min(utils::adist(name, accepted, ignore.case = TRUE))]
    refuse(deparse(fun), " has no argument ", quoted(name), ". Did you mean ", quoted(nearest), "?")
  }
}

# The variables that the model was fitted from, such as fit_inputs(fit)$data.
fit_inputs <- function(fit) {
  attr(fit, "rbridge_recipe")$inputs
}

# A wrapper's reply: the model, and these entries. fit_each computes only those that it wants.
model_reply <- function(.fit, ...) {
  wanted <- environment(model_reply)$wanted_entries
  if (is.null(wanted)) {
    return(c(model_entries(.fit), list(...)))
  }
  given <- names(substitute(list(...)))[-1L]
  entries <- list()
  for (i in which(given %in% wanted)) entries[[given[i]]] <- ...elt(i)
  entries
}

# The entries that every wrapper's reply starts with.
model_entries <- function(fit) {
  call <- attr(fit, "rbridge_recipe")$call
  if (is.null(call)) {
    call <- if (isS4(fit)) attr(fit, "call") else fit[["call"]]
  }
  estimand <- model_estimand(fit, call)
  # An author's do.call leaves the data in the call, and provenance must hold none.
  if (is.call(call)) {
    call <- as.call(lapply(call, function(part) if (reads_as_code(part)) part else quote(...)))
  }
  entries <- list(model = keep(without_copies(fit)), call = one_line(code_lines(call, 500L)))
  entries$estimand <- estimand
  entries
}

# With all 17 digits where fewer would change a number.
code_lines <- function(code, width = 70L) {
  short <- deparse(code, width, TRUE)
  if (!any(grepl("[0-9]", short))) {
    return(short)
  }
  exact <- deparse(code, width, TRUE, c("keepNA", "keepInteger", "digits17"))
  same <- tryCatch(identical(str2expression(short), str2expression(exact)), error = function(e) NA)
  if (isFALSE(same)) exact else short
}

one_line <- function(lines) {
  if (length(lines) == 1L) lines else paste(trimws(lines), collapse = " ")
}

formula_text <- function(formula) {
  if (is.name(formula)) as.character(formula) else one_line(deparse(formula, 500L))
}
