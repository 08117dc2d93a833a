# Looking inside an rb.RObject, and finding the package whose methods it needs.

# A formula or call arrives inside quote(), as rb.call needs it.
unquoted <- function(object) {
  if (is.call(object) && identical(object[[1L]], quote(quote))) object[[2L]] else object
}

object_keys <- function(object) {
  object <- unquoted(object)
  slots <- if (isS4(object)) setdiff(names(attributes(object)), "class")
  own <- if (is.environment(object)) ls(object) else if (!isS4(object)) names(object)
  as.list(c(own[nzchar(own)], slots))
}

# In a list, which is empty if there is no such part.
object_part <- function(object, key) {
  object <- unquoted(object)
  if (is.numeric(key)) {
    position <- if (key < 0L) length(object) + key + 1L else key + 1L
    is_there <- !isS4(object) && !is.environment(object) && position %in% seq_along(object)
    return(if (is_there) list(for_user(object[[position]])) else list())
  }
  if (isS4(object) && key %in% names(attributes(object))) {
    return(list(for_user(methods::slot(object, key))))
  }
  if (key %in% object_keys(object)) list(for_user(object[[key]])) else list()
}

object_tidy <- function(object, arguments = list(), quietly = FALSE) {
  loadNamespace("broom")
  mixed <- c("merMod", "lme", "gls", "glmmTMB", "MCMCglmm", "brmsfit", "stanreg", "gamlss", "mcmc")
  if (any(vapply(mixed, inherits, NA, x = object))) loadNamespace("broom.mixed")
  tidy <- function() as.data.frame(do.call(broom::tidy, c(list(in_reach(object)), arguments)))
  if (quietly) {
    return(attempt(tidy()))
  }
  table <- tidy()
  as_table(lapply(stats::setNames(table, chartr(".", "_", names(table))), unname))
}

classes_of <- function(object) {
  if (isS4(object)) methods::is(object) else class(object)
}

s3_method <- function(generic, classes) {
  found <- lapply(classes, function(class) utils::getS3method(generic, class, optional = TRUE))
  Find(is.function, found)
}

# An S3 object does not say whose it is. Without its package, R's default methods would answer.
load_packages_of <- function(object, depth = 2L) {
  if (is.object(object) && !isS4(object)) packages_of(class(object))
  if (depth > 0L && typeof(object) == "list" && !is.data.frame(object)) {
    lapply(utils::head(Filter(is.list, unclass(object)), 50L), load_packages_of, depth - 1L)
  }
}

# Loads and names the packages that these classes belong to. R's own count only `with_base`.
packages_of <- function(classes, is_listed = FALSE, with_base = FALSE) {
  owner_of <- function(class) {
    definition <- methods::getClassDef(class)
    if (length(definition) && !definition@virtual && isNamespaceLoaded(definition@package)) {
      return(definition@package)
    }
    for (generic in c("print", "summary", "predict", "coef", "vcov")) {
      if (length(method <- s3_method(generic, class))) {
        return(environmentName(topenv(environment(method))))
      }
    }
    installed_owner(class)
  }
  owners <- unique(as.character(unlist(lapply(classes, owner_of))))
  owners <- setdiff(owners, c("R_GlobalEnv", if (!with_base) c("base", "methods")))
  if (is_listed) as.list(owners) else owners
}

installed_owner <- function(class) {
  scripts <- environment(installed_owner)
  # Adding a package changes its library's time.
  times <- file.mtime(.libPaths())
  if (!identical(scripts$registered$times, times)) {
    files <- Sys.glob(file.path(.libPaths(), "*", "Meta", "nsInfo.rds"))
    methods <- lapply(files, function(file) readRDS(file)$S3methods)
    names <- lapply(methods, function(table) paste(table[, 1L], table[, 2L]))
    owners <- stats::setNames(rep(basename(dirname(dirname(files))), lengths(names)), unlist(names))
    scripts$registered <- list(times = times, owners = owners)
  }
  owners <- scripts$registered$owners[paste(c("print", "summary", "predict", "coef"), class)]
  Find(function(package) requireNamespace(package, quietly = TRUE), stats::na.omit(unname(owners)))
}

# For rb.read. Objects of an .RData file may name one another, as a model does its data.
objects_of_file <- function(content, is_workspace, trusted) {
  if (is_workspace) {
    content <- as.list(content)
    list2env(content, globalenv())
  }
  is_data <- function(value) {
    value <- plain_form(value)
    parts <- if (is.list(value)) unclass(value)
    has_python_form(value) && (is.data.frame(value) || all(vapply(parts, is_data, NA)))
  }
  if (!trusted && !is_data(content)) {
    return(list())
  }
  list(for_user(with_globals(unquoted(content))))
}

# For rb.write, in the byte order that every reader of R's files knows.
objects_for_file <- function(value, is_workspace) {
  whole <- function(one) self_contained(unquoted(one))
  value <- if (is_workspace) as.pairlist(lapply(value, whole)) else whole(value)
  keep(value, is_portable = TRUE)
}
