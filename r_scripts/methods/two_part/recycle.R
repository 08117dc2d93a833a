# Recycled predictions: equations 2, 6 and 9 of the paper.

# Equation 2, the mean over the residuals of the back-transformed prediction. Each transformation
# has a closed form, so no sum runs over pairs of rows.
two_part_smearing <- function(transform, residuals) {
  factor <- if (transform == "log") mean(exp(residuals))
  first <- mean(residuals)
  second <- mean(residuals^2)
  switch(transform,
    log = function(eta) factor * exp(eta),
    sqrt = function(eta) eta^2 + 2 * first * eta + second,
    identity = function(eta) eta + first
  )
}

# A row for each value of each variable in `targets`: probability, conditional mean and mean.
two_part_recycle <- function(parts, data, design, targets) {
  inverse_link <- parts$probability$model$family$linkinv
  back <- two_part_smearing(design$transform, two_part_residuals(parts$positive$model))
  positive <- which(two_part_in("positive", data, design))
  blocks <- Map(function(variable, values) {
    # A resample can lack a rare level.
    known <- !is.factor(data[[variable]]) | values %in% levels(data[[variable]])
    rows <- two_part_rows_at(data, variable, values[known])
    rest <- lapply(parts, function(part) part$eta - (part$terms[[variable]] %||% 0))
    shift <- lapply(parts, function(part) {
      two_part_terms(part$model, rows)$terms[[variable]] %||% double(nrow(rows))
    })
    block <- matrix(NA_real_, 3L, length(values))
    block[, known] <- vapply(seq_len(nrow(rows)), function(j) {
      probability <- inverse_link(rest$probability + shift$probability[j])
      amount <- back(rest$positive + shift$positive[j])
      c(mean(probability), mean(amount[positive]), mean(probability * amount))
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
  amount <- two_part_smearing(transform, two_part_residuals(models$positive))(eta$positive)
  data.frame(probability, conditional_mean = amount, mean = probability * amount)
}
