from functools import cache

import numpy as np

import rbridge as rb
from rbridge.mgcv import Gam
from tests.arguments import Argument, Matrix
from tests.support import dataset

SETUP = """
library(mgcv)
d <- transform(head(quakes, 90), w = rep(1:3, 30), o = lat / 99, g = gl(6, 15))
d <- transform(d, p = long / 100, first = 0:89 %% 15 == 0)
numbers <- function(fit) c(coef(fit), fit$Vp)
"""
FORMULA = "stations ~ s(mag, bs='cr', k=4) + s(depth, k=4) + p"
KNOTS = [4, 4.4, 5, 6.1]
FIT = {
    "weights": Argument("w", "weights = w"),
    "offset": Argument("o", "offset = o"),
    "family": Argument("quasipoisson", "family = quasipoisson"),
    "knots": Argument({"mag": KNOTS}, "knots = list(mag = c(4, 4.4, 5, 6.1))"),
}
SMOOTHNESS = {
    "method": Argument("REML", "method = 'REML'"),
    "select": Argument(True, "select = TRUE"),
    "gamma": Argument(1.5, "gamma = 1.5"),
    "sp": Argument([2, -1], "sp = c(2, -1)"),
    "scale": Argument(30.0, "scale = 30"),
}
ELSEWHERE = {
    "seed": "These fits draw no random numbers.",
    "objects": "The formula cannot do without them. See test_mgcv.py.",
    "drop_unused_levels": "It needs an unused level. See test_mgcv_formulas.py.",
}
MEETING = ("weights", "offset")


def data():
    rows = np.arange(90)
    quakes = dataset("datasets", "quakes").head(90).eval("o = lat / 99").eval("p = long / 100")
    groups = (rows // 15 + 1).astype(str)
    return quakes.assign(w=rows % 3 + 1, g=groups, first=rows % 15 == 0).astype({"g": "category"})


def estimates(function):
    def numbers(**given):
        fit = function(FORMULA, data(), **given)
        return np.concatenate([fit.all_coefficients, fit.covariance.to_numpy().ravel("F")])

    return numbers


def with_poisson(value, r):
    return Argument(value, f"family = poisson, {r}", {"family": "poisson"})


GAMM = {
    **FIT,
    # gamm has no such argument, so its R is in the formula.
    "offset": Argument("o", ""),
    "random": Argument({"g": "~1"}, "random = list(g = ~1)"),
    "correlation": Argument("corAR1(form=~1|g)", "correlation = corAR1(form = ~1 | g)"),
    "variance": Argument("varIdent(form=~1|w)", "weights = varIdent(form = ~1 | w)"),
    "method": SMOOTHNESS["method"],
    "niter_pql": with_poisson(1, "niterPQL = 1"),
    "control": Argument({"niterEM": 9}, "control = list(niterEM = 9)"),
    "r_args": with_poisson({"niterPQL": 2}, "niterPQL = 2"),
}
GAMM_REFUSED = {
    ("variance", "weights"): "weights or variance",
    ("offset", "variance"): "without an offset",
    ("method", "weights"): "cannot use REML",
    ("method", "offset"): "cannot use REML",
}


def gamm_with_offset(case):
    others = "".join(f", {GAMM[name].r}" for name in case if name != "offset")
    return f"numbers(gamm({FORMULA} + offset(o), data = d{others})$gam)"


@cache
def fitted():
    return rb.mgcv.gam(FORMULA, data(), family="poisson", method="REML")


FITTED = f"{SETUP}fit <- gam({FORMULA}, poisson, d, method = 'REML')"
PREDICTION = {
    "type": Argument("response", "type = 'response'"),
    "exclude": Argument("s(depth)", "exclude = 's(depth)'"),
    "terms": Argument(["s(depth)", "p"], "terms = c('s(depth)', 'p')"),
}
NEW_OBJECTS = {"objects": ELSEWHERE["objects"]}
OUTPUT = {"output": "It picks a column. See test_mgcv.py."}


def method(function, numbers, r_numbers, arguments, **more):
    return Matrix(function, numbers, FITTED, r_numbers, arguments, **more)


MATRICES = {
    "gam": Matrix(
        rb.mgcv.gam,
        estimates(rb.mgcv.gam),
        SETUP,
        f"numbers(gam({FORMULA}, data = d<>))",
        {
            **FIT,
            **SMOOTHNESS,
            "min_sp": Argument([500, 500], "min.sp = c(500, 500)"),
            "optimizer": with_poisson(["outer", "bfgs"], "optimizer = c('outer', 'bfgs')"),
            "para_pen": Argument({"p": [np.eye(1)]}, "paraPen = list(p = list(diag(1)))"),
            "control": Argument({"mgcv.tol": 0.1}, "control = list(mgcv.tol = 0.1)"),
            "r_args": Argument({"drop.intercept": True}, "drop.intercept = TRUE"),
        },
        meeting=MEETING,
        elsewhere=ELSEWHERE,
    ),
    "bam": Matrix(
        rb.mgcv.bam,
        estimates(rb.mgcv.bam),
        SETUP,
        f"numbers(bam({FORMULA}, data = d<>))",
        {
            **FIT,
            **SMOOTHNESS,
            "discrete": Argument(20, "discrete = 20"),
            "chunk_size": Argument(40, "chunk.size = 40"),
            "rho": Argument(0.3, "rho = 0.3"),
            "ar_start": Argument("first", "rho = 0.3, AR.start = first", {"rho": 0.3}),
            "control": with_poisson({"maxit": 1}, "control = list(maxit = 1)"),
            "r_args": Argument({"use.chol": True}, "use.chol = TRUE"),
        },
        meeting=MEETING,
        elsewhere=ELSEWHERE | {"nthreads": "It changes only the speed and the last digits."},
    ),
    "gamm": Matrix(
        rb.mgcv.gamm,
        estimates(rb.mgcv.gamm),
        SETUP,
        f"numbers(gamm({FORMULA}, data = d<>)$gam)",
        GAMM,
        meeting=MEETING,
        r_for={
            case: gamm_with_offset(case)
            for case in (tuple(sorted({"offset", name})) for name in GAMM)
            if case not in GAMM_REFUSED
        },
        refused=GAMM_REFUSED,
        elsewhere=ELSEWHERE,
    ),
    "gam.predict": method(
        Gam.predict,
        lambda **given: fitted().predict(data(), **given),
        "as.vector(predict(fit, d<>))",
        PREDICTION,
        meeting=("type",),
        elsewhere=NEW_OBJECTS | OUTPUT,
    ),
    "gam.predict_all": method(
        Gam.predict_all,
        lambda **given: fitted().predict_all(data(), **given),
        "as.vector(predict(fit, d<>))",
        PREDICTION,
        elsewhere=NEW_OBJECTS,
    ),
    "gam.predict_interval": method(
        Gam.predict_interval,
        lambda **given: fitted().predict_interval(data(), **given)["std_error"],
        "as.vector(predict(fit, d, se.fit = TRUE<>)$se.fit)",
        {**PREDICTION, "unconditional": Argument(True, "unconditional = TRUE")},
        meeting=("unconditional",),
        elsewhere=NEW_OBJECTS | OUTPUT | {"level": "It moves only the limits. See test_mgcv.py."},
    ),
    "gam.design_matrix": method(
        Gam.design_matrix,
        lambda **given: fitted().design_matrix(data(), **given),
        "as.vector(t(predict(fit, d, type = 'lpmatrix'<>)))",
        {"exclude": PREDICTION["exclude"]},
        elsewhere=NEW_OBJECTS,
    ),
    "gam.vcov": method(
        Gam.vcov,
        lambda **given: fitted().vcov(**given),
        "as.vector(t(vcov(fit<>)))",
        {name: Argument(True, f"{name} = TRUE") for name in ("unconditional", "freq", "sandwich")},
        meeting=("unconditional", "freq"),
        refused={
            ("freq", "unconditional"): "no freq or sandwich",
            ("sandwich", "unconditional"): "no freq or sandwich",
        },
    ),
}
