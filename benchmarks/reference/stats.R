data <- readRDS(inputs[1L])

cases <- list(
  lm = function() lm(y ~ . - event, data),
  glm = function() glm(event ~ . - y, binomial, data)
)
