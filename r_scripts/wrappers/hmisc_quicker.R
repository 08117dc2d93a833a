# Hmisc's own functions, in an environment whose helpers give the same values sooner. The
# namespace stays as it is.
hmisc_quicker_copy <- function(kclosest, far) {
  helpers <- list2env(parent = asNamespace("Hmisc"), list(
    whichClosest = hmisc_closest,
    whichClosek = function(x, y, k) hmisc_one_of_closest(x, y, kclosest %||% k),
    whichClosePW = hmisc_watch_weighted(far),
    # These would spell out every number as text.
    factor = hmisc_factor,
    table = function(x) if (is.factor(x)) table(x) else hmisc_counts(x),
    # apply() would copy the matrix first. These functions only ever apply over columns.
    apply = function(x, margin, fun) {
      stopifnot(margin == 2L)
      sapply(stats::setNames(seq_len(ncol(x)), colnames(x)), function(j) fun(x[, j]))
    },
    # Row names on the working matrix would be copied along with each of its columns.
    matrix = function(data, ..., dimnames = NULL) {
      if (is.double(data) && length(dimnames)) dimnames[1L] <- list(NULL)
      matrix(data, ..., dimnames = dimnames)
    },
    cat = function(first, ...) {
      caller <- parent.frame()
      if (identical(first, "Iteration")) {
        report_progress(..1 - 1L, caller$burnin + caller$n.impute, "Imputing")
      }
    }
  ))
  for (name in c("aregImpute", "areg", "aregTran", "rcspline.eval")) {
    helpers[[name]] <- getExportedValue("Hmisc", name)
    environment(helpers[[name]]) <- helpers
  }
  helpers$aregImpute
}

hmisc_factor <- function(x) {
  distinct <- unique(x)
  factor(distinct)[match(x, distinct)]
}

# The counts of table(x), in which numbers that print alike are one value. Only neighbours can.
hmisc_counts <- function(x) {
  runs <- rle(sort(as.vector(x)))
  values <- runs$values
  near <- which(diff(values) <= 1e-13 * abs(values[-1L]))
  alike <- near[as.character(values[near]) == as.character(values[near + 1L])]
  diff(c(0L, cumsum(runs$lengths)[!seq_along(values) %in% alike]))
}
