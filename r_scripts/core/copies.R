# Sparing the copies that a model would make and hold. No number changes.

# na.omit copies every column even where it drops no row.
sparing_copies <- function(fitting) {
  before <- options(na.action = function(frame) {
    if (anyNA(lapply(frame, unclass), recursive = TRUE)) stats::na.omit(frame) else frame
  })
  on.exit(options(before))
  fitting
}

# What `with_copies` can put back is left out, and noted in an attribute.
without_copies <- function(fit) {
  data <- fit_inputs(fit)[["data"]]
  if (!is.list(fit) || !is.data.frame(data)) {
    return(fit)
  }
  shared <- list()
  # The code of one of R's own families is most of a small model.
  name <- if (identical(class(fit), c("glm", "lm"))) fit$family$family
  if (length(name) && identical(fit$call$family %||% quote(gaussian), as.name(name))) {
    shared$family <- name
    fit["family"] <- list(NULL)
  }
  # In memory, a model's frame shares its columns with the data. Serialised, each is a copy.
  if (length(data) * as.double(nrow(data)) >= 1e6 && is.data.frame(fit[["model"]])) {
    frame <- unclass(fit$model)
    is_shared <- function(name) identical(frame[[name]], .subset2(data, name))
    shared$columns <- Filter(is_shared, names(frame))
    fit$model <- replace(frame, shared$columns, list(NULL))
    shared$has_data <- identical(fit[["data"]], data)
    if (shared$has_data) fit["data"] <- list(NULL)
  }
  if (length(shared)) attr(fit, "rbridge_shared") <- shared
  fit
}

with_copies <- function(fit) {
  shared <- attr(fit, "rbridge_shared", exact = TRUE)
  if (is.null(shared)) {
    return(fit)
  }
  if (!is.null(shared$family)) fit$family <- getExportedValue("stats", shared$family)()
  if (!is.null(shared$columns)) {
    data <- fit_inputs(fit)[["data"]]
    fit$model[shared$columns] <- unclass(data)[shared$columns]
    class(fit$model) <- "data.frame"
    if (shared$has_data) fit$data <- data
  }
  `attr<-`(fit, "rbridge_shared", NULL)
}
