import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.stats import glm, lm
from tests.support import assert_same_bits, dataset, r_values, reference


def load(name):
    if name == "treated":
        teeth = dataset("datasets", "ToothGrowth")
        return teeth.assign(arm=np.where(teeth.supp == "OJ", "Treated", "control"))
    return dataset("MASS" if name == "Insurance" else "datasets", name)


CASES = {
    "plain": (lm, "dist ~ speed", "cars", {}),
    "missing": (lm, "Ozone ~ ns(Temp, 3) + log(Wind) + Solar.R", "airquality", {}),
    "weighted": (lm, "mpg ~ wt * factor(cyl)", "mtcars", {"weights": "hp"}),
    "dot": (lm, "Sepal.Length ~ .", "iris", {}),
    "aliased": (lm, "mpg ~ wt + I(2 * wt) + hp", "mtcars", {}),
    "text": (lm, "len ~ arm + poly(dose, 2)", "treated", {}),
    "logistic": (glm, "am ~ wt", "mtcars", {"family": "binomial"}),
    "counts": (
        glm,
        "cbind(ncases, ncontrols) ~ agegp + alcgp",
        "esoph",
        {"family": "binomial(link='probit')"},
    ),
    "poisson": (
        glm,
        "Claims ~ District + Age + offset(log(Holders))",
        "Insurance",
        {"family": "poisson"},
    ),
    "gamma": (
        glm,
        "Ozone ~ Temp",
        "airquality",
        {"family": "Gamma(link='log')", "r_args": {"epsilon": 1e-12}},
    ),
    "quasi": (glm, "breaks ~ wool * tension", "warpbreaks", {"family": "quasipoisson"}),
    "offset": (glm, "carb ~ wt", "mtcars", {"family": "poisson", "offset": "drat"}),
}


def fit_case(name):
    function, formula, data, settings = CASES[name]
    return function(formula, load(data), **settings)


@pytest.fixture(scope="module")
def r():
    return reference("stats")


@pytest.mark.parametrize("name", CASES)
def test_equals_rscript(name, r):
    fit, expected = fit_case(name), r["fits"][name]
    assert list(fit.coefficients.index) == list(expected["estimate"].index)
    assert_same_bits(fit.coefficients["estimate"], expected["estimate"])
    assert_same_bits(fit.coefficients.dropna().iloc[:, :4], expected["table"])
    assert_same_bits(fit.covariance, expected["covariance"])
    assert_same_bits(fit.residuals.dropna(), expected["residuals"])
    assert_same_bits([fit.stats.aic, fit.stats.n_obs], [expected["aic"], expected["n"]])
    new = load(CASES[name][2]).iloc[8::-1]
    scale = {"type": "response"} if CASES[name][0] is glm else {}
    assert_same_bits(fit.predict(new, **scale), expected["predicted"]["fit"])
    interval = fit.predict_interval(new, **scale)
    assert_same_bits(interval["std_error"], expected["predicted"]["se.fit"])
    assert interval.index.equals(new.index)


def test_intervals_equal_rscript(r):
    assert_same_bits(fit_case("weighted").coefficients[["conf_low", "conf_high"]], r["limits"])
    assert_same_bits(fit_case("logistic").profile_intervals(), r["profile"])
    interval = fit_case("plain").predict_interval(load("cars"), interval="prediction", level=0.9)
    assert_same_bits(interval.drop(columns="std_error"), r["prediction"])


def test_anova_equals_rscript(r):
    sequential = rb.stats.anova(fit_case("weighted")).table
    assert list(sequential) == ["df", "sum_sq", "mean_sq", "statistic", "p_value"]
    assert_same_bits(sequential, r["sequential"])
    null = glm("am ~ 1", load("mtcars"), family="binomial")
    nested = rb.stats.anova(null, fit_case("logistic"), test="Chisq").table
    assert_same_bits(nested.astype(float), r["nested"])


def test_an_array_offset_is_never_recycled_over_new_rows(r):
    cars = load("mtcars")
    fit = glm("carb ~ .", cars[["carb", "wt"]], family="poisson", offset=cars.drat.to_numpy())
    assert_same_bits(fit.coefficients["estimate"], r["fits"]["offset"]["estimate"])
    with pytest.raises(ValueError, match=r"no column '\(offset\)'"):
        fit.predict(cars)


@pytest.mark.parametrize(
    ("formula", "settings", "words"),
    [
        ("Species ~ Petal.Width", {"family": "binomial"}, "'Species' must be binary.*3 levels"),
        ("Sepal.Width ~ Petal.Width", {"family": "binomial"}, "must be binary.*3.5"),
        ("Species ~ Petal.Width", {}, "'Species' is text or categorical"),
        ("Sepal.Width ~ 1", {"family": "gamma"}, "no family.*case-sensitive"),
        ("Sepal.Width ~ 1", {"r_args": {"maxiter": 5}}, "no argument 'maxiter'.*'maxit'"),
        ("Sepal.Width ~ 1", {"r_args": {"data": 5}}, "given twice"),
        ("Sepal.Width ~ 1", {"r_args": {"subset": [1]}}, "Select the rows in pandas"),
        ("Sepal.Width ~ 1", {"weights": [1, 2]}, "2 values, but the data has 150 rows"),
        ("Sepal.Width ~ 1", {"weights": -np.ones(150)}, "must not be negative"),
        ("~ Sepal.Width", {}, "needs an outcome"),
        ("Sepal.Width ~ (", {}, "R cannot read"),
    ],
)
def test_wrong_input_names_its_cause(formula, settings, words):
    with pytest.raises(ValueError, match=words):
        glm(formula, load("iris"), **settings)


@pytest.mark.parametrize(
    ("formula", "offset"),
    [
        ("mpg ~ wt > 3", "drat"),
        ("mpg ~ wt + offset(drat)", "drat"),
        ("mpg ~ .^2", "array"),
        ("mpg ~ . * hp", "array"),
    ],
)
def test_an_offset_leaves_the_terms_alone(formula, offset):
    cars = load("mtcars")
    offset = cars["drat"] if offset == "array" else offset
    fit = lm(formula, cars[["mpg", "wt", "hp", "drat"]], offset=offset)
    code = f"coef(lm({formula}, mtcars[c('mpg', 'wt', 'hp', 'drat')], offset = drat))"
    expected = r_values("", {"fit": code})["fit"]
    assert list(fit.coefficients.index) == list(expected.index)
    assert_same_bits(fit.coefficients["estimate"], expected)


def test_an_offset_in_r_args_is_not_recycled_either():
    cars = load("mtcars")
    fit = lm("mpg ~ wt", cars, r_args={"offset": cars["drat"].to_numpy()})
    with pytest.raises(ValueError, match="offset is no column"):
        fit.predict(cars.iloc[::-1])


def test_profiles_of_terms_that_are_named_alike():
    cars = load("mtcars")
    alike = glm("carb ~ cbind(hp, wt^2, qsec / 9)", cars, family="poisson")
    code = "confint(glm(carb ~ hp + I(wt^2) + I(qsec / 9), poisson, mtcars))"
    assert_same_bits(alike.profile_intervals(), r_values("", {"limits": code})["limits"])
    assert alike.profile_intervals().index.equals(alike.coefficients.index)


def test_a_dot_of_too_many_terms_is_refused():
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(20, 150))).add_prefix("x")
    with pytest.raises(ValueError, match=r"149 columns.*rb.pls.plsr"):
        lm("x0 ~ .^2", wide)


def unlike_fits(kind):
    cars = load("mtcars")
    small = glm("carb ~ wt", cars, family="poisson")
    if kind == "dropped rows":
        gaps = cars.assign(a=cars["hp"].mask(np.arange(32) == 0))
        gaps["b"] = cars["qsec"].mask(np.arange(32) == 1)
        return lm("mpg ~ a", gaps), lm("mpg ~ b", gaps)
    if kind == "rows with equal outcomes":
        other = cars.assign(wt=cars["wt"].to_numpy()[::-1])
        return small, glm("carb ~ wt + hp", other, family="poisson")
    if kind in ("ties", "strata"):
        cox, lung = rb.survival.coxph, dataset("survival", "lung")
        terms, more = ("sex", {"ties": "breslow"}) if kind == "ties" else ("strata(sex)", {})
        outcome = "Surv(time, status)"
        return cox(f"{outcome} ~ age", lung), cox(f"{outcome} ~ age + {terms}", lung, **more)
    return {
        "outcome": lambda: (small, glm("gear ~ wt + hp", cars, family="poisson")),
        "rows": lambda: (lm("mpg ~ 1", cars.head(20)), lm("mpg ~ wt", cars.tail(20))),
        "family": lambda: (small, glm("carb ~ wt + hp", cars, family="quasipoisson")),
        "link": lambda: (small, glm("carb ~ wt + hp", cars, family="poisson('sqrt')")),
        "lm first": lambda: (lm("carb ~ 1", cars), small),
        "lm last": lambda: (glm("carb ~ wt", cars), lm("carb ~ 1", cars)),
        "gam first": lambda: (rb.mgcv.gam("carb ~ s(wt, k=4)", cars, family="poisson"), small),
        "weights": lambda: (small, glm("carb ~ wt + hp", cars, family="poisson", weights="gear")),
    }[kind]()


@pytest.mark.parametrize(
    ("kind", "words"),
    {
        "outcome": "one outcome",
        "rows": "same rows",
        "dropped rows": "same rows",
        "rows with equal outcomes": "same rows",
        "family": "one family",
        "link": "one family and link",
        "lm first": "one family",
        "lm last": "same function",
        "gam first": "same function",
        "weights": "same weights",
        "ties": "method for ties",
        "strata": "set of strata",
    }.items(),
)
def test_anova_refuses_fits_that_cannot_be_compared(kind, words):
    fits = unlike_fits(kind)
    with pytest.raises(ValueError, match=words):
        rb.stats.anova(*fits)


def test_anova_takes_what_r_compares_rightly():
    cars, quine = load("mtcars"), dataset("MASS", "quine")
    pairs = {
        "lm(mpg ~ wt, mtcars), lm(mpg ~ wt + hp, mtcars[32:1, ])": (
            lm("mpg ~ wt", cars),
            lm("mpg ~ wt + hp", cars.iloc[::-1]),
        ),
        "lm(mpg ~ wt, mtcars), mgcv::gam(mpg ~ s(wt), data = mtcars)": (
            lm("mpg ~ wt", cars),
            rb.mgcv.gam("mpg ~ s(wt)", cars),
        ),
        "gam(Days ~ Sex, nb, MASS::quine), gam(Days ~ Sex + Age, nb, MASS::quine)": tuple(
            rb.mgcv.gam(f"Days ~ {terms}", quine, family="nb") for terms in ("Sex", "Sex + Age")
        ),
    }
    calls = {code: f"unname(as.matrix(anova({code}, test = 'Chisq')))" for code in pairs}
    for code, expected in r_values("library(mgcv)", calls).items():
        assert_same_bits(rb.stats.anova(*pairs[code], test="Chisq").table, expected)


def test_anova_refuses_a_test_that_r_would_ignore():
    with pytest.raises(ValueError, match="no test='Chisq'"):
        rb.stats.anova(fit_case("plain"), test="Chisq")


def test_an_adopted_model_takes_no_function_for_a_column():
    cars = load("mtcars")
    fit = rb.stats.from_r(rb.call("stats::lm", rb.RCode("mpg ~ ave(wt, cyl, FUN=median)"), cars))
    assert fit.predict(cars).to_numpy() == pytest.approx(fit.fitted_values.to_numpy())


def test_a_large_model_holds_its_data_once_and_is_whole_in_r():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(50_000, 21))).add_prefix("x")
    fit = glm("x0 ~ . + I(x1^2)", data)
    # The data, its QR decomposition, and about a dozen vectors with names.
    assert len(fit.r_model.payload) < 3.5 * data.to_numpy().nbytes
    frame = rb.call("getElement", fit, "model")
    assert_same_bits(frame, data.assign(square=data["x1"] ** 2))
    assert_same_bits(rb.call("getElement", fit, "data"), data)
    assert rb.call("stats::family", fit).r_class == ("family",)


@pytest.mark.locked_r
def test_so_is_a_large_survey_model():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(50_000, 21))).add_prefix("x")
    design = rb.survey.Design(data, weights=np.ones(len(data)))
    fit = rb.survey.svyglm("x0 ~ " + " + ".join(data.columns[1:]), design)
    held = rb.call("getElement", rb.call("getElement", fit, "survey.design"), "variables")
    assert_same_bits(held[data.columns], data)
