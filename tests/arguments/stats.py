import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset

PER_ROW = {"weights": Argument("carb", "weights = carb"), "offset": Argument("am", "offset = am")}
NO_DRAWS = {"seed": "The fit draws no random numbers."}


def estimates(function, formula):
    def numbers(**given):
        table = function(formula, dataset("datasets", "mtcars"), **given).coefficients
        return np.concatenate([table["estimate"], table["std_error"]])

    return numbers


MATRICES = {
    "lm": Matrix(
        rb.stats.lm,
        estimates(rb.stats.lm, "mpg ~ wt + factor(cyl) + offset(drat)"),
        "",
        "c(coef(summary(lm(mpg ~ wt + factor(cyl) + offset(drat), mtcars<>)))[, 1:2])",
        {
            **PER_ROW,
            "r_args": Argument(
                {"contrasts": {"factor(cyl)": "contr.sum"}},
                "contrasts = list(`factor(cyl)` = 'contr.sum')",
            ),
        },
        meeting=("weights", "offset"),
        elsewhere=NO_DRAWS,
    ),
    "glm": Matrix(
        rb.stats.glm,
        estimates(rb.stats.glm, "gear ~ wt + offset(log(drat))"),
        "",
        "c(coef(summary(glm(gear ~ wt + offset(log(drat)), data = mtcars<>)))[, 1:2])",
        {
            **PER_ROW,
            "family": Argument("poisson", "family = poisson"),
            "r_args": Argument(
                {"maxit": 1}, "family = poisson, maxit = 1", needs={"family": "poisson"}
            ),
        },
        meeting=("weights", "offset"),
        elsewhere=NO_DRAWS,
    ),
}
