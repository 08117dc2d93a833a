"""Against plain Rscript, on data that ships with R.

nlme's optimiser differentiates numerically, so rounding in a basis moves its answer by about 1e-7.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.methods import risk_score
from tests.support import ROOT, assert_same_bits, dataset, reference, run_emitting

MODEL = {"components": ["kappa", "lambda"], "population": "sex", "reference": "F"}


def assert_close(ours, expected, atol=1e-6):
    assert_allclose(ours, expected, rtol=1e-6, atol=atol)


@pytest.fixture(scope="module")
def expected():
    return reference("risk_score", ROOT / "tests/reference/risk_score_loop.R")


@pytest.fixture(scope="module")
def data():
    rows = dataset("survival", "flchain").iloc[::30]
    era = pd.cut(rows["sample.yr"], [0, 1995, 1996, 9999], labels=["early", "middle", "late"])
    return rows.assign(era=era, long_stay=rows["futime"] >= 3000)


@pytest.fixture(scope="module")
def fit(data):
    with rb.options(original=True):
        resampling = {"bootstrap": 2, "intervals": "percentile", "seed": 7}
        return risk_score.fit(
            data, outcome="death", covariates=["age", "era"], **MODEL, **resampling
        )


def test_fit(fit, expected):
    terms = ["(Intercept)", "(Slope)", "age", "eramiddle", "eralate"]
    assert list(fit.coefficients.loc["M"].index) == terms
    assert fit.stats.iterations == expected["iterations"]
    assert_close(fit.coefficients["estimate"], expected["coefficients"])
    assert_close(fit.stats.log_likelihood, expected["log_likelihood"])
    assert_close(fit.risks["death"], expected["risk"])
    assert_close(fit.score, expected["score"], atol=1e-4)
    assert_close(fit.curves.loc["kappa", "estimate"], expected["curve"], atol=1e-4)
    assert_close(fit.hosmer_lemeshow().statistic, expected["hosmer_lemeshow"])
    assert fit.provenance.approximations == ()


def test_bootstrap(fit, expected):
    assert_close(fit.replicates, expected["replicates"])
    limits = np.quantile(expected["replicates"], [0.025, 0.975], axis=0)
    table, free = fit.coefficients, np.arange(10) != 1
    assert_close(table[["conf_low", "conf_high"]].T.loc[:, free], limits[:, free])
    assert_close(table["std_error"][free], (limits[1] - limits[0])[free] / 3.92)
    assert_close(table["bootstrap_mean"], expected["replicates"].mean(axis=0))
    bands = fit.curves.loc["kappa", ["conf_low", "conf_high"]].iloc[[9, 49, 89]]
    assert_close(bands.T, np.quantile(expected["replicate_curves"], [0.025, 0.975], axis=0), 1e-4)


def test_one_population_one_component_and_no_covariates(data, expected):
    fit = risk_score.fit(data, outcome="death", components=["kappa"])
    assert list(fit.coefficients.index) == [("All", "(Intercept)"), ("All", "(Slope)")]
    assert_close(fit.coefficients["estimate"], expected["one_population"])
    assert_close(fit.predict(data[["kappa"]]), fit.risks["death"])


def test_two_outcomes_share_a_score(data, expected):
    outcomes = ["death", "long_stay"]
    fit = risk_score.fit(data, outcome=outcomes, covariates=["age"], **MODEL, engine="fast")
    assert fit.coefficients.loc[("death", "F", "(Slope)"), "estimate"] == -1
    assert_close(fit.coefficients["estimate"], expected["two_outcomes"], atol=1e-5)
    assert_close(fit.predict(data, outcome="long_stay"), fit.risks["long_stay"])
    assert fit.stats.n_parameters == 4 * 3 - 1 + 22


def test_with_several_outcomes_people_are_resampled():
    twice = dataset("survival", "flchain").iloc[::20].eval("copy = death")
    fit = risk_score.fit(
        twice, outcome=["death", "copy"], **MODEL, engine="fast", bootstrap=2, seed=7
    )
    # Drawn row by row, the two outcomes would no longer be copies.
    assert_close(fit.replicates["death", "M"], fit.replicates["copy", "M"])
    assert fit.replicates["copy", "M", "(Slope)"].std() > 0.01


def test_the_gamm_engine_is_gamm_to_the_bit():
    both = run_emitting(ROOT / "tests/reference/risk_score_gamm.R", ROOT / "r_scripts")
    assert_same_bits(both["engine"], both["gamm"])


def test_survey_weighted_auc():
    people = dataset("survey", "nhanes").dropna(subset="HI_CHOL").iloc[::8]
    design = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}
    options = {"outcome": "HI_CHOL", "n_folds": 5, "seed": 3, **design}
    with rb.options(original=True):
        result = risk_score.cv_auc(people, predictors=["agecat", "RIAGENDR"], **options)
    assert_allclose(result.fold_aucs, reference("risk_score_auc"), rtol=1e-12)
    aliased = risk_score.cv_auc(
        people.assign(copy=people["RIAGENDR"]),
        predictors=["RIAGENDR", "copy", "agecat"],
        by_design=False,
        **options,
    )
    assert_allclose(aliased.fold_aucs, result.fold_aucs, rtol=1e-12)
    assert result.provenance.departures == aliased.provenance.departures == ()


def draw(sizes, slopes, n_components, linear, seed):
    n = sum(sizes)
    x = rb.call("stats::rnorm", n * (n_components + 1), seed=seed).reshape(-1, n)
    group = np.repeat(range(len(sizes)), sizes)
    score = (x[1:] if linear else np.sin(1.5 * x[1:]) + 0.3 * x[1:]).sum(axis=0)
    log_odds = x[0] / 2 - 0.5 + np.take(slopes, group) * 1.5 * score / n_components**0.5
    y = rb.call("stats::rbinom", n, 1, 1 / (1 + np.exp(-log_odds)), seed=seed + 100)
    components = {f"x{j}": values for j, values in enumerate(x[1:])}
    model = {
        "outcome": "y",
        "components": list(components),
        "covariates": ["z"],
        "population": "group",
    }
    return pd.DataFrame({"y": y, "z": x[0], "group": group, **components}), model


@pytest.mark.slow
def test_fast_engine_agrees_with_gamm_on_twenty_data_sets():
    variances = []
    for n_populations, n_components in product([1, 2, 3, 4], [1, 2, 3, 4, 5]):
        linear = (n_populations + n_components) % 2 == 0
        sizes = [240, *[70] * (n_populations - 1)]
        data, model = draw(
            sizes, [-1, -0.7, 0.6, -0.5], n_components, linear, 5 * n_populations + n_components
        )
        slow, fast = (risk_score.fit(data, **model, engine=engine) for engine in ("gamm", "fast"))
        assert slow.stats.converged and fast.stats.iterations == slow.stats.iterations
        close = {"rtol": 0, "atol": 1e-4}
        assert_allclose(fast.coefficients["estimate"], slow.coefficients["estimate"], **close)
        assert_allclose(fast.risks, slow.risks, **close)
        assert_allclose(fast.stats.log_likelihood, slow.stats.log_likelihood, **close)
        assert "engine='fast'" in fast.provenance.approximations[0]
        variances.append(slow.stats.variance_component)
    assert 5 <= sum(variance < 1e-6 for variance in variances) <= 15


@pytest.mark.parametrize(
    ("sizes", "slopes"),
    [([3000, 9000], [-1, -1.3]), ([4000] * 4, [-1, -0.8, -1.2, -1]), ([4000] * 3, [-1, 0.8, -1.2])],
)
def test_slopes_are_found_when_the_others_outweigh_the_reference(sizes, slopes):
    # From the published start of +0.5 alone, the first two run off to slopes of +40 and more.
    data, model = draw(sizes, slopes, 1, linear=False, seed=1)
    fit = risk_score.fit(data, **model, engine="fast", winsorize=None)
    assert fit.stats.converged
    assert_allclose(fit.coefficients.xs("(Slope)", level="term")["estimate"], slopes, atol=0.15)
