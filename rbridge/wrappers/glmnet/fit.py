"""`glmnet`, `cv_glmnet` and `from_r`."""

import difflib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from rbridge.runtime.calls import emit_warnings
from rbridge.runtime.jobs import Jobs
from rbridge.wrappers._shared import (
    NO_COLUMNS,
    Answer,
    adopt_model,
    ask_r,
    check_choice,
    r_arguments,
)
from rbridge.wrappers._shared.features import Features
from rbridge.wrappers.glmnet.inputs import Coding, PathOptions, Problem
from rbridge.wrappers.glmnet.results import CvGlmnet, Glmnet, by_lambda, term_index

Measure = Literal["default", "mse", "deviance", "class", "auc", "mae", "C"]
Alignment = Literal["lambda", "fraction"]

_PACKAGES = ("glmnet", "Matrix")
_MEASURES = {
    "binomial": ("deviance", "class", "auc", "mse", "mae"),
    "multinomial": ("deviance", "class", "mse", "mae"),
    "cox": ("deviance", "C"),
}


def glmnet(
    x: Any,
    y: Any,
    *,
    family: str | None = None,
    alpha: float | None = None,
    weights: Any = None,
    offset: Any = None,
    strata: Any = None,
    lambda_: Any = None,
    nlambda: int | None = None,
    lambda_min_ratio: float | None = None,
    standardize: bool | None = None,
    intercept: bool | None = None,
    penalty_factor: Any = None,
    exclude: Sequence[str] | None = None,
    lower_limits: Any = None,
    upper_limits: Any = None,
    thresh: float | None = None,
    maxit: int | None = None,
    dfmax: int | None = None,
    pmax: int | None = None,
    type_multinomial: Literal["ungrouped", "grouped"] | None = None,
    relax: bool | None = None,
    coding: Coding | None = None,
    sparse: bool | None = None,
    var_names: Sequence[str] | None = None,
    control: Mapping[str, float] | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Glmnet:
    """Fit a lasso, ridge or elastic-net path with R's `glmnet`.

    Parameters
    ----------
    x
        A frame, an array or a sparse matrix. Rows with a missing value are dropped and counted.
    y
        A value for each row, or the name of a column of `x`, which is then no predictor. A table,
        or a list of names, gives (time, status) or (start, stop, status) for a Cox model, counts
        for each class, or several responses. The second class of a binary `y` is the event.
    family
        "gaussian", "binomial", "poisson", "multinomial", "cox" or "mgaussian", or R code for any
        GLM family, such as `"Gamma(link='log')"`.
    alpha
        1 is the lasso, 0 is ridge. It is scikit-learn's `l1_ratio`.
    weights, offset, strata
        A column name or an array. `strata` stratifies a Cox model.
    lambda_, nlambda, lambda_min_ratio
        The penalties themselves, or the length and reach of the path that glmnet chooses.
    penalty_factor, lower_limits, upper_limits
        One number, one for each column, or a mapping from the names of those that differ.
    exclude
        Names of columns or terms to hold at zero.
    dfmax, pmax
        Limits on the number of terms. glmnet has none for a family given as R code, or for a Cox
        model with strata, start times or sparse `x`.
    relax
        Also refit each active set without penalty, for `gamma=` in `coef` and `predict`.
    coding
        Text and categorical columns become an "indicator" for each level, as in `makeX`, or lose
        the first level under "treatment", as in `model.matrix(~ ., x)[, -1]`.
    sparse
        Send `x` as a sparse matrix, or not. By default, if it or any of its columns is sparse.
    var_names
        Names for the columns of an array or sparse matrix, instead of V1, V2, ...
    control
        Settings of `glmnet.control`, such as `{"fdev": 0}`, for this call only.
    r_args
        Further arguments, by their R names.

    Examples
    --------
    >>> import rbridge as rb
    >>> fit = rb.glmnet.glmnet(rb.datasets.load("datasets", "mtcars"), "mpg")
    >>> fit.nonzero(s=1.5)
    ['cyl', 'hp', 'wt']
    """
    given = locals()
    problem = Problem(x, y, {name: given[name] for name in PathOptions.__annotations__})
    sent = {"arguments": r_arguments(problem.arguments, r_args), **problem.extra}
    return Glmnet(**_fields(ask_r("glmnet_path", sent, packages=_PACKAGES, seed=seed), problem))


def cv_glmnet(
    x: Any,
    y: Any,
    *,
    type_measure: Measure | None = None,
    nfolds: int | None = None,
    foldid: Any = None,
    alignment: Alignment | None = None,
    grouped: bool | None = None,
    keep: bool | None = None,
    gamma: Sequence[float] | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **options: Unpack[PathOptions],
) -> CvGlmnet:
    """Choose the penalty by cross-validation, with R's `cv.glmnet`.

    Parameters
    ----------
    x, y, **options
        As for `glmnet`: `family`, `alpha`, `weights`, `offset`, `penalty_factor` and the rest.
    type_measure
        The loss. By default the deviance.
    nfolds, foldid
        The number of folds to draw (10), or each row's fold: a column name or any labels.
    keep
        Keep each row's out-of-fold linear predictors, as `prevalidated`.
    gamma
        With `relax=True`, the blends to try.
    seed
        As `set.seed(seed)` before `cv.glmnet`.
    n_jobs, executor, checkpoint
        Where the folds are fitted, and a folder that keeps the finished ones. None of them
        changes a bit of the result.

    Examples
    --------
    >>> import rbridge as rb
    >>> fit = rb.glmnet.cv_glmnet(rb.datasets.load("datasets", "mtcars"), "mpg", seed=1)
    >>> fit.nonzero(s="lambda.1se")
    ['cyl', 'hp', 'wt']
    """
    _check_cv_options(options, r_args or {}, gamma)
    _check_measure(type_measure, options.get("family") or "gaussian")
    check_choice(alignment, Alignment, "alignment")
    if alignment == "fraction" and options.get("lambda_") is not None:
        raise ValueError("alignment='fraction' has no effect when lambda_ is given. Leave one out.")
    if grouped is False and type_measure in ("auc", "C"):
        raise ValueError(f"type_measure={type_measure!r} is always by fold. Leave grouped out.")
    jobs = Jobs(n_jobs, executor, checkpoint)
    problem = Problem(x, y, options, foldid)
    seed = jobs.seed(seed)
    folds, is_locked = _folds(problem, nfolds, seed)
    if problem.classes:
        _check_classes(problem.rows.column("y"), folds)
    own = {"type.measure": type_measure, "nfolds": nfolds, "alignment": alignment}
    own_folds = {"foldid": None if foldid is None else folds, "grouped": grouped, "keep": keep}
    blends = {"gamma": None if gamma is None else np.atleast_1d(gamma).astype(float)}
    sent = {
        "arguments": r_arguments({**problem.arguments, **own, **own_folds, **blends}, r_args),
        **problem.extra,
    }
    warnings: tuple[str, ...] = ()
    if is_locked:
        if problem.is_quick and n_jobs is None and executor is None:
            jobs = replace(jobs, n_jobs=1)
        tasks = [{"fold": fold} for fold in range(folds.max() + 1)]
        outcomes = jobs.run(
            "glmnet_fold_task",
            tasks,
            label="glmnet fits",
            shared={**sent, "folds": folds},
            packages=_PACKAGES,
            seeds=[seed] * len(tasks),
        )
        sent["fits"], warnings = outcomes.values, outcomes.warnings
    elif jobs != Jobs():
        warnings = (
            "This glmnet is not the locked version, so its folds run in one process, without "
            "n_jobs, executor or checkpoint.",
        )
        emit_warnings(warnings)
    answer = ask_r("glmnet_cv", sent, packages=_PACKAGES, seed=seed)
    fields = _fields(replace(answer, warnings=warnings + answer.warnings), problem)
    tables = _cv_fields(answer, fields, folds)
    for name in ("foldid", "prevalidated"):
        tables[name] = None if tables[name] is None else problem.rows.spread(tables[name])
    return CvGlmnet(**fields, **tables)


def from_r(model: Any) -> Glmnet | CvGlmnet:
    """The typed result of a `glmnet` or `cv.glmnet` that an R script fitted, such as `r["fit"]`.

    New frames need a column for each column of the script's matrix.
    """
    r_class = "cv.glmnet" if "cv.glmnet" in getattr(model, "r_class", ()) else "glmnet"
    fitted = adopt_model(model, r_class, "glmnet_describe", packages=_PACKAGES)
    fields = _fields(fitted.answer, None, fitted.data)
    if r_class == "glmnet":
        return Glmnet(**fields)
    tables = _cv_fields(fitted.answer, fields, fitted["foldid"])
    return CvGlmnet(**fields, **tables)


def _check_cv_options(options: Mapping[str, Any], r_args: Mapping[str, Any], gamma: Any) -> None:
    known = [*PathOptions.__annotations__, *(cv_glmnet.__kwdefaults__ or {})]
    for name in (name for name in options if name not in known):
        nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
        raise TypeError(f"cv_glmnet has no argument {name!r}. Did you mean {nearest!r}?")
    for name, own in {"parallel": "n_jobs", "nfolds": "nfolds", "foldid": "foldid"}.items():
        if name in r_args:
            raise ValueError(f"r_args cannot set {name!r}. Use the argument {own}.")
    if gamma is not None and not options.get("relax"):
        raise ValueError("gamma needs relax=True.")
    if options.get("lambda_") is not None and np.size(options["lambda_"]) < 2:
        raise ValueError("cv_glmnet needs at least two values in lambda_ to choose between.")


def _check_measure(measure: str | None, family: str) -> None:
    """R would fit every fold, and then use another measure."""
    check_choice(measure, Measure, "type_measure")
    suitable = _MEASURES.get(family, ("deviance", "mse", "mae"))
    if measure not in (None, "default", *suitable):
        raise ValueError(
            f"type_measure={measure!r} does not suit family={family!r}. Use one of {suitable}."
        )


def _check_classes(y: pd.Series, folds: np.ndarray) -> None:
    """A fold fitted without one class would have its columns matched to the wrong ones."""
    codes, labels = y.factorize()
    held_out = np.zeros((folds.max(), len(labels)), dtype=int)
    np.add.at(held_out, (folds - 1, codes), 1)
    for fold, label in np.argwhere(held_out.sum(axis=0) - held_out < 2):
        raise ValueError(
            f"Outside fold {fold + 1}, y holds the class {labels.tolist()[label]!r} less than "
            "twice. Merge rare classes, or pass a foldid that spreads them."
        )


def _folds(problem: Problem, nfolds: int | None, seed: int) -> tuple[np.ndarray, bool]:
    """Each row's fold, from 1, and whether this glmnet is the one whose insides we know."""
    n_rows, folds = len(problem.rows.used), None
    count = 10 if nfolds is None else nfolds
    if "foldid" in problem.rows:
        # R would train on a fold 0 but never test on it, and fail on a gap in the numbers.
        folds = problem.rows.column("foldid").factorize(sort=True)[0] + 1
        count = int(folds.max())
        if nfolds not in (None, count):
            raise ValueError(f"nfolds is {nfolds}, but foldid holds {count} folds.")
    if count != int(count) or not 3 <= count <= n_rows:
        raise ValueError(
            f"The number of folds (nfolds, or labels in foldid) must be whole and lie between 3 "
            f"and the {n_rows} rows, not {count}."
        )
    sent = {"n": n_rows if folds is None else count, "nfolds": count}
    drawn = ask_r("glmnet_draw_folds", sent, packages=_PACKAGES, seed=seed)
    return drawn.value if folds is None else folds, "glmnet" not in drawn.session.lock_differences


def _fields(answer: Answer, problem: Problem | None, data: Any = None) -> dict[str, Any]:
    terms, responses = answer["terms"].tolist(), tuple(answer["responses"])
    labels = problem.classes if problem else {}
    if problem:
        problem.check_offset_order(responses)
    numbered = terms == [f"V{number + 1}" for number in range(len(terms))]
    features = problem.features if problem else Features(names=terms, by_name=not numbered)
    index = term_index(features, answer["family"], responses)
    path = answer["coefficient_path"].tocsr()
    entered = np.unique(path.nonzero()[0])
    return {
        **answer.result_fields(problem.data if problem else data),
        **{name: answer[name] for name in ("family", "path", "has_offset", "relaxed")},
        "r_model": answer["model"],
        "r_recipe": answer["recipe"],
        "columns": NO_COLUMNS,
        "features": features,
        "stats": answer["stats"] | (problem.rows.counts() if problem else {}),
        "responses": responses,
        "class_labels": tuple(labels.get(name, name) for name in answer["classes"]),
        "strata": problem.strata if problem else (),
        "named_arguments": problem.named if problem else {},
        "coefficient_path": pd.DataFrame(
            path[entered].toarray(), index[entered], pd.Index(answer["path"]["lambda"])
        ),
    }


def _cv_fields(answer: Answer, fields: Mapping[str, Any], folds: Any) -> dict[str, Any]:
    kept = answer["prevalidated"]
    if kept is not None:
        kept = pd.DataFrame(kept, columns=by_lambda(fields["path"]["lambda"], fields["responses"]))
    terms = term_index(fields["features"], fields["family"], fields["responses"])
    return {
        **answer["chosen"],
        "cv": answer["cv"],
        "coefficients": answer["coefficients"].set_axis(terms),
        "foldid": None if folds is None else pd.Series(folds, name="fold"),
        "prevalidated": kept,
    }
