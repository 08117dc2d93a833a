"""Fitting, adopting and comparing `stpm2` models."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rbridge.wrappers._shared import (
    Fitted,
    ModelFrame,
    adopt_model,
    ask_r,
    backtick,
    check_choice,
    fit_model,
    r_arguments,
)
from rbridge.wrappers._shared.times import row_labels, time_grid
from rbridge.wrappers.rstpm2.result import Stpm2

LinkType = Literal["PH", "PO", "probit", "AH", "AO"]
FrailtyDistribution = Literal["Gamma", "LogN"]

_PACKAGES = ("rstpm2", "survival")


def stpm2(
    formula: str,
    data: Any,
    *,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    boundary_knots: Sequence[float] | None = None,
    link_type: LinkType | None = None,
    theta_ao: float | None = None,
    tvc: Mapping[str, int] | None = None,
    smooth_formula: str | None = None,
    tvc_formula: str | None = None,
    cure: bool | None = None,
    bhazard: Any = None,
    weights: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    rand_dist: FrailtyDistribution | None = None,
    init: Mapping[str, float] | pd.Series | None = None,
    control: Mapping[str, Any] | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Stpm2:
    """Fit a flexible parametric (Royston-Parmar) survival model with `rstpm2::stpm2`.

    Parameters
    ----------
    formula
        R code: `"Surv(time, event) ~ x"`, `"Surv(entry, exit, event) ~ x"` for delayed entry, or
        `"Surv(lower, upper, type='interval2') ~ x"` for interval censoring.
    df
        Degrees of freedom of the baseline spline: one more than its interior knots. R's is 3.
    knots, boundary_knots
        Your own interior and boundary knots, as times.
    link_type, theta_ao
        Proportional hazards (R's default) or odds, probit, additive hazards, or Aranda-Ordaz's
        family with its parameter.
    tvc
        Effects that vary with time, as `{column: degrees of freedom}`.
    smooth_formula, tvc_formula
        R code that replaces `df` or `tvc`, such as `"~ x:nsx(log(time), df=2)"`.
    cure
        Make the cumulative hazard flat after the last knot.
    bhazard
        Each row's background hazard at its exit, per unit of the model's time, for relative
        survival. Like `weights` and `cluster`, a column name or an array.
    cluster, robust, rand_dist
        Clusters share a frailty, or with `robust=True` get sandwich standard errors.
    init
        Starting values by term, such as another fit's estimates.
    control, r_args
        R's `gsm.control` settings, and further arguments, by their R names.

    Examples
    --------
    >>> import rbridge as rb
    >>> gbsg = rb.datasets.load("survival", "gbsg")
    >>> fit = rb.rstpm2.stpm2("Surv(rfstime / 365.25, status) ~ hormon", gbsg, df=4)
    >>> round(float(fit.eform().loc["hormon", "estimate"]), 2)
    0.69
    >>> fit.predict(gbsg.head(2), type="surv", times=[1, 5]).shape
    (4,)
    """
    check_choice(link_type, LinkType, "link_type")
    check_choice(rand_dist, FrailtyDistribution, "rand_dist")
    if tvc is not None and not isinstance(tvc, Mapping):
        raise TypeError("tvc must map columns to degrees of freedom, such as {'treated': 2}.")
    for argument, value in [("df", df), *(("tvc", each) for each in (tvc or {}).values())]:
        if value is not None and not (isinstance(value, numbers.Integral) and value > 0):
            raise ValueError(f"{argument} takes positive whole numbers, not {value!r}.")
    _at_most_one(df=df, knots=knots, smooth_formula=smooth_formula)
    _at_most_one(boundary_knots=boundary_knots, smooth_formula=smooth_formula)
    _at_most_one(tvc=tvc, tvc_formula=tvc_formula)
    if init is not None and not isinstance(init, Mapping | pd.Series):
        raise TypeError("init must be labelled by term, like fit.coefficients['estimate'].")
    if theta_ao is not None and link_type != "AO":
        raise ValueError("theta_ao needs link_type='AO'.")
    if link_type == "AH" and (knots is not None or boundary_knots is not None):
        raise ValueError("With link_type='AH', place knots through smooth_formula.")

    varying = [backtick(str(name)) for name in tvc or {}]
    frame = ModelFrame.for_formula(data, formula, smooth_formula, tvc_formula, *varying)
    given = {
        "formula": frame.code(formula),
        "data": frame.data,
        # As doubles, since R prints an integer's L in the names of the coefficients.
        "df": None if df is None else float(df),
        "link.type": link_type,
        "theta.AO": theta_ao,
        "tvc": {frame.columns[str(name)].alias: float(n) for name, n in tvc.items()}
        if tvc
        else None,
        "smooth.formula": frame.code(smooth_formula),
        "tvc.formula": frame.code(tvc_formula),
        "cure": cure,
        "robust": robust,
        "RandDist": rand_dist,
        "init": None if init is None else {str(term): float(x) for term, x in init.items()},
        "control": dict(control) if control else None,
    }
    fitted = fit_model(
        "rstpm2_stpm2",
        frame,
        r_arguments(given, r_args),
        packages=_PACKAGES,
        seed=seed,
        per_row=_per_row(frame, weights, bhazard, cluster),
        knots=_knots(knots, "knots"),
        boundary_knots=_knots(boundary_knots, "boundary_knots"),
    )
    return _result(fitted)


def anova(model: Stpm2, *others: Stpm2) -> pd.DataFrame:
    """Likelihood-ratio tests of each model against the one before it.

    They must be nested, and fitted to the same rows with the same weights and background hazards.

    Examples
    --------
    >>> import rbridge as rb
    >>> gbsg = rb.datasets.load("survival", "gbsg")
    >>> constant = rb.rstpm2.stpm2("Surv(rfstime, status) ~ hormon", gbsg)
    >>> varying = rb.rstpm2.stpm2("Surv(rfstime, status) ~ hormon", gbsg, tvc={"hormon": 1})
    >>> float(rb.rstpm2.anova(constant, varying).loc["Model 2", "df"])
    1.0
    """
    models = [model, *others]
    if not others or not all(isinstance(each, Stpm2) for each in models):
        raise TypeError("anova takes two or more results of stpm2.")
    if len({(each.link_type, each.is_relative) for each in models}) > 1:
        raise ValueError(
            "Models with different links or background hazards are not nested. "
            "Compare links by their stats.aic."
        )
    table: pd.DataFrame = ask_r("rstpm2_anova", {"models": models}, packages=_PACKAGES).value
    return table


def from_r(model: Any) -> Stpm2:
    """The typed result of an `stpm2` that an R script fitted, such as `r["fit"]`."""
    return _result(adopt_model(model, "stpm2", "rstpm2_adopted", packages=_PACKAGES))


def _at_most_one(**arguments: Any) -> None:
    given = [name for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"Give {given[0]} or {given[1]}, not both: R would ignore one.")


def _per_row(frame: ModelFrame, weights: Any, bhazard: Any, cluster: Any) -> dict[str, Any]:
    background = frame.vector(bhazard, "bhazard")
    if background is not None and (smallest := pc.min(background.values).as_py() or 0) < 0:
        raise ValueError(f"bhazard must not be negative, but holds {smallest}.")
    given = {
        "weights": frame.weights(weights),
        "bhazard": background,
        "cluster": row_labels(frame, cluster, "cluster"),
    }
    return {name: values for name, values in given.items() if values is not None}


def _knots(times: Sequence[float] | None, argument: str) -> np.ndarray | None:
    if times is None:
        return None
    knots = np.sort(time_grid(times, argument))
    if knots[0] == 0 or (np.diff(knots) == 0).any():
        raise ValueError(f"{argument} must be distinct positive times.")
    if argument == "boundary_knots" and len(knots) != 2:
        raise ValueError("boundary_knots must be two times.")
    return knots


def _result(fitted: Fitted) -> Stpm2:
    columns = fitted.columns.model_copy(update={"predictors": tuple(fitted["predictors"])})
    tables = ("coefficients", "covariance", "knots", "curves")
    facts = ("formula", "link_type", "stats", "is_relative", "time", "time_columns")
    return Stpm2(
        **replace(fitted, columns=columns).model_fields(),
        **{key: fitted[key] for key in (*tables, *facts)},
    )
