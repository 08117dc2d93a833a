"""Against R. tests/wrappers/test_rstpm2_likelihood.py covers what R itself would ignore."""

from functools import cache

import numpy as np

from rbridge.rstpm2 import Stpm2, stpm2
from tests.arguments import Argument, Matrix
from tests.support import dataset

SETUP = """
suppressPackageStartupMessages(library(rstpm2))
d <- transform(survival::retinopathy[1:160, ], t = futime / 12, w = 1 + risk %% 2)
d$rate <- d$age / 4096
d <- transform(d, entry = t * (risk %% 2) / 64, upper = t * 1.25, kind = status * (1 + risk %% 3))
estimates <- function(fit) c(coef(fit), sqrt(diag(vcov(fit))))
fit <- stpm2(Surv(t, status) ~ trt + age, d, tvc = list(trt = 1))
ask <- function(rows, times = FALSE, ...) {
  predict(fit, transform(rows, t = if (times) 2 else t), ...)
}
"""
FAULT = "ignores or miscalculates"
ARGUMENTS = {
    "df": Argument(2, "df = 2"),
    "knots": Argument([1], "smooth.formula = ~ nsx(log(t), knots = log(1))"),
    "boundary_knots": Argument(
        [0.2, 4], "smooth.formula = ~ nsx(log(t), df = 3, Boundary.knots = log(c(0.2, 4)))"
    ),
    "link_type": Argument("PO", "link.type = 'PO'"),
    "theta_ao": Argument(0.5, "link.type = 'AO', theta.AO = 0.5", needs={"link_type": "AO"}),
    "tvc": Argument({"trt": 1}, "tvc = list(trt = 1)"),
    "smooth_formula": Argument("~ log(t)", "smooth.formula = ~ log(t)"),
    "tvc_formula": Argument("~ trt:log(t)", "tvc.formula = ~ trt:log(t)"),
    "cure": Argument(True, "cure = TRUE"),
    "bhazard": Argument("rate", "bhazard = rate"),
    "weights": Argument("w", "weights = w"),
    "cluster": Argument("id", "cluster = id"),
    "robust": Argument(True, "robust = TRUE"),
    "control": Argument({"reltol.final": 1e-3}, "control = list(reltol.final = 1e-3)"),
    "r_args": Argument({"log.time.transform": False}, "log.time.transform = FALSE"),
}
ELSEWHERE = {"seed": "The fit draws no random numbers."}


def data():
    d = dataset("survival", "retinopathy").head(160)
    d = d.assign(t=d.futime / 12, w=1 + d.risk % 2, rate=d.age / 4096)
    return d.assign(
        entry=d.t * (d.risk % 2) / 64, upper=d.t * 1.25, kind=d.status * (1 + d.risk % 3)
    )


def fitting(outcome, arguments, meeting=(), refused=(), also="", **always):
    def numbers(**given):
        table = stpm2(f"{outcome} ~ trt", data(), **always, **given).coefficients
        return np.concatenate([table["estimate"], table["std_error"]])

    r_numbers = f"estimates(stpm2({outcome} ~ trt, data = d{also}<>))"
    refused = dict.fromkeys(refused, FAULT)
    return Matrix(stpm2, numbers, SETUP, r_numbers, arguments, meeting, {}, refused, ELSEWHERE)


@cache
def fitted():
    return stpm2("Surv(t, status) ~ trt + age", data(), tvc={"trt": 1})


def asking(method, r_numbers, more):
    def numbers(**given):
        value = method(fitted(), data().head(3), **given)
        return value if value.ndim == 1 else value["conf_low"]

    arguments = more | {
        "type": Argument("hazard", "type = 'hazard'"),
        "times": Argument(2, "times = TRUE"),
        "var": Argument("age", "type = 'hr', var = 'age'", needs={"type": "hr"}),
        "exposed": Argument(
            {"trt": 1}, "type = 'hr', exposed = function(d) transform(d, trt = 1)", {"type": "hr"}
        ),
    }
    return Matrix(method, numbers, SETUP, r_numbers, arguments, ("times", *more))


START = {"(Intercept)": -5.0, "trt": 0.0, "nsx(log(t), df = 1)": 5.0}
MATRICES = {
    "stpm2": fitting(
        "Surv(t, status)",
        ARGUMENTS,
        ("weights",),
        refused=[("cluster", "weights")],
    ),
    "stpm2 with delayed entry": fitting("Surv(entry, t, status)", ARGUMENTS),
    "stpm2 with intervals": fitting(
        "Surv(t, upper, kind, type = 'interval')", ARGUMENTS, refused=[("bhazard",), ("cluster",)]
    ),
    "stpm2 with a frailty": fitting(
        "Surv(t, status)",
        {
            "rand_dist": Argument("LogN", "RandDist = 'LogN'"),
            "init": Argument(START, "init = c(a = -5, b = 0, c = 5)"),
        },
        ("rand_dist",),
        also=", cluster = id, df = 1",
        cluster="id",
        df=1,
    ),
    "Stpm2.predict": asking(Stpm2.predict, "c(ask(d[1:3, ]<>))", {}),
    "Stpm2.predict_interval": asking(
        Stpm2.predict_interval,
        "c(unclass(ask(d[1:3, ], se.fit = TRUE<>)$lower))",
        {"level": Argument(0.8, "level = 0.8")},
    ),
}
