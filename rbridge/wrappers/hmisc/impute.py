"""Call `aregImpute`, or adopt an author's call of it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from rbridge.convert import RCode, as_frame
from rbridge.convert.nodes import Vector
from rbridge.runtime.calls import emit_warnings
from rbridge.wrappers._shared import (
    Fitted,
    ModelFrame,
    adopt_model,
    backtick,
    check_choice,
    check_count,
    fit_model,
    pick_column,
    r_arguments,
    row_values,
)
from rbridge.wrappers._shared.frame import model_column
from rbridge.wrappers.hmisc.result import AregImpute
from rbridge.wrappers.hmisc.variables import Variable, check_estimable, read_formula

Match = Literal["weighted", "closest", "kclosest"]
Method = Literal["pmm", "regression", "normpmm"]
PmmType = Literal[1, 2, 3]
BootMethod = Literal["simple", "approximate bayesian"]
FarRecipients = Literal["closest", "first"]

# About a minute for each iteration.
_SLOW_PAIRS = 10**10
# By type, the settings that aregImpute never reads, each with its default.
_UNREAD: dict[str, dict[str, Any]] = {
    "pmm": {"curtail": True},
    "normpmm": {"curtail": True, "pmmtype": 1, "boot.method": "simple"},
    "regression": {"match": "weighted", "fweighted": 0.2},
}
_MEMBER = re.compile(
    r"""(?P<quoted>`(?:\\.|[^`\\])*`)|(?<=\$)[\w.]+|(?<=\[\[)(["'])(?P<text>.*?)\2(?=\]\])"""
)


def areg_impute(
    formula: str,
    data: Any,
    *,
    n_impute: int | None = None,
    match: Match | None = None,
    type: Method | None = None,
    pmmtype: PmmType | None = None,
    nk: int | Sequence[int] | None = None,
    tlinear: bool | None = None,
    kclosest: int | None = None,
    fweighted: float | None = None,
    curtail: bool | None = None,
    boot_method: BootMethod | None = None,
    burnin: int | None = None,
    group: Any = None,
    constraint: Mapping[str, str] | None = None,
    far_recipients: FarRecipients = "closest",
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> AregImpute:
    """Impute by additive regression, the bootstrap and predictive mean matching.

    Parameters
    ----------
    formula
        The variables, as in `"~ age + I(dose) + sex"` or `"~ . - id"`. Each one with missing
        values is imputed from the others. `I()` keeps a number linear instead of a spline.
        A complete column may be inside a function, such as `factor(stage)`.
    n_impute, type, pmmtype, nk, tlinear, kclosest, fweighted, curtail, boot_method
        As in R, with R's defaults: 5, `"pmm"`, 1, 3, True, 3, 0.2, True and `"simple"`.
    match
        `"weighted"`, R's default, takes time in proportion to donors times recipients.
        `"closest"` and `"kclosest"` take about linear time.
    burnin
        Left out, it is 3, or 0 if only one variable is incomplete.
    group
        A column name or an array. Bootstrap samples keep the number of rows of each value.
    constraint
        For a variable, R code that says which donors `d` suit a recipient `r`:
        `{"stop": "d$stop > r$start"}`.
    far_recipients
        Where every donor's weight is zero, R takes the `"first"` donor in the data, whatever its
        value. By default those cells, and no others, get the `"closest"` donor instead.
    r_args
        Further arguments, by their R names.

    Examples
    --------
    >>> import rbridge as rb
    >>> air = rb.datasets.load("datasets", "airquality")
    >>> result = rb.hmisc.areg_impute("~ Ozone + Solar.R + Temp", air, match="closest", seed=1)
    >>> [int(frame["Ozone"].isna().sum()) for frame in result]
    [0, 0, 0, 0, 0]
    """
    source = as_frame(data)
    terms = read_formula(formula, source)
    functions = [n for n, term in terms.items() if term not in (backtick(n), f"I({backtick(n)})")]
    code = [terms[name] if name in functions else backtick(name) for name in terms]
    # A constraint is an expression, so it must see text as text.
    code += [f"c({backtick(name)})" for name in terms if constraint]
    frame = ModelFrame(source, terms, code=code)
    variables = {
        name: Variable(name, pick_column(source, name), cast(Vector, vector))
        for name, vector in zip(terms, frame.data.items, strict=True)
    }
    for name in (name for name in functions if variables[name].missing.any()):
        raise ValueError(
            f"R would return imputations of {terms[name]} under the name {name!r}. Compute "
            "anything else as a column first, or use .astype('category') for a factor."
        )
    _check_variables(variables, [name for name in terms if terms[name].startswith("I(")], type)
    check_choice(far_recipients, FarRecipients, "far_recipients")
    given = {
        "formula": frame.code("~" + " + ".join(terms.values())),
        "data": frame.data,
        "n.impute": n_impute,
        "match": match,
        "type": type,
        "pmmtype": pmmtype,
        "nk": nk,
        "tlinear": tlinear,
        "kclosest": kclosest,
        "fweighted": fweighted,
        "curtail": curtail,
        "boot.method": boot_method,
        "burnin": burnin,
        "group": None
        if group is None
        else model_column(row_values(source, group, "group"), "group"),
        "constraint": _constraints(constraint, frame, terms) if constraint else None,
    }
    check_settings(given)
    _refuse_ignored(given)
    if match in (None, "weighted") and type != "regression":
        _warn_if_slow(variables)
    repair = far_recipients == "closest"
    arguments = r_arguments(given, r_args)
    fitted = fit_model(
        "hmisc_areg_impute", frame, arguments, packages=["Hmisc"], seed=seed, repair=repair
    )
    return _result(fitted, source, variables, repair)


def from_r(model: Any, data: Any = None) -> AregImpute:
    """The typed result of an `aregImpute` that an R script ran.

    R's object holds only the imputed values, so `completed` needs the `data` that it was given.

    Examples
    --------
    >>> import rbridge as rb
    >>> with rb.Workspace() as r:
    ...     r.run("air <- airquality; fit <- Hmisc::aregImpute(~ Ozone + Temp, air, pr = FALSE)")
    ...     result = rb.hmisc.from_r(r["fit"], r["air"])
    >>> result.imputed["Ozone"].shape
    (37, 5)
    """
    fitted = adopt_model(model, "aregImpute", "hmisc_describe", packages=["Hmisc"])
    if data is None:
        return _result(fitted, None, {})
    source, variables = as_frame(data), {}
    if len(source) != (n_rows := fitted["stats"]["n_obs"]):
        raise ValueError(f"data has {len(source)} rows, but R imputed {n_rows}.")
    for name, part in (fitted["imputed"] or {}).items():
        variables[name] = Variable(name, pick_column(source, name))
        same_rows = np.array_equal(np.flatnonzero(variables[name].missing), part["rows"] - 1)
        if not same_rows or not set(part["levels"]) <= set(variables[name].levels):
            raise ValueError(
                f"Column {name!r} has other missing rows or levels than R saw. "
                "Pass the data that R imputed, in the same order."
            )
        if f"({backtick(name)}" in fitted["formula"].replace(f"I({backtick(name)})", ""):
            raise ValueError(f"R imputed a function of {name!r}, not the column. Leave data out.")
    return _result(fitted, source, variables)


def check_settings(given: Mapping[str, Any]) -> None:
    """Refuse values, by their R names, that aregImpute would ignore or fail on obscurely."""
    choices = {"match": Match, "type": Method, "pmmtype": PmmType, "boot.method": BootMethod}
    for name, allowed in choices.items():
        check_choice(given.get(name), allowed, name.replace(".", "_"))
    for name, least in {"n.impute": 1, "kclosest": 1, "burnin": 0}.items():
        if given.get(name) is not None:
            check_count(given[name], name.replace(".", "_"), least=least)
    for name, match in {"kclosest": "kclosest", "fweighted": "weighted"}.items():
        if given.get(name) is not None and (given.get("match") or "weighted") != match:
            raise ValueError(f"{name} has no effect without match={match!r}.")
    if (fraction := given.get("fweighted")) is not None and not fraction > 0:
        raise ValueError(f"fweighted must be above 0, not {fraction!r}.")
    for knots in [] if given.get("nk") is None else np.atleast_1d(given["nk"]).tolist():
        check_count(knots or 3, "nk, unless it is 0,", least=3)


def _refuse_ignored(given: Mapping[str, Any]) -> None:
    method = given["type"] or "pmm"
    # Of pmmtype, regression reads only that 3 changes the bootstrap.
    unread = _UNREAD[method] | (
        {"pmmtype": 1} if (method, given["pmmtype"]) == ("regression", 2) else {}
    )
    for name, default in unread.items():
        if given[name] not in (None, default):
            argument = name.replace(".", "_")
            raise ValueError(f"{argument} has no effect with type={method!r}. Leave it out.")
    is_bayesian = given["pmmtype"] == 3 or given["boot.method"] == "approximate bayesian"
    if given["group"] is not None and is_bayesian:
        raise ValueError("group needs the simple bootstrap, and so a pmmtype of 1 or 2.")
    if given["pmmtype"] == 3 and given["boot.method"] == "simple":
        raise ValueError(
            "pmmtype=3 always uses the approximate Bayesian bootstrap. Leave boot_method out."
        )


def far_warning(n_cells: int, repair: bool) -> str:
    outcome = (
        "They got the closest donor; R gives them the first donor in the data, whatever its value"
        if repair
        else "As in R, they got the first donor in the data, whatever its value"
    )
    return f"Weighted matching found no donor near {n_cells:,} of the imputed values. {outcome}."


def _check_variables(
    variables: Mapping[str, Variable], linear: Sequence[str], method: Method | None
) -> None:
    for name, variable in variables.items():
        if reason := variable.why_useless():
            raise ValueError(f"Column {name!r} is {reason}. Leave it out of the formula.")
    for name, target in variables.items():
        if not target.missing.any():
            continue
        is_number = target.vector.r_type != "logical" and not target.vector.attributes
        if method == "regression" and not (is_number or target.levels):
            raise ValueError(
                f"type='regression' gives fractions, which column {name!r} cannot hold. "
                "Make it a number or a categorical."
            )
        for predictor in variables.values():
            # An incomplete category may reach the unseen level through its own imputations.
            if predictor is not target and not (predictor.missing & ~target.missing).any():
                check_estimable(target, predictor, linear)


def _warn_if_slow(variables: Mapping[str, Variable]) -> None:
    pairs = sum(int(v.missing.sum()) * int((~v.missing).sum()) for v in variables.values())
    if pairs > _SLOW_PAIRS:
        emit_warnings(
            [
                f"Weighted matching will compare {pairs:,} pairs of rows in every iteration. "
                "match='closest' and match='kclosest' take about linear time."
            ]
        )


def _constraints(
    constraint: Mapping[str, str], frame: ModelFrame, terms: Mapping[str, str]
) -> dict[str, RCode]:
    aliases = frame.columns.aliases()
    columns = {form: name for name in map(str, frame.source) for form in (name, backtick(name))}

    def require_plain(name: str) -> None:
        # d$age would be NULL, or else match a column such as age2.
        if terms.get(name) != backtick(name):
            raise ValueError(
                f"constraint names {name!r}, which must then be a plain term of the formula. "
                "Add it there, outside any function; for I(), add a copy of the column."
            )

    def rename(member: re.Match[str]) -> str:
        if (name := columns.get(member["text"] or member[0])) is None:
            return member[0]
        if re.search(r"\b[dr](\$|\[\[)$", member.string[: member.start()]):
            require_plain(name)
        if name not in aliases:
            return member[0]
        return f'"{aliases[name]}"' if member["text"] else aliases[name]

    for name in constraint:
        require_plain(frame.columns[name].name)
    return {
        frame.columns[name].alias: RCode(f"expression({_MEMBER.sub(rename, text)})")
        for name, text in constraint.items()
    }


def _result(
    fitted: Fitted,
    source: pd.DataFrame | None,
    variables: Mapping[str, Variable],
    repair: bool | None = None,
) -> AregImpute:
    """`repair` is None for an author's fit, whose matching nobody watched."""
    parts = fitted["imputed"] or {}
    rows = {name: part["rows"] - 1 for name, part in parts.items()}
    imputed = {
        name: _as_r_gave(part)
        if source is None
        else variables[name]
        .as_given(part["values"], part["levels"])
        .set_axis(source.index[rows[name]])
        for name, part in parts.items()
    }
    cells = []
    for name, recipient, number, *donors in [] if repair is None else fitted["far"].to_numpy():
        values = variables[name].as_given(np.c_[donors], parts[name]["levels"])[0]
        cells.append((name, rows[name][recipient - 1], number - 1, *values))
    far = pd.DataFrame(cells, columns=["variable", "row", "imputation", "first", "closest"])
    fields = fitted.model_fields()
    if len(far):
        notes = [f"{far_warning(len(far), bool(repair))} See .far_recipients."]
        emit_warnings(notes)
        fields["warnings"] += tuple(notes)
    return AregImpute(
        **fields,
        formula=fitted["formula"],
        match=fitted["match"],
        variables=fitted["table"],
        resampling=fitted["resampling"] or {},
        stats=fitted["stats"],
        imputed=imputed,
        missing_rows=rows,
        far_recipients=far,
        data=None if source is None else source.copy(),
    )


def _as_r_gave(part: Mapping[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(part["values"], index=part["labels"] or part["rows"] - 1)
    if not part["levels"]:
        return table
    named = table.map(lambda code: part["levels"][int(code) - 1])
    return named.astype(pd.CategoricalDtype(part["levels"]))
