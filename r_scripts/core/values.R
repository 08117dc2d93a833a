# Which R values have a Python form. The rest cross as opaque objects.

# Marks a value, such as a fitted model, that Python should hold without looking inside.
keep <- function(object) {
  structure(list(object = object), class = "rbridge_kept")
}

plain_form <- function(value) {
  if (!is.object(value)) {
    return(if (is.pairlist(value)) as.list(value) else value)
  }
  if (isS4(value) && methods::is(value, "sparseMatrix")) {
    general <- Reduce(methods::as, c("dMatrix", "generalMatrix", "CsparseMatrix"), value)
    slots <- list(i = general@i, p = general@p, x = general@x, Dim = general@Dim)
    return(structure(slots, class = "rbridge_sparse"))
  }
  if (isS4(value) && methods::is(value, "denseMatrix")) {
    return(as.matrix(value))
  }
  switch(class(value)[1L],
    POSIXlt = as.POSIXct(value),
    ftable = as.table(value),
    # Its bits are not those of a double, so only its own method can read it.
    integer64 = exact_doubles(value),
    value
  )
}

exact_doubles <- function(integers) {
  doubles <- suppressWarnings(as.double(integers))
  if (any(abs(doubles) >= 2^53, na.rm = TRUE)) {
    refuse("R's value holds 64-bit integers beyond 2^53. Convert them in R, with as.character.")
  }
  doubles
}

has_python_form <- function(value) {
  if (isS4(value) || !typeof(value) %in% c("logical", "integer", "double", "character", "list")) {
    return(FALSE)
  }
  if (!is.object(value)) {
    return(!is.list(value) || is.null(dim(value)))
  }
  if (is.list(value)) {
    return(is.data.frame(value) || all(class(value) %in% c("AsIs", "list", "rbridge_sparse")))
  }
  understood <- c("factor", "Date", "POSIXct", "difftime", "table", "ts", "AsIs", "labelled")
  inherits(value, c(understood, "matrix", "numeric", "integer", "character", "double", "noquote"))
}

wire_attributes <- function(value) {
  known <- c("names", "dim", "dimnames", "levels", "class", "tzone", "units", "tsp")
  kept <- attributes(value)
  kept <- kept[names(kept) %in% known]
  # A time without a zone is in the session's, which a script may have changed.
  if (inherits(value, "POSIXct") && !nzchar(c(kept$tzone, "")[1L]) && Sys.getenv("TZ") != "UTC") {
    kept$tzone <- Sys.getenv("TZ")
  }
  if (is.data.frame(value)) {
    kept$row.names <- .row_names_info(value, 0L)
  }
  # Labels can carry names of their own, which would nest for no purpose.
  lapply(kept, function(one) if (is.list(one)) lapply(one, as.vector) else as.vector(one))
}

printed <- function(value) {
  before <- options(max.print = 1000L)
  # Printing a lattice or ggplot2 object draws it, which must not add a page to a script's device.
  device <- grDevices::dev.cur()
  grDevices::pdf(NULL)
  on.exit({
    grDevices::dev.off()
    if (device > 1L) grDevices::dev.set(device)
    options(before)
  })
  lines <- tryCatch(utils::capture.output(print(value)), error = function(error) "")
  paste(lines, collapse = "\n")
}
