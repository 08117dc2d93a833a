"""The columns of the caller's frame that one model uses, checked and ready for R."""

import re
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rbridge.convert import RCode, as_frame
from rbridge.convert.aliases import alias_for
from rbridge.convert.columns import convert_column
from rbridge.convert.formula import (
    backtick,
    only_subtracted,
    split_sides,
    variables,
    whole_arguments,
    without_comments,
)
from rbridge.convert.nodes import RList, Vector, attribute
from rbridge.convert.to_r import as_pandas, column_names, frame_node
from rbridge.wrappers._shared.columns import (
    OFFSET_COLUMN,
    Column,
    ModelColumns,
    kind_of,
    pick_column,
    with_text_labels,
)
from rbridge.wrappers._shared.text import text_as_factor

# Given a factor where they expect text, these return its integer codes without a word.
_TAKE_CODES = {"ifelse", "c", "cbind", "replace", "as.numeric", "as.integer", "as.double"}
# Names that a formula may take from R, unless the frame has them.
_FROM_R = re.compile(r"pi|contr\.(treatment|sum|helmert|poly|SAS)")


class ModelFrame:
    """`data` is for R, `index` labels per-row outputs, and `columns` goes on the result."""

    def __init__(
        self,
        data: Any,
        names: Iterable[str],
        predictors: Iterable[str] | None = None,
        unused: Collection[str] = (),
    ) -> None:
        self.source = as_frame(data)
        self.index = self.source.index
        labelled = with_text_labels(self.source)
        names = list(dict.fromkeys(map(str, names)))
        converted = {
            name: (_placeholder if name in unused else model_column)(
                pick_column(labelled, name), name
            )
            for name in names
        }
        if not len(self.source):
            raise ValueError("data has no rows.")
        levels = {name: tuple(attribute(values, "levels")) for name, values in converted.items()}
        labels = "\n".join(chain(names, *levels.values()))
        columns = tuple(
            Column(
                name=name,
                alias=alias_for(name, labels),
                kind="unused" if name in unused else kind_of(converted[name]),
                levels=levels[name],
            )
            for name in names
        )
        needed = names if predictors is None else dict.fromkeys(map(str, predictors))
        self.columns = ModelColumns(columns=columns, predictors=tuple(needed))
        self._converted = converted
        self.data: RList = frame_node(
            {column.alias: converted[column.name] for column in columns}, len(self.source)
        )

    @classmethod
    def for_formula(cls, data: Any, formula: str, *also: str | None) -> "ModelFrame":
        """The columns that `formula` and any further R expressions name; all of them for a dot.

        The predictors are those right of the formula's tilde.
        """
        if not isinstance(formula, str):
            raise TypeError(
                f"formula must be text such as 'y ~ x', not a {type(formula).__name__}. "
                "The formula comes first, then the data."
            )
        frame = as_frame(data)
        left, right = (_columns_in(side, frame) for side in split_sides(formula))
        if "." in right:
            # In the frame's order, which is the order of the terms that the dot stands for.
            everything = column_names(list(frame.columns))
            named = [name for name in (*left, *right) if name != "."]
            predictors = [name for name in everything if name in right or name not in left]
            left, right = [*everything, *named], predictors
        others = [name for text in also if text for name in _columns_in(text, frame)]
        names = [name for name in (*left, *right, *others) if name != "."]
        used = cls(frame, names, right, only_subtracted(formula) - set(others))
        for name, function in whole_arguments(formula):
            if function in _TAKE_CODES and name in names and used.columns[name].kind == "text":
                raise ValueError(
                    f"Column {name!r} is text, which is a factor in a model, so {function}() would "
                    f"take its codes. Write as.character({backtick(name)}), or make it a "
                    "categorical if the codes are meant."
                )
        used.require_complete_rows([*left, *right])
        return used

    def code(self, text: str | None) -> RCode | None:
        """A formula or expression, as R must see it."""
        return None if text is None else self.columns.code(text)

    def vector(self, value: Any, argument: str) -> Vector | None:
        """Numbers for each row, such as weights, given as a column name or an array."""
        if value is None:
            return None
        series = row_values(self.source, value, argument)
        values = convert_column(series, argument)
        if kind_of(values) not in ("number", "logical"):
            raise TypeError(f"{argument} must be numbers, but holds {series.iloc[0]!r}.")
        return Vector(values.values.cast("float64")) if values.r_type == "logical" else values

    def weights(self, value: Any) -> Vector | None:
        values = self.vector(value, "weights")
        if values is not None and (smallest := pc.min(values.values).as_py() or 0) < 0:
            raise ValueError(f"weights must not be negative, but holds {smallest}.")
        return values

    def complete_rows(self, names: Iterable[str] | None = None) -> np.ndarray:
        """Whether each row has a value in all these columns."""
        complete = np.ones(len(self.index), dtype=bool)
        for name in self._converted if names is None else names:
            if (values := self._converted[name].values).null_count:
                complete &= values.is_valid().to_numpy(zero_copy_only=False)
        return complete

    def require_complete_rows(self, names: Iterable[str]) -> None:
        """R's own words for this, such as "0 (non-NA) cases", name no column."""
        missing = {name: self._converted[name].values.null_count for name in names if name != "."}
        if not self.complete_rows(missing).any():
            worst = max(missing, key=missing.__getitem__)
            raise ValueError(
                f"data has no rows without missing values. Column {worst!r} is missing in "
                f"{missing[worst]} of {len(self.index)}."
            )

    def cause_of(self, r_message: str) -> str | None:
        """The column behind one of R's errors that name none.

        These are not refused beforehand, since a formula may well cope with them.
        """
        complete = self.complete_rows()
        for column in self.columns.columns:
            values = self._converted[column.name].values.filter(complete)
            if "contrasts can be applied" in r_message and column.levels:
                if len(codes := values.unique()) == 1:
                    return (
                        f"Column {column.name!r} has only one level, "
                        f"{column.levels[codes[0].as_py() - 1]!r}, in the rows without missing "
                        "values. Leave it out of the model."
                    )
            elif re.search("Inf|finite", r_message) and values.type == "float64":
                for value in values.filter(pc.is_inf(values))[:1].to_pylist():
                    return f"Column {column.name!r} holds {value}. Replace it, with NaN if unknown."
        return None


def model_column(series: pd.Series, name: str) -> Vector:
    """Like any column, but text becomes a factor."""
    values = convert_column(series, f"Column {name!r}")
    return text_as_factor(values.values, name) if values.r_type == "character" else values


def _placeholder(series: pd.Series, name: str) -> Vector:
    """R needs a subtracted column, but only to drop the rows where it is missing."""
    return Vector(pa.array(np.zeros(len(series)), mask=series.isna().to_numpy()))


def with_offset(formula: str, data: Any, offset: Any) -> tuple[str, Any]:
    """Move an `offset=` argument into the formula. An array becomes the column "(offset)".

    R's `predict` recycles an offset argument's training values over new rows (`lm`, `glm`) or
    ignores it (`gam`). In the formula, it is read from the new rows like any other column.
    """
    if offset is None or not isinstance(formula, str):
        return formula, data
    formula = without_comments(formula)
    if not isinstance(offset, str):
        frame = as_frame(data)
        data = frame.assign(**{OFFSET_COLUMN: row_values(frame, offset, "offset").array})
        offset = OFFSET_COLUMN
        if "." in variables(split_sides(formula)[1]):
            formula = f"{formula} - {backtick(offset)}"
    return f"{formula} + offset({backtick(offset)})", data


def row_values(frame: pd.DataFrame, value: Any, argument: str) -> pd.Series:
    """A column by name, or an array with a value for each row. A Series is matched by label."""
    if isinstance(value, str):
        return pick_column(frame, value)
    series = as_pandas(value, argument) if np.ndim(value) == 1 else None
    if not isinstance(series, pd.Series):
        raise TypeError(f"{argument} must be a column name or one value for each row.")
    if len(series) != len(frame):
        raise ValueError(
            f"{argument} has {len(series)} values, but the data has {len(frame)} rows."
        )
    if not isinstance(value, pd.Series) or series.index.equals(frame.index):
        return series.set_axis(frame.index)
    if series.index.is_unique and frame.index.is_unique and frame.index.isin(series.index).all():
        return series.reindex(frame.index)
    raise ValueError(
        f"{argument} is a Series whose index differs from the data's, so its rows cannot be "
        "matched. Align it, or pass .to_numpy() to match by position."
    )


def spread_rows(values: Any, complete: np.ndarray) -> np.ndarray:
    """Values of the complete rows among all rows, with NaN for the others."""
    everyone = np.full((len(complete), *np.shape(values)[1:]), np.nan)
    everyone[complete] = values
    return everyone


def _columns_in(text: str, frame: pd.DataFrame) -> list[str]:
    present = {str(label) for label in frame.columns}
    names = [name for name in variables(text) if name in present or not _FROM_R.fullmatch(name)]
    for name in names:
        if name not in present and name != ".":
            _refuse_unquoted(name, text, present)
    return names


def _refuse_unquoted(fragment: str, text: str, present: set[str]) -> None:
    for name in sorted(present):
        if fragment in name and name in text and backtick(name) not in text:
            raise ValueError(
                f"data has no column {fragment!r}. In a formula, write the column {name!r} as "
                f"{backtick(name)}."
            )
