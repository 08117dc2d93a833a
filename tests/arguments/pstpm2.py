import numpy as np

from rbridge.rstpm2 import pstpm2
from tests.arguments import Argument, Matrix
from tests.arguments.rstpm2 import ARGUMENTS, ELSEWHERE, SETUP, data

SHARED = ("link_type", "theta_ao", "tvc_formula", "bhazard", "weights", "cluster", "robust")


def numbers(**given):
    fit = pstpm2("Surv(t, status) ~ trt", data(), **given)
    table, stats = fit.coefficients, fit.stats
    totals = [stats.edf, stats.log_likelihood, stats.aic, stats.bic]
    return np.concatenate([table.estimate, table.std_error, fit.sp, fit.smooths.edf, totals])


MATRICES = {
    "pstpm2": Matrix(
        pstpm2,
        numbers,
        SETUP,
        """f <- pstpm2(Surv(t, status) ~ trt, data = d<>)
        c(estimates(f), f@sp, f@edf_var, f@edf, stats4::logLik(f), AIC(f), BIC(f))""",
        {name: ARGUMENTS[name] for name in SHARED}
        | {
            "smooth_formula": Argument(
                "~ s(log(t), k=5) + s(age, k=4)",
                "smooth.formula = ~ s(log(t), k = 5) + s(age, k = 4)",
            ),
            "tvc": Argument({"trt": 4}, "tvc = list(trt = 4)"),
            "control": Argument({"reltol.outer": 0.5}, "control = list(reltol.outer = 0.5)"),
            "sp": Argument(2, "sp = 2"),
            "criterion": Argument("BIC", "control = list(criterion = 'BIC')"),
            "rand_dist": Argument(
                "LogN", "RandDist = 'LogN', cluster = id, sp = 2", {"cluster": "id", "sp": 2}
            ),
            "r_args": Argument({"alpha": 2}, "alpha = 2"),
        },
        elsewhere=ELSEWHERE,
    ),
}
