"""This module turns minute records into wear time and cadence."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.convert import as_frame
from rbridge.methods.imputation.timeline import (
    NHANES,
    PREPARED,
    Columns,
    Days,
    Timeline,
    clock,
    labels,
    numbers,
    read_minutes,
)
from rbridge.modeling import pick_column
from rbridge.modeling.spelling import respelt

TIMES_OF_DAY = ("00-05", "06-11", "12-17", "18-23")
CADENCE_BANDS = ("0", "1-19", "20-39", "40-59", "60-79", "80-99", "100-119", "120+")
_BAND_STARTS = np.array([np.nextafter(0, 1), 20, 40, 60, 80, 100, 120])


def eligible(minutes: Any, *, columns: Columns = NHANES) -> pd.Series:
    """Say whether each minute has a count, from a calibrated monitor whose data is reliable.

    Examples
    --------
    >>> eligible({"PAXCAL": [1, 2, 1], "PAXSTAT": [1, 1, 2], "PAXINTEN": [5, 5, 5]}).tolist()
    [True, False, False]
    """
    frame = read_minutes(minutes, columns)
    calibrated, reliable, counts = (
        numbers(frame, name) for name in (columns.calibrated, columns.reliable, columns.counts)
    )
    return pd.Series((calibrated == 1) & (reliable == 1) & ~np.isnan(counts), frame.index)


def time_of_day(minutes: Any, *, columns: Columns = NHANES) -> pd.Series:
    """Return each minute's quarter of the day, as a categorical.

    Examples
    --------
    >>> time_of_day({"PAXHOUR": [5, 6, 23]}).tolist()
    ['00-05', '06-11', '18-23']
    """
    frame = read_minutes(minutes, columns)
    return _categories(clock(frame, columns.hour, 24) // 6, TIMES_OF_DAY, frame.index)


def mean_counts(minutes: Any, *, columns: Columns = NHANES) -> pd.Series:
    """Give each minute its person's mean count over the minutes with counts above zero.

    Examples
    --------
    >>> mean_counts({"SEQN": [1, 1, 1, 2], "PAXINTEN": [0, 10, 20, 7]}).tolist()
    [15.0, 15.0, 15.0, 7.0]
    """
    frame = read_minutes(minutes, columns)
    person, counts = labels(frame, columns.person)[0], numbers(frame, columns.counts)
    means = _ratio(np.bincount(person, np.nan_to_num(counts)), np.bincount(person, counts > 0))
    return pd.Series(means[person], frame.index)


def prepare(minutes: Any, people: Any = None, *, columns: Columns = NHANES) -> pd.DataFrame:
    """Return the eligible minutes in time order, with the predictors that the paper derives.

    It adds `time_of_day` and `mean_counts`, makes the day categorical, and joins the columns of
    `people`, which has one row for each person. It notes the person and day columns in `attrs`,
    where `impute` and `masking_study` find them.

    Examples
    --------
    >>> from rbridge.methods import imputation
    >>> minutes, people = imputation.simulate(n_psus=4, n_missing_psus=1, n_days=1, seed=1)
    >>> list(prepare(minutes, people).columns[10:13])
    ['time_of_day', 'mean_counts', 'SDMVSTRA']
    """
    frame = read_minutes(minutes, columns)
    frame = frame[eligible(frame, columns=columns).to_numpy()]
    if frame.empty:
        raise ValueError(
            f"No minute has a count with {columns.calibrated} and {columns.reliable} both 1."
        )
    if columns.steps in frame.columns:
        # A code such as -1 for missing steps would otherwise become a donor's value.
        numbers(frame, columns.steps)
    frame = frame.iloc[Timeline(frame, columns).order]
    added = {
        "time_of_day": time_of_day(frame, columns=columns).array,
        "mean_counts": mean_counts(frame, columns=columns).array,
    }
    if people is not None:
        table = respelt(as_frame(people, "people"), [columns.person], "people")
        known = pd.Index(pick_column(table, columns.person, "people"))
        if not known.is_unique:
            raise ValueError(f"people has {columns.person} {known[known.duplicated()][0]} twice.")
        person, names = labels(frame, columns.person)
        if ((rows := known.get_indexer(names)) < 0).any():
            raise ValueError(f"people has no row for {columns.person} {names[rows < 0][0]}.")
        for name, column in table.drop(columns=columns.person).items():
            added[str(name)] = column.array.take(rows[person])
    if taken := [name for name in added if name in frame.columns]:
        raise ValueError(f"minutes already has a column {taken[0]!r}. Drop or rename it.")
    frame = frame.astype({columns.day: "category"}).assign(**added)
    frame.attrs[PREPARED] = {"person": columns.person, "day": columns.day}
    return frame


def non_wear(minutes: Any, *, columns: Columns = NHANES) -> pd.Series:
    """Say whether each minute lies in a non-wear period, by the NCI's rule.

    Within a person's day, a period starts at a zero count and survives runs of one or two minutes
    with counts from 1 to 100. A third such minute, a higher count, or a missing count or row ends
    it. It spans its first to its last zero, and counts if that is at least 60 minutes.

    Examples
    --------
    >>> hour = {"SEQN": 1, "PAXDAY": 1, "PAXHOUR": 0, "PAXMINUT": range(60)}
    >>> int(non_wear(hour | {"PAXINTEN": [0] * 30 + [99, 100] + [0] * 28}).sum())
    60
    """
    frame = read_minutes(minutes, columns)
    timeline = Timeline(frame, columns)
    flags = np.empty(len(frame), dtype=bool)
    flags[timeline.order] = np.concatenate([days.non_wear() for days in timeline.blocks()])
    return pd.Series(flags, frame.index, name="non_wear")


def valid_days(minutes: Any, *, hours: float = 10, columns: Columns = NHANES) -> pd.DataFrame:
    """Return each person-day's `wear_minutes`, and whether they make the day `valid`.

    Examples
    --------
    >>> hour = {"SEQN": 1, "PAXDAY": 1, "PAXHOUR": 0, "PAXMINUT": range(60), "PAXINTEN": 9}
    >>> valid_days(hour).to_dict("records")
    [{'wear_minutes': 60, 'valid': False}]
    """
    timeline = Timeline(read_minutes(minutes, columns), columns)
    person, day = timeline.person_days()
    index = pd.MultiIndex.from_arrays([timeline.people[person], timeline.days[day]])
    worn = np.concatenate(
        [np.add.reduceat(d.worn(), np.flatnonzero(d.starts())) for d in timeline.blocks()]
    )
    return pd.DataFrame({"wear_minutes": worn, "valid": _is_valid(worn, hours)}, index)


def cadence_band(minutes: Any, *, columns: Columns = NHANES) -> pd.Series:
    """Return each minute's band of steps, as a categorical.

    Examples
    --------
    >>> cadence_band({"PAXSTEP": [0, 19, 20, 120]}).tolist()
    ['0', '1-19', '20-39', '120+']
    """
    frame = read_minutes(minutes, columns)
    steps = numbers(frame, columns.steps)
    return _categories(np.where(np.isnan(steps), -1, _band(steps)), CADENCE_BANDS, frame.index)


def cadence(minutes: Any, *, hours: float = 10, columns: Columns = NHANES) -> pd.DataFrame:
    """Return each person's worn minutes and steps per valid day, in each cadence band.

    The columns are `valid_days`, `days_used`, `steps_per_day`, `minutes_0`, `minutes_1_19` to
    `minutes_120_up`, and `steps_1_19` to `steps_120_up`. A valid day is used unless steps are
    missing in a worn minute with counts. Without such a day, a person's averages are NaN.

    Examples
    --------
    >>> hour = {"SEQN": 1, "PAXDAY": 1, "PAXHOUR": 0, "PAXMINUT": range(60), "PAXINTEN": 9}
    >>> table = cadence(hour | {"PAXSTEP": [25] * 10 + [0] * 50}, hours=1)
    >>> table.loc[1, ["minutes_20_39", "steps_20_39"]].tolist()
    [10.0, 250.0]
    """
    frame = read_minutes(minutes, columns)
    timeline = Timeline(frame, columns)
    steps = numbers(frame, columns.steps)[timeline.order]
    tallies = np.concatenate([_tally(days, steps[days.rows]) for days in timeline.blocks()])
    valid = _is_valid(tallies[:, 0].sum(axis=1), hours)
    used = valid & ~np.isnan(tallies[:, 1]).any(axis=1)

    people, owner = timeline.people, timeline.person_days()[0]
    n_valid, n_used = (np.bincount(owner[flags], minlength=len(people)) for flags in (valid, used))
    sums = np.zeros((len(people), *tallies.shape[1:]))
    np.add.at(sums, owner[used], tallies[used])
    time, total = _ratio(sums, n_used[:, None, None]).transpose(1, 0, 2)
    names = [band.replace("-", "_").replace("+", "_up") for band in CADENCE_BANDS]
    return pd.DataFrame(
        {"valid_days": n_valid, "days_used": n_used, "steps_per_day": total.sum(axis=1)}
        | {f"minutes_{name}": time[:, k] for k, name in enumerate(names)}
        | {f"steps_{name}": total[:, k] for k, name in enumerate(names) if k},
        people,
    )


def _tally(days: Days, steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Count each day's worn minutes, then its steps, by band. Unknown steps leave a NaN."""
    day, worn, n_bands = np.cumsum(days.starts()) - 1, days.worn(), len(CADENCE_BANDS)
    steps = np.where(np.isnan(steps) & (days.counts == 0), 0, steps)[worn]
    cell = day[worn] * n_bands + _band(steps)
    sums = (np.bincount(cell, weights, (day[-1] + 1) * n_bands) for weights in (None, steps))
    return np.stack([part.reshape(-1, n_bands) for part in sums], axis=1, dtype=np.float64)


def _band(steps: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.searchsorted(_BAND_STARTS, steps, side="right")


def _is_valid(wear_minutes: NDArray[Any], hours: float) -> NDArray[np.bool_]:
    if not 0 < hours <= 24:
        raise ValueError(f"hours must be above 0 and at most 24, not {hours!r}.")
    return wear_minutes >= 60 * hours


def _ratio(total: NDArray[Any], count: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(total / np.where(count > 0, count, np.nan))


def _categories(codes: NDArray[Any], names: tuple[str, ...], index: pd.Index) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)), index)
