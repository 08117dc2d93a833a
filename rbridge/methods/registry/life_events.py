"""This module refuses dates of birth, migration and death that would distort the cohort."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rbridge.methods.registry.protocol import RegistryProtocol
from rbridge.methods.registry.tables import (
    MISSING_DAY,
    Batch,
    Reader,
    day_number,
    day_text,
    distinct,
)
from rbridge.modeling.spelling import folded

# Each optional column, and the part of a name that points to it.
LIFE_EVENTS = {"immigration_date": "immigr", "emigration_date": "emigr", "death_date": "death"}
OLDEST_AGE = 122
# Registers mark what has not happened yet with a date such as 2099-12-31 or 9999-12-31.
_OPEN_END = day_number(date(2099, 1, 1))
# What spreadsheets and databases make of an empty date.
_EMPTY_DATES = [day_number(date(1899, 12, 30)), day_number(date(1900, 1, 1))]
_FEWEST_IN_A_HEAP = 20
_YEAR, _MONTH, _DAY = r"(18|19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_LIKE_A_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2})([ T].*)?"
    r"|\d\d?[-. ]*[^\W\d]{3,9}[-. ]*(\d\d){1,2}|[^\W\d]{3,9}\.? \d\d?,? \d{4}"
    rf"|{_YEAR}{_MONTH}[0-3]\d|{_DAY}{_MONTH}{_YEAR}"
)

Days = NDArray[np.int64]


def latest_possible_day(protocol: RegistryProtocol) -> int:
    """Return today, unless the study is a made-up one that ends later."""
    return max(day_number(date.today()) + 1, protocol.follow_up_end)


def possible_stand_ins(reader: Reader) -> dict[str, list[str]]:
    """List the unused columns in which each event may be recorded."""
    found = {
        event: [name for name in reader.unused if stem in folded(name)]
        for event, stem in LIFE_EVENTS.items()
        if event not in reader.declared
    }
    if reader.declared.get("death_date", "") is not None:
        deaths = set(reader.spellings.get("death_date", ()))
        # What a file has beside its death date is something else.
        beside = {name for names in reader.layouts if deaths.intersection(names) for name in names}
        found.setdefault("death_date", []).extend(n for n in reader.unused if n not in beside)
    return found


def check_none_overlooked(
    stand_ins: Mapping[str, Sequence[str]], unused: Sequence[Batch], days: Mapping[str, Days]
) -> None:
    """Refuse an unused column that has dates for people who have none for the event."""
    ends = np.cumsum([len(next(iter(batch.values()), ())) for batch in unused])
    for event, names in stand_ins.items():
        is_missing = days[event] == MISSING_DAY
        parts = list(zip(unused, np.split(is_missing, ends[:-1]), strict=True))
        for name in dict.fromkeys(names):
            if not any(_holds_dates(name, batch[name], rows) for batch, rows in parts):
                continue
            if is_missing.all():
                raise ValueError(
                    f"people has no {event}, but has dates in {name!r}, which was not used. If "
                    f"that is it, pass registry.Table(people, {event}={name!r}). If there is "
                    f"none, pass registry.Table(people, {event}=None)."
                )
            raise ValueError(
                f"Some rows or files of people have no {event}, but have dates in {name!r}, which "
                "was not used. If the two are the same, give them one name. If not, drop that "
                "column."
            )


def check_possible(
    reader: Reader, days: Mapping[str, Days], age: Days, protocol: RegistryProtocol
) -> None:
    """Refuse dates that cannot be true. Most are codes for "none" or "unknown"."""

    def refuse(column: str, is_wrong: NDArray[np.bool_], why: str) -> None:
        if is_wrong.any():
            raise ValueError(
                f"Column {reader.columns[column]!r} of people has {is_wrong.sum():,} impossible "
                f"date(s), such as {day_text(days[column][is_wrong.argmax()])}: {why}. Correct "
                "them. An event that has not happened must have a missing date."
            )

    born = days["birth_date"]
    for column, day in days.items():
        may_be_open = column in ("emigration_date", "death_date")
        limit = _OPEN_END if may_be_open else MISSING_DAY
        refuse(column, (day > latest_possible_day(protocol)) & (day < limit), "in the future")
        refuse(column, day < born, f"before {reader.columns['birth_date']!r}")
        if may_be_open:
            values, counts = np.unique(day[day < protocol.follow_up_end - 1], return_counts=True)
            heaps = values[(counts > len(day) / 2) & (counts >= _FEWEST_IN_A_HEAP)]
            refuse(column, np.isin(day, heaps), "the same day for most people")
    # Nobody follows emigrants to their death.
    is_here = np.minimum(days["death_date"], days["emigration_date"]) >= protocol.index_day
    too_old = (age > OLDEST_AGE) | (np.isin(born, _EMPTY_DATES) & (age > 110))
    oldest = age[is_here & too_old].max(initial=0)
    refuse("birth_date", is_here & too_old, f"alive at up to {oldest} on {protocol.index_date}")


def _holds_dates(name: object, values: pa.Array, rows: NDArray[np.bool_]) -> bool:
    """Say whether a column holds dates, by its type, the look of its values or its name."""
    try:
        known, positions = distinct(values)
        found = known.take(np.unique(positions[rows & (positions < len(known))])[:100]).drop_null()
        if pa.types.is_timestamp(found.type) or pa.types.is_date(found.type):
            return len(found) > 0
        sample = found.cast(pa.large_string()).to_pylist()
    except pa.ArrowException:  # lists, bytes and the like
        return False
    texts = [text.strip() for text in sample if re.search(r"\d", text)]
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
    n_dates = sum(bool(_LIKE_A_DATE.fullmatch(text)) for text in texts)
    return bool(texts) and ("date" in words or n_dates >= len(texts) / 2)
