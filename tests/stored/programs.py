"""Users' programs whose calls to R a release recorded. Add programs, but never change one.

Each returns what its user would look at. `python -m tests.stored.write` records new ones.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import rbridge as rb
from rbridge.methods import imputation, pls_spline, registry, risk_score, two_part

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def cars():
    data = rb.datasets.load("datasets", "mtcars").rename(columns={"wt": "weight (t)"})
    return data.assign(gears=data["gear"].map({3: "three", 4: "Four", 5: "five"}))


def lung():
    data = rb.datasets.load("survival", "lung").head(80)
    return data.assign(sex=data["sex"].map({1: "male", 2: "female"}))


def schools():
    return rb.datasets.load("survey", "apiclus2")[
        ["dnum", "snum", "pw", "stype", "api00", "ell", "meals", "awards", "cname"]
    ]


@program
def stats():
    data = cars()
    small = rb.stats.lm("mpg ~ `weight (t)` + I(gears == 'five')", data, weights="carb")
    large = rb.stats.lm("mpg ~ `weight (t)` + factor(gears) + ns(hp, 2)", data, weights="carb")
    counts = rb.stats.glm("carb ~ gears + am", data, family="poisson", offset=data["drat"] / 9)
    logistic = rb.stats.glm("am ~ `weight (t)`", data, family="binomial", seed=1)
    return [
        *(fit.coefficients for fit in (small, large, counts, logistic)),
        small.predict(data.head()),
        large.predict_interval(data.head()),
        logistic.predict(data.head(), type="response"),
        logistic.predict_interval(data.head()),
        logistic.profile_intervals(),
        rb.stats.anova(small, large).table,
    ]


@program
def mgcv():
    data = cars()
    formula = "mpg ~ s(`weight (t)`, k=4) + s(gears, bs='re')"
    fits = [
        rb.mgcv.gam(formula, data, method="REML"),
        rb.mgcv.bam("carb ~ s(hp, k=3) + gears", data, family="poisson", offset="drat"),
        rb.mgcv.gamm("mpg ~ s(hp, k=3)", data, random={"gears": "~1"}),
    ]
    return [
        *(fit.coefficients for fit in fits),
        *(fit.smooths for fit in fits),
        *(fit.predict(data.head()) for fit in fits),
        fits[0].predict_interval(data.head(), exclude="s(gears)"),
        fits[0].predict_terms(data.head()),
        fits[0].smooth_effect("s(weight (t))", n=5),
        fits[0].group_effects["s(gears)"],
        fits[2].variance_components,
    ]


@program
def survival():
    data = lung()
    fit = rb.survival.coxph("Surv(time, status) ~ age + wt.loss + strata(sex)", data)
    return [
        fit.coefficients,
        fit.tests,
        fit.predict(data.head()),
        fit.predict_interval(data.head()),
        fit.survival_curves(data.head(), times=[100, 300]),
        fit.cox_zph(),
    ]


@program
def rstpm2():
    data = lung()
    fit = rb.rstpm2.stpm2("Surv(time / 365.25, status) ~ age + sex", data, df=2)
    smaller = rb.rstpm2.stpm2("Surv(time / 365.25, status) ~ age", data, df=2)
    return [
        fit.coefficients,
        fit.eform()["estimate"],
        fit.predict(data.head(), times=[0.5, 1]),
        fit.predict_interval(data.head(), type="hr", times=1, exposed={"sex": "female"}),
        rb.rstpm2.anova(smaller, fit),
    ]


@program
def pls():
    data = cars()
    fit = rb.pls.plsr("mpg ~ hp + drat + gears", data, ncomp=2, validation="CV", seed=1)
    return [fit.coefficients, fit.validation, fit.predict(data.head()), fit.coef(1)]


@program
def glmnet():
    data = cars()[["mpg", "hp", "weight (t)", "gears"]]
    path = rb.glmnet.glmnet(data, "mpg", nlambda=6)
    chosen = rb.glmnet.cv_glmnet(data, "mpg", nlambda=6, nfolds=3, seed=1)
    return [
        path.coefficient_path,
        path.predict(data.head(), 0.5),
        chosen.cv,
        chosen.coef(0.5),
        chosen.predict(data.head()),
    ]


@program
def gbm():
    data = lung()[["time", "age", "sex", "wt.loss"]]
    settings = {"distribution": "gaussian", "n_trees": 6, "n_minobsinnode": 4, "seed": 1}
    fits = [
        rb.gbm.gbm("time ~ .", data, **settings),
        rb.gbm.gbm("time ~ age + sex", data, cv_folds=2, **settings),
        rb.gbm.gbm_fit(data, "time", **settings),
    ]
    return [
        *(fit.importance for fit in fits),
        *(fit.losses for fit in fits),
        *(fit.predict(data.head()) for fit in fits),
        fits[0].partial_dependence("age", resolution=4),
    ]


@program
def hmisc():
    result = rb.hmisc.areg_impute("~ age + sex + wt.loss", lung(), n_impute=2, seed=1)
    fits = [rb.stats.lm("age ~ wt.loss", frame) for frame in result]
    return [result.imputed["wt.loss"], imputation.pool(fits).coefficients]


@program
def rjags():
    model = "model { for (i in 1:32) { mpg[i] ~ dnorm(mu, 0.03) }\n mu ~ dnorm(0, 1e-4) }"
    fit = rb.rjags.sample(model, cars(), variables="mu", n_iter=40, n_chains=2, seed=1)
    return [fit.parameters, fit.draws["mu"], fit.hpd_interval()]


@program
def survey():
    data = schools()
    design = rb.survey.Design(data, ids=["dnum", "snum"], weights="pw")
    some = design.subset("meals > 10")
    resampled = rb.survey.Design(data, ids="dnum", weights="pw").as_replicates("JK1")
    fit = rb.survey.svyglm("api00 ~ ell + stype", design)
    return [
        rb.survey.svymean(["api00", "stype"], some).coefficients,
        rb.survey.svytotal("ell", resampled).coefficients,
        rb.survey.svyvar("ell", design).coefficients,
        rb.survey.svyratio("ell", "meals", design).coefficients,
        rb.survey.svyquantile("api00", design, 0.5).coefficients,
        rb.survey.svyciprop("~I(meals > 50)", design).coefficients,
        rb.survey.svyby("api00", "stype", design).table,
        rb.survey.svytable(["stype", "awards"], design).table,
        rb.survey.svychisq(["stype", "awards"], design).p_value,
        rb.survey.svyttest("api00 ~ awards", design).p_value,
        rb.survey.svyranktest("api00 ~ awards", design).p_value,
        rb.survey.svycoxph("Surv(api00, meals > 20) ~ stype", design).coefficients,
        fit.coefficients,
        fit.predict(data.head()),
        fit.test_terms("stype"),
    ]


@program
def call():
    data = rb.datasets.load("datasets", "mtcars")
    correlations = rb.call("stats::cor", data[["mpg", "hp"]])
    quantiles = rb.call("stats::quantile", data["mpg"], probs=[0.1, 0.9])
    return [
        correlations,
        rb.call("colMeans", correlations),
        rb.call("sum", quantiles),
        rb.call("stats::aggregate", rb.RCode("mpg ~ cyl"), data, "mean"),
        rb.call("stats::rnorm", 3, seed=1),
        rb.call("stats::drop1", rb.stats.lm("mpg ~ wt + hp", data), test="F"),
    ]


@program
def workspace():
    Path("analysis.R").write_text("fit <- lm(mpg ~ hp + gears, data = df)\n")
    with rb.Workspace(plot_size=(2, 2), dpi=20) as r:
        r["df"] = cars()
        r.source("analysis.R")
        r.run("tab <- summary(fit)$coefficients; noise <- runif(2)", seed=1)
        r.run("par(mar = rep(0, 4)); plot(1:3)")
        r["again"] = r["tab"]
        fit = rb.stats.from_r(r["fit"])
        found = [r["tab"], r["again"], r["noise"], len(r.keys())]
    return [*found, len(r.plots[0].png), fit.coefficients, fit.predict(cars().head())]


def shuffled_cars():
    """Its index is neither in order nor complete, as after sorting and filtering."""
    data = rb.datasets.load("datasets", "mtcars").reset_index(drop=True)
    return data.sort_values(["hp", "mpg"], kind="stable").query("carb < 8")


@program
def shuffled_fit():
    data = shuffled_cars()
    linear = rb.fit("lm", "mpg ~ wt + factor(cyl)", data, weights="gear")
    robust = rb.fit("MASS::rlm", "mpg ~ wt + hp", data, maxit=50)
    counts = rb.fit("glm", "carb ~ wt", data, family="poisson")
    mixed = rb.fit("nlme::lme", "mpg ~ wt", data, random=rb.RCode("~ 1 | cyl"))
    fits = [linear, robust, counts, mixed]
    return [
        *(fit.coefficients for fit in fits),
        *(fit.fitted_values for fit in fits),
        *(fit.predict(data.tail()) for fit in fits),
        counts.predict(data.head(), type="response"),
    ]


@program
def shuffled_call():
    data = shuffled_cars()
    test = rb.call("t.test", rb.RCode("mpg ~ am"), data)
    return [
        rb.call("colMeans", data),
        rb.call("stats::aggregate", rb.RCode("mpg ~ cyl"), data, "mean"),
        rb.call("stats::quantile", data["mpg"], probs=[0.1, 0.9]),
        rb.call("stats::cor", data["mpg"], data["wt"]),
        test["p.value"],
        rb.call("coef", rb.call("lm", rb.RCode("mpg ~ wt"), data)),
    ]


@program
def shuffled_workspace():
    with rb.Workspace() as r:
        r["df"] = shuffled_cars()
        r.run("fit <- lm(mpg ~ wt, df); means <- aggregate(mpg ~ cyl, df, mean)")
        fit = rb.from_r(r["fit"])
        found = [r["means"], r.eval("coef(summary(fit))"), r.eval("nrow(df)")]
    return [*found, fit.coefficients, fit.predict(shuffled_cars().head())]


@program
def shuffled_rows():
    """Values for each row, which the release that recorded this numbered from zero."""
    data = shuffled_cars()
    with rb.Workspace() as r:
        r["df"] = data
        r.run("fit <- lm(mpg ~ wt, df)")
        found = [r["df"], rb.from_r(r["fit"]).residuals]
    return [*found, rb.call("transform", data, twice=rb.RCode("2 * mpg"))]


@program
def risk_score_method():
    data = risk_score.simulate(n_per_population=60, seed=1)
    model = {"outcome": "event", "components": ["MVPA"], "population": "Gender"}
    fit = risk_score.fit(data, **model, covariates=["Age"], engine="fast", bootstrap=2, seed=1)
    return [fit.coefficients, fit.predict(data.head()), fit.predict_score(data.head())]


@program
def two_part_method():
    data = two_part.simulate(120, seed=1)
    model = {"outcome": "score", "risk_factor": "age", "covariates": ["female"]}
    fit = two_part.fit(data, **model, k=4, grid=5, bootstrap=2, seed=1)
    return [fit.tests, fit.recycled(at=[40, 60]), fit.predict(data.head())]


@program
def imputation_method():
    data = rb.datasets.load("datasets", "airquality")
    model = {"target": "Ozone", "predictors": ["Wind"], "cluster": "Month"}
    imputed = imputation.impute(data, **model, n_impute=2, seed=1)
    both = imputation.analyse(imputed, lambda d: {"wind": rb.stats.lm("Ozone ~ Wind", d)})
    return [imputed.completed(0)["Ozone"], both.pooled.coefficients]


@program
def pls_spline_method():
    data = lung()
    model = {"time": "time", "event": "status", "predictors": ["age", "sex", "ph.karno"]}
    fit = pls_spline.fit(data, **model, permutations=2, bootstrap=2, seed=1)
    return [fit.risk_score(data.head()), fit.predict(data.head(), times=[100, 300])]


@program
def registry_method():
    cohort = registry.simulate(300, n_predictors=20, baseline_risk=0.08, seed=1).cohort()
    lasso = registry.fit_lasso(cohort, "mof", n_folds=3, seed=1)
    boosting = registry.fit_boosting(cohort, "mof", n_trees=10, seed=1)
    return [lasso.predict(cohort).head(), boosting.predict(cohort).head(), boosting.importance]


def checkpointed(folder):
    data = rb.datasets.load("datasets", "mtcars")[["mpg", "hp", "wt"]]
    return rb.glmnet.cv_glmnet(data, "mpg", nlambda=4, nfolds=3, seed=1, checkpoint=folder)


def numbers_by_label(value):
    """What a program returned, in a form that JSON holds."""
    table = pd.DataFrame(value if hasattr(value, "index") else np.atleast_1d(value))
    table = table.select_dtypes("number").astype(float)
    return {
        f"{position} {row} {column}": repr(number)
        for column, values in table.items()
        for position, (row, number) in enumerate(values.items())
    }
