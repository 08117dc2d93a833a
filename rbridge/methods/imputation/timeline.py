"""This module puts minute records in time order, and applies the NCI's non-wear rule."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.convert import as_frame
from rbridge.modeling import pick_column
from rbridge.modeling.spelling import respelt

# The entry of a prepared frame's `attrs` that names its person and day columns.
PREPARED = "prepared_columns"
NON_WEAR_MINUTES = 60
LONGEST_INTERRUPTION = 2
INTERRUPTION_COUNTS = 100
# Days lie further apart than their 1,440 minutes, so that midnight looks like a gap.
_DAY_STRIDE = 2048
# Blocks that fit the processor's cache keep the time per row the same for any number of rows.
_BLOCK_ROWS = 2**16


@dataclass(frozen=True, kw_only=True)
class Columns:
    """These are the names of a minute table's columns. The defaults are NHANES's.

    `day` is any label that tells one person's days apart: a weekday, a number or a date. A column
    that differs from one of these names only in case or spaces is read as that one.

    Examples
    --------
    >>> Columns(person="id", day="date").counts
    'PAXINTEN'
    """

    person: str = "SEQN"
    day: str = "PAXDAY"
    hour: str = "PAXHOUR"
    minute: str = "PAXMINUT"
    counts: str = "PAXINTEN"
    steps: str = "PAXSTEP"
    calibrated: str = "PAXCAL"
    reliable: str = "PAXSTAT"

    def __post_init__(self) -> None:
        # One flag may well say both that a monitor is calibrated and that it is reliable.
        names = [name for role, name in vars(self).items() if role != "reliable"]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Columns gives {twice[0]!r} two meanings.")


NHANES = Columns()


def read_minutes(minutes: Any, columns: Columns) -> pd.DataFrame:
    return respelt(as_frame(minutes, "minutes"), astuple(columns), "minutes")


def numbers(minutes: pd.DataFrame, name: str) -> NDArray[np.float64]:
    """Read a column of numbers from zero up, as doubles with NaN for missing."""
    column = pick_column(minutes, name, "minutes")
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        column = pd.Series(column.to_numpy(object, na_value=np.nan)).infer_objects()
    if not pd.api.types.is_numeric_dtype(column):
        raise TypeError(f"Column {name!r} must hold numbers, not {column.dtype}.")
    values = column.to_numpy(np.float64, na_value=np.nan)
    wrong = (values < 0) | np.isinf(values)
    if wrong.any():
        raise ValueError(
            f"Column {name!r} holds {values[wrong][0]:g}; it must be finite and at least 0."
        )
    return values


def clock(minutes: pd.DataFrame, name: str, limit: int) -> NDArray[np.int16]:
    """Read hours or minutes, which are whole numbers below `limit`."""
    values = numbers(minutes, name)
    wrong = ~(values < limit) | (values != np.floor(values))
    if wrong.any():
        raise ValueError(
            f"Column {name!r} holds {values[wrong][0]:g}; "
            f"it must be a whole number from 0 to {limit - 1}."
        )
    return values.astype(np.int16)


def labels(minutes: pd.DataFrame, name: str) -> tuple[NDArray[np.intp], pd.Index]:
    """Return each row's place among the column's sorted values, none of which may be missing."""
    codes, values = pd.factorize(pick_column(minutes, name, "minutes"), sort=True)
    if (codes < 0).any():
        raise ValueError(f"Column {name!r} is missing in {(codes < 0).sum():,} rows.")
    return codes, pd.Index(values, name=name)


class Timeline:
    """This holds the rows of a minute table, ordered by person, day and minute."""

    def __init__(self, minutes: pd.DataFrame, columns: Columns) -> None:
        if not len(minutes):
            raise ValueError("minutes has no rows.")
        person, self.people = labels(minutes, columns.person)
        day, self.days = labels(minutes, columns.day)
        time = person.astype(np.int64, copy=False)
        for start in range(0, len(minutes), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = minutes.iloc[rows]
            time[rows] = (time[rows] * len(self.days) + day[rows]) * _DAY_STRIDE
            time[rows] += 60 * clock(block, columns.hour, 24) + clock(block, columns.minute, 60)
        self.order = slice(None) if (time[1:] > time[:-1]).all() else np.argsort(time)
        self.time = time[self.order]
        repeated = np.flatnonzero(self.time[1:] == self.time[:-1])
        if len(repeated):
            row = np.flatnonzero(time == self.time[repeated[0]])[0]
            names = [columns.person, columns.day, columns.hour, columns.minute]
            example = ", ".join(f"{name}={minutes[name].iloc[row]}" for name in names)
            raise ValueError(
                f"{len(repeated):,} duplicate minutes, such as {example}. Drop the duplicates or, "
                "for records longer than a week, name a date column in Columns(day=...)."
            )
        self.counts = numbers(minutes, columns.counts)[self.order]

    def blocks(self) -> Iterator["Days"]:
        midnights = np.unique(self.time[::_BLOCK_ROWS] // _DAY_STRIDE) * _DAY_STRIDE
        edges = [*np.searchsorted(self.time, midnights), len(self.time)]
        for rows in map(slice, edges, edges[1:]):
            yield Days(rows, self.time[rows], self.counts[rows])

    def person_days(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return each person-day's place in `people` and in `days`, in order."""
        keys = [block.time[block.starts()] // _DAY_STRIDE for block in self.blocks()]
        return np.divmod(np.concatenate(keys), len(self.days))


@dataclass(frozen=True)
class Days:
    """These are some whole person-days, which are `rows` of a timeline."""

    rows: slice
    time: NDArray[np.int64]
    counts: NDArray[np.float64]

    def starts(self) -> NDArray[np.bool_]:
        """Say whether each minute is the first of its day."""
        return np.asarray(np.diff(self.time // _DAY_STRIDE, prepend=-1) != 0)

    def non_wear(self) -> NDArray[np.bool_]:
        """Say whether each minute, in time order, lies in a non-wear period."""
        zeros = np.flatnonzero(self.counts == 0)
        if not len(zeros):
            return np.zeros(len(self.time), dtype=bool)
        # A zero continues the period of the zero before it if few minutes lie between them,
        # all of those were recorded, and all have low counts.
        elapsed = np.diff(self.time[zeros])
        high_or_missing = np.cumsum(~(self.counts <= INTERRUPTION_COUNTS))[zeros]
        continues = (
            (elapsed <= LONGEST_INTERRUPTION + 1)
            & (elapsed == np.diff(zeros))
            & (np.diff(high_or_missing) == 0)
        )
        first, last = zeros[np.r_[True, ~continues]], zeros[np.r_[~continues, True]]
        long_enough = last - first + 1 >= NON_WEAR_MINUTES
        edges = np.zeros(len(self.time) + 1, dtype=np.int8)
        edges[first[long_enough]] += 1
        edges[last[long_enough] + 1] -= 1
        return np.cumsum(edges[:-1], dtype=np.int8) > 0

    def worn(self) -> NDArray[np.bool_]:
        """Say whether each minute has a count and is not non-wear."""
        return ~self.non_wear() & ~np.isnan(self.counts)
