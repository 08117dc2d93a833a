# A part's coefficients, the risk factor's curve, and the tests of its linear and non-linear parts.

two_part_describe <- function(part, name, data, design, grid) {
  model <- part$model
  rows <- two_part_rows_at(data, design$risk_factor, grid)
  described <- if (design$smoother == "mgcv") {
    two_part_describe_mgcv(model, rows)
  } else {
    fitted <- data[two_part_in(name, data, design), , drop = FALSE]
    line <- two_part_model(name, fitted, design, as.name(design$risk_factor))
    two_part_describe_gam(model, line, rows, fitted[[design$risk_factor]], grid)
  }
  c(described, list(deviance = model$deviance))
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
  list(
    coefficients = mgcv_coefficients(model, overview),
    effect = interval_table(curve$fit[, smooth$label], curve$se.fit[, smooth$label], 0.95),
    tests = rbind(
      two_part_test(t, 1, 2 * stats::pt(-abs(t), df), "Wald, the smooth's best straight line"),
      two_part_test(curved[3L], curved[2L], curved[4L], "mgcv's test of the penalised part")
    ),
    slope = slope$estimate, edf = overview$edf[1L], converged = mgcv_converged(model)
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
  list(model = model, line = penalty$vectors[, length(own)])
}

# The weighted least-squares slope of the smooth, given the linear covariates, as in package gam.
# The coefficient of x in x + s(x, m = c(2, 0)) is not that: the rest of the smooth has a trend too.
two_part_slope <- function(split, smooth, unit) {
  own <- smooth$first.para:smooth$last.para
  straight <- split$R[, c(smooth$last.para, seq_len(split$nsdf))]
  weights <- unit * qr.coef(qr(straight), split$R[, own])[1L, ]
  list(
    estimate = sum(weights * split$coefficients[own]),
    std_error = sqrt(sum(weights * split$Vp[own, own] %*% weights))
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
    converged = length(model$bf.iter) < gam::gam.control()$maxit
  )
}
