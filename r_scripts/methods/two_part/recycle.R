# Recycled predictions: equations 2, 6 and 9 of the paper.

# Equation 2, the mean over the residuals of the back-transformed prediction, at eta + shift. For
# each transformation it is columns(eta) %*% weights(shift), so no sum runs over pairs of rows.
two_part_smearing <- function(transform, residuals) {
  switch(transform,
    log = {
      factor <- mean(exp(residuals))
      list(columns = function(eta) cbind(exp(eta)), weights = function(shift) factor * exp(shift))
    },
    sqrt = list(
      columns = function(eta) cbind(eta^2, 2 * eta, 1),
      weights = function(shift) c(1, mean(shift + residuals), mean((shift + residuals)^2))
    ),
    identity = list(
      columns = function(eta) cbind(eta, 1),
      weights = function(shift) c(1, mean(shift + residuals))
    )
  )
}

# The probabilities at eta + shift, as a function of the shift.
two_part_chances <- function(link, eta) {
  if (link == "probit") {
    return(function(shift) stats::pnorm(eta + shift))
  }
  # One exponential for each row serves the whole grid.
  odds_against <- exp(-eta)
  function(shift) 1 / (1 + odds_against * exp(-shift))
}

# A row for each value of each variable in `targets`: probability, conditional mean and mean.
two_part_recycle <- function(parts, data, design, targets) {
  smearing <- two_part_smearing(design$transform, two_part_residuals(parts$positive$model))
  positive <- two_part_in("positive", data, design)
  blocks <- Map(function(variable, values) {
    # A resample can lack a rare level.
    known <- !is.factor(data[[variable]]) | values %in% levels(data[[variable]])
    rows <- two_part_rows_at(data, variable, values[known])
    rest <- lapply(parts, function(part) part$eta - (part$terms[[variable]] %||% 0))
    shift <- lapply(parts, function(part) {
      two_part_terms(part$model, rows)$terms[[variable]] %||% double(nrow(rows))
    })
    chances <- two_part_chances(design$link, rest$probability)
    columns <- smearing$columns(rest$positive)
    among_positives <- colMeans(columns[positive, , drop = FALSE])
    block <- matrix(NA_real_, 3L, length(values))
    block[, known] <- vapply(seq_len(nrow(rows)), function(j) {
      probability <- chances(shift$probability[j])
      weights <- smearing$weights(shift$positive[j])
      totals <- c(sum(probability), crossprod(probability, columns) %*% weights) / nrow(data)
      c(totals[1L], sum(among_positives * weights), totals[2L])
    }, double(3L))
    t(block)
  }, names(targets), targets)
  do.call(rbind, unname(blocks))
}

two_part_recycle_again <- function(models, data, design, targets) {
  data <- two_part_prepare(data)
  parts <- lapply(models, function(model) c(list(model = model), two_part_terms(model, data)))
  two_part_recycle(parts, data, design, targets)
}

# One bootstrap replicate, which refits both parts and chooses their smoothness anew.
two_part_replicate <- function(data, design, targets, clusters = NULL) {
  data <- two_part_prepare(two_part_resample(data, clusters))
  two_part_recycle(two_part_fit_parts(data, design), data, design, targets)
}

two_part_predict <- function(models, newdata, transform) {
  # Package gam's smoother takes no missing values.
  complete <- stats::complete.cases(newdata)
  eta <- lapply(models, function(model) {
    check_levels(newdata, model$xlevels)
    values <- rep(NA_real_, nrow(newdata))
    if (any(complete)) {
      rows <- two_part_prepare(newdata[complete, , drop = FALSE])
      values[complete] <- stats::predict(model, rows)
    }
    values
  })
  probability <- models$probability$family$linkinv(eta$probability)
  smearing <- two_part_smearing(transform, two_part_residuals(models$positive))
  amount <- drop(smearing$columns(eta$positive) %*% smearing$weights(0))
  data.frame(probability, conditional_mean = amount, mean = probability * amount)
}
