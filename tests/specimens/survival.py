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
    "Plsr": plsr,
    "PlsSplineFit": lambda: pipeline(pls_spline.fit, permutations=3, bootstrap=3),
    "PlsSplineComparison": lambda: pipeline(pls_spline.compare, n_splits=2, scales=["odds"]),
}
