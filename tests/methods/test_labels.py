"""Values keep their labels, whatever the index and the order of rows, levels and terms."""

import numpy as np
import pandas as pd
import pytest

from rbridge.methods import imputation, pls_spline, registry, risk_score, two_part
from tests.support import dataset

N = 300
# Neither alphabetical nor in the order of their effects.
EFFECTS = {"m": 0.0, "z": -1.5, "a": 1.5}


@pytest.fixture(scope="module")
def data():
    draws = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "g": pd.Categorical(draws.choice(list(EFFECTS), N), ["m", "unused", "z", "a"]),
            "sex": draws.choice(["women", "men"], N),
            "x": draws.uniform(0, 1, N),
            "noise": draws.uniform(100, 200, N),
        },
        index=draws.integers(0, N // 2, N),
    )
    risk = frame["g"].map(EFFECTS).astype(float).to_numpy() + 3 * frame["x"].to_numpy() - 1.5
    frame["event"] = (risk + draws.logistic(size=N) > 0).astype(float)
    frame["amount"] = frame["event"] * np.exp(risk + draws.normal(0, 0.1, N))
    frame["time"] = draws.exponential(np.exp(-risk))
    frame.iloc[::37, frame.columns.get_loc("x")] = np.nan
    return frame


def reordered(frame):
    """The same rows backwards, with the levels as text."""
    return frame[::-1].astype({"g": str})


def test_two_part_recycles_each_level_as_prediction_does(data):
    model = {"outcome": "amount", "risk_factor": "x", "covariates": ["sex", "noise", "g"]}
    fit, rows = two_part.fit(data, **model, k=4, grid=[0.7, 0.2]), reordered(data.dropna())
    for variable in ("g", "sex", "x"):
        for value, mean in fit.recycled(variable=variable)["mean"].items():
            assert fit.predict(rows.assign(**{variable: value}))["mean"].mean() == pytest.approx(
                mean
            )
    groups = fit.compare_thresholds({"cut": [0.6, 0.3]}, null_draws=19).groups.loc["cut"]
    assert groups.loc["g", "n"].to_dict() == rows["g"].value_counts().to_dict()
    assert groups.loc["g", "positive_effect"].to_dict() == pytest.approx(EFFECTS, abs=0.25)
    assert groups.loc[("x", "<0.3"), "n"] == (rows["x"] < 0.3).sum()


def test_risk_score_coefficients_and_curves_are_those_of_prediction(data):
    model = {"outcome": "event", "components": ["noise", "x"], "covariates": ["g"]}
    fit = risk_score.fit(data, **model, population="sex", reference="women", engine="fast")
    rows = reordered(data)
    pd.testing.assert_series_equal(fit.predict(rows)[::-1], fit.risks["event"])
    pd.testing.assert_series_equal(fit.predict_score(rows)[::-1], fit.score)
    one = data.dropna().head(1)
    for sex in ("men", "women"):
        link = {g: fit.predict(one.assign(sex=sex, g=g), type="link").item() for g in EFFECTS}
        for g in "az":
            assert fit.coefficients.loc[(sex, f"g{g}"), "estimate"] == pytest.approx(
                link[g] - link["m"]
            )
    for name, curve in fit.curves.groupby(level="component"):
        along = pd.concat([one] * len(curve)).assign(**{name: curve["x"].to_numpy()})
        assert np.diff(fit.predict_score(along)) == pytest.approx(np.diff(curve["estimate"]))


def test_auc_matches_weights_by_label(data):
    rows = data.reset_index(drop=True).sample(frac=1, random_state=1)
    model = {"outcome": "event", "predictors": ["x", "g"], "n_folds": 2, "seed": 1}
    by_name = risk_score.cv_auc(rows, **model, weights="noise")
    assert risk_score.cv_auc(rows, **model, weights=rows["noise"].sort_index()) == by_name
    assert by_name.folds.isna().equals(rows["x"].isna())


def test_pls_spline_effects_are_those_of_prediction(data):
    model = {"time": "time", "event": "status", "predictors": ["noise", "g", "x", "sex"]}
    fit = pls_spline.fit(data.assign(status=1), **model, n_components=2, permutations=0, seed=1)
    one = reordered(data.dropna()).head(1).assign(g="m", sex="men", x=0.0, noise=0.0)
    changes = {"ga": {"g": "a"}, "gz": {"g": "z"}, "sexwomen": {"sex": "women"}, "x": {"x": 1.0}}
    for term, change in changes.items():
        step = fit.risk_score(one.assign(**change)) - fit.risk_score(one)
        assert fit.coefficients.loc[term, "per_unit"] == pytest.approx(step.item())
    from_scores = fit.scores @ fit.components["effect"]
    pd.testing.assert_series_equal(
        fit.risk_score(reordered(data))[::-1], from_scores, check_names=False
    )


def cohort_of(rows, columns):
    x = pd.get_dummies(rows["g"].astype(str)).assign(x=rows["x"], noise=rows["noise"])[columns]
    return registry.Cohort.from_matrix(
        x, age=rows["noise"] % 40 + 45, sex=rows["sex"], outcomes={"y": rows["event"]}
    )


def test_registry_models_follow_names_and_people(data):
    rows = data.dropna()
    cohort = cohort_of(rows, ["noise", "z", "x", "a"])
    other = cohort_of(rows[::-1], ["a", "x", "m", "noise", "z"])
    lasso = registry.fit_lasso(cohort, splines=["x", "noise"], n_folds=3, seed=1, n_jobs=1)
    boosting = registry.fit_boosting(cohort, n_trees=30, seed=1, n_jobs=1)
    for model in (lasso, boosting):
        pd.testing.assert_series_equal(model.predict(other)[::-1], model.fitted)
        assert model.strata["n"].to_dict() == rows["sex"].value_counts().to_dict()
    assert (lasso.by_sex.loc["a"] > 0).all() and (lasso.by_sex.loc["z"] < 0).all()
    assert (boosting.importance.loc["x"] > boosting.importance.loc["noise"]).all()


def test_a_frames_columns_are_not_given_each_others_names():
    x, people = pd.DataFrame({"a": [0, 1], "b": [5, 0]}), {"age": [50, 60], "sex": ["f", "m"]}
    with pytest.raises(ValueError, match=r"pass x\[columns\]"):
        registry.Cohort.from_matrix(x, ["b", "a"], **people)
    assert registry.Cohort.from_matrix(x, ["a", "c"], **people).exposure("c").tolist() == [5, 0]


INDEXES = {
    "shuffled": lambda air: air,
    "range": lambda air: air.set_axis(pd.RangeIndex(1000, 1000 - 2 * len(air), -2, name="row")),
    "duplicated": lambda air: air.set_axis(air["Day"].map("day {}".format).rename(None)),
    "levels": lambda air: air.set_index(["Month", "Day"]),
}


@pytest.mark.parametrize("indexed", INDEXES.values(), ids=INDEXES)
def test_imputations_keep_the_index_that_parquet_stores(tmp_path, indexed):
    air = indexed(dataset("datasets", "airquality").sort_values("Temp"))
    air = air.assign(windy=air["Wind"] > 10)
    air.to_parquet(path := tmp_path / "air.parquet", row_group_size=40)
    model = {"target": "Ozone", "predictors": ["Temp"], "by": "windy", "n_impute": 1, "n_jobs": 1}
    result = imputation.impute(path, **model, exclude=air["Temp"] < 0, seed=1)
    completed = result.completed(0)
    pd.testing.assert_frame_equal(completed, imputation.impute(air, **model, seed=1).completed(0))
    filled = completed.loc[result.status == "imputed", "Ozone"]
    assert len(filled) == 37 and filled.index.equals(air.index[air["Ozone"].isna()])
    assert filled.equals(result.imputed[0])
    part = result.completed(0, columns=["Wind"], group=True)
    pd.testing.assert_frame_equal(part, completed.loc[air["windy"], ["Wind", "Ozone"]])
    result.write_parquet(tmp_path / "completed.parquet", 0)
    assert pd.read_parquet(tmp_path / "completed.parquet")["Ozone"].equals(completed["Ozone"])
    air.set_axis(np.arange(len(air)) ** 2).to_parquet(path)
    with pytest.raises(ValueError, match="has changed"):
        result.completed(0)


def test_a_stored_index_level_serves_as_a_column(tmp_path):
    air = dataset("datasets", "airquality")
    air.set_index(["Month", "Day"]).to_parquet(path := tmp_path / "air.parquet")
    model = {
        "target": "Ozone",
        "predictors": ["Temp"],
        "cluster": "Month",
        "n_impute": 1,
        "seed": 1,
    }
    from_file, from_frame = (imputation.impute(one, **model, n_jobs=1) for one in (path, air))
    assert from_file.imputed[0].tolist() == from_frame.imputed[0].tolist()
