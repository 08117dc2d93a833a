import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset

SETUP = """
library(pls)
numbers <- function(...) {
  set.seed(1)
  fit <- plsr(mpg ~ wt + hp + qsec + drat, data = mtcars, ...)
  error <- if (!is.null(fit$validation$coefficients)) jack.test(fit)$sd
  c(coef(fit, intercept = TRUE), error, if (!is.null(fit$validation)) RMSEP(fit, "CV")$val)
}
fit <- plsr(cbind(mpg, disp) ~ wt + hp + qsec, data = mtcars)
at <- function(ncomp = 3, response = "mpg") unname(predict(fit, mtcars, ncomp)[, response, 1])
"""


def numbers(seed=1, **given):
    fit = rb.pls.plsr(
        "mpg ~ wt + hp + qsec + drat", dataset("datasets", "mtcars"), seed=seed, **given
    )
    parts = (*(fit.coefficients[x] for x in ("estimate", "std_error")), fit.validation["rmsep_cv"])
    return np.concatenate([part.dropna() for part in parts])


def predictions(response="mpg", **given):
    cars = dataset("datasets", "mtcars")
    fit = rb.pls.plsr("cbind(mpg, disp) ~ wt + hp + qsec", cars)
    return fit.predict(cars, response=response, **given)


def with_folds(value, r):
    return Argument(value, f"validation = 'CV', {r}", {"validation": "CV"})


MATRICES = {
    "plsr": Matrix(
        rb.pls.plsr,
        numbers,
        SETUP,
        "numbers(model = TRUE<>)",
        {
            "ncomp": Argument(2, "ncomp = 2"),
            "scale": Argument(True, "scale = TRUE"),
            "center": Argument(False, "center = FALSE"),
            "method": Argument("oscorespls", "method = 'oscorespls'"),
            "validation": Argument("LOO", "validation = 'LOO'"),
            "segments": with_folds(4, "segments = 4"),
            "segment_type": with_folds("interleaved", "segment.type = 'interleaved'"),
            "jackknife": with_folds(True, "jackknife = TRUE"),
            "r_args": with_folds({"length.seg": 8}, "length.seg = 8"),
        },
        meeting=("scale", "center"),
        elsewhere={"seed": "Every fit here has one, and R draws the same folds."},
    ),
    "plsr.predict": Matrix(
        rb.pls.Plsr.predict,
        predictions,
        SETUP,
        "do.call(at, list(NULL<>)[-1])",
        {"ncomp": Argument(1, "ncomp = 1"), "response": Argument("disp", "response = 'disp'")},
        meeting=("ncomp",),
    ),
}
