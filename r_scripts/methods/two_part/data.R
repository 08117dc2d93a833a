# The rows, outcome and family of each part.
#
# `design` has outcome, risk_factor, link, transform, smoother, size, and `parts`: for each part,
# its `linear` and `smooth` covariates. A part is "probability" (of an outcome above zero),
# "positive" (the transformed positives), "outcome" (an ordinary Gaussian one) or "combined".

# Booleans count as 0 and 1, and ordered categories get the same contrasts as others.
two_part_prepare <- function(data) {
  data[] <- lapply(data, function(x) if (is.factor(x)) factor(x, ordered = FALSE) else x + 0)
  data
}

two_part_in <- function(name, data, design) {
  if (name == "positive") data[[design$outcome]] > 0 else rep(TRUE, nrow(data))
}

two_part_response <- function(name, design) {
  y <- as.name(design$outcome)
  if (name == "probability") {
    return(bquote(as.numeric(.(y) > 0)))
  }
  if (name == "positive" && design$transform != "identity") call(design$transform, y) else y
}

two_part_family <- function(name, design) {
  if (name == "probability") stats::binomial(link = design$link) else stats::gaussian()
}

# `smooth` turns a variable's name into its term. The risk factor's term comes first.
two_part_formula <- function(name, design, risk_term, smooth, env) {
  own <- design$parts[[name]]
  terms <- c(risk_term, lapply(own$linear, as.name), lapply(own$smooth, smooth))
  right <- Reduce(function(left, term) call("+", left, term), terms) %||% 1
  stats::as.formula(call("~", two_part_response(name, design), right), env)
}

# For models with whole degrees of freedom, in which a smooth covariate is a natural spline.
two_part_plain_formula <- function(name, design, risk_term) {
  spline <- function(variable) bquote(ns(.(as.name(variable)), df = 4))
  two_part_formula(name, design, risk_term, spline, asNamespace("splines"))
}

# It runs on every resample too, where a refusal is a counted failure.
two_part_check <- function(data, design) {
  for (name in names(data)[vapply(data, function(x) any(is.infinite(x)), NA)]) {
    refuse("Column ", quoted(name), " holds an infinite value. Replace it or drop its row.")
  }
  for (name in names(design$parts)) {
    own <- lapply(design$parts[[name]], unlist)
    rows <- data[two_part_in(name, data, design), , drop = FALSE]
    where <- if (name == "positive") " among the rows with a positive outcome" else ""
    if (length(unique(eval(two_part_response(name, design), rows))) < 2L) {
      refuse("The outcome ", quoted(design$outcome), " does not vary", where, ".")
    }
    for (variable in c(design$risk_factor, own$linear, own$smooth)) {
      two_part_check_variable(rows[[variable]], variable, !variable %in% own$linear, where)
    }
    two_part_check_rank(rows[c(design$risk_factor, own$linear, own$smooth)], where)
  }
}

two_part_check_variable <- function(x, name, is_smooth, where) {
  n_values <- length(unique(x))
  if (is.factor(x) && n_values < nlevels(x)) {
    refuse(
      "The level ", quoted(setdiff(levels(x), x)[1L]), " of ", quoted(name), " does not occur",
      where, ", so nothing can be predicted for it. Merge it with another level."
    )
  }
  if (n_values < 2L) {
    refuse(quoted(name), " is constant", where, ". Leave it out.")
  }
  if (is_smooth && !is.factor(x) && n_values < 5L) {
    refuse(
      quoted(name), " has ", n_values, " distinct values", where, ", but a curve needs 5. ",
      "Make it a linear covariate."
    )
  }
}

# mgcv would share an effect among collinear columns, and recycling one of them would mean nothing.
two_part_check_rank <- function(predictors, where) {
  columns <- stats::model.matrix(~., predictors)
  decomposition <- qr(columns)
  if (nrow(columns) <= ncol(columns)) {
    refuse("There are only ", nrow(columns), " rows", where, ", for ", ncol(columns), " terms.")
  }
  if (decomposition$rank < ncol(columns)) {
    repeated <- attr(columns, "assign")[decomposition$pivot[ncol(columns)]]
    refuse(quoted(names(predictors)[repeated]), " repeats other columns", where, ". Leave it out.")
  }
}

# Rows, or whole clusters, drawn with replacement. Clusters are numbered from 1.
two_part_resample <- function(data, clusters = NULL) {
  rows <- if (is.null(clusters)) {
    sample.int(nrow(data), replace = TRUE)
  } else {
    members <- split(seq_len(nrow(data)), clusters)
    unlist(members[sample.int(length(members), replace = TRUE)], use.names = FALSE)
  }
  list2DF(lapply(data, `[`, rows))
}
