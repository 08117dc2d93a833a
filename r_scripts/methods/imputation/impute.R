# One group's imputations of the target, which is the first column of its data.

# The paper's procedure. `where` names the group in errors, and `aliases` holds the columns' names.
imputation_group <- function(arguments, where, aliases, repair = TRUE) {
  fit <- imputation_naming(hmisc_fit(arguments, repair), where, aliases)
  target <- names(arguments$data)[1L]
  c(hmisc_imputed(fit, target)[c("values", "levels")], list(
    r_squared = fit$rsq[[target]], n_far = sum(attr(fit, "rbridge_far")$variable == target)
  ))
}

# The same with random effects. `units` numbers each row's unit and then, if units lie in clusters,
# its cluster. `common` is NULL, or holds for each of the two what other groups draw for them too.
imputation_multilevel <- function(arguments, where, aliases, units, common = NULL, may_rank = FALSE,
                                  resample = FALSE, repair = TRUE) {
  note_departure("random effects in imputations")
  drawing <- function(model, advance, numbers = NULL) {
    # A target such as height has one value in each unit, whose own donors must stay at hand.
    by_pool <- resample && any(model$y != model$y[match(model$place, model$place)])
    function(i) {
      model <<- advance(model)
      normals <- imputation_normals(model, common, i)
      scores <- imputation_scores(model, normals, arguments$pmmtype)
      matched <- if (by_pool) {
        imputation_from_pool(scores, imputation_donor_pool(model$y), numbers, arguments, repair)
      } else {
        imputation_match(scores, arguments, repair)
      }
      c(matched, scores["r_squared"])
    }
  }
  imputation_repeat(arguments, where, aliases, units[[1L]], repair, function(data) {
    terms <- imputation_terms(data, arguments, units, may_rank)
    target <- data[[1L]]
    if (resample && (is.factor(target) || length(unique(terms$y)) == 2L)) {
      return(imputation_by_level(terms, target, arguments$n.impute, function(terms) {
        drawing(imputation_latent_model(terms, units), imputation_latent_steps)
      }))
    }
    drawing(imputation_mixed_model(terms, units), imputation_draw_shares, terms$y)
  })
}

# `fitting` takes data with complete predictors, and returns a function that draws imputation `i`.
imputation_repeat <- function(arguments, where, aliases, unit, repair, fitting) {
  data <- droplevels(arguments$data)
  target <- as.double(data[[1L]])
  donors <- !is.na(target)
  is_incomplete <- anyNA(data[-1L])
  chained <- if (is_incomplete) {
    imputation_naming(imputation_chain(arguments, repair), where, aliases)
  }
  values <- matrix(0, sum(!donors), arguments$n.impute)
  n_far <- 0L
  for (i in seq_len(ncol(values))) {
    report_progress(i - 1L, ncol(values), "Imputing")
    if (i == 1L || is_incomplete) {
      draw <- fitting(if (is_incomplete) imputation_fill(data, chained$imputed, i, unit) else data)
    }
    matched <- draw(i)
    values[, i] <- target[donors][matched$donors]
    n_far <- n_far + matched$n_far
  }
  list(
    values = values, levels = as.list(levels(data[[1L]])),
    r_squared = matched$r_squared, n_far = n_far
  )
}

# aregImpute's imputations of the predictors. It places knots anew in each bootstrap sample, where
# ties can leave it too few, or more than it has made room for. Straight lines need none.
imputation_chain <- function(arguments, repair) {
  tryCatch(hmisc_fit(arguments, repair), error = function(error) {
    if (!grepl("for a spline", conditionMessage(error))) stop(error)
    hmisc_fit(replace(arguments, "nk", 0L), repair)
  })
}

imputation_naming <- function(work, where, aliases) {
  withCallingHandlers(work, error = function(error) {
    for (alias in names(aliases)) {
      parts <- strsplit(paste0(error$message, "\n"), alias, fixed = TRUE)[[1L]]
      error$message <- trimws(paste(parts, collapse = aliases[[alias]]))
    }
    error$message <- paste0(where, error$message)
    stop(error)
  })
}

# The predictors with aregImpute's imputation `i`. It gives each row a value of its own, but a
# predictor such as height has one value in each unit.
imputation_fill <- function(data, imputed, i, unit) {
  for (name in names(Filter(anyNA, data[-1L]))) {
    column <- data[[name]]
    known <- !is.na(column)
    drawn <- imputed[[name]][, i]
    if (is.factor(column)) drawn <- levels(column)[drawn] else column <- as.double(column)
    column[!known] <- drawn
    ranked <- order(!known)
    first <- column[ranked[match(unit, unit[ranked])]]
    data[[name]] <- if (all(column[known] == first[known])) first else column
  }
  data
}
