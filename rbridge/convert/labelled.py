"""The labels and declared missing values that haven, foreign and Hmisc put on a column."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rbridge.convert.carried import Labels, rest_of
from rbridge.convert.nodes import RList, Vector, attribute


def without_declared_missing(node: Vector) -> pa.Array:
    """SPSS files mark codes such as 99 as missing, and R's `is.na` follows that."""
    values, rest = node.values, rest_of(node)
    codes, limits = rest.get("na_values"), rest.get("na_range")
    if isinstance(codes, Vector):
        values = pc.if_else(pc.is_in(values, codes.values.cast(values.type)), None, values)
    if isinstance(limits, Vector):
        low, high = limits.values
        within = pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high))
        values = pc.if_else(within, None, values)
    return values


def column_labels(node: Vector | RList) -> dict[str, Any]:
    """A Series' `attrs`: its "variable_label", and its "value_labels" by value."""
    rest, found = rest_of(node), dict[str, Any]()
    if isinstance(label := rest.get("label"), Vector) and len(label.values) == 1:
        found["variable_label"] = label.values[0].as_py()
    codes = rest.get("labels", rest.get("value.labels"))
    if isinstance(codes, Vector) and (names := attribute(codes, "names")):
        pairs = zip(codes.values.to_pylist(), names, strict=True)
        found["value_labels"] = Labels((code, name) for code, name in pairs if code is not None)
    return found


def frame_labels(columns: dict[str, Vector | RList]) -> dict[str, Any]:
    """A frame's `attrs`: "variable_labels" and "value_labels", each by column."""
    by_column = {name: column_labels(node) for name, node in columns.items()}
    found = {
        plural: Labels((name, own[kind]) for name, own in by_column.items() if kind in own)
        for kind, plural in (("variable_label", "variable_labels"), ("value_labels",) * 2)
    }
    return {kind: labels for kind, labels in found.items() if labels}
