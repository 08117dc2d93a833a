import numpy as np
import pytest

import rbridge as rb
from rbridge.stats import glm, lm
from tests.support import assert_same_bits, dataset, reference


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
