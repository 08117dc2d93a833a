"""`gbm`, `gbm_fit` and `from_r`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from rbridge.convert import Node, is_sparse, matrix_node
from rbridge.runtime.jobs import Jobs
from rbridge.wrappers._shared import (
    NO_COLUMNS,
    Fitted,
    ModelColumns,
    ModelFrame,
    adopt_model,
    ask_r,
    check_choice,
    check_count,
    fit_model,
    r_arguments,
    with_offset,
)
from rbridge.wrappers._shared.features import Features, check_room
from rbridge.wrappers._shared.fitting import is_planning
from rbridge.wrappers._shared.frame import model_column
from rbridge.wrappers._shared.xy import Rows, is_numeric, survival_times
from rbridge.wrappers.gbm.results import Gbm, gbm_fields, r_term

Distribution = Literal[
    "gaussian", "bernoulli", "poisson", "coxph", "laplace", "tdist", "quantile", "adaboost",
    "huberized", "multinomial",
]  # fmt: skip
Monotone = Mapping[str, int] | Sequence[int]

_PACKAGES = ("gbm",)
_DEEPEST_TREE = 49
# gbm.fit holds the matrix, the order of each column, and copies of both.
_COPIES_IN_GBM = 6
# Below this many cells times trees, the folds are over before a second R has started.
_WORK_WORTH_SHARING = 10_000_000


class _TreeFrame(ModelFrame):
    def require_complete_rows(self, names: Iterable[str]) -> None:
        """Trees have a branch for missing predictors, so no row need be complete."""


def gbm(
    formula: str,
    data: Any,
    *,
    distribution: Distribution | Mapping[str, Any] | None = None,
    weights: Any = None,
    offset: Any = None,
    n_trees: int | None = None,
    interaction_depth: int | None = None,
    n_minobsinnode: int | None = None,
    shrinkage: float | None = None,
    bag_fraction: float | None = None,
    var_monotone: Monotone | None = None,
    train_fraction: float | None = None,
    cv_folds: int | None = None,
    class_stratify_cv: bool | None = None,
    align_cv_weights: bool = True,
    keep_data: bool | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Gbm:
    """Fit boosted trees with R's `gbm`.

    Parameters
    ----------
    formula
        An R formula. It is code. Each column of a term such as `poly(x, 2)` is a predictor.
        Predictors may be missing; rows without an outcome are dropped and counted.
    distribution
        A name, or a mapping such as `{"name": "quantile", "alpha": 0.9}`. By default gbm guesses.
    weights, offset
        A column name or an array.
    n_trees, interaction_depth, n_minobsinnode, shrinkage, bag_fraction
        By default 100, 1, 10, 0.1 and 0.5. The depth counts a tree's splits, not its levels.
    var_monotone
        1 (rising), -1 (falling) or 0 for each predictor, or a mapping from some of their names.
        A categorical must be ordered.
    train_fraction
        This share of the rows, from the top, is for training and the rest for testing. Shuffle
        sorted data first.
    cv_folds, class_stratify_cv
        Cross-validate. The result is that of R's default cluster; for a script with `n.cores = 1`,
        whose random numbers differ, pass `r_args={"n.cores": 1}`.
    align_cv_weights
        gbm's folds give rows each other's weights. False repeats that fault.
    n_jobs, executor, checkpoint
        Where the folds are fitted, and a folder that keeps the finished ones.

    Examples
    --------
    >>> import rbridge as rb
    >>> iris = rb.datasets.load("datasets", "iris")
    >>> fit = rb.gbm.gbm("Sepal.Length ~ .", iris, distribution="gaussian", seed=1)
    >>> fit.importance.index[0]
    'Petal.Length'
    """
    jobs = Jobs(n_jobs, executor, checkpoint)
    formula, data = with_offset(formula, data, offset)
    frame = _TreeFrame.for_formula(data, formula)
    if cv_folds is not None:
        check_count(cv_folds, "cv_folds", least=0)
    _check_share(train_fraction, "train_fraction")
    if "cv.folds" in (r_args or {}):
        raise ValueError("r_args cannot set 'cv.folds'. Use the argument cv_folds.")
    given = {
        "formula": frame.code(formula),
        "data": frame.data,
        "weights": frame.weights(weights),
        **_tree_arguments(locals(), frame.columns),
        "train.fraction": train_fraction,
        "cv.folds": cv_folds,
        "class.stratify.cv": class_stratify_cv,
    }
    arguments = r_arguments(given, r_args)
    if (cv_folds or 0) < 2 or is_planning.get():
        in_turn = {"align_weights": align_cv_weights} if (cv_folds or 0) > 1 else {}
        entry = "gbm_folds_in_turn" if in_turn else "gbm_formula"
        fitted = fit_model(entry, frame, arguments, packages=_PACKAGES, seed=seed, **in_turn)
        return Gbm(**gbm_fields(fitted))
    ask_r("gbm_check_formula", {"arguments": arguments}, packages=_PACKAGES, columns=frame.columns)
    work = len(frame.index) * len(frame.columns.predictors) * (n_trees or 100)
    if (
        work * (interaction_depth or 1) < _WORK_WORTH_SHARING
        and n_jobs is None
        and executor is None
    ):
        jobs = replace(jobs, n_jobs=1)
    seed = jobs.seed(seed)
    tasks = [{"fold": fold} for fold in range((cv_folds or 0) + 1)]
    outcomes = jobs.run(
        "gbm_fold_task",
        tasks,
        label="gbm fits",
        shared={"arguments": arguments, "align_weights": align_cv_weights},
        packages=_PACKAGES,
        seeds=[seed] * len(tasks),
    )
    sent = {"outcomes": outcomes.values, "align_weights": align_cv_weights}
    fitted = fit_model("gbm_combine", frame, arguments, packages=_PACKAGES, seed=seed, **sent)
    return Gbm(**gbm_fields(fitted))


def gbm_fit(
    x: Any,
    y: Any,
    *,
    distribution: Distribution | Mapping[str, Any] | None = None,
    weights: Any = None,
    offset: Any = None,
    n_trees: int | None = None,
    interaction_depth: int | None = None,
    n_minobsinnode: int | None = None,
    shrinkage: float | None = None,
    bag_fraction: float | None = None,
    var_monotone: Monotone | None = None,
    n_train: int | None = None,
    keep_data: bool | None = None,
    var_names: Sequence[str] | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Gbm:
    """Fit boosted trees without a formula, with R's `gbm.fit`. See `gbm` for the rest.

    Parameters
    ----------
    x
        A frame, an array or a sparse matrix, which gbm makes dense.
    y
        A value for each row, or the name of a column of `x`, which is then no predictor. For
        "coxph", a table or two names: (time, status).
    distribution, shrinkage
        Unlike in `gbm`, R's defaults here are "bernoulli" and 0.001.
    n_train
        This many rows, from the top, are for training and the rest for testing.
    var_names
        Names for the columns of an array or sparse matrix, instead of X1, X2, ...

    Examples
    --------
    >>> import rbridge as rb
    >>> iris = rb.datasets.load("datasets", "iris")
    >>> fit = rb.gbm.gbm_fit(iris, "Petal.Width", distribution="gaussian", shrinkage=0.1, seed=1)
    >>> fit.predict(iris).shape
    (150,)
    """
    if y is None:
        raise TypeError("y must be a column name or one value for each row, not None.")
    rows = Rows(x, {"y": y, "weights": weights, "offset": offset})
    rows.refuse_outcome_in_x()
    rows.drop_incomplete(in_x=False)
    if not rows.x.shape[1]:
        raise ValueError("gbm needs at least one predictor, but x has none.")
    check_room(
        rows.x.shape, "gbm has no sparse algorithm: use fewer rows or columns.", _COPIES_IN_GBM
    )
    if n_train is not None:
        check_count(n_train, "n_train", most=len(rows.index))
        # Test rows must not move up into the places of dropped ones.
        n_train -= int(n_train - np.searchsorted(rows.used, n_train))
    table: Node
    features, columns = None, NO_COLUMNS
    if isinstance(rows.x, pd.DataFrame) and not all(map(is_numeric, rows.x.dtypes)):
        if var_names is not None:
            raise ValueError("var_names is for arrays. Rename the frame's columns instead.")
        frame = ModelFrame(rows.x, rows.x.columns)
        table, columns = frame.data, frame.columns
    else:
        features = Features.of(rows.x, var_names, "X")
        matrix = features.matrix(rows.x)
        if not is_sparse(matrix) and (empty := np.isnan(matrix).all(axis=0)).any():
            name = features.names[empty.argmax()]
            raise ValueError(f"The predictor {name!r} has only missing values.")
        table = matrix_node(matrix, "x", features.names)
    is_survival = rows["y"].shape[1] > 1
    outcome = survival_times(rows["y"]) if is_survival else model_column(rows.column("y"), "y")
    inputs = {"x": table, "y": outcome, "w": rows.weights(), "offset": rows.numbers("offset")}
    given = {**inputs, **_tree_arguments(locals(), columns), "nTrain": n_train}
    sent = {"arguments": r_arguments(given, r_args)}
    packages = (*_PACKAGES, "Matrix") if features and is_sparse(matrix) else _PACKAGES
    answer = ask_r("gbm_xy", sent, packages=packages, seed=seed, columns=columns)
    fields = gbm_fields(Fitted(answer, columns, rows.index[rows.used], inputs))
    if fields["fitted_values"] is not None:
        fields["fitted_values"] = rows.spread(fields["fitted_values"])
    fields["stats"] |= rows.counts()
    return Gbm(
        **fields, features=features, offset_column=offset if isinstance(offset, str) else None
    )


def from_r(model: Any) -> Gbm:
    """The typed result of a `gbm` or `gbm.fit` that an R script fitted, such as `r["fit"]`."""
    fitted = adopt_model(model, "gbm", "gbm_adopt", packages=_PACKAGES)
    fields = gbm_fields(replace(fitted, index=pd.RangeIndex(fitted["stats"]["n_obs"])))
    terms = fields["terms"]
    if fitted["formula"] is None and not any(column.levels for column in fitted.columns.columns):
        numbered = terms == tuple(f"X{number + 1}" for number in range(len(terms)))
        fields["features"] = Features(names=terms, by_name=not numbered)
    return Gbm(**fields)


def _tree_arguments(given: Mapping[str, Any], columns: ModelColumns) -> dict[str, Any]:
    """What `gbm` and `gbm.fit` share. Their compiled code checks none of it."""
    for name in ("n_trees", "interaction_depth", "n_minobsinnode"):
        if given[name] is not None:
            check_count(given[name], name, most=_DEEPEST_TREE if "depth" in name else None)
    _check_share(given["bag_fraction"], "bag_fraction")
    if given["shrinkage"] is not None and not 0 < given["shrinkage"] < float("inf"):
        raise ValueError(f"shrinkage must be positive, not {given['shrinkage']!r}.")
    _check_distribution(given["distribution"])
    monotone = given["var_monotone"]
    if isinstance(monotone, Mapping | pd.Series):
        monotone = {r_term(columns, str(name)): sign for name, sign in monotone.items()} or None
    signs = (
        () if monotone is None else monotone.values() if isinstance(monotone, dict) else monotone
    )
    if not set(signs) <= {-1, 0, 1}:
        raise ValueError("var_monotone must hold 1 (rising), -1 (falling) or 0.")
    names = ("n_trees", "interaction_depth", "n_minobsinnode", "shrinkage", "bag_fraction")
    return {
        **{name.replace("_", "."): given[name] for name in ("distribution", *names, "keep_data")},
        "var.monotone": monotone,
    }


def _check_distribution(distribution: Any) -> None:
    settings = dict(distribution) if isinstance(distribution, Mapping) else {"name": distribution}
    name = settings.pop("name", "")
    if name == "pairwise":
        raise ValueError("Fit a pairwise model in an rb.Workspace, and pass it to rb.gbm.from_r.")
    check_choice(name, Distribution, "distribution")
    for unknown in settings.keys() - {{"quantile": "alpha", "tdist": "df"}.get(name)}:
        raise ValueError(f"The distribution {name!r} has no setting {unknown!r}.")
    if not isinstance(df := settings.get("df", 4), Real) or not float(df) > 0:
        raise ValueError(f"The t distribution's df must be a positive number, not {df!r}.")
    if name == "quantile" and not 0 <= settings.get("alpha", -1) <= 1:
        raise ValueError("A quantile is given as distribution={'name': 'quantile', 'alpha': 0.9}.")


def _check_share(value: float | None, argument: str) -> None:
    if value is not None and not 0 < value <= 1:
        raise ValueError(f"{argument} must be above 0 and at most 1, not {value!r}.")
