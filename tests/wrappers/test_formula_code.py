"""A formula's expressions mean what they mean in R."""

import numpy as np
import pytest

import rbridge as rb
from rbridge.stats import glm, lm
from tests.support import assert_same_bits, dataset, r_values

SETUP = """
d <- transform(iris, y = Sepal.Length, x = Sepal.Width, g = as.character(Species))
d$icd <- rep_len(c("I21", "I25", "I26", "I19", "J10", "i22", "E11"), 150)
d$h <- rep_len(c("setosa", "virginica", "other"), 150)
d$zip <- rep_len(c("0150", "2100", "0999", "90"), 150)
"""
FORMULAS = [
    "y ~ I(c(virginica=1, setosa=2, versicolor=3)[g])",
    "y ~ I(icd >= 'I20' & icd < 'I26')",
    "y ~ (icd < 'I26')",
    "y ~ startsWith(icd, 'I')",
    "y ~ I(g == h)",
    "y ~ g + I(x * (g < 'v'))",
    "y ~ ifelse(x > 3, g, 'low')",
    "y ~ as.numeric(zip) + nchar(zip)",
    "y ~ substr(zip, 1, 1) + toupper(icd)",
    "y ~ factor(zip)",
    "y ~ pmax(g, h)",
    "y ~ I((function(v) v > 'p')(h))",
    "y ~ sapply(icd, function(code) nchar(sub('I', '', code)))",
    "y ~ ave(x, g, FUN=median)",
    "y ~ C(factor(g), sum) + C(factor(h), helmert)",
    "y ~ poly(x, 2, raw=T)",
    "y ~ cut(x, c(0, 3, 3.3, 9), labels = letters[1:3])",
    "y ~ cbind(x, x^2, x^3)",
    "y ~ cbind(x, 2 * x, x^3)",
    "I(g > 'u') ~ x",
]


@pytest.fixture(scope="module")
def data():
    iris = dataset("datasets", "iris")
    return iris.assign(
        y=iris["Sepal.Length"],
        x=iris["Sepal.Width"],
        g=iris["Species"].astype(str),
        icd=np.resize(["I21", "I25", "I26", "I19", "J10", "i22", "E11"], 150),
        h=np.resize(["setosa", "virginica", "other"], 150),
        zip=np.resize(["0150", "2100", "0999", "90"], 150),
    )


@pytest.fixture(scope="module")
def in_r():
    fit = "fit <- lm({}, d); list(unname(coef(fit)), unname(predict(fit, d[seq(150, 1, -13), ])))"
    return r_values(SETUP, {formula: fit.format(formula) for formula in FORMULAS})


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize("formula", FORMULAS)
def test_fits_and_predicts_as_r_does(formula, data, in_r, tmp_path):
    fit = lm(formula, data)
    assert_same_bits(fit.coefficients["estimate"], in_r[formula][0])
    assert fit.coefficients.index.is_unique
    assert fit.covariance.index.equals(fit.coefficients.index)
    assert fit.coefficients["std_error"].to_numpy() == pytest.approx(
        np.sqrt(np.diag(fit.covariance)), nan_ok=True
    )
    fit.save(tmp_path / "fit.rbridge")
    loaded = rb.load(tmp_path / "fit.rbridge", trusted=True)
    # A few rows have other medians than all, so only original=True gives R's predictions.
    with rb.options(original="ave(" in formula):
        assert_same_bits(loaded.predict(data.iloc[::-13]), in_r[formula][1])


def test_a_lookup_by_name_has_the_slope_that_r_gives(data):
    assert lm(FORMULAS[0], data).coefficients["estimate"].iloc[1] == pytest.approx(-0.326)


def test_an_adopted_model_predicts_from_text_as_r_does(data, in_r):
    with rb.Workspace() as r:
        r.run(f"{SETUP}fit <- lm({FORMULAS[0]}, d)")
        fit = rb.stats.from_r(r["fit"])
    assert_same_bits(fit.predict(data.iloc[::-13]), in_r[FORMULAS[0]][1])


def test_new_text_matters_only_if_it_makes_a_new_level(data):
    fit = lm("y ~ substr(icd, 1, 1)", data.assign(icd=data["icd"].str.upper()))
    assert fit.predict(data.assign(icd="I99"))[0] == fit.predict(data.assign(icd="I21"))[0]
    with pytest.raises(ValueError, match="holds the level 'Z'"):
        fit.predict(data.assign(icd="Z99"))


def test_functions_of_a_factor_take_text_too(data):
    for term in ("relevel(g, 'virginica')", "C(g, sum)"):
        as_factor = lm(f"y ~ {term}", data.astype({"g": "category"}))
        assert_same_bits(lm(f"y ~ {term}", data).coefficients, as_factor.coefficients)


@pytest.mark.parametrize("term", ["zip", "I(zip > 500)", "I(500 <= zip)", "x:zip", ". - icd"])
def test_numbers_held_as_text_are_not_taken_for_levels_or_compared_as_text(term, data):
    with pytest.raises(ValueError, match="'zip' is text but mostly numbers"):
        lm(f"y ~ {term}", data)


@pytest.mark.parametrize("term", ["log(time)", "I(x * T)", "ave(x, gg)", "pmin(x, women)"])
def test_a_missing_column_is_not_taken_from_r(term, data):
    with pytest.raises(ValueError, match="data has no column"):
        lm(f"y ~ {term}", data)


def test_terms_that_r_names_alike_keep_their_own_rows(data):
    spline = "Hmisc::rcspline.eval(age, knots=c(35,48,58,70), inclx=TRUE)"
    fit = glm(f"status ~ {spline}", dataset("survival", "gbsg"), family="binomial")
    assert list(fit.coefficients["estimate"].round(4)) == [4.5186, -0.1198, 0.3234, -1.0509]
    clash = lm("y ~ g + gvirginica", data.assign(gvirginica=data["x"]))
    assert list(clash.coefficients.index[-2:]) == ["gvirginica", "gvirginica.1"]
    assert_same_bits(clash.coefficients, lm("y ~ g + x", data).coefficients)


def test_a_subset_compares_text_as_text():
    schools = dataset("survey", "apiclus1")
    design = rb.survey.Design(schools, ids="dnum", weights="pw").subset("cname < 'M' | meals > 80")
    mean = rb.survey.svymean("api00", design).coefficients["estimate"].iloc[0]
    assert (len(design), round(mean, 1)) == (56, 579.5)
