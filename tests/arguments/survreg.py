from functools import cache

import numpy as np

from rbridge.survival import Survreg, survreg
from tests.arguments import Argument, Matrix
from tests.arguments.survival import SETUP, data

FORMULA = "Surv(t, status) ~ trt + age"
SETUP = f"""{SETUP}
aft <- function(..., offset = FALSE) {{
  call <- match.call()
  call$offset <- NULL
  call$formula <- if (offset) {FORMULA} + offset(o) else {FORMULA}
  call[[1]] <- quote(survreg)
  fit <- eval(call)
  c(coef(fit), sqrt(diag(fit$var)))
}}
fit <- survreg({FORMULA} + strata(laser), d)
upper <- function(new, type = "response", p = 0.5, level = 0.95) {{
  link <- predict(fit, new, if (type == "quantile") "uquantile" else "lp", se.fit = TRUE, p = p)
  upper <- link$fit + qnorm((1 + level) / 2) * link$se.fit
  c(predict(fit, new, type, p = p), if (type == "lp") upper else exp(upper))
}}
"""


def estimates(**given):
    table = survreg(FORMULA, data(), **given).coefficients
    return np.concatenate([table["estimate"][:3], table["std_error"]])


@cache
def fitted():
    return survreg(f"{FORMULA} + strata(laser)", data())


def limits(**given):
    return fitted().predict_interval(data().iloc[[8, 1, 39]], **given)[["estimate", "conf_high"]].T


MATRICES = {
    "survreg": Matrix(
        survreg,
        estimates,
        SETUP,
        "aft(data = d<>)",
        {
            "dist": Argument("lognormal", "dist = 'lognormal'"),
            "weights": Argument("w", "weights = w"),
            "offset": Argument("o", "offset = TRUE"),
            "scale": Argument(2, "scale = 2"),
            "robust": Argument(True, "robust = TRUE"),
            "cluster": Argument("pair", "cluster = pair"),
            "r_args": Argument({"rel.tolerance": 0.01}, "rel.tolerance = 0.01"),
        },
        meeting=("weights", "offset"),
        elsewhere={"seed": "It draws no random numbers."},
    ),
    "Survreg.predict_interval": Matrix(
        Survreg.predict_interval,
        limits,
        SETUP,
        "upper(new<>)",
        {
            "type": Argument("lp", "type = 'lp'"),
            "p": Argument(0.2, "p = 0.2, type = 'quantile'", {"type": "quantile"}),
            "level": Argument(0.8, "level = 0.8"),
        },
    ),
}
