"""The learning rate that boosting finds, and the out-of-bag AUC."""

from functools import partial

import numpy as np
import pytest

import rbridge as rb
from rbridge.methods import registry
from rbridge.runtime.calls import run
from tests.support import ROOT, assert_same_bits

BOUNDED = "observed risk kept between 0 and 1"
DEPARTURE = ("learning rate from the data",)
fit = partial(registry.fit_boosting, outcome="y", seed=1, n_jobs=1)


def draw(n, seed, intercept, slope):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 3))
    y = random.logistic(size=n) < intercept + slope * (x[:, 0] + x[:, 1])
    people = {"age": random.integers(45, 90, n), "sex": np.resize(["f", "m"], n)}
    return registry.Cohort.from_matrix(x, ["a", "b", "c"], **people, outcomes={"y": y})


def auc(model, cohort):
    return registry.evaluate(cohort.outcomes["y"], model.predict(cohort)).auc


@pytest.fixture(scope="module")
def rare():
    return draw(8000, 1, -5.2, 0.8)


@pytest.fixture(scope="module")
def searched(rare):
    return fit(rare, n_trees=300)


def test_on_a_rare_outcome_the_default_is_as_good_as_any_rate(rare, searched):
    others = draw(50_000, 2, -5.2, 0.8)
    fixed = {r: auc(fit(rare, n_trees=300, shrinkage=r), others) for r in (0.1, 0.03, 0.01, 0.003)}
    assert auc(searched, others) > max(fixed.values()) - 0.02 > fixed[0.1]
    assert searched.provenance.departures == DEPARTURE


def test_the_chosen_fit_is_that_of_its_rate(rare, searched):
    for sex, rate in searched.strata["shrinkage"].items():
        alone = fit(rare.subset(rare.people["sex"] == sex), n_trees=300, shrinkage=rate)
        assert_same_bits(alone.fitted, searched.fitted[rare.people["sex"] == sex])
        assert alone.provenance.departures == ()


def test_the_rate_rises_if_trees_run_out_and_falls_if_they_overshoot():
    strong = fit(draw(1000, 1, 0, 2), n_trees=20)
    assert (strong.strata["shrinkage"] == 0.1).all() and strong.provenance.departures == ()
    assert (fit(draw(600, 1, -2, 0)).strata["shrinkage"] < 0.01).any()


@pytest.mark.filterwarnings("ignore:glmnet runs its own folds")
def test_original_has_the_protocols_rate_unless_another_is_given():
    cohort = draw(600, 1, -2, 0.5)
    with rb.options(original=True):
        protocol, slow = fit(cohort, n_trees=50), fit(cohort, n_trees=50, shrinkage=0.02)
        rehearsal = registry.rehearse(cohort, prevalence=0.2, n_trees=20, seed=1, n_jobs=1)
    assert_same_bits(protocol.fitted, fit(cohort, n_trees=50, shrinkage=0.1).fitted)
    assert protocol.provenance.departures == rehearsal.provenance.departures == ()
    rates = [set(model.strata["shrinkage"]) for model in (protocol, slow, rehearsal.boosting)]
    assert rates == [{0.1}, {0.02}, {0.1}]


def test_on_a_real_signal_the_out_of_bag_auc_is_near_the_external_one():
    cohort = draw(3000, 1, -1, 0.8)
    model = fit(cohort, n_trees=50)
    result = registry.validate(model, cohort, n_boot=4, seed=1, n_jobs=1)
    # Three standard errors.
    true = auc(model, draw(20_000, 2, -1, 0.8))
    assert result.out_of_bag.loc["everybody", "auc"] == pytest.approx(true, abs=0.035)


def test_on_a_null_outcome_the_out_of_bag_auc_is_a_half():
    found = []
    for seed in range(1, 13):
        cohort = draw(600, seed, -2, 0)
        result = registry.validate(fit(cohort, n_trees=30), cohort, n_boot=4, seed=seed, n_jobs=1)
        found.append((result.out_of_bag["auc"].iloc[0], result.performance.loc["auc", "corrected"]))
    unseen, corrected = np.mean(found, axis=0)
    # Three standard errors.
    assert abs(unseen - 0.5) < 0.03
    assert unseen < corrected
    assert result.provenance.departures == (*DEPARTURE, BOUNDED)


def test_the_summary_and_the_report_lead_with_it(tmp_path):
    cohort = draw(400, 1, -1, 1)
    result = registry.validate(fit(cohort, n_trees=10), cohort, n_boot=2, seed=1, n_jobs=1)
    value = result.out_of_bag.loc["everybody", "auc"]
    assert str(result).splitlines()[1].startswith(f"out-of-bag AUC = {value:.6g}")
    registry.write_report(tmp_path / "report.html", cohort, result)
    page = (tmp_path / "report.html").read_text()
    assert page.index("everybody") < page.index("apparent")


def test_a_sex_with_no_event_out_of_bag_has_no_auc_in_that_replicate():
    sent = {"y": [1, 0, 0, 1, 0, 0], "risk": [0.3, 0.2, 0.1, 0.9, 0.4, 0.5], "drawn": [4] * 6}
    sent = {name: np.array(v) for name, v in (sent | {"stratum": [1, 1, 1, 2, 2, 2]}).items()}
    np.testing.assert_array_equal(run("registry_unseen_auc", sent), [0.5, 1, np.nan])


def test_results_of_the_first_release():
    released = ROOT / "tests/stored/v1"
    assert (rb.load(released / "RegistryBoosting.rbridge").strata["shrinkage"] == 0.1).all()
    assert rb.load(released / "RegistryValidation.rbridge").out_of_bag is None


def test_an_observed_risk_stays_between_0_and_1():
    # A steep rise among the many, which lowess carries on to the one person far above them.
    risk = np.r_[np.linspace(0.01, 0.3, 200), 0.6]
    y = risk > 0.2
    default, bare = registry.evaluate(y, risk), registry.evaluate(y, risk, bounded=False)
    assert bare.calibration["observed"].max() > 1 and bare.calibration["observed"].min() < 0
    assert default.calibration["observed"].agg(["min", "max"]).tolist() == [0, 1]
    assert default.emax < bare.emax and default.auc == bare.auc
    assert (default.provenance.departures, bare.provenance.departures) == ((BOUNDED,), ())
    assert f"Departures from the paper: {BOUNDED}" in str(default)
    with rb.options(original=True):
        assert registry.evaluate(y, risk).emax == bare.emax
