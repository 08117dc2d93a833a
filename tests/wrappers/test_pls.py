import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.pls import plsr
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, r_values, reference

CASES = {
    "default": ("mpg ~ .", "mtcars", {}),
    "wide": ("octane ~ .", "gasoline", {"ncomp": 6, "validation": "CV", "segments": 5, "seed": 5}),
    "scaled": (
        "Employed ~ .",
        "longley",
        {"ncomp": 3, "scale": True, "validation": "LOO", "jackknife": True},
    ),
    "missing": (
        "Ozone ~ Solar.R + Wind + factor(Month)",
        "airquality",
        {"ncomp": 3, "method": "simpls"},
    ),
    "several": (
        "cbind(Sepal.Length, Sepal.Width) ~ .",
        "iris",
        {"ncomp": 2, "method": "oscorespls"},
    ),
    "uncentred": (
        "Fertility ~ .",
        "swiss",
        {
            "ncomp": 2,
            "center": False,
            "method": "widekernelpls",
            "validation": "CV",
            "segment_type": "interleaved",
        },
    ),
}


def load(name):
    return dataset("pls" if name == "gasoline" else "datasets", name)


@pytest.fixture(scope="module")
def in_r():
    return reference("pls")


@pytest.fixture(scope="module")
def fits():
    return {name: plsr(f, load(data), **more) for name, (f, data, more) in CASES.items()}


@pytest.mark.parametrize("case", CASES)
def test_equals_rscript(case, fits, in_r):
    fit, expected = fits[case], in_r["fits"][case]
    assert_same_bits(fit.coefficients.estimate, expected["coefficients"])
    assert_same_bits(fit.scores.dropna(), expected["scores"])
    assert_same_bits(fit.loadings, expected["loadings"])
    assert_same_bits(fit.x_explained, expected["explained"])
    assert_same_bits(fit.residuals.dropna(), expected["residuals"])
    measure = "rmsep_cv" if "validation" in CASES[case][2] else "rmsep_train"
    assert_same_bits(fit.validation[measure], expected["rmsep"])


def test_methods_equal_rscript(fits, in_r):
    assert_same_bits(fits["scaled"].coef(2).iloc[1:, :4], in_r["jackknife"])
    assert_same_bits(fits["missing"].predict(load("airquality"), ncomp=2), in_r["predicted"])
    assert_same_bits(fits["several"].predict(load("iris"), response="Sepal.Width"), in_r["width"])
    assert_same_bits(fits["scaled"].predict_scores(load("longley")), in_r["new_scores"])
    wide = fits["wide"]
    assert [wide.select_ncomp(), wide.select_ncomp("onesigma")] == list(in_r["chosen"])


def test_new_rows_are_coded_with_the_fitted_levels(fits):
    fit, data = fits["missing"], load("airquality")
    assert fit.stats.n_dropped == 42
    assert_allclose(fit.predict(data.tail(3)), fit.fitted_values.Ozone.tail(3))
    with pytest.raises(ValueError, match="'12', which the model never saw"):
        fit.predict(data.assign(Month=12))


def test_hostile_names(fits):
    data = load("longley").set_axis([*HOSTILE_NAMES, "y $"], axis=1)
    fit = plsr("`y $` ~ .", data, ncomp=3, scale=True)
    assert fit.responses == ("y $",) and tuple(fit.loadings.index) == HOSTILE_NAMES
    assert_same_bits(fit.predict(data), fits["scaled"].predict(load("longley")))
    fit.plot()[0].figure.canvas.draw()
    assert fit.plot_scores((1, 3)).get_ylabel().startswith("Comp 3")


def test_from_r(fits):
    with rb.Workspace() as r:
        r.run("fit <- pls::plsr(mpg ~ ., data = mtcars)")
        fit = rb.pls.from_r(r["fit"])
    assert fit.scores.equals(fits["default"].scores)
    assert fit.predict(load("mtcars")).equals(fits["default"].predict(load("mtcars")))


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("mpg ~ wt + hp", {"ncomp": 3}, "ncomp must be from 1 to 2"),
        ("mpg ~ wt + disp + I(wt + disp)", {}, "only 2 components, not 3"),
        ("mpg ~ wt + one", {"scale": True}, "'one' is constant"),
        ("one ~ wt + hp", {}, "outcome is constant"),
        ("mpg ~ wt + offset(hp)", {}, "ignores offset"),
        ("kind ~ wt", {}, "text or categorical"),
        ("mpg ~ wt + endless", {}, "'endless' holds inf"),
        ("mpg ~ wt", {"segments": 4}, "need validation='CV'"),
        ("mpg ~ wt", {"r_args": {"scal": True}}, "nearest is 'scale'"),
    ],
)
def test_wrong_input_names_its_cause(formula, arguments, message):
    data = load("mtcars").assign(one=1.0, kind=["a", "b"] * 16, endless=[np.inf, *range(31)])
    with pytest.raises(ValueError, match=message):
        plsr(formula, data, **arguments)


def test_wrong_calls_name_their_cause(fits):
    with pytest.raises(ValueError, match="no rows"):
        plsr("y ~ x", pd.DataFrame({"x": [], "y": []}))
    with pytest.raises(ValueError, match="response must be one of"):
        fits["several"].predict(load("iris"))
    with pytest.raises(ValueError, match="ncomp must be a whole number from 1 to 3"):
        fits["scaled"].coef(4)
    with pytest.raises(ValueError, match="needs a fit with validation"):
        fits["default"].select_ncomp()


def test_a_category_that_no_row_had_is_unseen():
    iris = load("iris")
    fit = plsr("Sepal.Length ~ .", iris.head(100), ncomp=2)
    with pytest.raises(ValueError, match="'virginica', which the model never saw"):
        fit.predict(iris)


def test_thousands_of_columns_fit_and_predict():
    waves = np.sin(np.arange(1.0, 20 * 17_000 + 1) ** 1.5).reshape(17_000, 20).T.round(3)
    data = pd.DataFrame(waves).add_prefix("x").assign(y=np.arange(20.0) % 7)
    fit = plsr("y ~ .", data)
    assert fit.formula == "y ~ ." and list(fit.loadings.index) == list(data.columns[:-1])
    # With more columns than rows, PLS ends at the exact fit of least norm.
    centred = waves - waves.mean(axis=0)
    shortest = np.linalg.lstsq(centred, data["y"] - data["y"].mean(), rcond=1e-10)[0]
    assert_allclose(fit.coefficients["estimate"].iloc[1:], shortest, atol=1e-10)
    assert_allclose(fit.predict(data.iloc[::-3]), data["y"].iloc[::-3], atol=1e-8)


def test_a_wide_formula_keeps_its_terms_and_their_order(tmp_path):
    data = pd.DataFrame(np.random.default_rng(1).integers(0, 99, (12, 1100))).add_prefix("x")
    data["x2"] = list("abc") * 4
    data.to_csv(tmp_path / "wide.csv", index=False)
    formula = "x9 ~ . - x4 + log(x6 + 1) + x7:x8"
    expected = r_values(
        f"d <- read.csv('{tmp_path / 'wide.csv'}'); fit <- pls::plsr({formula}, 3, data = d)",
        {"slopes": "coef(fit)[, 1, 1]", "new": "unname(predict(fit, d, 3)[, 1, 1])"},
    )
    fit = plsr(formula, data, ncomp=3)
    assert list(fit.coefficients.index[1:]) == list(expected["slopes"].index)
    assert_same_bits(fit.coefficients["estimate"].iloc[1:], expected["slopes"])
    assert_same_bits(fit.predict(data), expected["new"])


def test_components_past_an_exact_fit_are_refused():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 1100))).add_prefix("x")
    with pytest.raises(ValueError, match="fitted exactly"):
        plsr("x0 ~ .", data, ncomp=59, method="simpls")


@pytest.mark.filterwarnings("ignore:contrasts dropped")
@pytest.mark.parametrize(
    "terms",
    [
        "C(g, sum) + wt",
        "g + I(wt * (g < 'b')) + I(c(c=1, a=5, b=2)[g] * hp)",
        "cbind(wt, wt^2, wt^3) + hp",
        "cbind(log(hp), wt^2, wt^3)",
        "ave(wt, g, FUN=median) + hp",
    ],
)
def test_terms_mean_what_they_do_in_lm(terms):
    # With all its components, PLS is least squares.
    cars = load("mtcars").assign(g=np.resize(list("bca"), 32))
    fit, line = plsr(f"mpg ~ {terms}", cars), rb.stats.lm(f"mpg ~ {terms}", cars)
    assert_allclose(fit.coefficients["estimate"], line.coefficients["estimate"], rtol=1e-5)
    assert fit.loadings.index.equals(fit.coefficients.index[1:])
    rows = cars if "ave(" in terms else cars.tail(2)
    assert_allclose(fit.predict(rows), line.predict(rows), rtol=1e-6)


def test_unnamed_outcomes_can_be_chosen():
    cars = load("mtcars")
    fit = plsr("cbind(mpg, log(hp), log(disp)) ~ wt + qsec", cars)
    assert fit.responses == ("mpg", "Y2", "Y3")
    line = rb.stats.lm("log(disp) ~ wt + qsec", cars)
    assert_allclose(fit.predict(cars, response="Y3"), line.fitted_values)
