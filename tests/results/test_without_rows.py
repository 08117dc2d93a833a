"""What results keep when saved without rows, also those from the first release's files."""

from pathlib import Path

import numpy as np
import pytest

import rbridge as rb
from rbridge.methods import registry
from rbridge.methods.registry.lasso import ROUND_KNOTS
from tests.results.leaks import leaks
from tests.support import dataset

RELEASED = Path(__file__).parents[1] / "stored/v1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "aggregates.rbridge"


@pytest.fixture
def both(path):
    def whole_and_reduced(result):
        if isinstance(result, str):
            result = rb.load(RELEASED / f"{result}.rbridge")
        result.save(path, include_rows=False)
        return result, rb.load(path)

    return whole_and_reduced


def test_the_search_finds_values_in_tables_labels_and_logarithms(path):
    fit = rb.load(RELEASED / "PlsSplineFit.rbridge")
    ages = np.array([41.234567, 104.123456])
    notes = ("up to 104.123", "private")
    fit.model_copy(update={"warnings": notes, "spline": np.log(ages), "follow_up": 104.12}).save(
        path
    )
    assert leaks(path, [ages], "private")[-1] == ".warnings: text"
    assert {".follow_up: itself", ".spline: its logarithm", ".warnings: itself"} <= set(
        leaks(path, [ages])
    )


def test_two_part_keeps_its_round_values_and_levels(both):
    whole, reduced = both("TwoPart")
    inner = whole.recycled().iloc[1:-1]
    assert len(inner) and reduced.recycled().equals(inner)
    assert reduced.contrasts(variable="female").equals(whole.contrasts(variable="female"))
    assert len(reduced.plot()) == 4


def test_thresholds_keep_their_slopes_and_line(both):
    whole, reduced = both("ThresholdSearch")
    assert reduced.values == pytest.approx(whole.values, abs=0.5)
    for part, line in reduced.lines.items():
        exact = whole.lines[part]
        assert (
            exact["value"].min() < line["value"].min() < line["value"].max() < exact["value"].max()
        )
        slopes = np.diff(line["effect"]) / np.diff(line["value"])
        assert slopes == pytest.approx(whole.slopes[part].to_numpy())
    assert len(reduced.plot()) == 2


def test_typed_cuts_stay_as_they_are(both):
    whole, reduced = both("ThresholdComparison")
    assert reduced.cuts == whole.cuts and reduced.groups.equals(whole.groups)


def test_risk_score_keeps_its_curves_between_round_ends(both):
    whole, reduced = both("RiskScore")
    x, curve = reduced.curves["x"], whole.curves
    assert curve["x"].min() < x.min() and x.max() < curve["x"].max()
    expected = np.interp(x, curve["x"], curve["estimate"])
    assert reduced.curves["estimate"].to_numpy() == pytest.approx(expected)
    assert len(reduced.plot()) == len(reduced.plot_derivatives()) == 1


def test_a_studys_curves_stay_in_line_between_round_ends(both):
    whole, reduced = both("RiskScoreStudy")
    assert not reduced.curves["x"].isin(whole.curves["x"]).any()
    means = reduced.curve_estimates.mean(axis="columns").to_numpy()
    assert means == pytest.approx(reduced.curves["mean"].to_numpy())


def test_an_unclipped_score_is_not_anchored_at_the_extremes(both):
    whole = rb.load(RELEASED / "RiskScore.rbridge")
    settings = whole.settings.model_copy(update={"winsorize": None})
    clipped, reduced = both(whole)[1], both(whole.model_copy(update={"settings": settings}))[1]
    assert reduced.curves["estimate"].agg(["min", "max"]).tolist() == pytest.approx([0, 100])
    in_log_odds = [
        np.diff(one.curves["estimate"]) / one.stats.points_per_log_odds
        for one in (clipped, reduced)
    ]
    assert in_log_odds[1] == pytest.approx(in_log_odds[0])


def test_pls_spline_keeps_its_baseline_up_to_a_round_time(both):
    whole, reduced = both("PlsSplineFit")
    assert 0.87 * whole.follow_up < reduced.follow_up < whole.follow_up
    expected = np.interp(reduced.baseline.index, whole.baseline.index, whole.baseline)
    assert reduced.baseline.to_numpy() == pytest.approx(expected, rel=0.005)
    assert reduced.importance(0).equals(whole.importance(0)) and reduced.plot_baseline()
    assert np.isnan(reduced.knots).all()


def test_cox_baseline_ends_at_the_round_follow_up(both):
    _, reduced = both("PlsSplineComparison")
    assert reduced.baselines["cox"].last_valid_index() == reduced.follow_up
    assert reduced.plot_baselines()


def test_lasso_says_that_its_knots_were_moved(both):
    whole = rb.load(RELEASED / "RegistryLasso.rbridge")
    coefficients = whole.coefficients.copy()
    coefficients.loc[(slice(None), "ns(age)1"), "estimate"] = 0.5
    _, reduced = both(whole.model_copy(update={"coefficients": coefficients}))
    assert reduced.provenance.approximations == (ROUND_KNOTS,)
    assert reduced.by_sex.loc["ns(age)1"].isna().all()


def test_evaluation_keeps_chosen_limits_and_hides_small_groups(both):
    risk = np.linspace(0.0123, 0.9876, 20)
    _, reduced = both(registry.evaluate(np.arange(20) % 2, risk, b=[0.333, 0.9]))
    assert reduced.emax_curve["b"].tolist() == [0.333, 0.9]
    assert reduced.calibration["risk"].agg(["min", "max"]).tolist() == [0.015, 0.9]
    assert reduced.groups["n"].eq(2).all() and reduced.groups["risk"].isna().all()
    assert len(reduced.plot()) == 3
    assert len(both(registry.evaluate([0, 1] * 10, [0.3] * 20))[1].plot()) == 3


def test_survey_quantiles_are_rounded_and_the_extremes_withheld(both):
    schools = dataset("survey", "apisrs")
    design = rb.survey.Design(schools, weights="pw")
    _, reduced = both(rb.survey.svyquantile("api00", design, [0, 0.1, 1]))
    tenth = round(schools["api00"].quantile(0.1, interpolation="lower"), -1)
    np.testing.assert_array_equal(reduced.coefficients["estimate"], [np.nan, tenth, np.nan])
    _, reduced = both(rb.survey.svyby("api00", "stype", design, "svyquantile", quantiles=1))
    assert reduced.table["estimate"].isna().all()
