# Sparing the copies of its data that a model would make and hold. No number changes.

# na.omit copies every column even where it drops no row.
sparing_copies <- function(fitting) {
  before <- options(na.action = function(frame) {
    if (anyNA(unclass(frame), recursive = TRUE)) stats::na.omit(frame) else frame
  })
  on.exit(options(before))
  fitting
}

# In memory, a model's frame shares its columns with the data. Serialised, each would be a copy.
without_copies <- function(fit) {
  data <- fit_inputs(fit)[["data"]]
  is_large <- is.data.frame(data) && length(data) * as.double(nrow(data)) >= 1e6
  if (!is_large || !is.list(fit) || !is.data.frame(fit[["model"]])) {
    return(fit)
  }
  frame <- unclass(fit$model)
  shared <- Filter(function(name) identical(frame[[name]], .subset2(data, name)), names(frame))
  frame[shared] <- list(NULL)
  fit$model <- frame
  has_data <- identical(fit[["data"]], data)
  if (has_data) fit["data"] <- list(NULL)
  `attr<-`(fit, "rbridge_shared", list(columns = shared, has_data = has_data))
}

with_copies <- function(fit) {
  shared <- attr(fit, "rbridge_shared", exact = TRUE)
  if (is.null(shared)) {
    return(fit)
  }
  data <- fit_inputs(fit)[["data"]]
  fit$model[shared$columns] <- unclass(data)[shared$columns]
  class(fit$model) <- "data.frame"
  if (shared$has_data) fit$data <- data
  `attr<-`(fit, "rbridge_shared", NULL)
}
