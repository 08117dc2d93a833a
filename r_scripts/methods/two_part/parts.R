# Fitting the two parts, and taking their linear predictors apart by variable.

two_part_fit <- function(data, design, n_points = NULL, at = NULL, clusters = NULL,
                         undersmooth = FALSE, min_band_df = 0) {
  data <- two_part_prepare(data)
  parts <- two_part_fit_parts(data, design)
  x <- data[[design$risk_factor]]
  # Round values, so that the ones people ask for are among them.
  grid <- at %||% signif(pretty(x, n_points), 12L)
  grid <- sort(unique(c(grid[grid > min(x) & grid < max(x)], range(x))))
  targets <- c(stats::setNames(list(grid), design$risk_factor), two_part_levels(data, design))
  described <- Map(two_part_describe, parts, names(parts), MoreArgs = list(
    data, design, grid, clusters, undersmooth, min_band_df
  ))
  residuals <- two_part_residuals(parts$positive$model)
  list(
    call = paste(lapply(parts, function(part) formula_text(part$model$formula)), collapse = "; "),
    models = keep(lapply(parts, `[[`, "model")),
    targets = lapply(targets, I),
    recycled = two_part_recycle(parts, data, design, targets),
    parts = described,
    smearing = if (design$transform == "log") mean(exp(residuals)) else NA_real_
  )
}

# Each part's model, with its terms for every row: the positive part's too, since the mean is an
# average over all rows.
two_part_fit_parts <- function(data, design) {
  two_part_check(data, design)
  lapply(stats::setNames(nm = names(design$parts)), function(name) {
    fitted <- two_part_in(name, data, design)
    model <- two_part_model(name, data[fitted, , drop = FALSE], design)
    basis <- attr(model, "basis")
    attr(model, "basis") <- NULL
    if (is.null(basis)) {
      return(c(list(model = model), two_part_terms(model, data)))
    }
    # Evaluating a thin plate basis again would cost a good part of the fit.
    whole <- matrix(0, nrow(data), ncol(basis))
    whole[fitted, ] <- basis
    if (!all(fitted)) {
      whole[!fitted, ] <- stats::predict(model, data[!fitted, , drop = FALSE], type = "lpmatrix")
    }
    c(list(model = model, basis = basis), two_part_basis_terms(model, whole))
  })
}

two_part_model <- function(name, rows, design, risk_term = NULL) {
  family <- two_part_family(name, design)
  if (design$smoother == "none") {
    formula <- two_part_plain_formula(name, design, as.name(design$risk_factor))
    return(stats::glm(formula, family, rows))
  }
  smooth <- function(variable) {
    if (design$smoother == "gam") {
      return(bquote(s(.(as.name(variable)), .(design$size %||% 4))))
    }
    k <- min(design$size %||% 10, length(unique(rows[[variable]])))
    if (k == 10) call("s", as.name(variable)) else call("s", as.name(variable), k = as.double(k))
  }
  # Both packages have an s(). Attaching mgcv breaks gam::gam, and gam::s(x, 4) in a formula fits
  # a straight line without a word, so the formula lives under its package's namespace.
  risk_term <- risk_term %||% smooth(design$risk_factor)
  formula <- two_part_formula(name, design, risk_term, smooth, asNamespace(design$smoother))
  if (design$smoother == "gam") {
    return(gam::gam(formula, family, rows))
  }
  setup <- mgcv::gam(formula, family, rows, method = "REML", fit = FALSE)
  structure(mgcv::gam(G = setup, method = "REML"), basis = setup$X)
}

# `eta` is the linear predictor, and `terms` has each variable's share of it.
two_part_terms <- function(model, rows) {
  if (inherits(model, "two_part_rough")) {
    return(two_part_rough_terms(model, rows))
  }
  if (inherits(model, "gam")) {
    return(two_part_basis_terms(model, stats::predict(model, rows, type = "lpmatrix")))
  }
  terms <- stats::predict(model, rows, type = "terms")
  variables <- vapply(colnames(terms), function(label) all.vars(str2lang(label)), "")
  list(
    eta = as.vector(stats::predict(model, rows)),
    terms = stats::setNames(lapply(seq_along(variables), function(j) unname(terms[, j])), variables)
  )
}

two_part_basis_terms <- function(model, basis) {
  linear <- attr(model$pterms, "term.labels")
  columns <- c(
    lapply(seq_along(linear), function(j) which(model$assign == j)),
    lapply(model$smooth, function(smooth) smooth$first.para:smooth$last.para)
  )
  beta <- stats::coef(model)
  terms <- lapply(columns, function(own) as.vector(basis[, own, drop = FALSE] %*% beta[own]))
  names(terms) <- c(linear, vapply(model$smooth, `[[`, "", "term"))
  list(eta = as.vector(basis %*% beta), terms = terms)
}

# Copies of the first row, with the variable at each of the values.
two_part_rows_at <- function(data, variable, values) {
  rows <- list2DF(lapply(data, `[`, rep(1L, length(values))))
  rows[[variable]][] <- values
  rows
}

two_part_residuals <- function(model) {
  as.vector(model$y - model$fitted.values)
}

# The values of each covariate that is categorical or has only two.
two_part_levels <- function(data, design) {
  covariates <- unique(unlist(lapply(design$parts, `[[`, "linear")))
  values <- lapply(data[covariates], function(x) if (is.factor(x)) levels(x) else sort(unique(x)))
  Filter(function(x) length(x) <= if (is.character(x)) 30L else 2L, values)
}
