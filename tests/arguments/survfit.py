"""survfit, survdiff, clogit and the multi-state Cox model."""

from functools import cache

import numpy as np

from rbridge.survival import MultiStateCoxph, clogit, coxph, survdiff, survfit
from tests.arguments import Argument, Matrix
from tests.arguments.survival import SETUP
from tests.arguments.survival import data as eyes

SETUP = f"""{SETUP}
d$e <- factor(d$status * (1 + d$risk %% 2), 0:2, c("none", "a", "b"))
d$from <- ifelse(d$age > 20, "old", "young")
d$row <- seq_len(nrow(d))
at <- function(fit) {{
  s <- summary(fit, times = c(8, 14), extend = TRUE)
  c(s$n.risk, s$n.event, s$surv, s$pstate, s$std.err, s$lower)
}}
states <- coxph(Surv(t, e) ~ trt + age, d, id = row, istate = from)
probabilities <- function(times = c(8, 14), ...) {{
  aperm(summary(survfit(states, new, ...), times)$pstate, c(3, 1, 2))
}}
"""
NO_SEED = {"seed": "It draws no random numbers."}
WEIGHTS = Argument("w", "weights = w")
CLUSTER = Argument("pair", "cluster = pair")
ISTATE = Argument("from", "istate = from")


@cache
def data():
    d = eyes()
    event = (d.status * (1 + d.risk % 2)).map({0: "none", 1: "a", 2: "b"})
    return d.assign(e=event, **{"from": np.where(d.age > 20, "old", "young")})


def curves(formula, **given):
    fit = survfit(formula, data(), **given)
    table = fit.at([8, 14])
    if fit.states:
        table = table.iloc[np.argsort(table.index.codes[1], kind="stable")]
    return table[["n_risk", "n_event", "estimate", "std_error", "conf_low"]].T


def estimates(fit):
    return fit.coefficients[["estimate", "std_error"]].T


def compared(**given):
    test = survdiff("Surv(t, status) ~ trt + strata(laser)", data(), **given)
    return np.array([test.stats.statistic, test.stats.p_value])


@cache
def states():
    return coxph("Surv(t, e) ~ trt + age", data(), censored="none", istate="from")


CURVES = {
    "weights": Argument("o", "weights = o"),
    "conf_int": Argument(0.8, "conf.int = 0.8"),
    "conf_type": Argument("log-log", "conf.type = 'log-log'"),
    "start_time": Argument(3, "start.time = 3"),
    "cluster": CLUSTER,
}
EFRON = {"method": "efron"}
MATRICES = {
    "survfit": Matrix(
        survfit,
        lambda **given: curves("Surv(t, status) ~ trt", **given),
        SETUP,
        "at(survfit(Surv(t, status) ~ trt, d<>))",
        CURVES
        | {
            "stype": Argument(2, "stype = 2"),
            "ctype": Argument(2, "stype = 2, ctype = 2", {"stype": 2}),
            "id": Argument("pair", "id = pair, robust = TRUE", {"robust": True}),
            "robust": Argument(False, "weights = o, robust = FALSE", {"weights": "o"}),
            "r_args": Argument({"conf.lower": "peto"}, "conf.lower = 'peto'"),
        },
        elsewhere=NO_SEED | {"censored": "Curves of states always give it."},
    ),
    "survfit with states": Matrix(
        survfit,
        lambda **given: curves("Surv(t, e) ~ trt", censored="none", **given),
        SETUP,
        "at(survfit(Surv(t, e) ~ trt, d<>))",
        CURVES | {"istate": ISTATE},
    ),
    "survdiff": Matrix(
        survdiff,
        compared,
        SETUP,
        "with(survdiff(Surv(t, status) ~ trt + strata(laser), d<>), c(chisq, pvalue))",
        {"rho": Argument(1, "rho = 1")},
        elsewhere=NO_SEED | {"r_args": "R's function has no further argument that works."},
    ),
    "clogit": Matrix(
        clogit,
        lambda **given: estimates(clogit("status ~ trt + age + strata(pair)", data(), **given)),
        SETUP,
        "estimates(clogit(status ~ trt + age + strata(pair), d<>))",
        {
            "method": Argument("efron", "method = 'efron'"),
            "weights": Argument("w", "weights = w, method = 'efron'", EFRON),
            "robust": Argument(True, "robust = TRUE, method = 'efron'", EFRON),
            "cluster": Argument("id", "cluster = id, method = 'efron'", EFRON),
            "offset": Argument("o", ""),
            "r_args": Argument({"eps": 0.01}, "eps = 0.01"),
        },
        r_for={("offset",): "estimates(clogit(status ~ trt + age + strata(pair) + offset(o), d))"},
        elsewhere=NO_SEED,
    ),
    "coxph with states": Matrix(
        coxph,
        lambda **given: estimates(coxph("Surv(t, e) ~ trt", data(), censored="none", **given)),
        SETUP,
        "estimates(coxph(Surv(t, e) ~ trt, d, id = row<>))",
        {
            "weights": WEIGHTS,
            "ties": Argument("efron", "ties = 'efron'"),
            "cluster": CLUSTER,
            "istate": ISTATE,
            "transitions": Argument(["'(s0)':'b' ~ age", "1:2 + 1:3 ~ risk / common"], ""),
        },
        r_for={
            ("transitions",): """estimates(
              coxph(list(Surv(t, e) ~ trt, 1:3 ~ age, 1:2 + 1:3 ~ risk / common), d, id = row)
            )"""
        },
        elsewhere={"censored": "A multi-state model always gives it."},
    ),
    "MultiStateCoxph.state_probabilities": Matrix(
        MultiStateCoxph.state_probabilities,
        lambda **given: states().state_probabilities(
            data().iloc[[8, 1, 39]], **{"times": [8, 14]} | given
        ),
        SETUP,
        "c((function(unused, ...) probabilities(...))(NULL<>))",
        {
            "times": Argument([5], "times = 5"),
            "start_state": Argument("young", "p0 = c(0, 1, 0, 0)"),
            "start_time": Argument(4, "start.time = 4"),
        },
        meeting=("start_state",),
    ),
}
