"""This module holds what defines a cohort: its dates, its code lists and its outcomes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

import pandas as pd
from pydantic import Field

from rbridge.methods.registry.tables import day_number
from rbridge.results import Record

CodeLists = Iterable[str] | Mapping[str, str | Iterable[str]]

ICD10 = re.compile(r"[A-Z][0-9][0-9A-Z]+")
ATC = re.compile(r"[A-Z][0-9]{2}[A-Z][0-9A-Z]*")
DANISH_ICD10 = re.compile(r"D[A-Z].*")
_PREFIXES = {
    "ICD-10": re.compile(r"[A-Z]([0-9][0-9A-Z]*)?"),
    "ATC": re.compile(r"[A-Z]([0-9]{1,2}|[0-9]{2}[A-Z][0-9A-Z]*)?"),
    "procedure": re.compile(r"[0-9A-Z]+"),
}


def normalise(code: str) -> str:
    """Return a code in capitals, without dots or spaces."""
    return "".join(code.split()).replace(".", "").upper()


def prefixes(codes: str | Iterable[str], system: str, danish: bool = False) -> tuple[str, ...]:
    """Return a user's code list in normal form. A code that could never match is an error."""
    result = []
    for given in [codes] if isinstance(codes, str) else codes:
        code = normalise(given) if isinstance(given, str) else ""
        if danish and DANISH_ICD10.fullmatch(code):
            code = code[1:]
        if not _PREFIXES[system].fullmatch(code):
            raise ValueError(
                f"{given!r} is not the start of any {system} code. List codes one by one, without "
                "ranges or wildcards; each stands for all its subcodes."
            )
        result.append(code)
    return tuple(sorted(set(result)))


def drug_groups(drugs: CodeLists) -> dict[str, tuple[str, ...]]:
    """Make one predictor for each listed ATC code, or for each named group of codes."""
    if not isinstance(drugs, Mapping):
        return {code: (code,) for code in prefixes(drugs, "ATC")}
    groups = {str(name): prefixes(codes, "ATC") for name, codes in drugs.items()}
    if empty := [name for name, codes in groups.items() if not codes]:
        raise ValueError(f"The drug group {empty[0]!r} has no codes.")
    return groups


@dataclass(frozen=True)
class Outcome:
    """This is an event defined by code lists, in which each code stands for all its subcodes.

    Parameters
    ----------
    diagnoses
        One of these ICD-10 codes must be recorded during follow-up.
    procedures
        If given, one of these must be recorded during follow-up as well.
    within_days
        If given, the procedure must lie at most so many days before or after the diagnosis.

    Examples
    --------
    >>> wrist = Outcome(["S52.5", "S52.6"])
    >>> operated_hip = Outcome(["S72"], procedures=["KNFB"], within_days=7)
    """

    diagnoses: Iterable[str]
    procedures: Iterable[str] = ()
    within_days: int | None = None

    def normalised(self, danish_prefix: bool) -> "Outcome":
        """Return the same outcome, with its codes checked and in normal form."""
        diagnoses = prefixes(self.diagnoses, "ICD-10", danish_prefix)
        procedures = prefixes(self.procedures, "procedure")
        if not diagnoses:
            raise ValueError("An outcome needs at least one diagnosis code.")
        if self.within_days is not None and (self.within_days < 0 or not procedures):
            raise ValueError("within_days must be zero or more, and needs procedure codes.")
        return Outcome(diagnoses, procedures, self.within_days)


_HIP = ("S720", "S721", "S722")
_SPINE = ("S120", "S121", "S122", "S220", "S221", "S320", "T08")
MAJOR_OSTEOPOROTIC_FRACTURE = Outcome((*_HIP, *_SPINE, "S422", "S423", "S525", "S526"))
HIP_FRACTURE = Outcome(_HIP, ("KNFB", *(f"KNFJ{digit}" for digit in range(4, 10))))


class RegistryProtocol(Record):
    """These settings give a cohort's predictors their meaning."""

    index_date: date
    min_age: int = Field(ge=0)
    lookback_years: int = Field(ge=1, le=100)
    follow_up_years: float = Field(gt=0, le=100)
    osteoporosis_drugs: dict[str, tuple[str, ...]]
    fall_drugs: dict[str, tuple[str, ...]]
    exclude_codes: tuple[str, ...]

    @property
    def index_day(self) -> int:
        """This is the first day of follow-up, in days since 1970."""
        return day_number(self.index_date)

    @property
    def lookback_start(self) -> int:
        """This is the first day of the look-back."""
        return self._months_on(-12 * self.lookback_years)

    @property
    def follow_up_end(self) -> int:
        """This is the first day after follow-up."""
        months = 12 * self.follow_up_years
        if abs(months - round(months)) > 1e-9:
            raise ValueError(f"follow_up_years must be whole months, not {months:g} of them.")
        return self._months_on(round(months))

    def _months_on(self, months: int) -> int:
        return day_number(pd.Timestamp(self.index_date) + pd.DateOffset(months=months))
