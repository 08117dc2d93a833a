"""This module passes once over a register of coded records, and accounts for every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rbridge.methods.registry.gaps import Calendar
from rbridge.methods.registry.life_events import latest_possible_day
from rbridge.methods.registry.people import NOT_IN_COHORT, UNKNOWN, Population
from rbridge.methods.registry.protocol import ATC, DANISH_ICD10, ICD10, RegistryProtocol, normalise
from rbridge.methods.registry.tables import UNREADABLE_DAY, Reader, distinct

# The column at fault in each kind of invalid record, and what is wrong with it.
INVALID = {
    "invalid_date": ("date", "missing or unreadable"),
    "impossible_date": ("date", "impossible"),
    "invalid_code": ("code", "missing or unreadable"),
}


@dataclass(frozen=True)
class Records:
    """These are valid records of cohort members. `code` holds positions in `codes`."""

    codes: list[str]
    code: NDArray[np.int64]
    row: NDArray[np.int64]
    day: NDArray[np.int64]

    def where(self, keep: NDArray[np.bool_]) -> "Records":
        """Return the records for which `keep` is true."""
        chosen = np.flatnonzero(keep)
        return Records(self.codes, self.code[chosen], self.row[chosen], self.day[chosen])

    def starting_with(self, prefixes: tuple[str, ...]) -> "Records":
        """Return the records of these codes and their subcodes."""
        matches = np.array([code.startswith(prefixes) for code in self.codes], bool)
        return self.where(matches[self.code])


class Register:
    """This splits a register's records into look-back and follow-up, and counts the rest."""

    def __init__(self, name: str, table: Any, danish_prefix: bool = False) -> None:
        self.name = name
        self.reader = Reader(name, table, ["person_id", "code", "date"])
        self.danish_prefix = danish_prefix
        self.counts: dict[str, int] = {"read": 0}
        self._examples: dict[str, Any] = {}
        self._cleaned: dict[str | None, str] = {None: ""}

    def scan(
        self, people: Population, protocol: RegistryProtocol
    ) -> Iterator[tuple[Records, Records]]:
        """Yield each batch's records before the index date, and those during follow-up."""
        latest = latest_possible_day(protocol)
        self.calendar = Calendar(min(people.first_day.min(), protocol.lookback_start), latest)
        for batch in self.reader:
            row = people.rows(batch["person_id"], self.name)
            day = self.reader.days(batch, "date")
            texts, code = distinct(batch["code"])
            codes = [*map(self._clean, texts.cast(pa.large_string()).to_pylist()), ""]
            impossible = (day < people.first_day[np.maximum(row, 0)]) | (day > latest)
            self.calendar.add(day[(row >= 0) & ~impossible])
            reasons = {
                "unknown_person": row == UNKNOWN,
                "not_in_cohort": row == NOT_IN_COHORT,
                "invalid_date": day >= UNREADABLE_DAY,
                "impossible_date": impossible,
                "outside_period": (day < protocol.lookback_start) | (day >= protocol.follow_up_end),
                "invalid_code": np.array([not text for text in codes])[code],
            }
            records = Records(codes, code, row, day).where(self._count(batch, reasons))
            before = records.day < protocol.index_day
            after = records.where(~before)
            yield records.where(before), after.where(after.day <= people.last_day[after.row])

    def check(self, drop_invalid: bool) -> None:
        """Refuse a register that matches nobody or, unless allowed, has invalid records."""
        if self.counts["read"] and self.counts["unknown_person"] == self.counts["read"]:
            raise ValueError(
                f"None of the {self.counts['read']:,} records in {self.name} belongs to anyone in "
                f"people; one has person_id {self._examples['unknown_person']!r}."
            )
        for reason, (what, fault) in INVALID.items():
            count = self.counts.get(reason, 0)
            # With nothing valid left the cause is a wrong format, which dropping would hide.
            if count and not (drop_invalid and self.counts["used"]):
                raise ValueError(
                    f"Column {self.reader.columns[what]!r} of {self.name} has {count:,} {fault} "
                    f"{what}(s), such as {self._examples[reason]!r}. {self._advice(reason)}"
                )

    def _advice(self, reason: str) -> str:
        drop = "on_invalid='drop' leaves out and counts invalid records among valid ones."
        if reason == "invalid_date":
            return f"Give their format with registry.Table({self.name}, date_format=...); {drop}"
        if reason == "impossible_date":
            return f"They lie before the person's birth or in the future. Correct them; {drop}"
        if self.name != "diagnoses":
            return f"Correct them; {drop}"
        if self.danish_prefix:
            return f"danish_prefix=True expects a D before every ICD-10 code, as in DS720; {drop}"
        if DANISH_ICD10.fullmatch(normalise(str(self._examples[reason]))):
            return "If the codes carry the Danish D prefix, declare it with danish_prefix=True."
        return f"Diagnoses must be ICD-10 (other systems enter by Cohort.from_matrix); {drop}"

    def _count(
        self, batch: dict[str, pa.Array], reasons: dict[str, NDArray[np.bool_]]
    ) -> NDArray[np.bool_]:
        """Count each record under the first reason that applies, and return those with none."""
        shown = {"unknown_person": "person_id"} | {why: what for why, (what, _) in INVALID.items()}
        keep = np.ones(len(batch["code"]), bool)
        self.counts["read"] += len(keep)
        for reason, applies in reasons.items():
            lost = keep & applies
            self.counts[reason] = self.counts.get(reason, 0) + int(np.count_nonzero(lost))
            if reason in shown and self._examples.get(reason) is None and lost.any():
                value = batch[shown[reason]][int(lost.argmax())].as_py()
                self._examples[reason] = str(value) if isinstance(value, date) else value
            keep &= ~applies
        self.counts["used"] = self.counts.get("used", 0) + int(np.count_nonzero(keep))
        return keep

    def _clean(self, text: str | None) -> str:
        """Return the code in normal form, or nothing if it is not valid in this register."""
        if text not in self._cleaned:
            code = normalise(str(text))
            if self.danish_prefix:
                code = code[1:] if code.startswith("D") else ""
            pattern = {"diagnoses": ICD10, "redemptions": ATC}.get(self.name)
            self._cleaned[text] = code if pattern is None or pattern.fullmatch(code) else ""
        return self._cleaned[text]
