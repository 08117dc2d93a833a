"""What a Cox or Royston-Parmar formula may hold, against plain R."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.rstpm2 import stpm2
from rbridge.survival import coxph
from tests.support import assert_same_bits, dataset, r_values

SETUP = """
suppressPackageStartupMessages(library(rstpm2))
d <- survival::gbsg[seq(1, 686, 3), ]
d <- transform(d, t = rfstime / 365.25, a = age / 50, g = c("low", "mid", "High")[grade])
new <- d[c(200, 9, 120, 1), ]
printed <- function(fit) summary(fit)$coefficients[, -3]
curves <- function(fit, rows, times) summary(survfit(fit, rows), times, extend = TRUE)$surv
"""
ROWS = [199, 8, 119, 0]
# Each right side, and one that plain stpm2 can predict from, where that differs.
CODE = {
    "I(c(mid = 1, low = 2, High = 5)[g])": None,
    "g + I(startsWith(g, 'm') * a)": None,
    "ifelse(g < 'low', g, 'other') + a": None,
    "ave(a, g, FUN = median)": None,
    "sapply(a, function(v) v^2) + poly(nodes, 2, raw = T)": None,
    "cbind(a, a^2, a^3)": "a + I(a^2) + I(a^3)",
}
FITTERS = {"coxph": (coxph, "lp"), "stpm2": (stpm2, "surv")}


@pytest.fixture(scope="module")
def data():
    d = dataset("survival", "gbsg").iloc[::3].reset_index(drop=True)
    return d.assign(
        t=d.rfstime / 365.25, a=d.age / 50, g=d.grade.map({1: "low", 2: "mid", 3: "High"})
    )


@pytest.fixture(scope="module")
def in_r():
    asked = {
        (name, code): f"""
            fit <- {name}(Surv(t, status) ~ {plain or code}, data = d)
            c(coef(fit), {"-fit@min" if name == "stpm2" else "logLik(fit)"}, predict(fit, new))"""
        for name in FITTERS
        for code, plain in CODE.items()
    }
    return r_values(
        SETUP,
        asked
        | {
            "sum": "coef(coxph(Surv(t, status) ~ C(factor(g), sum), d))",
            "frailty": """fit <- coxph(Surv(time, status) ~ age + sex + frailty(id), kidney)
                list(printed(fit), predict(fit, kidney[1:3, c("age", "sex")]))""",
            "spline": """fit <- coxph(Surv(time, status) ~ pspline(age) + sex, lung)
                list(printed(fit), exp(-predict(fit, lung[1:3, ], "expected")))""",
            "negative": """fit <- coxph(Surv(t / 2 - 3, t - 3, status) ~ a, d)
                c(coef(fit), curves(fit, new, c(-4, -1, 1)))""",
            "strata": """fit <- coxph(Surv(t, status) ~ a + strata(g), d)
                list(curves(fit, new["a"], 1:2), predict(fit, new["a"], reference = "sample"))""",
            "offset": """fit <- coxph(Surv(t, status) ~ nodes + offset(a), d, ties = "breslow")
                unname(predict(fit, type = "expected"))""",
            "risk": """fit <- coxph(Surv(time, status) ~ age + sex, lung)
                risk <- function(b) exp(sum((unlist(lung[1, c("age", "sex")]) - fit$means) * b))
                gradient <- numDeriv::grad(risk, coef(fit))
                c(sqrt(gradient %*% vcov(fit) %*% gradient))""",
        },
    )


def numbers(fit, data):
    predicted = fit.predict(data.iloc[ROWS])
    return [*fit.coefficients.estimate, fit.stats.log_likelihood, *predicted]


@pytest.mark.parametrize("name", FITTERS)
@pytest.mark.parametrize("code", CODE)
def test_text_functions_and_terms_named_alike(name, code, data, in_r):
    fit = FITTERS[name][0](f"Surv(t, status) ~ {code}", data)
    if "ave(" in code:
        # A few rows have other medians than all, so only original=True gives R's predictions.
        with pytest.raises(ValueError, match="depends on the other rows"):
            numbers(fit, data)
        with rb.options(original=True):
            fit = FITTERS[name][0](f"Surv(t, status) ~ {code}", data)
    assert_same_bits(numbers(fit, data), in_r[name, code])
    assert fit.coefficients.index.is_unique
    assert list(fit.covariance) == list(fit.covariance.index) == list(fit.coefficients.index)
    assert fit.predict_interval(data.iloc[ROWS]).notna().all(axis=None)
    if name == "coxph":
        assert list(fit.residual_table("score")) == list(fit.coefficients.index)
        assert fit.survival_curves(data.iloc[ROWS], times=1).notna().all(axis=None)


@pytest.mark.parametrize("name", FITTERS)
def test_an_authors_model_may_hold_them_too(name, data, in_r):
    module = rb.survival if name == "coxph" else rb.rstpm2
    with rb.Workspace() as r:
        r.run(SETUP)
        for code in CODE:
            r.run(f"fit <- {name}(Surv(t, status) ~ {code}, data = d)")
            with rb.options(original="ave(" in code):
                assert_same_bits(numbers(module.from_r(r["fit"]), data), in_r[name, code])


@pytest.mark.filterwarnings("ignore:contrasts dropped")
def test_contrasts_in_a_formula(data, in_r):
    fit = coxph("Surv(t, status) ~ C(g, sum)", data)
    assert_same_bits(fit.coefficients.estimate, in_r["sum"])
    assert_allclose(fit.predict(data), fit.linear_predictors, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Inner loop")
def test_a_frailty_has_its_variance_and_test(in_r):
    kidney = dataset("survival", "kidney")
    fit = coxph("Surv(time, status) ~ age + sex + frailty(id)", kidney)
    table, predicted = in_r["frailty"]
    assert_same_bits(fit.term_tests, table)
    assert fit.frailty_variance == pytest.approx(0.4121647, abs=5e-8)
    assert "frailty variance = 0.412" in repr(fit) and "0.04036" in repr(fit)
    assert_same_bits(fit.predict(kidney.head(3)[["age", "sex"]]), predicted)
    alone = coxph("Surv(time, status) ~ frailty(id, dist='gauss', theta=0.3)", kidney)
    assert alone.frailty_variance == 0.3
    with pytest.raises(ValueError, match="without a coefficient"):
        alone.predict(kidney[::-1], type="expected")
    assert alone.survival_curves(kidney.head(2), times=30).notna().all(axis=None)
    with pytest.raises(ValueError, match="Use baseline_hazard"):
        fit.survival_curves(kidney)


def test_a_spline_has_its_linear_and_non_linear_tests(in_r):
    lung = dataset("survival", "lung")
    fit = coxph("Surv(time, status) ~ pspline(age) + sex", lung)
    table, survival = in_r["spline"]
    assert_same_bits(fit.term_tests, table)
    assert list(fit.term_tests.index) == list(table.index) and fit.frailty_variance is None
    assert_same_bits(fit.predict(lung.head(3), type="survival"), survival)


def test_cox_times_may_lie_below_zero(data, in_r):
    fit = coxph("Surv(t / 2 - 3, t - 3, status) ~ a", data)
    curves = fit.survival_curves(data.iloc[ROWS], times=[-4, -1, 1])
    assert_same_bits([*fit.coefficients.estimate, *curves.estimate], in_r["negative"])


@pytest.mark.parametrize("name", FITTERS)
def test_the_time_may_be_a_difference_of_dates_or_have_an_origin(name, data):
    fitter, type = FITTERS[name][0], "expected" if name == "coxph" else "surv"
    start = pd.Timestamp("2001-01-01")
    end = start + pd.to_timedelta(data.rfstime, "D")
    dated = data.assign(start=start.date(), end=end.dt.date, late=data.rfstime + 50)
    expected = fitter("Surv(rfstime, status) ~ a", data).predict(data, type=type)
    for outcome in ("end - start, status", "late, status, origin = 50"):
        assert_same_bits(fitter(f"Surv({outcome}) ~ a", dated).predict(dated, type=type), expected)


def test_a_cox_outcome_is_whatever_gives_a_surv(data):
    fits = (
        coxph(f"{left} ~ a", data) for left in ("with(list(), Surv(t, status))", "Surv(t, status)")
    )
    assert_same_bits(*(fit.coefficients for fit in fits))


def test_rows_without_a_stratum_get_a_curve_in_each(data, in_r):
    fit, rows = coxph("Surv(t, status) ~ a + strata(g)", data), data.iloc[ROWS][["a"]]
    table = fit.survival_curves(rows, times=[2, 1])
    curves, predicted = in_r["strata"]
    assert table.index.names == [None, "stratum", "time"]
    assert_same_bits(
        table.estimate.to_numpy().reshape(-1, 2)[:, ::-1].ravel(), np.ravel(curves, "F")
    )
    for level in ("mid", "High", "low"):
        own = fit.survival_curves(rows.assign(g=level), times=[2, 1])
        assert_same_bits(table.xs(level, level="stratum"), own)
    assert_same_bits(fit.predict(rows, reference="sample"), predicted)
    assert len(fit.plot_survival(rows.head(1)).lines) == 3
    only = coxph("Surv(t, status) ~ strata(g)", data)
    each = only.survival_curves(rows, times=2).xs("mid", level="stratum")
    assert_same_bits(each, only.survival_curves(rows.assign(g="mid"), times=2))


def test_curves_belong_to_their_stratum_when_that_is_an_expression(data):
    data = data.assign(old=data.age > 50, late=data.g > "low")
    fits = [
        coxph(f"Surv(t, status) ~ nodes + {strata}", data)
        for strata in ("strata(old) + strata(late)", "strata(age > 50) + strata(g > 'low')")
    ]
    assert_same_bits(*(fit.survival_curves(data[::-20], times=[3, 1]) for fit in fits))


def test_expected_events_have_the_offset_in_the_exponent(data, in_r):
    fit = coxph("Surv(t, status) ~ nodes + I(2 * nodes)", data, offset="a", ties="breslow")
    assert_allclose(fit.predict(data[::-1], type="expected")[::-1], in_r["offset"], atol=1e-12)


def test_a_row_with_a_missing_stratum_has_no_survival(data):
    fit = coxph("Surv(t, status) ~ a + strata(meno)", data)
    survival = fit.predict(data.head(3).assign(meno=[0, None, 1]), type="survival")
    assert survival.isna().tolist() == [False, True, False]


def test_the_standard_error_of_a_risk_is_the_delta_methods(in_r):
    lung = dataset("survival", "lung")
    table = coxph("Surv(time, status) ~ age + sex", lung).predict_interval(
        lung.head(1), type="risk"
    )
    assert_allclose(table.std_error, in_r["risk"], rtol=1e-7)


@pytest.mark.parametrize(
    ("fitter", "term", "argument"),
    [
        (coxph, "+ cluster(id)", None),
        (coxph, "", "cluster"),
        (coxph, "", "id"),
        (stpm2, "+ cluster(id)", None),
        (stpm2, "", "cluster"),
        (partial(stpm2, robust=True), "", "cluster"),
    ],
)
def test_ids_that_share_fifteen_digits_stay_distinct(fitter, term, argument):
    eyes = dataset("survival", "retinopathy").head(120)
    number = pd.factorize(eyes.id)[0]
    given = {argument: "id"} if argument else {}
    small, large = (
        fitter(f"Surv(futime, status) ~ trt {term}", eyes.assign(id=ids), **given).coefficients
        for ids in (number, 1e17 + 16.0 * number)
    )
    assert_same_bits(large, small)


@pytest.mark.parametrize("term", ["strata(id)", "frailty(id)", "factor(id)"])
def test_terms_that_would_merge_such_ids_are_refused(term, data):
    with pytest.raises(ValueError, match="would merge values of 'id'"):
        coxph(f"Surv(t, status) ~ a + {term}", data.assign(id=1e17 + 16.0 * data.grade))


@pytest.mark.parametrize(
    "right",
    [
        "offset(a) + cluster(id) + hormon + bhazard(rate)",
        "bhazard(rate) + offset(a) + survival::cluster(id) + hormon",
    ],
)
def test_special_terms_take_no_other_term_with_them(right, data):
    data = data.assign(id=[f"p{i // 2}" for i in data.index], rate=data.a / 100)
    fit = stpm2(f"Surv(t, status) ~ {right}", data, robust=True)
    plain = "Surv(t, status) ~ hormon + offset(a)"
    expected = stpm2(plain, data, robust=True, cluster="id", bhazard="rate")
    assert_same_bits(fit.coefficients, expected.coefficients)


def test_a_term_in_time_varies_with_it_when_the_time_is_an_expression(data):
    fit = stpm2("Surv(rfstime / 365.25, status) ~ I(hormon * log(rfstime / 365.25))", data)
    expected = stpm2("Surv(t, status) ~ 1", data, tvc_formula="~ hormon:log(t)")
    assert fit.stats.log_likelihood == pytest.approx(expected.stats.log_likelihood, abs=1e-6)


def test_text_in_the_spline_formulas(data):
    data = data.assign(arm=data.hormon.map({0: "no", 1: "yes"}))
    expected = stpm2("Surv(t, status) ~ hormon", data, tvc_formula="~ hormon:log(t)")
    fit = stpm2("Surv(t, status) ~ arm", data, tvc_formula="~ I((arm > 'no') * log(t))")
    assert_allclose(fit.predict(data), expected.predict(data), rtol=1e-6)
    assert len(stpm2("Surv(t, status) ~ arm", data, tvc={"arm": 1}).coefficients) == 6
    with pytest.raises(ValueError, match="reads as text"):
        stpm2("Surv(t, status) ~ I(arm > 'no')", data, tvc={"arm": 1})
