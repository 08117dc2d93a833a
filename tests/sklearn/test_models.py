"""The regressors and classifiers give plain R's numbers, on data as users have it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.multiclass import OneVsRestClassifier

import rbridge as rb
from rbridge.sklearn import (
    GamClassifier,
    GamRegressor,
    GbmClassifier,
    GbmRegressor,
    GlmnetClassifier,
    GlmnetRegressor,
)
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, r_values

SETUP = """
all <- transform(survival::gbsg, meno = factor(c("before", "during or after")[meno + 1]))
train <- all[c(TRUE, FALSE), ]; new <- all[c(FALSE, TRUE), ]
w <- train$pid %% 3 + 1
columns <- c("age", "size", "hormon", "meno")
coded <- function(d) cbind(as.matrix(d[columns[1:3]]), model.matrix(~ meno - 1, d))
gam <- function(formula, ...) {
  fit <- mgcv::gam(formula, data = train, ...)
  unname(predict(fit, new, type = "response"))
}
cv <- function(y, s, ...) {
  set.seed(3)
  fit <- glmnet::cv.glmnet(coded(train), y, nfolds = 4, weights = w, ...)
  unname(drop(predict(fit, coded(new), s = s, type = "response")))
}
boost <- function(formula, distribution, ...) {
  set.seed(3)
  environment(formula) <- environment()
  fit <- gbm::gbm(formula, distribution, train, weights = w, ...)
  predict(fit, new, n.trees = 100, type = "response")
}
"""
CV = {"nfolds": 4, "random_state": 3}
# The estimator, its outcome, whether it has weights, and the same in R.
CASES = {
    "gam": (GamRegressor(), "nodes", False, "gam(nodes ~ s(age) + s(size) + hormon + meno)"),
    "gam poisson": (
        GamRegressor("~ te(age, size)", family="poisson", method="REML"),
        "nodes",
        True,
        """unname(predict(type = "response", newdata = new,
          mgcv::gam(nodes ~ te(age, size), poisson, train, weights = w, method = "REML")))""",
    ),
    "gam binomial": (
        GamClassifier(k=4),
        "status",
        True,
        """unname(predict(type = "response", newdata = new, mgcv::gam(weights = w,
          status ~ s(age, k = 4) + s(size, k = 4) + hormon + meno, binomial, train)))""",
    ),
    "gam multinom": (
        GamClassifier("s(size, k=4) + meno", family="multinom"),
        "grade",
        False,
        """library(mgcv); train$y <- train$grade - 1
        gam(list(y ~ s(size, k = 4) + meno, ~ s(size, k = 4) + meno), family = multinom(K = 2))""",
    ),
    "glmnet": (GlmnetRegressor(**CV), "total", True, "cv(train$age + train$size, 'lambda.1se')"),
    "glmnet poisson": (
        GlmnetRegressor(s="lambda.min", alpha=0.5, family="poisson", **CV),
        "nodes",
        True,
        "cv(train$nodes, 'lambda.min', alpha = 0.5, family = 'poisson')",
    ),
    "glmnet at a penalty": (
        GlmnetRegressor(s=0.1),
        "nodes",
        False,
        """path <- glmnet::glmnet(coded(train), train$nodes)$lambda
        fit <- glmnet::glmnet(coded(train), train$nodes, lambda = c(path[path > 0.1], 0.1))
        unname(predict(fit, coded(new))[, length(fit$lambda)])""",
    ),
    "glmnet binomial": (
        GlmnetClassifier(s="lambda.min", **CV),
        "status",
        True,
        "cv(train$status, 'lambda.min', family = 'binomial')",
    ),
    "glmnet multinomial": (
        GlmnetClassifier(s="lambda.min", **CV),
        "grade",
        True,
        "cv(train$grade, 'lambda.min', family = 'multinomial')",
    ),
    "gbm": (
        GbmRegressor(interaction_depth=2, random_state=3),
        "nodes",
        True,
        "boost(nodes ~ age + size + hormon + meno, 'gaussian', interaction.depth = 2)",
    ),
    **{
        f"gbm {loss}": (
            GbmClassifier(distribution=loss, random_state=3),
            "status",
            True,
            f"boost(status ~ age + size + hormon + meno, '{loss}')",
        )
        for loss in ("bernoulli", "adaboost")
    },
}


@pytest.fixture(scope="module")
def in_r():
    return r_values(SETUP, {name: case[-1] for name, case in CASES.items()})


@pytest.fixture(scope="module")
def gbsg():
    data = dataset("survival", "gbsg")
    data["total"] = data["age"] + data["size"]
    return data.assign(meno=np.array(["before", "during or after"])[data["meno"]])


@pytest.fixture
def X(gbsg):
    return gbsg[["age", "size", "hormon", "meno"]].copy()


def fit_case(name, X, gbsg, relabel=lambda y: y):
    estimator, outcome, has_weights, _ = CASES[name]
    weights = (gbsg["pid"] % 3 + 1)[::2] if has_weights else None
    return clone(estimator).fit(X[::2], relabel(gbsg[outcome][::2]), weights)


def answers(model, X):
    if not is_classifier(model):
        return model.predict(X)
    return model.predict_proba(X)[:, 1] if len(model.classes_) == 2 else model.predict_proba(X)


@pytest.mark.parametrize("name", CASES)
def test_equals_plain_r(name, X, gbsg, in_r):
    model = fit_case(name, X, gbsg)
    assert isinstance(model.result_, rb.Result)
    assert np.ptp(in_r[name]) > 0
    assert_same_bits(answers(model, X[1::2]), in_r[name])
    if is_classifier(model):
        likeliest = model.classes_[model.predict_proba(X).argmax(axis=1)]
        assert list(model.predict(X)) == list(likeliest)


@pytest.mark.parametrize("name", ["gam", "glmnet binomial", "gbm"])
@pytest.mark.parametrize("names", [HOSTILE_NAMES[:4], ("y", "y.1", "weights", "if"), (3, 2, 1, 0)])
def test_names_index_and_dtypes_change_nothing(name, names, X, gbsg, in_r):
    levels = pd.CategoricalDtype(["before", "never", "during or after"])
    X = X.astype({"age": "Int64", "size": object, "meno": levels})
    X = X.set_axis(list(names), axis=1).set_axis(np.arange(len(X))[::-1] // 4)
    assert_same_bits(answers(fit_case(name, X, gbsg), X[1::2]), in_r[name])


def test_a_polars_frame(X, gbsg, in_r):
    X = pl.from_pandas(X)
    assert_same_bits(fit_case("gam", X, gbsg).predict(X[1::2]), in_r["gam"])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays(form, X, gbsg, in_r):
    X = form(X.assign(meno=X["meno"] != "before").to_numpy(float))
    model = fit_case("gbm bernoulli", X, gbsg)
    assert_same_bits(answers(model, X[1::2]), in_r["gbm bernoulli"])
    assert_same_bits(model.feature_importances_[1], model.result_.importance["x1"] / 100)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("gam binomial", [False, True]),
        ("gbm bernoulli", [-1.0, 7.0]),
        ("glmnet multinomial", ["B", "NA", "a"]),
    ],
)
def test_any_labels(name, labels, X, gbsg, in_r):
    model = fit_case(name, X, gbsg, lambda y: pd.Series(np.array(labels)[y - y.min()]))
    assert model.classes_.tolist() == labels
    assert set(model.predict(X).tolist()) <= set(labels)
    assert_same_bits(answers(model, X[1::2]), in_r[name])


@pytest.mark.parametrize("name", ["glmnet at a penalty", "glmnet binomial", "glmnet multinomial"])
def test_coefficients_give_the_linear_predictor(name, X, gbsg):
    model = fit_case(name, X, gbsg)
    link = model.decision_function(X) if is_classifier(model) else model.predict(X)
    by_hand = pd.get_dummies(X).to_numpy(float) @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(by_hand.squeeze(), link, atol=1e-12)


def test_a_random_state_may_be_a_generator(X, gbsg):
    first, again, other = (
        GbmRegressor(random_state=np.random.RandomState(seed)).fit(X, gbsg["nodes"]).predict(X)
        for seed in (1, 1, 2)
    )
    assert_same_bits(first, again)
    assert (first != other).any()


def test_missing_values_are_refused_only_where_they_matter(X, gbsg):
    X.loc[3, "meno"] = None
    for model in (GamRegressor(), GlmnetRegressor()):
        with pytest.raises(ValueError, match="'meno' has missing values.*AregImputer"):
            model.fit(X, gbsg["nodes"])
    for model in (GamRegressor("s(age)"), GbmRegressor()):
        assert model.fit(X, gbsg["nodes"]).result_.stats.n_obs == len(X)
        assert np.isfinite(model.predict(X)).all()


def test_times_are_plain_terms_unless_a_formula_smooths_them(X, gbsg):
    X["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(gbsg["rfstime"], "D")
    y = gbsg["total"] + gbsg["rfstime"] / 50
    assert GamRegressor(k=3).fit(X, y).score(X, y) > 0.99
    model = GamRegressor("age + size + s(as.numeric(seen))").fit(X, gbsg["total"] + X["hormon"])
    assert model.score(X, gbsg["total"]) > 0.99


def test_more_classes_through_one_against_the_rest(X, gbsg):
    model = OneVsRestClassifier(GbmClassifier(n_trees=5, random_state=1)).fit(X, gbsg["grade"])
    assert model.predict_proba(X).shape == (len(X), 3)


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize(
    ("model", "outcome", "weights", "message"),
    [
        (GamRegressor("nodes ~ s(age)"), "nodes", None, "must be a right side"),
        (GamRegressor("s(age) + y"), "nodes", None, "no column 'y'"),
        (GamRegressor("s(agee)"), "nodes", None, "nearest is 'age'"),
        (GamRegressor("s(age)", k=4), "nodes", None, "k has no effect"),
        (GamClassifier(), "grade", None, "family='multinom'"),
        (GamClassifier(family="multinom"), "grade", "age", "'multinom' ignores weights"),
        (GbmClassifier(), "grade", None, "OneVsRestClassifier"),
        (GbmClassifier(), "status", "status", "zero for the whole class 0"),
        (GbmClassifier(distribution="gaussian"), "status", None, "distribution must be"),
        (GlmnetRegressor(s="best"), "nodes", None, "s must be"),
        (GlmnetRegressor(family="binomial"), "status", None, "Use GlmnetClassifier"),
        (GlmnetClassifier(s=1e-4, maxit=8), "status", None, "did not converge"),
    ],
)
def test_refusals(model, outcome, weights, message, X, gbsg):
    with pytest.raises(ValueError, match=message):
        model.fit(X, gbsg[outcome], gbsg.get(weights))
