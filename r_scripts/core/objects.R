# Looking inside an rb.RObject, and finding the package whose methods it needs.

# A formula or call arrives inside quote(), as rb.call needs it.
unquoted <- function(object) {
  if (is.call(object) && identical(object[[1L]], quote(quote))) object[[2L]] else object
}

# Of an S4 or S7 object. Names that start with a dot are R's own workings.
slot_names <- function(object) {
  has_slots <- isS4(object) || inherits(object, "S7_object")
  slots <- if (has_slots) setdiff(names(attributes(object)), c("class", "names", "S7_class"))
  grep("^[.]", slots, value = TRUE, invert = TRUE)
}

object_keys <- function(object) {
  object <- unquoted(object)
  own <- if (is.environment(object)) ls(object) else if (has_positions(object)) names(object)
  as.list(union(own[nzchar(own)], slot_names(object)))
}

has_positions <- function(object) {
  is.atomic(object) || is.list(object) || is.call(object) || is.expression(object)
}

# In a list, which is empty if there is no such part.
object_part <- function(object, key) {
  object <- unquoted(object)
  if (is.numeric(key)) {
    position <- if (key < 0L) length(object) + key + 1L else key + 1L
    is_there <- has_positions(object) && position %in% seq_along(object)
    return(if (is_there) list(for_user(object[[position]])) else list())
  }
  if (key %in% slot_names(object)) {
    value <- attr(object, key)
    # An attribute cannot be NULL, so R stores this name in its place.
    is_null <- is.name(value) && as.character(value) %in% c("\001NULL\001", "_S7_NULL_")
    return(list(for_user(if (!is_null) value)))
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

object_truth <- function(object) {
  if (!is.atomic(object) && !any(c("Matrix", "sparseVector") %in% classes_of(object))) {
    return(TRUE)
  }
  truth <- if (length(object) == 1L) attempt(as.logical(object))
  if (!length(truth) || is.na(truth)) {
    refuse("This R object is neither true nor false. Use rb.call('any', obj) or 'all'.")
  }
  truth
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
    methods <- lapply(installed_namespaces(), `[[`, "S3methods")
    names <- lapply(methods, function(table) paste(table[, 1L], table[, 2L]))
    owners <- stats::setNames(rep(basename(names(methods)), lengths(names)), unlist(names))
    scripts$registered <- list(times = times, owners = owners)
  }
  owners <- scripts$registered$owners[paste(c("print", "summary", "predict", "coef"), class)]
  Find(function(package) requireNamespace(package, quietly = TRUE), stats::na.omit(unname(owners)))
}

# By its folder, what each installed package exports, imports and registers. None is loaded.
installed_namespaces <- function() {
  files <- Sys.glob(file.path(.libPaths(), "*", "Meta", "nsInfo.rds"))
  folders <- dirname(dirname(files))
  lapply(stats::setNames(files, folders)[!duplicated(basename(folders))], readRDS)
}
