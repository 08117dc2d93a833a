"""Data as users have it, and wrong input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import rbridge as rb
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset

GAUSSIAN = {"distribution": "gaussian"}
MEDIAN = {"name": "quantile", "alpha": 0.5}


def test_other_types_give_the_same_bits():
    clean = dataset("survival", "veteran").astype({"celltype": str})
    clean = clean.assign(y=(clean.pop("time") > 80).astype(int), prior=clean["prior"] // 10)
    wanted = rb.gbm.gbm("y ~ .", clean, seed=1).predict(clean)
    for data in (
        clean.convert_dtypes().set_axis([0] * len(clean)),
        clean.astype({"y": bool, "prior": "boolean"}),
        pl.from_pandas(clean.assign(y=clean["y"].map({0: "no", 1: "Yes"}))),
    ):
        assert_same_bits(rb.gbm.gbm("y ~ .", data, seed=1).predict(data), wanted)
        assert_same_bits(rb.gbm.gbm_fit(data, "y", shrinkage=0.1, seed=1).predict(data), wanted)


def test_missing_predictors_stay_and_missing_outcomes_go():
    air = dataset("datasets", "airquality")
    air.loc[::2, "Wind"], air.loc[1::2, "Temp"] = np.nan, np.nan
    by_formula = rb.gbm.gbm("Ozone ~ .", air, seed=1)
    by_frame = rb.gbm.gbm_fit(air, "Ozone", **GAUSSIAN, shrinkage=0.1, seed=1)
    assert by_frame.fitted_values.equals(by_formula.fitted_values)
    assert by_frame.stats.n_dropped == by_formula.stats.n_dropped == 37
    assert by_frame.fitted_values.isna().equals(air["Ozone"].isna())
    assert by_frame.predict(air).notna().all()


def test_dropped_rows_move_no_test_row_into_training():
    air = dataset("datasets", "airquality")
    fit = rb.gbm.gbm_fit(air, "Ozone", **GAUSSIAN, n_train=100, seed=1)
    alone = rb.gbm.gbm_fit(air[:100], "Ozone", **GAUSSIAN, seed=1)
    assert fit.stats.n_train == air["Ozone"][:100].count()
    assert_same_bits(fit.losses["train"], alone.losses["train"])


def test_hostile_names_and_levels(tmp_path):
    data = dataset("survival", "gbsg").iloc[:, 1:7].set_axis(HOSTILE_NAMES, axis=1)
    data["$kind"], data["same one"] = np.resize(HOSTILE_NAMES, len(data)), 1
    data["y"] = np.where(dataset("survival", "gbsg")["status"], HOSTILE_NAMES[2], HOSTILE_NAMES[0])
    options = {"n_trees": 10, "var_monotone": {HOSTILE_NAMES[2]: 1}, "seed": 1}
    with pytest.warns(rb.RWarning, match="same one has no variation"):
        by_formula = rb.gbm.gbm("y ~ .", data, cv_folds=2, **options)
    for fit in (by_formula, rb.gbm.gbm_fit(data, "y", **options)):
        assert set(fit.importance.index) == set(data.columns) - {"y"}
        assert fit.predict(data).notna().all()
        assert set(fit.partial_dependence("$kind").index) == set(HOSTILE_NAMES)
    fit.plot_partial_dependence(["$kind", HOSTILE_NAMES[4]]).figure.savefig(
        tmp_path / "partial.png"
    )
    fit.plot_importance().figure.savefig(tmp_path / "importance.png")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (
            "grade ~ age",
            {"distribution": "bernoulli"},
            "'grade' of a bernoulli model must be binary",
        ),
        ("I(meno + 1) ~ age", {"cv_folds": 3}, "must be binary"),
        ("Surv(rfstime - 100, status) ~ age", {}, "negative time"),
        ("Surv(rfstime, status) ~ age", GAUSSIAN, "coxph"),
        ("Surv(rfstime, status) ~ age", {"offset": "size"}, "with an offset"),
        ("log(age) ~ size", {"distribution": "poisson"}, "must be counts"),
        ("factor(grade) ~ size", GAUSSIAN, "must be numbers"),
        ("factor(grade) ~ age + size", {"offset": "size"}, "multinomial model with an offset"),
        ("status ~ age", {"distribution": "huberized", "offset": "meno"}, "with an offset"),
        ("age ~ size", {"distribution": MEDIAN, "weights": "grade"}, "quantile with weights"),
        ("age ~ size", {"distribution": {"name": "tdist", "df": "3"}}, "df must be positive"),
        ("age ~ size", {"cv_folds": 2, "class_stratify_cv": True}, "bernoulli or multinomial"),
        ("status ~ age", {"class_stratify_cv": True}, "needs cv_folds"),
        ("status ~ factor(grade)", {"var_monotone": [1]}, "ordered categorical"),
        ("status ~ as.Date(age)", {}, "plain column"),
        ("status ~ age", {"weights": np.zeros(686)}, "not all zero"),
        ("status ~ age", {"n_trees": 1, "cv_folds": 2}, "n_trees of 2 or more"),
        ("status ~ 1", {}, "at least one predictor"),
        ("status ~ agee", {}, "nearest is 'age'"),
        ("status ~ age", {"weights": [1, 2]}, "weights has 2 values"),
        ("status ~ age", {"data": pd.DataFrame({"status": [], "age": []})}, "no rows"),
        ("status ~ age", {"n_minobsinnode": 200}, "too few rows"),
        ("status ~ age", {"n_trees": 0}, "n_trees must be a whole number"),
        ("status ~ age", {"bag_fraction": 1.5}, "bag_fraction"),
        ("status ~ age", {"shrinkage": -1}, "shrinkage"),
        ("status ~ age", {"var_monotone": [1, 1]}, "2 values for 1"),
        ("status ~ age", {"var_monotone": {"agee": 1}}, "nearest is 'age'"),
        ("status ~ age", {"distribution": "binomial"}, "'bernoulli'"),
        ("status ~ age", {"distribution": "quantile"}, "'alpha'"),
        ("status ~ age", {"distribution": {"name": "tdist", "dof": 3}}, "no setting 'dof'"),
        ("status ~ age", {"ntrees": 5}, "ntrees"),
        ("status ~ age", {"r_args": {"n.tree": 5}}, "nearest is 'n.trees'"),
    ],
)
def test_wrong_input_names_its_cause(formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rb.gbm.gbm(formula, **{"data": dataset("survival", "gbsg"), **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "grade"}, "must be binary"),
        ({"y": [0, 1]}, "y has 2 values"),
        ({"y": ["rfstime", "status"]}, "coxph"),
        ({"n_train": 700}, "from 1 to 686"),
        ({"x": np.ones((0, 2))}, "no rows"),
        ({"x": np.full((686, 2), np.nan), "y": np.arange(686) % 2}, "'X1' has only missing"),
        ({"x": sparse.csc_array((10**6, 10**6)), "y": np.arange(10**6) % 2}, "no sparse algorithm"),
    ],
)
def test_wrong_input_without_a_formula(options, message):
    with pytest.raises(ValueError, match=message):
        rb.gbm.gbm_fit(**{"x": dataset("survival", "gbsg"), "y": "status", **options})
