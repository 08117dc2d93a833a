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
  # In memory, a model's frames share their columns with the data. Serialised, each is a copy.
  places <- list("model", "data", c("survey.design", "variables"))
  for (place in if (length(data) * as.double(nrow(data)) >= 1e6) places) {
    frame <- Reduce(function(part, name) if (is.list(part)) part[[name]], place, fit)
    if (is.data.frame(frame)) {
      is_shared <- function(name) identical(.subset2(frame, name), .subset2(data, name))
      columns <- Filter(is_shared, names(frame))
      fit[[place]] <- replace(unclass(frame), columns, list(NULL))
      note <- list(place = place, columns = columns, class = class(frame))
      shared$frames <- c(shared$frames, list(note))
    }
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
  for (frame in shared$frames) {
    whole <- fit[[frame$place]]
    whole[frame$columns] <- unclass(fit_inputs(fit)[["data"]])[frame$columns]
    fit[[frame$place]] <- `class<-`(whole, frame$class)
  }
  `attr<-`(fit, "rbridge_shared", NULL)
}
