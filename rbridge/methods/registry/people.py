"""This module finds who is in the cohort on the index date, and until when each is followed."""

from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rbridge.methods.registry import life_events
from rbridge.methods.registry.life_events import LIFE_EVENTS
from rbridge.methods.registry.protocol import RegistryProtocol
from rbridge.methods.registry.tables import MISSING_DAY, UNREADABLE_DAY, Batch, Reader, distinct

UNKNOWN = -2
NOT_IN_COHORT = -1


@dataclass(frozen=True)
class Population:
    """This holds everyone in the people table, and the members of the cohort among them."""

    ids: "pd.Index[Any]"
    row_of: NDArray[np.int64]
    members: pd.DataFrame
    first_day: NDArray[np.int64]
    last_day: NDArray[np.int64]
    counts: dict[str, int]

    def rows(self, person_ids: pa.Array, table: str) -> NDArray[np.int64]:
        """Return each record's row in the cohort, or UNKNOWN or NOT_IN_COHORT."""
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
    reader = Reader("people", table, ["person_id", "sex", "birth_date"], list(LIFE_EVENTS))
    if "%y" in (reader.date_format or ""):
        # strptime reads 00 to 68 as this century, and those people would count as too young.
        raise ValueError("people's dates need four-digit years: %y leaves the century open.")
    stand_ins = life_events.possible_stand_ins(reader)
    parts = list(reader.with_unused([name for names in stand_ins.values() for name in names]))
    batches = [batch for batch, _ in parts]
    if not batches:
        raise ValueError("people has no rows.")
    ids = _as_index(_complete_column(reader, batches, "person_id")).rename("person_id")
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        raise ValueError(
            f"people has {len(repeated):,} duplicate person_id value(s), such as "
            f"{repeated.tolist()[0]!r}. Keep one row for each person."
        )
    days = {name: _dates(reader, batches, name, len(ids)) for name in ("birth_date", *LIFE_EVENTS)}
    born, arrived, left, died = days.values()
    index = protocol.index_day
    age = _completed_years(born, index)
    life_events.check_none_overlooked(stand_ins, [unused for _, unused in parts], days)
    life_events.check_possible(reader, days, age, protocol)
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
    return Population(ids, row_of, members, born[member], last_day, counts)


def as_strata(sex: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Return sex as sorted text labels, so that 1, 1.0 and "1" always name the same stratum."""
    codes, values = pd.factorize(sex)
    labels = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if n_missing := np.array([*(not label.strip() for label in labels), True])[codes].sum():
        raise ValueError(f"sex is missing for {n_missing:,} people.")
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


def _complete_column(reader: Reader, batches: list[Batch], column: str) -> pa.Array:
    parts = [batch[column] for batch in batches]
    if n_missing := sum(part.null_count for part in parts):
        raise ValueError(f"{reader.columns[column]!r} is missing for {n_missing:,} people.")
    plain = (one.dictionary_decode() if pa.types.is_dictionary(one.type) else one for one in parts)
    try:
        # Files that spell the name in two ways may differ in its type too.
        whole = pa.concat_tables(
            [pa.table({column: one}) for one in plain], promote_options="permissive"
        )
    except pa.ArrowTypeError as error:
        raise TypeError(f"The files of people differ ({error}). Give it one type.") from error
    values = whole[column].combine_chunks()
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def _dates(reader: Reader, batches: list[Batch], column: str, size: int) -> NDArray[np.int64]:
    if column not in reader.columns:
        return np.full(size, MISSING_DAY)
    days = np.concatenate([reader.days(batch, column) for batch in batches])
    bad = days >= UNREADABLE_DAY if column == "birth_date" else days == UNREADABLE_DAY
    if bad.any():
        values = chain.from_iterable(batch[column] for batch in batches)
        example = next(islice(values, int(bad.argmax()), None))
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
