# Ways into R's functions and a package's, for the length of one paper's session.

# Has the function first call our `hook` with these arguments, which are code. A list from the hook
# holds the value to return at once.
prepend <- function(package, name, hook, ...) {
  asking <- as.call(c(quote(base::getOption("rbridge.hook", function(...) NULL)), hook, ...))
  put_first(package, name, bquote(if (is.list(.(asking))) return(getOption("rbridge.answer")())))
}

# The function keeps its frame, its call and its compiled code, which a wrapper would not. The code
# reaches us by an option, since a model may take a copy of the function to another R.
put_first <- function(package, name, code) {
  options(
    rbridge.hook = function(hook, ...) {
      answer <- get(hook, mode = "function")(...)
      if (is.list(answer)) paper$answer <- answer
      answer
    },
    rbridge.answer = function() invisible(paper$answer[[1L]])
  )
  fun <- get0(name, asNamespace(package), inherits = FALSE)
  if (typeof(fun) == "closure" && !is.object(fun)) {
    parts <- c(formals(fun), call("{", code, .Internal(bodyCode(fun))))
    replace_function(package, name, as.function(parts, environment(fun)))
  }
}

when_loaded <- function(package, action) {
  force(action)
  if (isNamespaceLoaded(package)) {
    return(action(package))
  }
  setHook(packageEvent(package, "onLoad"), function(name, path) action(name))
}

# `action` gets each package that loads, and those of its functions that the paper's code names.
for_named_functions <- function(action) {
  for (package in setdiff(list.files(.libPaths()), c("base", "utils", "grDevices"))) {
    when_loaded(package, function(name) {
      action(name, intersect(getNamespaceExports(name), paper$names))
    })
  }
}
