# gbm's default cluster, without its sockets: folds that leave the caller's random stream alone.

local({
  apart <- function(...) {
    given <- list(...)
    stream <- mget(".Random.seed", globalenv())
    on.exit(list2env(stream, globalenv()))
    lapply(given$X, function(fold) do.call(given$fun, c(fold, unname(given[-(1:3)]))))
  }
  parallel <- list(parLapply = apart, stopCluster = function(cluster) NULL)
  build <- gbm::gbmCrossValModelBuild
  environment(build) <- list2env(parent = asNamespace("gbm"), list(
    gbmCluster = function(n) NULL,
    `::` = function(package, name) parallel[[as.character(substitute(name))]]
  ))
  utils::assignInNamespace("gbmCrossValModelBuild", build, "gbm")
})
