"""Small seeded versions of the simulations in scripts/simulations/two_part.py."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.methods import two_part

QUANTITIES = ["probability", "conditional_mean", "mean"]
MODEL = {"outcome": "score", "risk_factor": "age", "covariates": ["female", "severity"]}


def find(data, **options):
    settings = {"bootstrap": 0, "null_draws": 39, "seed": 1, "n_jobs": 1} | options
    return two_part.find_thresholds(data, outcome="y", risk_factor="age", **settings)


def test_the_truth_is_recovered():
    fit = two_part.fit(two_part.simulate(20_000, seed=1), **MODEL, seed=1)
    ages = [32, 37, 50, 58, 72, 78]
    assert_allclose(fit.recycled(ages)[QUANTITIES], two_part.true_curves(ages), rtol=0.1)
    assert fit.stats.smearing_factor == pytest.approx(np.exp(0.5), rel=0.03)
    assert_allclose(fit.suggest_thresholds(bootstrap=0, null_draws=19).values, [42, 66], atol=2)
    assert not fit.suggest_thresholds(part="probability", bootstrap=0, null_draws=39).values


def test_bands_cover_the_truth():
    truth, covered = two_part.true_curves(range(32, 80, 4)), []
    for seed in range(4):
        data = two_part.simulate(400, seed=seed)
        fit = two_part.fit(data, **MODEL, grid=truth.index, bootstrap=15, seed=seed, n_jobs=1)
        table = fit.recycled(truth.index)
        for name in QUANTITIES:
            covered += [*truth[name].between(table[f"{name}_conf_low"], table[f"{name}_conf_high"])]
    assert 0.85 <= np.mean(covered) < 1


def test_section_3_at_5000_rows():
    for seed in range(8):
        data = two_part.simulate_thresholds(5000, seed=seed)
        found = find(data, covariates=["x1", "x2", "x3"]).values
        assert_allclose(found, data.attrs["thresholds"], atol=2)


def test_straight_lines_rarely_give_a_threshold():
    lines = (two_part.simulate_thresholds(100, thresholds=[], seed=seed) for seed in range(30))
    assert sum(bool(find(data, seed=seed).values) for seed, data in enumerate(lines)) <= 3


@pytest.mark.parametrize(
    ("thresholds", "slopes"), [([], [2]), ([50], [0, 3]), ([40, 55, 70], [1, -2, 3, 0])]
)
def test_without_noise_the_line_is_exact(thresholds, slopes):
    data = two_part.simulate_thresholds(300, thresholds=thresholds, slopes=slopes, sd=0, seed=1)
    found = find(data, covariates=["x1", "x2", "x3"])
    assert found.values == thresholds
    assert_allclose(found.slopes["outcome"], slopes, atol=1e-8)


def test_intervals_hold_the_truth_on_a_continuous_scale():
    data = two_part.simulate_thresholds(1500, thresholds=[45, 60], seed=2)
    data["age"] += rb.call("stats::runif", len(data), -0.5, 0.5, seed=1)
    found = find(data, bootstrap=30, covariates=two_part.Covariates(["x1"], smooth=["x2"]))
    table = found.thresholds
    assert ((table["conf_low"] <= [45, 60]) & (table["conf_high"] >= [45, 60])).all()
    assert (table["conf_high"] - table["conf_low"]).between(0.1, 6).all()
    assert len(found.plot()[0].patches) == 2


def test_a_binary_outcome_in_any_coding():
    data = two_part.simulate_thresholds(3000, thresholds=[55], slopes=[0, 5], sd=40, seed=1)
    high = data["y"] > 540
    found = find(data.assign(y=high), family="binomial")
    assert_allclose(found.values, [55], atol=2)
    for coded in (high + 1, high.map({False: "no", True: "Yes"})):
        assert find(data.assign(y=coded), family="binomial").slopes.equals(found.slopes)
    with pytest.raises(ValueError, match="must have two values"):
        find(data, family="binomial")


def test_copies_of_rows_are_no_evidence_when_they_are_clusters():
    line = two_part.simulate_thresholds(150, thresholds=[], seed=1).rename_axis("person")
    copies = pd.concat([line.reset_index()] * 15)
    assert find(copies).values
    clustered = find(copies, cluster="person", null_draws=199)
    assert not clustered.values
    assert clustered.stats.design_effect == pytest.approx(15, rel=0.3)


def test_the_searched_p_value_holds_for_cuts_picked_on_noise():
    plain, searched = [], []
    for seed in range(12):
        data = two_part.simulate(200, seed=seed)
        data["age"] = data["age"].to_numpy()[::-1]
        logs = np.log(data["score"].where(data["score"] > 0))
        gap = {cut: abs((data["age"] >= cut).corr(logs)) for cut in range(36, 76)}
        fit = two_part.fit(data, outcome="score", risk_factor="age", k=4, grid=2, seed=seed)
        tests = fit.compare_thresholds({"best": [max(gap, key=gap.get)]}, null_draws=99).tests
        plain.append(tests.loc[("best", "positive"), "p_value"])
        searched.append(tests.loc[("best", "positive"), "p_value_searched"])
    assert np.mean(plain) < 0.2
    assert 0.3 < np.mean(searched) < 0.7
