"""What a Python value keeps of the R value that it came from, for its way back.

R marks a user's value with the attribute `REST` when its Python form cannot show all of it. The
mark holds the attributes that conversion does not read, such as contrasts or a basis's knots.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from rbridge.convert.equality import is_sparse
from rbridge.convert.nodes import Node, RList, Vector, entries, transform

REST = "rbridge_rest"
_KEY = "r"
# A column of R's frame, and the labels of the columns that it became.
Spread = tuple[tuple[str, ...], Vector | RList]


class Carried(str):
    """An entry of `attrs`, which pandas copies at every step and writes to Parquet as JSON.

    As text it is only a note, so nothing that is read from a file can reach R through it.
    """

    whole: Vector | RList | None = None
    columns: Mapping[str, Spread] = {}
    row_names: str | None = None
    # The caller's own labels, where they have taken the place of R's.
    labels: Any = None
    column_labels: Any = None

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Labels(dict[Any, Any]):
    """Shared among copies of a frame, since a survey has thousands."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _Array(np.ndarray[Any, Any]):
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain if plain.ndim else plain[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _List(list[Any]):
    pass


class _Dict(dict[Any, Any]):
    pass


class _Timedelta(pd.Timedelta):
    pass


def carry(value: Any, **facts: Any) -> Any:
    """The value, with these attributes of a `Carried`. Types without `attrs` get a subclass."""
    carried = Carried("R's attributes, which go back to R with this value")
    vars(carried).update(facts)
    if isinstance(value, pd.DataFrame | pd.Series):
        value.attrs[_KEY] = carried
        return value
    if isinstance(value, np.ndarray):
        value = value.view(_Array)
    elif holder := {list: _List, dict: _Dict, pd.Timedelta: _Timedelta}.get(type(value)):
        value = holder(value.to_timedelta64() if holder is _Timedelta else value)
    elif not is_sparse(value):
        return value
    value.attrs = {_KEY: carried}
    return value


def carried_by(value: object) -> Carried | None:
    attrs = getattr(value, "attrs", None)
    found = attrs.get(_KEY) if isinstance(attrs, dict) else None
    return found if isinstance(found, Carried) else None


def rest_of(node: Vector | RList) -> dict[str, Node]:
    rest = node.attributes.get(REST)
    return entries(rest) if isinstance(rest, RList) and rest.items else {}


def as_in_r(node: Node) -> Node:
    """The value with all its attributes in their places again."""

    def merge(part: Node) -> Node:
        if not isinstance(part, Vector | RList) or REST not in part.attributes:
            return part
        attributes = {name: value for name, value in part.attributes.items() if name != REST}
        content = part.values if isinstance(part, Vector) else part.items
        return type(part)(content, attributes | rest_of(part))

    return transform(node, merge)
