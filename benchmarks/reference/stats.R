data <- as.data.frame(arrow::read_parquet(inputs[1L]))
data[] <- lapply(data, `+`, 0)

cases <- list(
  lm = function() lm(y ~ . - event, data),
  glm = function() glm(event ~ . - y, binomial, data)
)
