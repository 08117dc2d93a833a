"""An argument is used or refused."""

import numpy as np
import pytest

import rbridge as rb
from tests.support import assert_same_bits, dataset, need_packages, r_values

X, Y = [1.0, 2, 4, 9], [5.0, 7, 8, 8, 9]


def test_python_spellings_reach_rs_arguments():
    cars = dataset("datasets", "mtcars")
    expected = r_values(
        "x <- c(1, 2, 4, 9); y <- c(5, 7, 8, 8, 9)",
        {
            "vectors": "t.test(x, y, var.equal = TRUE)$p.value",
            "formula": "t.test(mpg ~ am, mtcars, var.equal = TRUE)$p.value",
            "ridge": "coef(MASS::lm.ridge(mpg ~ wt + hp, mtcars, lambda = 10))",
        },
    )
    assert rb.call("t.test", X, Y, var_equal=True)["p.value"] == expected["vectors"]
    by_formula = rb.call("t.test", rb.RCode("mpg ~ am"), cars, var_equal=True)
    assert by_formula["p.value"] == expected["formula"]
    ridge = rb.fit("MASS::lm.ridge", "mpg ~ wt + hp", cars, lambda_=10)
    assert_same_bits(ridge.coefficients["estimate"], expected["ridge"])
    assert rb.call("sum", [1, 2, 3], na_rm=True) == 6
    assert rb.call("mean", [1, None, 3], na_rm=True) == 2
    assert list(rb.call("sapply", [[1, None], [3, 5]], "mean", na_rm=True)) == [1, 4]
    assert list(rb.call("seq", from_=1, to=2, length_out=3)) == [1, 1.5, 2]


def test_the_callers_own_names_stay():
    assert list(rb.call("list", na_rm=1, my_name=2)) == ["na_rm", "my_name"]
    made = rb.call("dplyr::mutate", dataset("datasets", "cars"), p_value=1, is_na=2)
    assert list(made)[2:] == ["p_value", "is_na"]
    assert list(rb.call("transform", dataset("datasets", "cars"), log_x=1))[2:] == ["log_x"]


def test_a_formula_given_as_text_is_named_as_the_cause():
    with pytest.raises(ValueError, match="no argument 'data'. Pass a formula as rb.RCode"):
        rb.call("t.test", "mpg ~ am", data=dataset("datasets", "mtcars"))


def test_what_r_would_swallow_is_refused():
    cars = dataset("datasets", "mtcars")
    for call in (
        lambda: rb.call("t.test", X, Y, equal_var=True),
        lambda: rb.call("t.test", rb.RCode("mpg ~ am"), cars, equal_var=True),
        lambda: rb.call("mean", X, skipna=True),
        lambda: rb.call("sum", X, skip_na=True),
        lambda: rb.fit("MASS::lm.ridge", "mpg ~ wt + hp", cars, alpha_=10),
        lambda: rb.fit("MASS::rlm", "mpg ~ wt", cars).predict(cars, return_std=True),
    ):
        with pytest.raises(ValueError, match="has no argument"):
            call()
    with pytest.raises(ValueError, match="given twice"):
        rb.call("mean", X, na_rm=True, **{"na.rm": False})


def test_predict_and_summary_take_them_too():
    cars = dataset("datasets", "mtcars")
    errors = rb.fit("MASS::rlm", "mpg ~ wt", cars).predict(cars, se_fit=True)["se.fit"]
    code = "predict(MASS::rlm(mpg ~ wt, mtcars), mtcars, se.fit = TRUE)$se.fit"
    assert_same_bits(errors, r_values("", {"errors": code})["errors"])


def test_s4_methods_are_found_and_take_them_too():
    need_packages("lavaan")
    model = "visual =~ x1 + x2 + x3 + x4"
    fit = rb.call("lavaan::cfa", model, dataset("lavaan", "HolzingerSwineford1939"))
    expected = r_values(
        f"suppressMessages(library(lavaan)); fit <- cfa('{model}', HolzingerSwineford1939)",
        {"coef": "c(unclass(coef(fit)))", "cfi": "fitMeasures(fit)[['cfi']]"},
    )
    assert_same_bits(rb.call("coef", fit), expected["coef"])
    assert rb.call("summary", fit, fit_measures=True)["fit"]["cfi"] == expected["cfi"]


@pytest.mark.parametrize(
    "random", [rb.RCode("list(Subject = pdDiag(~ Days))"), {"Subject": rb.RCode("pdDiag(~ Days)")}]
)
def test_a_group_that_only_a_list_names_is_sent(random):
    sleep = dataset("lme4", "sleepstudy")
    fit = rb.fit("nlme::lme", "Reaction ~ Days", sleep, random=random)
    code = "fitted(lme(Reaction ~ Days, lme4::sleepstudy, list(Subject = pdDiag(~ Days))))"
    expected = r_values("library(nlme)", {"fitted": f"as.vector({code})"})["fitted"]
    np.testing.assert_allclose(fit.predict(sleep), expected)


def test_re_form_is_code():
    sleep = dataset("lme4", "sleepstudy")
    fit = rb.fit("lme4::lmer", "Reaction ~ Days + (1 | Subject)", sleep)
    intercept, slope = fit.coefficients["estimate"]
    np.testing.assert_allclose(fit.predict(sleep, re_form="NA"), intercept + slope * sleep["Days"])


def test_a_last_dot_and_a_primitives_arguments_have_their_spellings():
    cars = rb.datasets.load("datasets", "cars")
    assert rb.call("prcomp", cars, scale_=True)["scale"].tolist() == pytest.approx(list(cars.std()))
    assert rb.call("rep", [1, 2], length_out=3).tolist() == [1, 2, 1]
    smooth = rb.fit("mgcv::gam", "dist ~ s(speed)", cars)
    flat = smooth.predict(cars.head(2), exclude="s(speed)")
    assert flat.tolist() == pytest.approx([cars["dist"].mean()] * 2)


def test_a_setting_that_goes_through_a_list_of_controls_is_used_or_refused():
    need_packages("MatrixModels")
    breaks = dataset("datasets", "warpbreaks")
    code = "MatrixModels::glm4(breaks ~ wool, poisson, warpbreaks, TOL = 0.5)"
    expected = r_values("library(MatrixModels)", {"coef": f"coef({code})"})["coef"]
    given = ("MatrixModels::glm4", "breaks ~ wool", breaks)
    fit = rb.fit(*given, family=rb.RCode("poisson"), TOL=0.5)
    assert_same_bits(fit.coefficients["estimate"], expected)
    with pytest.raises(ValueError, match="no argument 'TOLL'"):
        rb.fit(*given, family=rb.RCode("poisson"), TOLL=0.5)
