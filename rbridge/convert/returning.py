"""Values that came from R, on their way back.

One that is unchanged goes back as the original. One that has changed keeps what R's own
subsetting and arithmetic would keep: contrasts, a duration's unit, labels, names and shape.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rbridge.convert.carried import Carried, as_in_r, carried_by, rest_of
from rbridge.convert.columns import SECONDS_PER_UNIT, convert_column
from rbridge.convert.equality import same
from rbridge.convert.from_r import column_value, plain_value, spread_column
from rbridge.convert.nodes import Node, RList, Vector, attribute, strings, vector

_SHAPE = ("names", "dim", "dimnames", "tsp")
_CLASSES_OF_SHAPE = {"ts", "mts", "table", "xtabs", "matrix", "array"}


def unchanged(value: Any, carried: Carried) -> Node:
    """R's original, or None if the value is no longer what that became."""
    if carried.whole is None:
        return None
    plain = next((kind(value) for kind in (list, dict) if isinstance(value, kind)), value)
    return as_in_r(carried.whole) if same(_as_it_arrived(carried), plain) else None


def _as_it_arrived(carried: Carried) -> Any:
    value = plain_value(carried.whole)
    if carried.column_labels is not None:
        value.columns = carried.column_labels
    return value if carried.labels is None else value.set_axis(carried.labels)


def times_of(value: pd.Series | pd.DataFrame) -> Vector | None:
    """R's `tsp` for an unbroken part of one of R's time series."""
    carried = carried_by(value)
    if carried is None or carried.whole is None or "tsp" not in carried.whole.attributes:
        return None
    frequency = plain_value(carried.whole.attributes["tsp"])[2]
    if value.index.dtype.kind != "f" or not len(value):
        return None
    times = value.index.to_numpy()
    is_unbroken = np.allclose(np.diff(times) * frequency, 1)
    return vector("double", [times[0], times[-1], frequency]) if is_unbroken else None


def returned_column(series: pd.Series, name: str) -> Vector:
    """Like `convert_column`, with the contrasts or the unit that the column had in R."""
    values, original = convert_column(series, name), _original_of(series)
    if not isinstance(original, Vector):
        return values
    r_class, rest = attribute(values, "class"), rest_of(original)
    if "contrasts" in rest and attribute(values, "levels") == attribute(original, "levels"):
        return Vector(values.values, {**values.attributes, "contrasts": as_in_r(rest["contrasts"])})
    if "difftime" in r_class and "difftime" in attribute(original, "class"):
        values = in_unit(values, attribute(original, "units")[0])
        # Microseconds do not hold every bit of a number of days.
        if column_value(original).array.equals(series.array):
            return Vector(original.values.cast(pa.float64()), values.attributes)
    return values


def in_unit(durations: Vector, unit: str) -> Vector:
    if (present := attribute(durations, "units")[0]) == unit:
        return durations
    seconds = pc.multiply(durations.values, float(SECONDS_PER_UNIT[present]))
    values = pc.divide(seconds, float(SECONDS_PER_UNIT[unit]))
    return Vector(values, {**durations.attributes, "units": strings(unit)})


def changed_vector(value: pd.Series | pd.DataFrame, carried: Carried, name: str) -> Node:
    """The named vector, series or matrix that `value` still is, or None for a plain frame."""
    original = carried.whole
    before = _as_it_arrived(carried) if isinstance(original, Vector) else None
    if isinstance(value, pd.DataFrame):
        is_matrix = isinstance(before, pd.DataFrame) and before.columns.equals(value.columns)
        return _matrix(value, before, original, name) if is_matrix else None
    values = _with_labels(returned_column(value, name), value)
    if not isinstance(before, pd.Series) or not isinstance(original, Vector):
        return values
    if value.index.nlevels > 1 and value.index.equals(before.index):
        shape = [int(length) for length in attribute(original, "dim")]
        column_major = np.arange(len(value)).reshape(shape).ravel(order="F")
        values = Vector(values.values.take(column_major), values.attributes)
    if value.index.equals(before.index):
        return Vector(values.values, {**_shape_of(original), **values.attributes})
    names = _text_labels(value.index) if _text_labels(before.index) else None
    return Vector(values.values, {**values.attributes, **({"names": names} if names else {})})


def frame_columns(
    frame: pd.DataFrame, carried: Carried, as_list: Callable[[pd.Series], Node]
) -> dict[str, tuple[str, Node] | None]:
    """By the first of its labels, each column of R's that is still there. Later ones are None."""
    found: dict[str, tuple[str, Node] | None] = {}
    for name, (labels, original) in carried.columns.items():
        if not labels or not all(label in frame.columns for label in labels):
            continue
        parts = [frame[label] for label in labels]
        n_rows = len(frame)
        before = [part for _, part in spread_column(name, original)]
        node: Node
        if all(
            same(old, new.set_axis(range(n_rows))) for old, new in zip(before, parts, strict=True)
        ):
            node = as_in_r(original)
        elif isinstance(original, RList):
            node = as_list(parts[0]) if labels == (name,) else None
        elif len(labels) == 1:
            node = changed_vector(parts[0], carried, f"Column {labels[0]!r}")
        else:
            node = _matrix(frame[list(labels)].reset_index(drop=True), None, original, name)
        if node is not None:
            found |= dict.fromkeys(labels) | {labels[0]: (name, node)}
    return found


def row_names(index: pd.Index, carried: Carried) -> Vector | None:
    if not carried.row_names or not index.is_unique or not (names := _text_labels(index)):
        return None
    is_numbered = carried.row_names == "integer" and index.str.fullmatch(r"\d{1,9}").all()
    return Vector(names.values.cast(pa.int32())) if is_numbered else names


def _original_of(series: pd.Series) -> Node:
    """A column that is taken from a frame has that frame's `attrs`."""
    if (carried := carried_by(series)) is None:
        return None
    if isinstance(carried.whole, Vector):
        return carried.whole
    return carried.columns.get(str(series.name), ((), None))[1]


def _with_labels(values: Vector, series: pd.Series) -> Vector:
    """Value labels hold for any selection of the rows, but not for recoded values."""
    original = _original_of(series)
    if not isinstance(original, Vector) or not {"label", "labels"} & rest_of(original).keys():
        return values
    is_alike = not values.attributes and values.r_type == original.r_type
    if not is_alike or not pc.all(pc.is_in(values.values.drop_null(), original.values)).as_py():
        return values
    restored = as_in_r(original)
    assert isinstance(restored, Vector)
    kept = {name: value for name, value in restored.attributes.items() if name not in _SHAPE}
    return Vector(values.values, kept)


def _shape_of(original: Vector) -> dict[str, Node]:
    kept = {name: original.attributes[name] for name in _SHAPE if name in original.attributes}
    if (r_class := attribute(original, "class")) and set(r_class) <= _CLASSES_OF_SHAPE:
        kept["class"] = strings(*r_class)
    return kept


def _matrix(table: pd.DataFrame, before: Any, original: Any, name: str) -> Vector | None:
    if table.dtypes.nunique() != 1 or isinstance(table.dtypes.iloc[0], pd.CategoricalDtype):
        return None
    flat = convert_column(pd.Series(table.to_numpy().ravel(order="F")), name)
    if before is not None and table.index.equals(before.index):
        return Vector(flat.values, _shape_of(original))
    shape: dict[str, Node] = {"dim": vector("integer", table.shape)}
    if isinstance(dimnames := original.attributes.get("dimnames"), RList):
        rows = dimnames.items[0] and _text_labels(table.index)
        shape["dimnames"] = RList((rows, dimnames.items[1]), dimnames.attributes)
    kept: Mapping[str, Node] = {}
    if "Surv" in attribute(original, "class"):
        kept = {name: as_in_r(value) for name, value in rest_of(original).items()}
        shape["class"] = original.attributes["class"]
    return Vector(flat.values, {**shape, **kept})


def _text_labels(index: pd.Index) -> Vector | None:
    return strings(*index) if pd.api.types.infer_dtype(index, skipna=False) == "string" else None
