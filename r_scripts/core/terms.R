# Reading a model's terms.

# Their code as written or, with "predvars", holding what the fit learnt, such as a spline's knots.
term_variables <- function(terms, kind = "variables") {
  as.list(attr(terms, kind))[-1L]
}

offset_terms <- function(terms) {
  term_variables(terms)[attr(terms, "offset")]
}

# The predictors' values for each new row, complete or not.
new_frame <- function(terms, newdata, ...) {
  stats::model.frame(stats::delete.response(terms), newdata, na.action = stats::na.pass, ...)
}

free_name <- function(name, taken) {
  rev(make.unique(c(taken, name), "_"))[1L]
}
