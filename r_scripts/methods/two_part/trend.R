# A part's coefficients, the risk factor's curve, and the tests of its linear and non-linear parts.

two_part_describe <- function(part, name, data, design, grid, clusters, undersmooth, min_band_df) {
  model <- part$model
  rows <- two_part_rows_at(data, design$risk_factor, grid)
  is_fitted <- two_part_in(name, data, design)
  fitted <- data[is_fitted, , drop = FALSE]
  described <- if (design$smoother == "mgcv") {
    two_part_describe_mgcv(model, rows)
  } else {
    line <- two_part_model(name, fitted, design, as.name(design$risk_factor))
    two_part_describe_gam(model, line, rows, fitted[[design$risk_factor]], grid)
  }
  clusters <- clusters[is_fitted]
  if (!is.null(clusters)) {
    described <- two_part_describe_clustered(described, part, name, fitted, design, clusters)
  }
  if (undersmooth) {
    edf <- two_part_rough_edf(described$each_edf, min_band_df)
    start <- if (name == "probability") part$eta
    rough <- two_part_rough_model(name, fitted, design, edf, start)
    level <- mean(part$terms[[design$risk_factor]][is_fitted])
    factors <- two_part_rough_factor(described$each_edf)
    curve <- described$effect$estimate
    described$effect <- two_part_rough_band(rough, grid, curve, level, factors[1L], clusters)
    described <- c(described, list(band_edf = I(edf), band_factors = I(factors)))
  }
  described[c("each_edf", "slope_contrast")] <- NULL
  c(described, list(deviance = model$deviance))
}

# The same coefficients and slope with sandwich errors, and a test of curvature by clusters.
two_part_describe_clustered <- function(described, part, name, rows, design, clusters) {
  model <- part$model
  if (design$smoother == "mgcv") {
    columns <- part$basis
    bread <- model$Vp / model$sig2
  } else {
    columns <- stats::model.matrix(model)
    bread <- stats::summary.glm(model)$cov.unscaled
  }
  table <- described$coefficients
  contrasts <- cbind(diag(1, ncol(columns), nrow(table)), described$slope_contrast)
  errors <- two_part_cluster_errors(model, columns, bread, clusters, contrasts)
  estimate <- stats::setNames(table$estimate, rownames(table))
  described$coefficients <- two_part_cluster_coefficients(estimate, errors)
  t <- described$slope / errors$std_error[ncol(contrasts)]
  p_value <- 2 * stats::pt(-abs(t), errors$df[ncol(contrasts)])
  formula <- two_part_plain_formula(name, design, as.name(design$risk_factor))
  x <- rows[[design$risk_factor]]
  curved <- two_part_cluster_test(
    stats::glm(formula, two_part_family(name, design), rows), two_part_spline(x, 5L)$columns(x),
    clusters
  )
  described$tests <- rbind(
    two_part_test(t, 1, p_value, "Wald, by clusters"),
    two_part_test(curved$statistic, curved$df, curved$p_value, "Score, by clusters")
  )
  described
}

two_part_test <- function(statistic, df, p_value, method) {
  data.frame(statistic = unname(statistic), df = as.double(df), p_value = unname(p_value), method)
}

# The risk factor's smooth is the first.
two_part_describe_mgcv <- function(model, rows) {
  smooth <- model$smooth[[1L]]
  overview <- mgcv::summary.gam(model)
  curve <- stats::predict(model, rows, type = "terms", se.fit = TRUE)
  split <- two_part_split_smooth(model)
  # The basis function of the straight line, on the risk factor's own scale.
  line <- mgcv::PredictMat(smooth, rows) %*% split$line
  unit <- diff(line[c(1L, nrow(rows))]) / diff(range(rows[[smooth$term]]))
  slope <- two_part_slope(split$model, smooth, unit)
  df <- if (model$scale.estimated) model$df.residual else Inf
  t <- slope$estimate / slope$std_error
  curved <- mgcv::summary.gam(split$model)$s.table[1L, ]
  contrast <- double(length(model$coefficients))
  contrast[smooth$first.para:smooth$last.para] <- split$turn %*% slope$weights
  list(
    coefficients = mgcv_coefficients(model, overview),
    effect = interval_table(curve$fit[, smooth$label], curve$se.fit[, smooth$label], 0.95),
    tests = rbind(
      two_part_test(t, 1, 2 * stats::pt(-abs(t), df), "Wald, the smooth's best straight line"),
      two_part_test(curved[3L], curved[2L], curved[4L], "mgcv's test of the penalised part")
    ),
    slope = slope$estimate, edf = overview$edf[1L], converged = mgcv_converged(model),
    each_edf = unname(overview$edf), slope_contrast = contrast
  )
}

# The same fit as x + s(x, m = c(2, 0)), without fitting it: the smooth's basis is turned so that
# its last column is the unpenalised line, which then leaves the smooth.
two_part_split_smooth <- function(model) {
  smooth <- model$smooth[[1L]]
  own <- smooth$first.para:smooth$last.para
  penalty <- eigen(smooth$S[[1L]], symmetric = TRUE)
  turn <- diag(length(model$coefficients))
  turn[own, own] <- penalty$vectors
  model$coefficients[] <- crossprod(turn, model$coefficients)
  model$R <- model$R %*% turn
  model$Vp <- crossprod(turn, model$Vp %*% turn)
  model$Ve <- crossprod(turn, model$Ve %*% turn)
  smooth$S <- list(diag(penalty$values[-length(own)]))
  smooth$last.para <- smooth$last.para - 1L
  smooth$null.space.dim <- 0L
  model$smooth[[1L]] <- smooth
  list(model = model, line = penalty$vectors[, length(own)], turn = penalty$vectors)
}

# The weighted least-squares slope of the smooth, given the linear covariates, as in package gam.
# The coefficient of x in x + s(x, m = c(2, 0)) is not that: the rest of the smooth has a trend too.
two_part_slope <- function(split, smooth, unit) {
  own <- smooth$first.para:smooth$last.para
  straight <- split$R[, c(smooth$last.para, seq_len(split$nsdf))]
  weights <- unit * qr.coef(qr(straight), split$R[, own])[1L, ]
  list(
    estimate = sum(weights * split$coefficients[own]),
    std_error = sqrt(sum(weights * split$Vp[own, own] %*% weights)), weights = weights
  )
}

# summary.Gam's own table of linear parts depends on the order of the terms, so summary.glm's is
# used. Package gam has standard errors only at the data, so those are joined by straight lines.
two_part_describe_gam <- function(model, line, rows, x, grid) {
  printed <- stats::summary.glm(model)$coefficients
  curved <- stats::anova(line, model, test = "Chisq")[2L, ]
  at_data <- stats::predict(model, type = "terms", se.fit = TRUE)$se.fit[, 1L]
  std_error <- stats::approx(x, at_data, grid, ties = mean)$y
  df <- if (model$family$family == "gaussian") model$df.residual else Inf
  list(
    coefficients = summary_table(stats::coef(model), printed, df),
    effect = interval_table(stats::predict(model, rows, type = "terms")[, 1L], std_error, 0.95),
    tests = rbind(
      two_part_test(printed[2L, 3L], 1, printed[2L, 4L], "Wald, the smooth's linear part"),
      two_part_test(curved[[4L]], curved[[3L]], curved[[5L]], "Deviance against a straight line")
    ),
    slope = printed[2L, 1L], edf = unname(model$nl.df[1L]) + 1,
    converged = length(model$bf.iter) < gam::gam.control()$maxit,
    each_edf = unname(model$nl.df) + 1, slope_contrast = as.numeric(seq_len(nrow(printed)) == 2L)
  )
}
