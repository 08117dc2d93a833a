import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset


def imputations(**given):
    options = {"n_impute": 1, "burnin": 1, "far_recipients": "first", "seed": 1} | given
    air = dataset("datasets", "airquality")
    result = rb.hmisc.areg_impute("~ Ozone + Solar.R + Wind + Temp", air, **options)
    return np.concatenate([np.ravel(table.T) for table in result.imputed.values()]).astype(float)


MATRICES = {
    "areg_impute": Matrix(
        rb.hmisc.areg_impute,
        imputations,
        """library(Hmisc)
        impute <- function(..., seed = 1, n.impute = 1, burnin = 1, kclosest = 3) {
          formals(aregImpute)$kclosest <- kclosest
          set.seed(seed)
          given <- list(~ Ozone + Solar.R + Wind + Temp, airquality, n.impute = n.impute, ...)
          unlist(do.call(aregImpute, c(given, burnin = burnin))$imputed, use.names = FALSE)
        }""",
        "impute(pr = FALSE<>)",
        {
            "n_impute": Argument(2, "n.impute = 2"),
            "match": Argument("closest", "match = 'closest'"),
            "type": Argument("regression", "type = 'regression'"),
            "pmmtype": Argument(2, "pmmtype = 2"),
            "nk": Argument(4, "nk = 4"),
            "tlinear": Argument(False, "tlinear = FALSE"),
            "kclosest": Argument(5, "match = 'kclosest', kclosest = 5", {"match": "kclosest"}),
            "fweighted": Argument(0.5, "fweighted = 0.5"),
            "curtail": Argument(
                False, "type = 'regression', curtail = FALSE", {"type": "regression"}
            ),
            "boot_method": Argument("approximate bayesian", "boot.method = 'approximate bayesian'"),
            "burnin": Argument(0, "burnin = 0"),
            "group": Argument("Month", "group = airquality$Month"),
            "constraint": Argument(
                {"Ozone": "d$Wind >= r$Wind - 1"},
                "constraint = list(Ozone = expression(d$Wind >= r$Wind - 1))",
            ),
            "r_args": Argument({"nk": 0}, "nk = 0"),
            "seed": Argument(2, "seed = 2"),
        },
        meeting=("group",),
        refused={("boot_method", "group"): "group"},
        elsewhere={
            "far_recipients": "R has only 'first', as here. test_hmisc.py checks the other."
        },
    ),
}
