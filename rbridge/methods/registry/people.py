"""Who is in the cohort on the index date, and until when each is followed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rbridge.methods.registry.protocol import RegistryProtocol
from rbridge.methods.registry.tables import MISSING_DAY, UNREADABLE_DAY, Reader, distinct

UNKNOWN = -2
NOT_IN_COHORT = -1
_LIFE_EVENTS = ("immigration_date", "emigration_date", "death_date")


@dataclass(frozen=True)
class Population:
    """Everyone in the people table, and the members of the cohort among them."""

    ids: "pd.Index[Any]"
    row_of: NDArray[np.int64]
    members: pd.DataFrame
    last_day: NDArray[np.int64]
    counts: dict[str, int]

    def rows(self, person_ids: pa.Array, table: str) -> NDArray[np.int64]:
        """Each record's row in the cohort, or UNKNOWN or NOT_IN_COHORT."""
        values, positions = distinct(person_ids)
        ids = _as_index(values)
        if len(ids) and (ids.dtype == object) != (self.ids.dtype == object):
            raise TypeError(
                f"person_id is text in one of people and {table} and a number in the other "
                f"({self.ids[0]!r} and {ids[0]!r}). Give both the same type."
            )
        rows = np.append(self.row_of, UNKNOWN)[self.ids.get_indexer(ids)]
        return np.append(rows, UNKNOWN)[positions]


def read_people(table: Any, protocol: RegistryProtocol) -> Population:
    """Select those who are old enough, alive and resident on the index date."""
    reader = Reader("people", table, ["person_id", "sex", "birth_date"], _LIFE_EVENTS)
    if "%y" in (reader.date_format or ""):
        # strptime reads 00 to 68 as this century, and those people would count as too young.
        raise ValueError("people's dates need four-digit years: %y leaves the century open.")
    batches = list(reader)
    if not batches:
        raise ValueError("people has no rows.")
    ids = _as_index(_complete_column(reader, batches, "person_id")).rename("person_id")
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        raise ValueError(
            f"people has {len(repeated):,} duplicate person_id value(s), such as "
            f"{repeated.tolist()[0]!r}. Keep one row for each person."
        )
    born, arrived, left, died = (
        _dates(reader, batches, column, len(ids)) for column in ("birth_date", *_LIFE_EVENTS)
    )
    index = protocol.index_day
    age = _completed_years(born, index)
    # Of the two migrations, the later one up to the index date says where a person lives.
    returned = (left < arrived) & (arrived <= index)
    not_arrived = (arrived > index) & (arrived < MISSING_DAY) & (left >= arrived)
    reasons = {
        "too_young": age < protocol.min_age,
        "dead": died < index,
        "not_resident": ((left < index) & ~returned) | not_arrived,
    }
    counts = {"read": len(ids)}
    member = np.ones(len(ids), bool)
    for reason, applies in reasons.items():
        counts[reason] = int((member & applies).sum())
        member &= ~applies
    counts["used"] = int(member.sum())
    if not member.any():
        raise ValueError(f"Nobody is in the cohort on {protocol.index_date}: {counts}.")

    incomplete = (arrived > protocol.lookback_start) & (arrived <= index)
    years = np.where(incomplete, (index - arrived) / 365.25, protocol.lookback_years)
    sex = _complete_column(reader, batches, "sex").filter(member)
    members = pd.DataFrame(
        {
            "sex": as_strata(sex.to_pandas()),
            "age": age[member].astype(float),
            "incomplete_lookback": incomplete[member],
            "lookback_years": years[member],
        },
        index=ids[member],
    )
    last_day = np.minimum(np.where(returned, MISSING_DAY, left), died)[member]
    row_of = np.where(member, np.cumsum(member) - 1, NOT_IN_COHORT)
    return Population(ids, row_of, members, last_day, counts)


def as_strata(sex: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Sex as sorted text labels, so that 1, 1.0 and "1" name the same stratum in every cohort."""
    codes, values = pd.factorize(sex)
    if (codes < 0).any():
        raise ValueError(f"sex is missing for {(codes < 0).sum():,} people.")
    labels = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if len({label.strip().casefold() for label in labels}) < len(labels):
        raise ValueError(
            f"sex has values that differ only in case or spaces: {sorted(labels)[:6]}. "
            "Spell each one way."
        )
    return pd.Categorical.from_codes(codes, pd.Index(labels)).reorder_categories(sorted(labels))


def _as_index(values: pa.Array) -> "pd.Index[Any]":
    array = values.to_numpy(zero_copy_only=False)
    if pa.types.is_decimal(values.type):
        array = np.asarray(values.cast(pa.int64()))
    index: pd.Index[Any] = pd.Index(array, dtype=array.dtype)
    return index


def _complete_column(reader: Reader, batches: list[dict[str, pa.Array]], column: str) -> pa.Array:
    parts = [batch[column] for batch in batches]
    if n_missing := sum(part.null_count for part in parts):
        raise ValueError(f"{reader.columns[column]!r} is missing for {n_missing:,} people.")
    values = pa.concat_arrays(
        [part.dictionary_decode() if pa.types.is_dictionary(part.type) else part for part in parts]
    )
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def _dates(
    reader: Reader, batches: list[dict[str, pa.Array]], column: str, size: int
) -> NDArray[np.int64]:
    if column not in reader.columns:
        return np.full(size, MISSING_DAY)
    days = np.concatenate([reader.days(batch, column) for batch in batches])
    bad = days >= UNREADABLE_DAY if column == "birth_date" else days == UNREADABLE_DAY
    if bad.any():
        example = pa.chunked_array([batch[column] for batch in batches])[int(bad.argmax())]
        raise ValueError(
            f"Column {reader.columns[column]!r} of people has {bad.sum():,} unreadable date(s), "
            f"such as {example.as_py()!r}. Correct them, or give their format with "
            "registry.Table(people, date_format=...)."
        )
    return days


def _completed_years(born: NDArray[np.int64], index: int) -> NDArray[np.int64]:
    def yyyymmdd(days: Any) -> Any:
        day = np.asarray(days).astype("datetime64[D]")
        month = day.astype("datetime64[M]")
        years, months = np.divmod(month.astype(np.int64), 12)
        return 10_000 * years + 100 * months + (day - month).astype(np.int64)

    return np.asarray((yyyymmdd(index) - yyyymmdd(born)) // 10_000)
