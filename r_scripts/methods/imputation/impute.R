# One group's imputations of the target, which is the first column of its data.

# `where` names the group in errors, and `aliases` holds the columns' real names.
imputation_group <- function(arguments, where, aliases, repair = TRUE) {
  fit <- withCallingHandlers(hmisc_fit(arguments, repair), error = function(error) {
    for (alias in names(aliases)) {
      parts <- strsplit(paste0(error$message, "\n"), alias, fixed = TRUE)[[1L]]
      error$message <- trimws(paste(parts, collapse = aliases[[alias]]))
    }
    error$message <- paste0(where, error$message)
    stop(error)
  })
  target <- names(arguments$data)[1L]
  c(hmisc_imputed(fit, target)[c("values", "levels")], list(
    r_squared = fit$rsq[[target]], n_far = sum(attr(fit, "rbridge_far")$variable == target)
  ))
}
