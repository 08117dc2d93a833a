"""Means, totals, ratios, variances, quantiles and proportions, overall or by group."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from rbridge.convert import RCode
from rbridge.wrappers._shared import Fitted, as_names, check_choice, check_level
from rbridge.wrappers.survey.analysis import analyse, formulas_for
from rbridge.wrappers.survey.design import Design
from rbridge.wrappers.survey.results import SurveyBy, SurveyEstimate
from rbridge.wrappers.survey.sampling import Variables

Deff = bool | Literal["replace"]
RArgs = Mapping[str, Any] | None
ByFunction = Literal[
    "svymean", "svytotal", "svyratio", "svyvar", "svyquantile", "svyciprop", "unwtd.count"
]
IntervalType = Literal["mean", "beta", "xlogit", "asin", "score", "quantile"]
ProportionMethod = Literal["logit", "likelihood", "asin", "beta", "mean", "xlogit", "wilson"]
QuantileRule = Literal[
    "math", "school", "shahvaish", "hf1", "hf2", "hf3", "hf4", "hf5", "hf6", "hf7", "hf8", "hf9"
]


def svymean(
    x: Variables,
    design: Design,
    *,
    na_rm: bool | None = None,
    deff: Deff | None = None,
    r_args: RArgs = None,
) -> SurveyEstimate:
    """Population means; for text, booleans and categoricals, the share of each level.

    Parameters
    ----------
    x
        A column name, a list of names, or an R formula such as `"~log(x) + y"`, which is code.
    na_rm
        Use the rows that have every variable. Without it, a missing value is an error.
    deff
        Also compute design effects; `"replace"` compares with sampling with replacement.

    Examples
    --------
    >>> import rbridge as rb
    >>> data = rb.datasets.load("survey", "fpc")
    >>> design = rb.survey.Design(data, ids="psuid", strata="stratid", weights="weight", nest=True)
    >>> round(float(rb.survey.svymean("x", design).coefficients.loc["x", "std_error"]), 4)
    0.7413
    """
    return _estimate("svymean", design, {"x": x}, {"na.rm": na_rm, "deff": deff}, r_args)


def svytotal(
    x: Variables,
    design: Design,
    *,
    na_rm: bool | None = None,
    deff: Deff | None = None,
    r_args: RArgs = None,
) -> SurveyEstimate:
    """Population totals, with the arguments of `svymean`.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> round(float(rb.survey.svytotal("x", design).coefficients.loc["x", "estimate"]), 1)
    147.1
    """
    return _estimate("svytotal", design, {"x": x}, {"na.rm": na_rm, "deff": deff}, r_args)


def svyvar(
    x: Variables, design: Design, *, na_rm: bool | None = None, r_args: RArgs = None
) -> SurveyEstimate:
    """Population variances, with the arguments of `svymean`.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> list(rb.survey.svyvar("x", design).coefficients.index)
    ['x']
    """
    return _estimate("svyvar", design, {"x": x}, {"na.rm": na_rm}, r_args)


def svyratio(
    numerator: Variables,
    denominator: Variables,
    design: Design,
    *,
    na_rm: bool | None = None,
    deff: Deff | None = None,
    covmat: bool | None = None,
    r_args: RArgs = None,
) -> SurveyEstimate:
    """Ratios of totals. `covmat=True` gives the covariances between several.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> list(rb.survey.svyratio("x", "nh", design).coefficients.index)
    ['x/nh']
    """
    given = {"numerator": numerator, "denominator": denominator}
    own = {"na.rm": na_rm, "deff": deff, "covmat": covmat}
    return _estimate("svyratio", design, given, own, r_args)


def svyquantile(
    x: Variables,
    design: Design,
    quantiles: float | Sequence[float],
    *,
    alpha: float | None = None,
    interval_type: IntervalType | None = None,
    qrule: QuantileRule | None = None,
    df: float | None = None,
    na_rm: bool | None = None,
    r_args: RArgs = None,
) -> SurveyEstimate:
    """Quantiles with Woodruff's intervals, at level `1 - alpha`.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> rb.survey.svyquantile("x", design, [0.25, 0.5]).coefficients["estimate"].round(1).to_dict()
    {'x.0.25': 3.7, 'x.0.5': 4.2}
    """
    check_choice(interval_type, IntervalType, "interval_type")
    check_choice(qrule, QuantileRule, "qrule")
    if alpha is not None and not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
    own: dict[str, Any] = {"quantiles": _shares(quantiles), "alpha": alpha}
    own |= {"interval.type": interval_type, "qrule": qrule, "df": df, "na.rm": na_rm}
    return _estimate("svyquantile", design, {"x": x}, own, r_args)


def svyciprop(
    formula: Variables,
    design: Design,
    *,
    method: ProportionMethod | None = None,
    level: float | None = None,
    df: float | None = None,
    na_rm: bool | None = None,
) -> SurveyEstimate:
    """A proportion, with an interval that holds near 0 and 1. `"beta"` is Korn and Graubard's.

    For text or a categorical with two levels, it is the share of the second.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> share = rb.survey.svyciprop("~I(x > 7)", design, method="beta").coefficients
    >>> bool(share["conf_low"].iloc[0] > 0)
    True
    """
    check_choice(method, ProportionMethod, "method")
    own = {"method": method, "level": level if level is None else check_level(level), "df": df}
    return _estimate("svyciprop", design, {"formula": formula}, own | {"na.rm": na_rm}, None)


def svyby(
    formula: Variables,
    by: Variables,
    design: Design,
    fun: ByFunction | Callable[..., SurveyEstimate] = "svymean",
    *,
    quantiles: float | Sequence[float] | None = None,
    denominator: Variables | None = None,
    na_rm: bool | None = None,
    deff: Deff | None = None,
    covmat: bool | None = None,
    r_args: RArgs = None,
) -> SurveyBy:
    """An estimate in each group. Rows whose group is missing are dropped, and counted.

    Parameters
    ----------
    fun
        `svymean`, `svytotal`, `svyratio` (with `denominator`), `svyvar`, `svyquantile` (with
        `quantiles`) or `svyciprop`, or its name; or `"unwtd.count"`, for the number of rows with
        values. Its other arguments go in `r_args`.
    covmat
        Compute the covariances between groups, which `contrast` needs.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> rb.survey.svyby("x", "stratid", design).table["estimate"].round(2).to_dict()
    {(1.0, 'x'): 5.94, (2.0, 'x'): 4.83}
    """
    name: Any = getattr(fun, "__name__", fun)
    check_choice(name, ByFunction, "fun")
    for argument, value, user in (
        ("quantiles", quantiles, "svyquantile"),
        ("denominator", denominator, "svyratio"),
    ):
        if (value is None) == (name == user):
            raise ValueError(f"{argument} and fun={user!r} go together: give both or neither.")
    if deff and name not in ("svymean", "svytotal", "svyratio"):
        raise ValueError(f"{name} has no design effects. Leave out deff.")
    if covmat and name in ("svyquantile", "svyciprop", "unwtd.count"):
        raise ValueError(f"{name} has no covariances between groups. Leave out covmat.")
    r_args = dict(r_args or {})
    vartype = list(dict.fromkeys(["se", "ci", *as_names(r_args.pop("vartype", None))]))
    own: dict[str, Any] = {"FUN": RCode(name), "vartype": vartype, "na.rm": na_rm}
    own |= {"deff": deff, "covmat": covmat}
    own |= {"quantiles": None if quantiles is None else _shares(quantiles)}
    formulas = formulas_for(design, formula=formula, by=by, denominator=denominator)
    fitted = analyse("survey_estimate", design, formulas, own, r_args, fun="svyby")
    groups = [column for _, column in fitted["groups"].items()]
    index = pd.MultiIndex.from_arrays([*groups, pd.Series(fitted["variables"], name="variable")])
    table = fitted["coefficients"][["estimate", "std_error", "conf_low", "conf_high"]]
    return SurveyBy(**_fields(fitted, name), table=table.set_axis(index))


def _shares(quantiles: float | Sequence[float]) -> list[float]:
    shares = np.ravel(np.asarray(quantiles, dtype=float))
    if not (len(shares) and ((shares >= 0) & (shares <= 1)).all()):
        raise ValueError(f"quantiles must lie between 0 and 1, such as 0.5, not {quantiles!r}.")
    return list(dict.fromkeys(shares.tolist()))


def _estimate(
    name: str, design: Design, given: Mapping[str, Variables], own: Mapping[str, Any], r_args: RArgs
) -> SurveyEstimate:
    fitted = analyse(
        "survey_estimate", design, formulas_for(design, **given), own, r_args, fun=name
    )
    return SurveyEstimate(**_fields(fitted, name))


def _fields(fitted: Fitted, function: str) -> dict[str, Any]:
    names = ("coefficients", "covariance", "design_effects", "stats")
    return {**fitted.model_fields(), **{name: fitted[name] for name in names}, "function": function}
