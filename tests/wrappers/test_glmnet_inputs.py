"""Data as users have it, and wrong input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import rbridge as rb
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset


@pytest.fixture
def cars():
    return dataset("datasets", "mtcars")


@pytest.fixture(scope="module")
def plain():
    return rb.glmnet.glmnet(dataset("datasets", "mtcars"), "mpg")


@pytest.fixture(scope="module")
def by_species():
    return rb.glmnet.glmnet(dataset("datasets", "iris"), "Sepal.Length")


@pytest.mark.parametrize(
    "change",
    [
        lambda cars: cars.convert_dtypes(),
        lambda cars: cars.convert_dtypes(dtype_backend="pyarrow"),
        lambda cars: cars.astype({"am": bool, "vs": "boolean", "hp": object, "cyl": "uint8"}),
        lambda cars: cars.set_axis(["same"] * 32),
        lambda cars: cars.set_axis(pd.MultiIndex.from_product([range(8), list("abcd")])),
        pl.from_pandas,
    ],
)
def test_other_types_give_the_same_bits(change, cars, plain):
    fit = rb.glmnet.glmnet(change(cars), "mpg")
    assert fit.coefficient_path.equals(plain.coefficient_path)
    assert_same_bits(fit.predict(change(cars), 1), plain.predict(cars, 1))


def test_arrays_go_by_position_and_series_by_label(cars, plain):
    x, y = cars.drop(columns="mpg"), cars["mpg"]
    for fit in (
        rb.glmnet.glmnet(x, y[::-1]),
        rb.glmnet.glmnet(x.to_numpy(), y.tolist(), var_names=x.columns),
        rb.glmnet.glmnet(np.ascontiguousarray(x), y.to_numpy()[:, None], var_names=x.columns),
    ):
        assert fit.coefficient_path.equals(plain.coefficient_path)
    assert_same_bits(plain.predict(x.to_numpy(), 1), plain.predict(x, 1))
    with pytest.raises(ValueError, match="3 columns, but the model has 10"):
        plain.predict(x.to_numpy()[:, :3], 1)


def test_sparse_input_stays_sparse_and_untouched(cars, plain):
    x, y = cars.drop(columns="mpg"), cars["mpg"]
    tidy = sparse.csc_array(x.to_numpy())
    # Each entry twice at half its size, which dgCMatrix would reject.
    messy = sparse.csc_array((tidy.data.repeat(2) / 2, tidy.indices.repeat(2), tidy.indptr * 2))
    fit = rb.glmnet.glmnet(messy, y, var_names=x.columns)
    assert messy.nnz == 2 * tidy.nnz
    for same in (x.astype(pd.SparseDtype(float, 0)), tidy.tocoo()):
        assert_same_bits(rb.glmnet.glmnet(same, y).coefficient_path, fit.coefficient_path)
    assert_same_bits(rb.glmnet.glmnet(x, y, sparse=True).coefficient_path, fit.coefficient_path)
    np.testing.assert_allclose(fit.coef(1), plain.coef(1), atol=1e-9)


def test_prediction_codes_levels_as_the_fit_did(by_species):
    iris = dataset("datasets", "iris")
    wanted = by_species.predict(iris, 0.001)[[149, 60]]
    some = iris.loc[[149, 60], ::-1].assign(other=[{}, {}])
    backwards = pd.CategoricalDtype(["virginica", "unused", "versicolor"])
    for dtype in (str, backwards):
        assert by_species.predict(some.astype({"Species": dtype}), 0.001).equals(wanted)
    with pytest.raises(ValueError, match="'Species' holds the level 'rose'"):
        by_species.predict(some.assign(Species="rose"), 0.001)
    with pytest.raises(ValueError, match="no column 'Petal.Width'"):
        by_species.predict(some.drop(columns="Petal.Width"), 0.001)
    with pytest.raises(TypeError, match="'Petal.Width' must be numbers"):
        by_species.predict(some.assign(**{"Petal.Width": "wide"}), 0.001)


def test_a_category_without_rows_counts_as_unseen():
    iris = dataset("datasets", "iris")
    with pytest.raises(ValueError, match="level 'virginica'"):
        rb.glmnet.glmnet(iris[:100], "Sepal.Length").predict(iris, 0.01)


def test_text_levels_are_in_rs_order(cars):
    cars["arm"] = np.where(cars.pop("am"), "Treated", "control")
    outcome = np.where(cars.pop("vs"), "Yes", "no")
    fit = rb.glmnet.glmnet(cars[["wt", "arm"]], outcome, family="binomial", coding="treatment")
    assert list(fit.coef(0.1).index) == ["(Intercept)", "wt", "armTreated"]
    assert fit.class_labels == ("no", "Yes")
    assert "event = Yes" in repr(fit)


def test_a_glm_family_takes_labels(cars):
    options = {"family": "binomial(link='probit')", "lambda_": 0.1}
    labelled = cars.assign(am=np.where(cars["am"], "manual", "automatic"))
    fit, wanted = (rb.glmnet.glmnet(x, "am", **options) for x in (labelled, cars))
    assert "event = manual" in repr(fit)
    assert fit.assess(labelled, "am").equals(wanted.assess(cars, "am"))


def test_text_from_polars():
    iris = dataset("datasets", "iris").astype({"Species": str})
    for y, family in {"Species": "multinomial", "Petal.Width": "gaussian"}.items():
        ours, theirs = (
            rb.glmnet.cv_glmnet(x, y, family=family, nlambda=5, nfolds=3, seed=1)
            for x in (iris, pl.from_pandas(iris))
        )
        assert ours.coefficients.equals(theirs.coefficients)
        assert ours.assess(iris, y).equals(theirs.assess(pl.from_pandas(iris), y))


def test_a_columns_penalty_covers_its_levels():
    iris = dataset("datasets", "iris")
    by_name, by_column, by_term = (
        rb.glmnet.glmnet(iris, "Sepal.Length", penalty_factor=factor).coefficient_path
        for factor in ({"Species": 0.1}, [1, 1, 1, 0.1], [1, 1, 1, 0.1, 0.1, 0.1])
    )
    assert by_name.equals(by_term) and by_column.equals(by_term)


def test_rows_with_missing_values_are_dropped_and_counted():
    air = dataset("datasets", "airquality").astype({"Month": "category"})
    air.loc[0, "Month"] = None
    fit = rb.glmnet.cv_glmnet(air, "Ozone", nfolds=3, seed=1)
    assert fit.cv.equals(rb.glmnet.cv_glmnet(air.dropna(), "Ozone", nfolds=3, seed=1).cv)
    assert (fit.stats.n_obs, fit.stats.n_dropped) == (110, 43)
    assert fit.foldid.isna().equals(air.isna().any(axis=1))
    assert fit.predict(air).isna().equals(air.drop(columns="Ozone").isna().any(axis=1))
    assert fit.predict(air[:1]).isna().all()
    assert fit.predict(air[1:2]).equals(fit.predict(air)[1:2])


def test_offset_column_is_read_again(cars):
    fit = rb.glmnet.glmnet(cars, "carb", family="poisson", offset="wt")
    assert "wt" not in fit.coef(0.1).index
    np.testing.assert_allclose(
        fit.predict(cars, 0.1) - fit.predict(cars, 0.1, offset=0), cars["wt"]
    )
    with pytest.raises(ValueError, match="pass offset="):
        rb.glmnet.glmnet(cars, "carb", offset=cars["wt"]).predict(cars, 0.1)


def test_terms_named_alike_stay_apart(cars):
    plain = cars[["mpg", "wt", "hp"]].assign(a=np.where(cars["am"], "b", "c"))
    alike = plain.rename(columns={"wt": "ab", "hp": "(Intercept)"})
    fit = rb.glmnet.glmnet(alike, "mpg", penalty_factor={"ab": 0, "ab.1": 0.1})
    wanted = rb.glmnet.glmnet(plain, "mpg", penalty_factor={"wt": 0, "ab": 0.1})
    assert list(fit.coef(0.1).index) == ["(Intercept)", "ab", "(Intercept).1", "ab.1", "ac"]
    assert_same_bits(fit.coef(0.1), wanted.coef(0.1))
    assert_same_bits(fit.predict(alike.iloc[:, ::-1], 0.1), wanted.predict(plain, 0.1))


def test_coefficients_by_label_give_the_predictions():
    iris = dataset("datasets", "iris").sample(frac=1, random_state=1).iloc[:, ::-1]
    iris["Species"] = iris["Species"].cat.reorder_categories(["virginica", "setosa", "versicolor"])
    y = np.array(["b", "C", "a"])[pd.qcut(iris.pop("Sepal.Length"), 3, labels=False)]
    fit = rb.glmnet.glmnet(iris, y, family="multinomial", lambda_=0.01)
    x = pd.get_dummies(iris, prefix_sep="", dtype=float).assign(**{"(Intercept)": 1})
    by_label = x @ fit.coef().unstack("response")
    np.testing.assert_allclose(fit.predict(iris)[by_label.columns], by_label, atol=1e-12)
    assert list(fit.predict(iris, type="class")) == list(by_label.idxmax(axis=1))


def test_columns_named_after_responses_go_by_name(cars):
    x, y = cars[["wt", "hp", "drat"]], cars[["mpg", "qsec"]]
    offset = pd.DataFrame({"qsec": cars["gear"], "mpg": -cars["carb"]})
    options = {"family": "mgaussian", "lambda_": 0.1}
    fit = rb.glmnet.glmnet(x, y, offset=offset, **options)
    wanted = rb.glmnet.glmnet(x, y - offset[y.columns], **options).predict(x) + offset[y.columns]
    np.testing.assert_allclose(fit.predict(x, offset=offset), wanted)
    error = ((y - wanted) ** 2).sum(axis=1).mean()
    assert fit.assess(x, y.iloc[:, ::-1], offset=offset)["mse"] == pytest.approx(error)
    by_class = pd.DataFrame({5: cars["carb"], 4: 0, 3: 0})
    with pytest.raises(ValueError, match=r"Order them as \['3', '4', '5'\]"):
        rb.glmnet.glmnet(x, cars["gear"], family="multinomial", offset=by_class, lambda_=0.1)


def test_sparse_false_makes_a_sparse_matrix_dense(cars, plain):
    x = sparse.csc_array(cars.drop(columns="mpg").to_numpy())
    fit = rb.glmnet.glmnet(x, cars["mpg"], sparse=False)
    assert_same_bits(fit.coefficient_path, plain.coefficient_path)


def test_hostile_names_and_levels(cars, tmp_path):
    data = cars.iloc[:, 1:7].set_axis(HOSTILE_NAMES, axis=1)
    data["$kind"] = np.resize(HOSTILE_NAMES, 32)
    y = np.resize(HOSTILE_NAMES[1:4], 32)
    fit = rb.glmnet.glmnet(data, y, family="multinomial", nlambda=5, lambda_min_ratio=0.1)
    terms = set(fit.coef(0.1).index.get_level_values("term"))
    assert terms == {"(Intercept)", *HOSTILE_NAMES, *(f"$kind{name}" for name in HOSTILE_NAMES)}
    assert (
        set(fit.predict(data, 0.1).columns) == set(y) >= set(fit.predict(data, 0.1, type="class"))
    )
    fit.plot_path(response=y[0], xvar="norm", labels=12).figure.savefig(tmp_path / "path.png")


def test_results_outlive_their_file(cars, tmp_path):
    fit = rb.glmnet.cv_glmnet(cars, "mpg", nfolds=3, seed=1)
    fit.save(tmp_path / "fit.rbridge")
    assert rb.load(tmp_path / "fit.rbridge").coef("lambda_min").equals(fit.coef(fit.lambda_min))
    assert rb.load(tmp_path / "fit.rbridge", trusted=True).predict(cars).equals(fit.predict(cars))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "gear", "family": "binomial"}, "must be binary, but has 3"),
        ({"y": np.ones(32), "family": "binomial"}, "must be binary, but has 1"),
        ({"y": np.ones(32)}, "y is constant"),
        ({"y": "carb", "family": "multinomial"}, "once"),
        ({"y": "gear", "family": "binomial(link='probit')"}, "must be binary"),
        ({"y": -np.arange(32), "family": "poisson"}, "must not be negative"),
        ({"y": np.c_[np.arange(32) - 1, np.ones(32)], "family": "cox"}, "must not be negative"),
        ({"y": np.c_[np.arange(32), np.ones(32)], "family": "cox"}, "a time of 0"),
        ({"y": ["am", "mpg"], "family": "cox"}, "status.*must be binary"),
        ({"family": "cox"}, r"\(time, status\)"),
        ({"y": ["mpg", "am"]}, "family='cox'"),
        ({"y": np.arange(31)}, "y has 31 values"),
        ({"y": pd.Series(np.arange(32))}, "index differs"),
        ({"y": list("ab") * 16}, "y must be numbers"),
        ({"y": lambda cars: cars["mpg"]}, "'mpg' is also a column of x"),
        ({"y": "mgp"}, "nearest is 'mpg'"),
        ({"y": np.full(32, np.nan)}, "y is missing in 32"),
        ({"weights": [1, 2]}, "weights has 2 values"),
        ({"weights": -np.ones(32)}, "must not be negative"),
        ({"offset": np.ones((32, 2))}, "offset has 2 columns"),
        ({"x": np.ones((0, 3))}, "no rows"),
        ({"x": np.ones(32)}, "rows and columns"),
        ({"x": np.ones((32, 3))}, "x is not a frame"),
        ({"x": "mpg ~ ."}, "no formula"),
        ({"x": pd.DataFrame({"mpg": [1, 2], "a": [1, 2]})}, "at least two predictors"),
        (
            {"x": pd.DataFrame({"mpg": [1, 2], "a": [1, 2], "b": [0, np.inf]})},
            "'b' holds an infinite",
        ),
        ({"x": pd.DataFrame({"mpg": [1, 2], "a": ["1", "2"], "b": 0})}, "mostly numbers"),
        ({"y": np.c_[-np.ones(32), np.ones((32, 2))], "family": "cox"}, "add the same number"),
        ({"family": "Gamma(link='log')", "pmax": 2}, "ignores pmax"),
        ({"y": ["mpg", "am"], "family": "cox", "sparse": True, "dfmax": 2}, "ignores dfmax"),
        ({"lambda_": [2, 1], "nlambda": 5}, "nlambda has no effect"),
        ({"x": pd.DataFrame({"mpg": [1, 2], "a": [1, 2**60], "b": 0})}, "beyond 2"),
        ({"family": "Binomial"}, "family must be one of"),
        ({"alpha": 5}, "scikit-learn's alpha"),
        ({"lambda_": [1, -1]}, "none negative"),
        ({"nlambda": 0}, "nlambda must be a whole number"),
        ({"lambda_min_ratio": 2}, "lambda_min_ratio must be between"),
        ({"penalty_factor": [1, 2]}, "2 values, but x has 10"),
        ({"penalty_factor": {"wtt": 0}}, "nearest is 'wt'"),
        ({"penalty_factor": 0}, "penalty_factor is 0 for every"),
        ({"lower_limits": 1}, "must not be positive"),
        ({"strata": "am"}, "only for family='cox'"),
        ({"aplha": 1}, "aplha"),
        ({"r_args": {"standardise": False}}, "nearest is 'standardize'"),
        ({"control": {"fdve": 0}}, "nearest is 'fdev'"),
    ],
)
@pytest.mark.parametrize("function", ["glmnet", "cv_glmnet"])
def test_wrong_input_names_its_cause(function, options, message, cars):
    options = {name: value(cars) if callable(value) else value for name, value in options.items()}
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(rb.glmnet, function)(**{"x": cars, "y": "mpg", **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nfolds": 2}, "at least 3"),
        ({"nfolds": 33}, "from 3 to 32"),
        ({"foldid": "gear", "nfolds": 5}, "foldid holds 3"),
        ({"type_measure": "auc"}, "type_measure='auc' does not suit"),
        ({"gamma": [0, 1]}, "relax=True"),
        ({"lambda_": [2, 1], "alignment": "fraction"}, "has no effect"),
        ({"y": "am", "family": "binomial", "type_measure": "auc", "grouped": False}, "by fold"),
        ({"lambda_": 1}, "at least two"),
        ({"r_args": {"parallel": True}}, "n_jobs"),
        ({"y": np.arange(32) < 2, "family": "binomial", "foldid": np.arange(32) % 4}, "class True"),
    ],
)
def test_wrong_cross_validation(options, message, cars):
    with pytest.raises(ValueError, match=message):
        rb.glmnet.cv_glmnet(**{"x": cars, "y": "mpg", **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "s must be a value of lambda"),
        ({"s": [1, 2]}, "predict_path"),
        ({"s": 1, "type": "class"}, "needs family="),
        ({"s": 1, "type": "prob"}, "type must be one of"),
        ({"s": 1, "offset": 0}, "without offset"),
        ({"s": 1, "gamma": 0}, "relax=True"),
    ],
)
def test_wrong_prediction(options, message, cars, plain):
    with pytest.raises(ValueError, match=message):
        plain.predict(cars, **options)


def test_a_column_of_identifiers_is_refused_before_it_fills_the_memory(monkeypatch):
    monkeypatch.setattr("rbridge.modeling.features.available_memory", lambda: 10**7)
    x = pd.DataFrame({"id": pd.Categorical(range(2000)), "a": 1.0})
    with pytest.raises(ValueError, match="2,001 columns.*sparse=True"):
        rb.glmnet.glmnet(x, np.arange(2000))
