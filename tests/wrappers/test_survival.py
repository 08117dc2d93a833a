import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.modeling import backtick
from rbridge.survival import coxph
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, reference

CASES = {
    "default": ("Surv(rfstime, status) ~ hormon + factor(grade) + log(nodes)", "gbsg", {}),
    "missing": ("Surv(time, status) ~ age + wt.loss + strata(sex)", "lung", {}),
    "breslow": ("Surv(time, status) ~ celltype * karno", "veteran", {"ties": "breslow"}),
    "exact": ("Surv(time, status) ~ x", "aml", {"ties": "exact"}),
    "counting": ("Surv(start, stop, event) ~ age + transplant", "heart", {"id": "id"}),
    "clustered": ("Surv(futime, status) ~ trt + type", "retinopathy", {"cluster": "id"}),
    "weighted": (
        "Surv(rfstime, status) ~ splines::ns(age, 2)",
        "gbsg",
        {"weights": "w", "offset": "meno"},
    ),
    "aliased": ("Surv(rfstime, status) ~ age + I(2 * age) + nodes", "gbsg", {}),
    "varying": (
        "Surv(time, status) ~ karno + tt(karno)",
        "veteran",
        {"tt": "function(x, t, ...) x * t"},
    ),
}


def load(name):
    data = dataset("survival", name)
    if name == "lung":
        return data.assign(sex=data.sex.map({1: "male", 2: "Female"}))
    return data.assign(w=data["size"] / 20) if name == "gbsg" else data


@pytest.fixture(scope="module")
def in_r():
    return reference("survival")


@pytest.fixture(scope="module")
def fits():
    return {name: coxph(f, load(data), **more) for name, (f, data, more) in CASES.items()}


@pytest.mark.parametrize("case", CASES)
def test_equals_rscript(case, fits, in_r):
    fit, expected = fits[case], in_r["fits"][case]
    known = fit.coefficients.estimate.notna().to_numpy()
    assert list(fit.coefficients.index) == list(expected["table"].index)
    assert_same_bits(fit.coefficients.iloc[known, :4], expected["table"][known])
    assert fit.coefficients[~known].isna().all(axis=None)
    s = fit.stats
    assert_same_bits([s.log_likelihood, s.aic, s.bic, s.concordance, s.n_events], expected["stats"])
    assert_same_bits(fit.tests.loc["likelihood ratio"], expected["test"])
    if case != "varying":
        assert_same_bits(fit.residuals.dropna(), expected["residuals"])


def test_penalised_terms(in_r):
    fit = coxph("Surv(time, status) ~ pspline(age, df = 2) + frailty(id)", load("kidney"))
    assert_same_bits(fit.coefficients.estimate, in_r["penalised"]["estimate"])
    assert_allclose(fit.tests.loc["likelihood ratio"], in_r["penalised"]["test"])


def test_predictions_equal_rscript(fits, in_r):
    fit, rows = fits["missing"], load("lung").iloc[[6, 1, 2]]
    for type, expected in in_r["predictions"].items():
        assert_same_bits(fit.predict(rows, type=type), expected)
    assert_same_bits(fit.predict_interval(rows, reference="sample").std_error, in_r["lp_error"])
    assert_same_bits(fit.baseline_hazard(centered=False).cumulative_hazard, in_r["baseline"])
    assert_same_bits(fit.cox_zph(transform="rank"), in_r["zph"])
    for type, expected in in_r["residuals"].items():
        assert_same_bits(fit.residual_table(type).dropna(), expected)


def test_curves_line_up_with_rows_and_times(fits, in_r):
    lung = load("lung")
    table = fits["missing"].survival_curves(lung.iloc[[6, 0, 1, 2]], times=[400, 100], level=0.9)
    assert table.iloc[2:4].isna().all(axis=None)
    assert_allclose(table.dropna(), in_r["stratified_curves"], rtol=1e-13)
    table = fits["default"].survival_curves(load("gbsg").head(3), times=[400, 100], level=0.9)
    assert_allclose(table, in_r["curves"], rtol=1e-13)
    assert len(fits["missing"].plot_survival(lung.iloc[[6, 1]]).lines) == 2


def test_dropped_rows_are_counted_and_missing(fits):
    fit, absent = fits["missing"], load("lung")["wt.loss"].isna()
    assert fit.stats.n_dropped == absent.sum() == 14
    for values in (fit.residuals, fit.predict(load("lung")), fit.residual_table("score").age):
        assert values.isna().equals(absent)
    assert fit.predict(load("lung"), type="survival").isna().equals(absent)


def test_anova(fits, in_r):
    assert_same_bits(rb.stats.anova(fits["default"]).table, in_r["sequential"])
    smaller = coxph("Surv(rfstime, status) ~ hormon", load("gbsg"))
    table = rb.stats.anova(smaller, fits["default"]).table
    assert_same_bits(table, in_r["nested"])
    assert list(table) == ["log_likelihood", "statistic", "df", "p_value"]


def test_a_model_without_predictors():
    fit = coxph("Surv(time, status) ~ 1", load("aml"))
    assert fit.coefficients.empty and "Cox model" in repr(fit)
    assert fit.survival_curves(load("aml").head(2), times=[1]).estimate.tolist() == [1, 1]


def test_hostile_names_and_text_clusters(fits):
    time, event, treated = HOSTILE_NAMES[2:5]
    data = load("retinopathy").rename(columns={"futime": time, "status": event, "trt": treated})
    formula = f"Surv({backtick(time)}, {backtick(event)}) ~ {backtick(treated)} + type"
    fit = coxph(formula, data.set_axis([0] * len(data)), cluster=data.id.astype(str).to_numpy())
    assert_allclose(fit.coefficients, fits["clustered"].coefficients, rtol=1e-10)
    assert list(fit.cox_zph().index) == [treated, "type", "GLOBAL"]
    assert fit.predict(data.head(2), type="expected").notna().all()
    fit.plot().figure.canvas.draw()


def test_from_r(fits):
    lung = load("lung")
    with rb.Workspace() as r:
        r["d"] = lung
        r.run(f"library(survival); fit <- coxph({CASES['missing'][0]}, d)")
        fit = rb.survival.from_r(r["fit"])
    assert fit.coefficients.equals(fits["missing"].coefficients)
    assert_same_bits(fit.residuals, fits["missing"].residuals)
    assert_same_bits(fit.predict(lung), fits["missing"].predict(lung))
    assert fit.cox_zph().equals(fits["missing"].cox_zph())


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("Surv(time, ph.ecog) ~ age", {}, "event 'ph.ecog' must be binary"),
        ("Surv(time, sex) ~ age", {}, "event 'sex' must be binary"),
        ("Surv(time, status > 5) ~ age", {}, "no events"),
        ("Surv(time, status) ~ age", {"tt": "function(x, t, ...) x"}, "formula has none"),
        ("Surv(time, status) ~ age + cluster(inst)", {"cluster": "sex"}, "not both"),
        ("Surv(time, status) ~ age", {"cluster": "inst", "robust": False}, "only serve robust"),
        ("Surv(time, status) ~ pspline(age) + cluster(inst)", {}, "no robust errors"),
        ("Surv(time, status) ~ pspline(age)", {"ties": "exact"}, "for 'breslow'"),
        ("Surv(age, time, status) ~ sex", {}, "'age' must come before 'time'"),
        ("time ~ age", {}, "must start with Surv"),
        ("Surv(time, status) ~ age", {"cluster": np.arange(3)}, "cluster has 3 values"),
        ("Surv(time, status) ~ age", {"ties": "Efron"}, "ties must be one of"),
        ("Surv(time, status) ~ age", {"r_args": {"iter_max": 5}}, "nearest is 'iter.max'"),
    ],
)
def test_wrong_input_names_its_cause(formula, arguments, message):
    with pytest.raises(ValueError, match=message):
        coxph(formula, load("lung"), **arguments)


def test_no_rows_and_unseen_levels(fits):
    with pytest.raises(ValueError, match="no rows"):
        coxph("Surv(time, status) ~ age", load("lung").head(0))
    with pytest.raises(ValueError, match="'other', which the model never saw"):
        fits["missing"].predict(load("lung").assign(sex="other"))
    with pytest.raises(ValueError, match="'4', which the model never saw"):
        fits["default"].survival_curves(pd.DataFrame({"hormon": [1], "grade": 4, "nodes": 1}))


def test_a_category_that_no_row_had_is_unseen():
    data = load("veteran")
    fit = coxph("Surv(time, status) ~ celltype", data[data.celltype != "adeno"])
    with pytest.raises(ValueError, match="'adeno', which the model never saw"):
        fit.predict(data)
