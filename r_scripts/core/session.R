# What a result depends on besides its arguments, and keeping that the same from call to call.

describe_session <- function(packages) {
  versions <- vapply(packages, function(name) {
    sprintf("%s:%s", json_values(name), json_values(package_version_text(name)))
  }, "")
  sprintf(
    '{"r_version":%s,"packages":{%s},"blas":%s,"rng_kind":%s}',
    json_values(as.character(getRversion())), paste(versions, collapse = ","),
    json_values(basename(extSoftVersion()[["BLAS"]])),
    json_values(paste(RNGkind(), collapse = ", "))
  )
}

package_version_text <- function(name) {
  getNamespaceVersion(loadNamespace(name))[["version"]]
}

n_namespaces <- function() {
  length(loadedNamespaces())
}

session_state <- function() {
  categories <- c("LC_COLLATE", "LC_CTYPE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")
  list(
    options = as.list(.Options), search = search(), n_namespaces = n_namespaces(),
    rng = RNGkind(), zone = Sys.getenv("TZ"), locale = vapply(categories, Sys.getlocale, ""),
    order = sort(c("a", "A", "B", "_", "\u00e9", "z", "10", "9"))
  )
}

# Workers are reused, so no call may leave anything that changes the next one's numbers. Returns
# FALSE if something cannot be put back, and the worker has to go. `may_hide_options` says that a
# user's own code ran while packages loaded.
restore_session <- function(before, may_hide_options) {
  while (sink.number() > 0L) sink()
  sink(type = "message")
  options(before$options[!mapply(identical, before$options, .Options[names(before$options)])])
  # A package that has just loaded needs the options it added, and they look like anyone's.
  added <- setdiff(names(.Options), names(before$options))
  keeps_options <- length(added) && n_namespaces() != before$n_namespaces
  if (!keeps_options) {
    options(stats::setNames(vector("list", length(added)), added))
  }
  for (name in setdiff(search(), before$search)) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  }
  if (!identical(RNGkind(), before$rng)) {
    RNGkind(before$rng[1L], before$rng[2L], before$rng[3L])
  }
  Sys.setenv(TZ = before$zone)
  rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
  grDevices::graphics.off()
  fixed <- c("locale", "order")
  identical(session_state()[fixed], before[fixed]) && !(keeps_options && may_hide_options)
}

draw_seeds <- function(n) {
  I(sample.int(.Machine$integer.max, n))
}

release_memory <- function() {
  gc()
  NULL
}
