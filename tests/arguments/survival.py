from functools import cache

import numpy as np

from rbridge.survival import Coxph, coxph
from tests.arguments import Argument, Matrix
from tests.support import dataset

SETUP = """
library(survival)
d <- transform(retinopathy[1:120, ], t = ceiling(futime / 3), w = as.double(risk - 5))
d <- transform(d, pair = id %/% 50, o = age / 50, start = pmax(0, t - 9))
estimates <- function(fit) c(coef(fit), sqrt(diag(vcov(fit))))
fit <- coxph(Surv(t, status) ~ trt + age + strata(laser), d, weights = w)
new <- d[c(9, 2, 40), ]
limits <- function(new, type = "lp", level = 0.95, ...) {
  link <- predict(fit, new, se.fit = TRUE, ...)
  upper <- link$fit + qnorm((1 + level) / 2) * link$se.fit
  if (type == "risk") exp(upper) else upper
}
curves <- function(new, times = sort(unique(d$t[d$status == 1])), ...) {
  summary(survfit(fit, new, ...), times, extend = TRUE)$lower
}
"""


def data():
    d = dataset("survival", "retinopathy").head(120)
    d = d.assign(t=np.ceil(d.futime / 3), w=d.risk - 5, pair=d.id // 50, o=d.age / 50)
    return d.assign(start=np.maximum(0, d.t - 9))


@cache
def fitted():
    return coxph("Surv(t, status) ~ trt + age + strata(laser)", data(), weights="w")


def fitting(formula, arguments, meeting):
    def numbers(**given):
        table = coxph(formula, data(), **given).coefficients
        return np.concatenate([table["estimate"], table["std_error"]])

    arguments = PER_FIT | arguments
    # R's coxph has no offset argument.
    setup = f"""{SETUP}
    cox <- function(..., offset = FALSE) {{
      call <- match.call()
      call$offset <- NULL
      call$formula <- if (offset) {formula} + offset(o) else {formula}
      call[[1]] <- quote(coxph)
      estimates(eval(call))
    }}"""
    elsewhere = {"seed": "The fit draws no random numbers."}
    return Matrix(coxph, numbers, setup, "cox(data = d<>)", arguments, meeting, elsewhere=elsewhere)


def asking(method, r_numbers, arguments, pick=lambda value: value, takes_rows=True):
    def numbers(**given):
        rows = [data().iloc[[8, 1, 39]]] if takes_rows else []
        return pick(method(fitted(), *rows, **given))

    return Matrix(method, numbers, SETUP, r_numbers, arguments, meeting=tuple(arguments))


PER_FIT = {
    "ties": Argument("breslow", "ties = 'breslow'"),
    "weights": Argument("w", "weights = w"),
    "offset": Argument("o", "offset = TRUE"),
    "r_args": Argument({"iter.max": 1}, "iter.max = 1"),
}
RELATIVE = {
    "type": Argument("risk", "type = 'risk'"),
    "reference": Argument("sample", "reference = 'sample'"),
}
# cluster, id and robust each turn on robust errors, so no two of them share a matrix.
MATRICES = {
    "coxph": fitting(
        "Surv(t, status) ~ trt + age + strata(laser)",
        {"robust": Argument(True, "robust = TRUE")},
        ("weights", "offset", "robust"),
    ),
    "coxph with delayed entry": fitting(
        "Surv(start, t, status) ~ trt + age",
        {"cluster": Argument("pair", "cluster = pair")},
        ("weights", "offset", "cluster"),
    ),
    "coxph with a time transform": fitting(
        "Surv(t, status) ~ trt + tt(age)",
        {
            "id": Argument("id", "id = id"),
            "tt": Argument("function(x, t, ...) x * t", "tt = function(x, t, ...) x * t"),
        },
        ("id", "tt"),
    ),
    "Coxph.predict": asking(Coxph.predict, "predict(fit, new<>)", RELATIVE),
    "Coxph.predict_interval": asking(
        Coxph.predict_interval,
        "limits(new<>)",
        RELATIVE | {"level": Argument(0.8, "level = 0.8")},
        lambda table: table["conf_high"],
    ),
    "Coxph.survival_curves": asking(
        Coxph.survival_curves,
        "curves(new<>)",
        {"times": Argument([3, 9], "times = c(3, 9)"), "level": Argument(0.8, "conf.int = 0.8")},
        lambda table: table["conf_low"],
    ),
    "Coxph.baseline_hazard": asking(
        Coxph.baseline_hazard,
        "basehaz(fit<>)$hazard",
        {"centered": Argument(False, "centered = FALSE")},
        lambda table: table["cumulative_hazard"],
        takes_rows=False,
    ),
    "Coxph.cox_zph": asking(
        Coxph.cox_zph,
        "c(t(cox.zph(fit<>)$table))",
        {"transform": Argument("log", "transform = 'log'")},
        takes_rows=False,
    ),
}
