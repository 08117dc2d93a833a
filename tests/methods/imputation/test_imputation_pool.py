import math

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.methods import imputation
from tests.support import dataset, reference


def tables(estimates, std_errors):
    pairs = zip(estimates, std_errors, strict=True)
    return [pd.DataFrame({"estimate": [e], "std_error": [s]}, ["x"]) for e, s in pairs]


@pytest.fixture(scope="module")
def mitools():
    return reference("imputation_pool")


@pytest.fixture(scope="module")
def fits():
    data = dataset("survey", "apistrat")
    rows = np.arange(1, len(data) + 1)
    copies = [data.assign(api00=data["api00"] + 40 * (rows * k % 7 - k)) for k in range(1, 6)]
    designs = [rb.survey.Design(copy, strata="stype", weights="pw") for copy in copies]
    return {
        "lm": [rb.stats.lm("api00 ~ ell + meals", copy) for copy in copies],
        "mean": [rb.survey.svymean("~api00", design) for design in designs],
        "glm": [rb.survey.svyglm("api00 ~ ell + meals", design) for design in designs],
    }


@pytest.mark.parametrize("analysis", ["lm", "mean", "glm"])
def test_equals_mitools_at_infinite_degrees_of_freedom(fits, mitools, analysis):
    pooled = imputation.pool(fits[analysis], df_complete=math.inf)
    ours, expected = pooled.coefficients.join(pooled.variance), mitools[analysis]
    pd.testing.assert_frame_equal(ours[expected.columns], expected, rtol=1e-12, atol=0)


def test_degrees_of_freedom_come_from_the_design_or_the_residuals(fits, mitools):
    pooled = imputation.pool(
        dict(zip(fits, each, strict=True)) for each in zip(*fits.values(), strict=True)
    )
    df = pooled.variance["df_complete"]
    assert set(df["mean"]) == set(df["glm"]) == {mitools["df_design"]} == {197}
    assert set(df["lm"]) == {200 - 3}
    assert (pooled.variance["df"] < df).all()
    clustered = rb.survey.Design(dataset("survey", "apiclus1"), ids="dnum", weights="pw")
    model = rb.survey.svyglm("api00 ~ ell + meals", clustered)
    assert set(imputation.pool([model, model]).variance["df_complete"]) == {15 - 1}


def test_a_worked_barnard_rubin_case():
    # W = 4, B = 1, T = 4 + 4/3 = 16/3, lambda = 1/4. Rubin's df = 2 / lambda^2 = 32, and
    # df_observed = (16/18) 15 (3/4) = 10, so that df = 1 / (1/32 + 1/10) = 160/21.
    pooled = imputation.pool(tables([1, 2, 3], [2, 2, 2]), df_complete=15)
    missing_information = (1 / 3 + 2 / (160 / 21 + 3)) / (1 / 3 + 1)
    expected = [4, 1, 16 / 3, 3 / 16, missing_information, 160 / 21, 15]
    np.testing.assert_allclose(pooled.variance.loc["x"], expected, rtol=1e-14)
    from scipy import stats

    t = stats.t(160 / 21, 2, math.sqrt(16 / 3))
    row = pooled.coefficients.loc["x"]
    np.testing.assert_allclose(row[["conf_low", "conf_high"]], t.interval(0.95), rtol=1e-9)
    assert row["p_value"] == pytest.approx(2 * t.cdf(0), rel=1e-9)
    ratios = pooled.odds_ratios({"x": 0.5}).loc["x"]
    np.testing.assert_allclose(ratios, np.exp([1, *np.divide(t.interval(0.95), 2)]), rtol=1e-9)


def test_identical_and_aliased_estimates_pool_without_error():
    same = imputation.pool(tables([1, 1], [2, 2]))
    assert same.variance.loc["x", ["total", "df", "missing_information"]].tolist() == [4, np.inf, 0]
    assert imputation.pool(tables([0, 0], [0, 0])).coefficients.loc["x", "conf_high"] == 0
    assert imputation.pool(tables([1, np.nan], [1, np.nan])).coefficients.isna().all(axis=None)


def test_terms_are_matched_by_name():
    table = pd.DataFrame({"estimate": [1.0, 9], "std_error": 1.0}, ["a", "b"])
    assert imputation.pool([table, table[::-1]]).coefficients["estimate"].tolist() == [1, 9]
    with pytest.raises(ValueError, match="term 'b' is in only one"):
        imputation.pool([table, table[:1]])
    with pytest.raises(ValueError, match="at least two"):
        imputation.pool([table])
    with pytest.raises(TypeError, match="cannot be pooled"):
        imputation.pool([1, 2])


def test_analyse_sets_the_pooled_result_beside_the_complete_cases():
    air = dataset("datasets", "airquality")
    imputed = imputation.impute(air, target="Ozone", predictors=["Wind", "Temp"], seed=1, n_jobs=1)

    def analysis(frame):
        return rb.stats.lm("Ozone ~ Wind", frame)

    both = imputation.analyse(imputed, analysis)
    assert both.pooled == imputation.pool(map(analysis, imputed))
    assert both.table["complete_case"].equals(analysis(air).coefficients["estimate"])
    assert both.odds_ratios({"Wind": 0.1}).shape == (1, 6)
