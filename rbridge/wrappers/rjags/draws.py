"""From coda's flat columns, such as `beta[2,1]`, to arrays and back."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

_INDEXED = re.compile(r"(.+)\[([\d:,]+)\]")


def base_name(label: str) -> str:
    return found[1] if (found := _INDEXED.fullmatch(label)) else label


def _ranges(label: str) -> list[range]:
    found = _INDEXED.fullmatch(label)
    ends = [part.split(":") for part in found[2].split(",")] if found else []
    return [range(int(end[0]), int(end[-1]) + 1) for end in ends]


def indices(variable: str, shape: Sequence[int]) -> list[list[int]]:
    """JAGS's indices along each axis of the variable's array."""
    if ranges := _ranges(variable):
        return [list(part) for part in ranges if len(part) > 1]
    return [list(range(1, length + 1)) for length in shape]


def element_labels(variable: str, shape: Sequence[int]) -> list[str]:
    """A label for each element of the variable's array, the last index running fastest."""
    ranges = _ranges(variable) or [range(1, length + 1) for length in shape]
    if not ranges:
        return [variable]
    name = base_name(variable)
    return [f"{name}[{','.join(map(str, index))}]" for index in itertools.product(*ranges)]


def as_arrays(
    flat: np.ndarray, labels: Sequence[str], variables: Iterable[str]
) -> dict[str, np.ndarray]:
    """`flat` is (chain, draw, label). An element without a column is NaN."""
    column_of = {label: column for column, label in enumerate(labels)}
    extents: dict[str, list[int]] = {}
    for label in labels:
        index = [part.start for part in _ranges(label)]
        known = extents.get(base_name(label), index)
        extents[base_name(label)] = list(map(max, known, index))
    arrays = {}
    for variable in variables:
        shape = [len(part) for part in _ranges(variable)] or extents.get(variable, [])
        columns = np.array([column_of.get(label, -1) for label in element_labels(variable, shape)])
        if len(columns) == 1 and columns[0] < 0:
            # JAGS drops the index of an array that has one element.
            columns[0] = column_of.get(base_name(variable), -1)
        values = flat[:, :, columns]
        values[:, :, columns < 0] = np.nan
        if _ranges(variable):
            shape = [length for length in shape if length > 1]
        arrays[variable] = values.reshape(*flat.shape[:2], *shape)
    return arrays
