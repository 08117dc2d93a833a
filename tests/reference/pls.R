# plsr as a statistician would call it.

suppressPackageStartupMessages(library(pls))
seeded <- function(fit) {
  set.seed(5)
  fit
}
spectra <- data.frame(octane = gasoline$octane, nm = unclass(gasoline$NIR))
fits <- list(
  default = plsr(mpg ~ ., data = mtcars),
  wide = seeded(plsr(octane ~ ., ncomp = 6, data = spectra, validation = "CV", segments = 5)),
  scaled = plsr(Employed ~ .,
    ncomp = 3, data = longley, scale = TRUE, validation = "LOO", jackknife = TRUE
  ),
  missing = plsr(Ozone ~ Solar.R + Wind + factor(Month), 3, data = airquality, method = "simpls"),
  several = plsr(cbind(Sepal.Length, Sepal.Width) ~ ., 2, data = iris, method = "oscorespls"),
  uncentred = plsr(Fertility ~ .,
    ncomp = 2, data = swiss, center = FALSE, method = "widekernelpls", validation = "CV",
    segment.type = "interleaved"
  )
)
emit(list(
  fits = lapply(fits, function(fit) {
    list(
      coefficients = as.vector(coef(fit, intercept = TRUE)), scores = unclass(scores(fit)),
      loadings = unclass(loadings(fit)), explained = explvar(fit),
      residuals = as.matrix(residuals(fit)[, , fit$ncomp]),
      rmsep = as.vector(t(matrix(
        RMSEP(fit, if (is.null(fit$validation)) "train" else "CV")$val, dim(fit$coefficients)[2]
      )))
    )
  }),
  jackknife = sapply(jack.test(fits$scaled, 2)[c("coefficients", "sd", "tvalues", "pvalues")], c),
  predicted = as.vector(predict(fits$missing, airquality, ncomp = 2)),
  width = predict(fits$several, iris, ncomp = 2)[, 2, 1],
  new_scores = predict(fits$scaled, longley, type = "scores"),
  chosen = c(seeded(selectNcomp(fits$wide)), selectNcomp(fits$wide, "onesigma"))
))
