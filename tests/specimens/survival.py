import rbridge as rb
from rbridge.methods import pls_spline
from tests.specimens import marked
from tests.support import dataset

ODD = "<script>'age"


def lung():
    return marked(dataset("survival", "lung").head(70)).rename(columns={"age": ODD})


def stpm2():
    formula = f"Surv(time / 365.25, status) ~ `{ODD}` + wt.loss"
    return rb.rstpm2.stpm2(formula, lung(), df=2, weights="sex")


def coxph():
    return rb.survival.coxph(f"Surv(time, status) ~ `{ODD}` + wt.loss + strata(sex)", lung())


def survreg():
    return rb.survival.survreg(f"Surv(time, status) ~ `{ODD}` + wt.loss + strata(sex)", lung())


def with_states():
    data = lung()
    return data.assign(event=data["ph.ecog"].map({0: "<script>", 1: "dead", 2: "none", 3: "none"}))


def survfit(event="status", **arguments):
    data = with_states().rename(columns={"sex": f"{ODD} group"})
    return rb.survival.survfit(f"Surv(time, {event}) ~ `{ODD} group`", data, **arguments)


def entering_late():
    data = lung().assign(exit=lambda d: d[ODD] + d["time"] / 30)
    return rb.survival.survfit(f"Surv(`{ODD}`, exit, status) ~ sex", data, weights=ODD)


def multistate():
    formula = f"Surv(time, event) ~ `{ODD}` + wt.loss"
    return rb.survival.coxph(formula, with_states(), censored="none")


def clogit():
    data = marked(dataset("datasets", "infert"), as_is=["stratum"]).rename(columns={"age": ODD})
    return rb.survival.clogit(f"case ~ `{ODD}` + induced + strata(stratum)", data)


def pstpm2():
    smooths = f"~ s(log(time), k=4) + s(`{ODD}`, k=3)"
    return rb.rstpm2.pstpm2(
        "Surv(time, status) ~ wt.loss", lung(), smooth_formula=smooths, sp=[1, 2]
    )


def plsr():
    data = marked(dataset("datasets", "mtcars")).rename(columns={"wt": ODD})
    return rb.pls.plsr("mpg ~ .", data, ncomp=2, scale=True, validation="CV", seed=1)


def pipeline(function, **arguments):
    predictors = [ODD, "sex", "ph.karno", "wt.loss"]
    return function(
        lung(), time="time", event="status", predictors=predictors, seed=1, n_jobs=1, **arguments
    )


SPECIMENS = {
    "Stpm2": stpm2,
    "Coxph": coxph,
    "Survreg": survreg,
    "Survfit": survfit,
    "Survfit-states": lambda: survfit("event", censored="none"),
    "Survfit-late": entering_late,
    "Survdiff": lambda: rb.survival.survdiff(f"Surv(time, status) ~ I(`{ODD}` > 60)", lung()),
    "Clogit": clogit,
    "MultiStateCoxph": multistate,
    "Pstpm2": pstpm2,
    "Plsr": plsr,
    "PlsSplineFit": lambda: pipeline(pls_spline.fit, permutations=3, bootstrap=3),
    "PlsSplineComparison": lambda: pipeline(pls_spline.compare, n_splits=2, scales=["odds"]),
}
