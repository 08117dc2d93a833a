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

session_state <- function() {
  list(
    options = as.list(.Options), search = search(), namespaces = loadedNamespaces(),
    rng = RNGkind(), zone = Sys.getenv("TZ"), collation = Sys.getlocale("LC_COLLATE")
  )
}

# Workers are reused, so no call may leave anything that changes the next one's numbers.
restore_session <- function(before) {
  options(before$options[!mapply(identical, before$options, .Options[names(before$options)])])
  # New options go, unless they may belong to a package that has just loaded.
  if (length(loadedNamespaces()) == length(before$namespaces)) {
    added <- setdiff(names(.Options), names(before$options))
    options(stats::setNames(vector("list", length(added)), added))
  }
  for (name in setdiff(search(), before$search)) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  }
  if (!identical(RNGkind(), before$rng)) {
    RNGkind(before$rng[1L], before$rng[2L], before$rng[3L])
  }
  if (Sys.getlocale("LC_COLLATE") != before$collation) {
    Sys.setlocale("LC_COLLATE", before$collation)
  }
  Sys.setenv(TZ = before$zone)
  rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
  grDevices::graphics.off()
}

draw_seeds <- function(n) {
  I(sample.int(.Machine$integer.max, n))
}

release_memory <- function() {
  gc()
  NULL
}
