"""Curves on grids of round numbers, which do not end at the data's extremes."""

import math
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Curve = TypeVar("Curve", pd.Series, pd.DataFrame)


def round_unit(low: float, high: float) -> float:
    """How closely a file without rows may place the data's extremes: 1/20 to 1/8 of their range."""
    return _round_step((high - low) / 8)


def round_grid(low: float, high: float) -> np.ndarray:
    """From 25 to 100 round numbers strictly between the two, or none if they are equal.

    Its ends are multiples of `round_unit`, and so tell only in which unit `low` and `high` lie.
    """
    if not 0 < high - low < math.inf:
        return np.empty(0)
    unit = round_unit(low, high)
    step = _round_step(unit / 3)
    # The margin keeps an end that is round but for its last bits, such as exp(log(90)), outside.
    first, last = math.floor(low / unit + 1e-6) + 1, math.ceil(high / unit - 1e-6) - 1
    per_unit = round(unit / step)
    grid = step * np.arange(first * per_unit, last * per_unit + 1)
    return np.round(grid, 1 - math.floor(math.log10(step)))


def on_round_grid(curve: Curve, level: int = -1) -> Curve:
    """The curve interpolated at `round_grid` of its index, which has numbers in `level`.

    With further levels, it has a curve for each of their values, and all get the same grid.
    """
    index: Any = curve.index
    level %= index.nlevels
    others = [n for n in range(index.nlevels) if n != level]
    x = index.get_level_values(level).to_numpy(float)
    grid = pd.Index(round_grid(x.min(), x.max()) if len(x) else [], name=index.names[level])

    def moved(part: pd.DataFrame) -> pd.DataFrame:
        own = part.index.get_level_values(level).to_numpy(float)
        order = np.argsort(own)
        values = part.to_numpy(float)[order].T
        columns = [np.interp(grid, own[order], y, left=np.nan, right=np.nan) for y in values]
        labels = [part.index.get_level_values(n)[:1].repeat(len(grid)) for n in others]
        labels.insert(level, grid)
        rows = pd.MultiIndex.from_arrays(labels) if others else grid
        return pd.DataFrame(np.transpose(columns), rows, part.columns)

    if not len(grid):
        # A slice would keep the levels' values.
        nothing = [index.get_level_values(n)[:0] for n in range(index.nlevels)]
        return curve.iloc[:0].set_axis(
            pd.MultiIndex.from_arrays(nothing) if index.nlevels > 1 else nothing[0]
        )
    table = pd.DataFrame(curve)
    keys = index.droplevel([level]).factorize()[0] if others else np.zeros(len(table))
    table = pd.concat([moved(part) for _, part in table.groupby(keys)])
    return pd.Series(table.iloc[:, 0], name=curve.name) if isinstance(curve, pd.Series) else table


def rounded(values: ArrayLike, span: float = math.inf, *, digits: int = 2) -> np.ndarray:
    """For quantiles and other values of rows inside the data, which cover `span`.

    They keep `digits` significant digits, and more only if they need them to mark out 30 steps
    of the span, as calendar years do.
    """
    places = -math.floor(math.log10(span / 30)) if 0 < span < math.inf else -math.inf

    def one(value: float) -> float:
        if not 0 < abs(value) < math.inf:
            return value
        return round(value, int(max(places, digits - 1 - math.floor(math.log10(abs(value))))))

    array = np.asarray(values, float)
    return np.reshape([one(value) for value in array.ravel().tolist()], array.shape)


def _round_step(at_most: float) -> float:
    power = 10.0 ** math.floor(math.log10(at_most))
    return power * max((digit for digit in (2, 5) if digit * power <= at_most), default=1)
