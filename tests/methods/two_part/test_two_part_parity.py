"""The two-part method against a separately written analysis in plain Rscript."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.methods import two_part
from rbridge.methods.two_part import Covariates
from tests.support import dataset, reference

QUANTITIES = ["probability", "conditional_mean", "mean"]
ERRORS = [f"{name}_std_error" for name in QUANTITIES]
AGES = [35, 50, 61.25]
# R gives it too, on one of the resamples.
pytestmark = pytest.mark.filterwarnings("ignore:Bootstrap. Fitting terminated with step failure")


def assert_agrees(ours, expected):
    assert np.shape(ours) == np.shape(expected)
    assert_allclose(np.asarray(ours, float), np.asarray(expected, float), rtol=1e-8)


def fit_receptors(**options):
    data = dataset("survival", "gbsg").astype({"grade": "category"}).eval("clinic = pid % 40")
    with rb.options(original=True):
        return two_part.fit(data, outcome="pgr", risk_factor="age", n_jobs=1, **options)


@pytest.fixture(scope="module")
def r():
    return reference("two_part")


@pytest.fixture(scope="module")
def fit():
    return fit_receptors(covariates=["size", "grade"], bootstrap=3, seed=1)


def test_recycled_predictions_on_and_off_the_grid(fit, r):
    assert 61.25 not in fit.targets["age"] and {35, 50} <= set(fit.targets["age"])
    for ages in (AGES, AGES[:2]):
        table = fit.recycled(at=ages, n_jobs=1)
        assert list(table.index) == ages
        assert_agrees(table[QUANTITIES], r["ages"][: len(ages)])
        assert_agrees(table[ERRORS], r["errors"][: len(ages)])
    assert_agrees(table["mean_conf_high"], r["ages"][:2, 2] + 1.96 * r["errors"][:2, 2])
    assert_agrees(table["mean_conf_low"], r["ages"][:2, 2] - 1.96 * r["errors"][:2, 2])


def test_covariates_and_their_contrasts(fit, r):
    gaps = fit.contrasts(variable="grade")
    assert list(gaps.index) == ["2", "3"]
    assert_agrees(gaps[QUANTITIES], r["gaps"])
    assert_agrees(gaps[ERRORS], r["gap_errors"])
    assert_agrees(fit.contrasts([1], variable="grade", reference=3)[QUANTITIES], -r["gaps"][1:])
    assert_agrees(fit.recycled([10, 30], variable="size", n_jobs=1)[QUANTITIES], r["sizes"])


def test_coefficients_and_predictions(fit, r):
    for part, expected in zip(["probability", "positive"], r["coefficients"], strict=True):
        assert list(fit.coefficients.loc[part].index) == list(expected.index)
        assert_agrees(fit.coefficients.loc[part].iloc[:, :4], expected)
    assert_agrees(fit.predict(dataset("survival", "gbsg").head(6)), r["rows"])


def test_cluster_bootstrap(r):
    fit = fit_receptors(
        covariates=["size", "grade"], cluster="clinic", grid=AGES, bootstrap=3, seed=1
    )
    assert_agrees(fit.recycled(AGES)[ERRORS], r["cluster_errors"])


def test_probit_square_root_and_each_parts_own_covariates(r):
    fit = fit_receptors(
        probability_covariates=["meno"],
        positive_covariates=Covariates(["grade"], smooth=["size"]),
        link="probit",
        transform="sqrt",
    )
    assert_agrees(fit.recycled(AGES)[QUANTITIES], r["own"])
    assert_agrees(fit.recycled(variable="grade")[QUANTITIES], r["own_grades"])
    assert fit.recycled(AGES)[ERRORS].isna().all(axis=None)


def test_no_transformation(r):
    assert_agrees(fit_receptors(transform="identity", k=5).recycled(AGES)[QUANTITIES], r["raw"])


def test_package_gam_in_a_worker_that_has_used_mgcv(fit, r):
    old = fit_receptors(covariates=Covariates(["grade"], ["size"]), smoother="gam", grid=AGES)
    assert_agrees(old.recycled(AGES)[QUANTITIES], r["gam"])
    assert_agrees(old.tests["p_value"], r["gam_tests"])
    # gam::s in a formula would have fitted a straight line.
    assert old.stats.edf == pytest.approx({"probability": 4, "positive": 4}, abs=0.01)
    assert old.stats.converged and not old.effects["positive"].isna().any(axis=None)


def test_mgcv_tests_need_no_second_fit(fit, r):
    # R's side is another fit, whose smoothness is found only to the optimiser's tolerance.
    assert_allclose(fit.tests.xs("non-linear", level="test")["p_value"], r["curved"], rtol=0.01)
    assert_agrees(list(fit.stats.slope.values()), r["slopes"])


def assert_tables_agree(comparison, name, variable, expected):
    tests = comparison.tests.loc[name, ["statistic", "df", "df_residual", "p_value"]]
    assert_agrees(tests, expected["tests"])
    groups = comparison.groups.loc[name].loc[variable]
    assert_agrees(groups["n"], expected["n"])
    assert_agrees(groups.iloc[1:, 1:5], expected["effects"])
    assert_agrees(groups[QUANTITIES], expected["recycled"])


def test_tables_2_and_3(fit, r):
    comparison = fit.compare_thresholds({"one": [55], "two": [60, 45]}, null_draws=19, n_jobs=1)
    assert_tables_agree(comparison, "two", "age", r["groups"])
    groups = comparison.groups.loc["two"].loc["age"]
    assert list(groups.index) == ["<45", "45 to <60", "60+"]
    assert_agrees(groups[ERRORS], r["group_errors"])
    assert list(comparison.groups.loc["one"].loc["grade", "n"]) == [81, 444, 161]


def test_search_finds_what_trying_every_pair_finds(r):
    fit = fit_receptors(covariates=["size"])
    options = {"n_thresholds": 2, "bootstrap": 0, "null_draws": 19}
    assert fit.suggest_thresholds(**options).values == list(r["bends"]["both"])
    positive = fit.suggest_thresholds(part="positive", **options)
    assert positive.values == list(r["bends"]["positive"])
    assert_agrees(positive.slopes["positive"], r["bends"]["slopes"])


@pytest.mark.paper
def test_rand_health_insurance_experiment(paper_data):
    path = paper_data / "randhie.csv.gz"
    data, r = pd.read_csv(path).query("year == 1").iloc[::3], reference("two_part", path)
    model = {"outcome": "meddol", "risk_factor": "xage", "covariates": ["female", "disea"]}
    for smoother in ("mgcv", "gam"):
        fit = two_part.fit(data, **model, smoother=smoother)
        assert_agrees(fit.recycled(at=[20, 40, 60])[QUANTITIES], r[smoother])
    assert_agrees(fit.tests["p_value"], r["tests"])
    comparison = fit.compare_thresholds({"guideline": [55], "data": [18, 41]}, null_draws=19)
    assert_tables_agree(comparison, "data", "xage", r["groups"])
