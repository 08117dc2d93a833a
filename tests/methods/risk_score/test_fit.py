"""Input as users have it, predictions, curves, and the bootstrap's bookkeeping."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.errors import TaskError
from rbridge.methods import risk_score
from rbridge.methods.risk_score import demo
from tests.support import HOSTILE_NAMES, assert_same_bits

MODEL = {
    "outcome": "event",
    "components": ["MVPA", "ASTP"],
    "covariates": ["Age", "Smoker"],
    "population": "Gender",
    "reference": "Male",
    "engine": "fast",
}


def fit_with(data, **changes):
    return risk_score.fit(data, **MODEL | changes)


@pytest.fixture(scope="module")
def data():
    return risk_score.simulate(n_per_population=400, seed=1)


@pytest.fixture(scope="module")
def fit(data):
    return fit_with(data, bootstrap=40, seed=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.convert_dtypes(),
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.astype({"event": bool, "Smoker": "boolean", "Gender": str}),
        lambda data: data.astype({"event": "category", "Smoker": "category"}),
        lambda data: data.assign(Smoker=data["Smoker"].map({0: "never", 1: "Now"})),
        lambda data: data.set_axis(["same"] * len(data)).assign(unused=object()),
        lambda data: data.set_index(["Gender", "Smoker"], drop=False),
        pl.from_pandas,
    ],
)
def test_other_forms_of_the_data_give_the_same_bits(data, fit, change):
    changed = change(data)
    again = fit_with(changed)
    assert_same_bits(again.coefficients["estimate"], fit.coefficients["estimate"])
    assert_same_bits(again.score, fit.score)
    assert_allclose(again.predict(changed), fit.risks["event"])
    comparison = risk_score.compare_populations(again, n_folds=2, seed=1)
    assert comparison.table["n_parameters"].tolist() == [29, 50]
    if isinstance(changed, pd.DataFrame):
        assert again.score.index.equals(changed.index)


def test_hostile_names_and_levels_stay_text(data, fit):
    names = dict(
        zip(["event", "Age", "Smoker", "MVPA", "ASTP", "Gender"], HOSTILE_NAMES, strict=True)
    )
    sexes = {"Male": HOSTILE_NAMES[2], "Female": HOSTILE_NAMES[3]}
    odd = data.assign(
        Gender=data["Gender"].map(sexes), Smoker=data["Smoker"].map({0: "a", 1: "z'`$"})
    )
    odd = odd.rename(columns=names)
    again = fit_with(
        odd,
        outcome=names["event"],
        components=[names["MVPA"], names["ASTP"]],
        covariates=[names["Age"], names["Smoker"]],
        population=names["Gender"],
        reference=sexes["Male"],
    )
    assert_same_bits(again.coefficients["estimate"], fit.coefficients["estimate"])
    assert again.coefficients.index[-1] == (sexes["Female"], names["Smoker"] + "z'`$")
    assert_allclose(again.predict(odd), fit.risks["event"])
    assert "<script" not in again._repr_html_()
    again.plot()[0].figure.canvas.draw()
    assert (
        0.7 < again.cross_validate(odd, baseline=[names["Smoker"]], n_folds=2, seed=1).stats.auc < 1
    )


def test_rows_with_missing_values_are_counted_and_stay_in_place(data):
    holed = data.convert_dtypes()
    for row, column in enumerate(["event", "MVPA", "Age", "Gender"]):
        holed.loc[row, column] = None
    fit, clean = fit_with(holed), fit_with(data[4:])
    assert (fit.stats.n_obs, fit.stats.n_dropped) == (796, 4)
    assert fit.score[:4].isna().all()
    assert_same_bits(fit.score[4:], clean.score)
    assert fit.predict(holed[:5]).isna().tolist() == [False, True, True, True, False]
    assert fit.predict_score(holed[:3]).isna().tolist() == [False, True, False]
    assert fit.predict(holed[1:2]).isna().all()
    assert fit.hosmer_lemeshow().groups["n"].sum() == 796


@pytest.mark.parametrize("method", [{}, {"engine": "gamm"}])
def test_units_change_only_their_own_coefficient(data, fit, method):
    again = fit_with(data.assign(Age=data["Age"] * 3e9 + 1e12, MVPA=data["MVPA"] / 1e6), **method)
    assert_allclose(again.score, fit.score, atol=1e-3)
    age = ("Male", "Age"), "estimate"
    assert again.coefficients.loc[age] * 3e9 == pytest.approx(fit.coefficients.loc[age], rel=1e-5)


@pytest.mark.parametrize(
    ("columns", "arguments", "error", "message"),
    [
        ({}, {"components": ["MVPa"]}, ValueError, "nearest is 'MVPA'"),
        ({}, {"components": []}, ValueError, "at least one outcome and one component"),
        ({}, {"covariates": ["MVPA"]}, ValueError, "'MVPA' is named twice"),
        ({}, {"reference": "male"}, ValueError, "reference='male'.*'Male', 'Female'"),
        ({}, {"population": None}, ValueError, "reference names a level"),
        ({}, {"population": "true_risk", "reference": None}, ValueError, "800 populations"),
        ({}, {"engine": "quick"}, ValueError, "engine must be one of"),
        ({}, {"method": "bayes"}, ValueError, "apply only to method='profile'"),
        ({}, {"mcmc": risk_score.RiskScoreMcmc()}, ValueError, "only to method='bayes'"),
        ({}, {"bootstrap": True}, ValueError, "bootstrap must be a whole number"),
        ({}, {"winsorize": (5, 95)}, ValueError, "winsorize must be"),
        ({}, {"components": ["Smoker"], "covariates": []}, ValueError, "'Smoker' has 2 distinct"),
        ({"MVPA": 1.0}, {}, ValueError, "'MVPA' has 1 distinct"),
        ({"MVPA": "high"}, {}, TypeError, "'MVPA' is of kind 'text'"),
        ({"MVPA": np.inf}, {}, ValueError, "'MVPA' holds an infinite"),
        ({"Age": np.nan}, {}, ValueError, "'Age' is missing in 800 of 800"),
        ({"Age": pd.Timestamp("2020")}, {}, TypeError, "'Age' is of kind 'time'"),
        ({"Age": lambda d: "id " + d.index.astype(str)}, {}, ValueError, "'Age' has 800 levels"),
        ({"ASTP": lambda d: 2 * d["MVPA"]}, {}, ValueError, "'ASTP' is a linear function"),
        ({"event": lambda d: d["event"] + 1}, {}, ValueError, "must be binary.*holds 2"),
        (
            {"event": lambda d: d["event"].map({0: "well", 1: "ill"})},
            {},
            ValueError,
            "must be binary",
        ),
        (
            {"event": lambda d: d["event"] * (d["Gender"] == "Male")},
            {},
            ValueError,
            "0 for.*'Female'",
        ),
        ({"Gender": ["Male", "male"] * 400}, {}, ValueError, "differ only in case"),
    ],
)
def test_bad_input_is_refused_by_name(data, columns, arguments, error, message):
    with pytest.raises(error, match=message):
        fit_with(data.assign(**columns), **arguments)


def test_new_data_is_clipped_and_scaled_like_the_old(data, fit):
    assert_allclose(fit.predict_score(data[["MVPA", "ASTP"]][3:4]), fit.score[3:4])
    ends = fit.curves.groupby("component").last()
    far = pd.DataFrame({"MVPA": [1e6], "ASTP": [np.inf]}, index=["far"])
    assert fit.predict_score(far)["far"] == pytest.approx(ends["estimate"].sum())
    assert fit.score.between(0, 100).all()
    men = data[data["Gender"] == "Male"].assign(Age=0.6, Smoker=0)
    log_odds = fit.predict(men, type="link")
    assert np.polyfit(log_odds, fit.predict_score(men), 1)[0] == pytest.approx(
        -fit.stats.points_per_log_odds
    )
    with pytest.raises(ValueError, match="population 'Other'"):
        fit.predict(data.assign(Gender="Other"))


def test_without_clipping_curves_go_on_in_a_straight_line(data):
    fit = fit_with(data, winsorize=None)
    top = data["MVPA"].max()
    score = fit.predict_score(pd.DataFrame({"MVPA": top * np.array([1, 2, 3, 4]), "ASTP": 0.3}))
    assert score[3] - score[2] == pytest.approx(score[2] - score[1])
    assert score[1] - score[0] == pytest.approx(score[2] - score[1], rel=0.01)


def test_a_level_that_one_population_lacks_is_aliased_there(data):
    pregnant = np.where((data["Gender"] == "Female") & (data.index % 5 == 0), "yes", "no")
    levels = pd.Categorical(pregnant, ["no", "yes", "unused"])
    fit = fit_with(data.assign(pregnant=levels), covariates=["pregnant", "Age"])
    assert fit.coefficients["estimate"].isna().pipe(lambda gone: list(gone[gone].index)) == [
        ("Male", "pregnantyes")
    ]
    assert fit.stats.n_parameters == 28
    with pytest.warns(rb.RWarning, match="could not estimate"):
        risks = fit.predict(data.iloc[[0, 0, -1]].assign(pregnant=["no", "yes", "yes"]))
    assert risks.isna().tolist() == [False, True, False]
    with pytest.raises(ValueError, match="'unused', which the model never saw"):
        fit.predict(data.assign(pregnant="unused"))


def test_not_converging_is_reported(data):
    with pytest.warns(rb.RWarning, match="did not converge in 2 iterations"):
        fit = fit_with(data, max_iterations=2)
    assert not fit.stats.converged and "did not converge" in str(fit)
    separated = data.assign(Smoker=data["Smoker"] * data["event"])
    for engine in ("fast", "gamm"):
        with pytest.warns(rb.RWarning, match="has no events, or only events"):
            fit = fit_with(separated[:300], engine=engine)
        assert not fit.stats.converged


def test_a_reference_without_signal_is_reported(data):
    men = data["Gender"] == "Male"
    noise = data.assign(event=data["event"].where(~men, data.index % 2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rb.RWarning)
        assert "Choose another reference" in str(fit_with(noise))


def test_derivatives_are_those_of_the_curves_and_bands_nest(fit):
    for component in ("MVPA", "ASTP"):
        curve, slope = fit.curves.loc[component], fit.derivatives.loc[component, "estimate"]
        numeric = np.gradient(curve["estimate"], curve["x"], edge_order=2)
        assert_allclose(slope, numeric, atol=0.01 * slope.abs().max())
    for table in (fit.curves, fit.derivatives):
        limits = table[["simultaneous_low", "conf_low", "conf_high", "simultaneous_high"]]
        assert (np.diff(limits) >= 0).all()
        assert (limits["simultaneous_low"] < limits["conf_low"]).mean() > 0.9
    assert fit.curves.groupby("component")["estimate"].max().sum() == pytest.approx(100, abs=0.1)
    assert set(fit.significant_ranges().loc[["ASTP"], "direction"]) == {"falling"}
    assert len(fit.plot_derivatives(band="simultaneous")) == 2


def test_ranges_need_replicates(data):
    with pytest.raises(ValueError, match="bootstrap=300"):
        fit_with(data).significant_ranges()


def test_a_seed_gives_the_same_bits_however_replicates_run(data, fit, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        for where in ({"n_jobs": 1}, {"executor": executor}, *[{"checkpoint": tmp_path}] * 2):
            again = fit_with(data, bootstrap=4, seed=1, **where)
            assert_same_bits(again.replicates, fit.replicates[:4])
    drawn = fit_with(data, bootstrap=2)
    assert fit_with(data, bootstrap=2, seed=drawn.provenance.seed) == drawn


def test_failed_replicates_are_shown_and_too_many_are_an_error(data):
    women = data[data["Gender"] == "Female"].groupby("event")

    def with_events(n):
        few = [women.get_group(0)[:60], women.get_group(1)[:n]]
        return pd.concat([data[data["Gender"] == "Male"], *few])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rb.RWarning)
        fit = fit_with(with_events(3), covariates=[], bootstrap=40, seed=1, max_iterations=20)
        with pytest.raises(TaskError, match="no events"):
            fit_with(with_events(1), covariates=[], bootstrap=20, seed=1, max_iterations=20)
    failed = fit.replicates.index[fit.replicates.isna().all(axis="columns")]
    assert list(failed) == list(fit.failures) != []
    assert f"{len(failed)} of 40 failed" in str(fit)


def test_a_loaded_fit_predicts(data, fit, tmp_path):
    fit.save(tmp_path / "fit.rbridge")
    assert_same_bits(
        rb.load(tmp_path / "fit.rbridge", trusted=True).predict(data), fit.predict(data)
    )
    fit.save(tmp_path / "fit.rbridge", include_rows=False)
    assert len(rb.load(tmp_path / "fit.rbridge").plot()) == 2


def test_demo(tmp_path, capsys):
    assert demo.run(tmp_path / "demo.png").provenance.departures == ()
    assert "1,575 people" in capsys.readouterr().out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
