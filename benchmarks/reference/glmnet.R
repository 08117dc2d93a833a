# `inputs` is a folder of raw little-endian arrays that benchmarks/glmnet.py wrote.

library(glmnet)

raw_array <- function(name, what) {
  path <- file.path(inputs, name)
  readBin(path, what, file.size(path) / if (what == "integer") 4 else 8)
}
y <- raw_array("y", "double")
starts <- raw_array("indptr", "integer")
x <- Matrix::sparseMatrix(
  i = raw_array("indices", "integer"), p = starts, x = 1, index1 = FALSE,
  dims = c(length(y), length(starts) - 1)
)
dense_y <- raw_array("dense_y", "double")
dense <- matrix(raw_array("dense", "double"), length(dense_y))

cases <- list(
  sparse = function() glmnet(x, y, family = "binomial"),
  dense = function() glmnet(dense, dense_y, family = "binomial"),
  cv = function() {
    set.seed(1)
    fit <- cv.glmnet(x, y, family = "binomial")
    writeBin(fit$cvm, file.path(inputs, "cvm"))
  }
)
