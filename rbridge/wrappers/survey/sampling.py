"""The columns that say how a sample was drawn, and formulas made from column names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.convert import RCode
from rbridge.convert.columns import convert_column
from rbridge.convert.formula import is_syntactic, rename_variables, variables
from rbridge.convert.nodes import RList, Vector
from rbridge.convert.to_r import frame_node
from rbridge.wrappers._shared import backtick, pick_column, row_values
from rbridge.wrappers._shared.columns import kind_of

Variables = str | Sequence[str]

_NUMERIC = ("weights", "probs", "fpc", "repweights")


def one_sided(given: Variables, frame: pd.DataFrame, argument: str) -> str:
    """A name, a list of names, or a formula that starts with a tilde, as a formula."""
    if isinstance(given, str) and given.lstrip().startswith("~") and given not in frame.columns:
        return given
    names = [given] if isinstance(given, str) else given
    if not _are_names(names):
        raise TypeError(
            f"{argument} must be a column name, a list of names or a formula such as '~x + y', "
            f"not a {type(given).__name__}. The variables come first, then the design."
        )
    return "~" + " + ".join(map(backtick, names))


def _are_names(given: object) -> bool:
    if not isinstance(given, list | tuple | pd.Index):
        return False
    return len(given) > 0 and all(isinstance(name, str) for name in given)


def sampling_frame(frame: pd.DataFrame, given: Mapping[str, Any]) -> tuple[RList, dict[str, RCode]]:
    """A frame of its own for R, and a formula into it for each argument that was given.

    Identifiers stay as they are: text such as "007" is a fine name for a cluster.
    """
    columns: dict[str, Vector] = {}
    formulas = {}
    for argument, value in given.items():
        if value is None:
            continue
        if isinstance(value, str) or _are_names(value):
            formula = one_sided(value, frame, argument)
            series = {name: pick_column(frame, name) for name in variables(formula)}
        else:
            parts = [value] if np.ndim(value) != 2 else _columns(value)
            names = (f"{argument}[{number}]" for number in range(len(parts)))
            series = {n: row_values(frame, p, argument) for n, p in zip(names, parts, strict=True)}
            formula = "~" + " + ".join(map(backtick, series))
        # In a formula such as ~I(w / n), a column's own range says nothing.
        is_plain = not set("(*/") & set(rename_variables(formula, dict.fromkeys(series, "x")))
        aliases: dict[str, str] = {}
        for name, column in series.items():
            alias = name if is_syntactic(name) else f"{argument}{len(aliases) + 1}"
            while alias in columns:
                alias += "_"
            aliases[name] = alias
            label = f"Column {name!r} ({argument})" if name in frame.columns else argument
            columns[alias] = _checked(column, label, argument if is_plain else "")
        formulas[argument] = RCode(rename_variables(formula, aliases))
    return frame_node(columns or {"row": _row_numbers(frame)}, len(frame)), formulas


def _columns(table: Any) -> list[Any]:
    if isinstance(table, pd.DataFrame):
        return [column for _, column in table.items()]
    return list(np.asarray(table).T)


def _row_numbers(frame: pd.DataFrame) -> Vector:
    return convert_column(pd.Series(np.arange(1, len(frame) + 1)), "row")


def _checked(series: pd.Series, label: str, argument: str) -> Vector:
    column = convert_column(series, label)
    if n_missing := column.values.null_count:
        raise ValueError(
            f"{label} is missing in {n_missing} of {len(series)} rows. A design needs it in "
            "every row: drop those that were not sampled."
        )
    if argument not in _NUMERIC:
        return column
    if kind_of(column) != "number":
        raise TypeError(f"{label} must be numbers, but holds {series.iloc[0]!r}.")
    values = column.values.to_numpy()
    allowed, wording = {
        "weights": (values >= 0, "finite and not negative"),
        "probs": ((values > 0) & (values <= 1), "above 0 and at most 1"),
        "fpc": (values >= 0, "a population size or a sampling fraction"),
        "repweights": (True, "finite"),
    }[argument]
    if (wrong := ~(allowed & (np.isfinite(values) | (argument == "fpc")))).any():
        raise ValueError(f"{label} must be {wording}, but holds {values[wrong][0]}.")
    if argument == "weights" and not values.any():
        raise ValueError(f"{label} is zero in every row.")
    return column
