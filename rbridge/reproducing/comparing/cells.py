"""Two cells of a table. One such as "0.52 (0.31, 0.73)" holds several numbers."""

import math
import re
from collections.abc import Iterator
from datetime import date

from rbridge.reproducing.comparing.pairs import (
    VALUE,
    Outcome,
    as_float,
    compare_numbers,
    is_same_text,
    plainly,
)

_MISSING = {"NA", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"}
_TRUTH = {"true": "TRUE", "false": "FALSE"}
_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d):(\d\d)Z?)?")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def tidied(cell: object) -> str:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.15g}".replace("inf", "Inf")
    text = plainly(" ".join(str(cell).split()))
    return "" if text in _MISSING else _TRUTH.get(text.lower(), text)


def is_number(cell: str) -> bool:
    return VALUE.fullmatch(cell) is not None


def holds_values(cell: str) -> bool:
    """Whether it is a number, or begins with one. Any other cell is a label."""
    return VALUE.match(cell.lstrip("([= ")) is not None


def compare_cells(
    authors: str, ours: str, label: str, is_exact: bool
) -> Iterator[tuple[str, str, Outcome]]:
    """Each number, and the whole cells if they differ in anything else."""
    # A byte of another encoding may have been any character, a minus among them.
    pieces = map(re.escape, re.split("\ufffd+", authors))
    if authors == ours or ("\ufffd" in authors and re.fullmatch(r"\D{1,3}".join(pieces), ours)):
        for found in VALUE.finditer(ours) if holds_values(ours) else ():
            yield found[0], found[0], Outcome.SAME
        return
    if is_number(ours):
        spellings = [one for one in _as_r_would_write(authors, ours) if is_number(one)]
        outcomes = [compare_numbers(one, ours, label, is_exact) for one in spellings]
        for outcome in (Outcome.SAME, Outcome.NEGLIGIBLE, Outcome.DIFFERENT):
            if outcome in outcomes:
                yield spellings[outcomes.index(outcome)], ours, outcome
                return
    if _is_same_day(authors, ours):
        return
    forms = [VALUE.sub("#", cell).replace(" ", "") for cell in (authors, ours)]
    theirs, own = ([found[0] for found in VALUE.finditer(cell)] for cell in (authors, ours))
    if len(theirs) == len(own):
        for one, other in zip(theirs, own, strict=True):
            yield one, other, compare_numbers(one, other, label, is_exact)
    if len(theirs) != len(own) or not is_same_text(*forms) or "\ufffd#" in forms[0]:
        is_respelt = len({form.casefold().strip(".\ufffd") for form in forms}) == 1
        yield authors, ours, Outcome.UNCLEAR if is_respelt else Outcome.DIFFERENT


def _as_r_would_write(cell: str, ours: str) -> list[str]:
    """A spreadsheet may have written the number in its own locale, or as accountants do."""
    bare = re.sub(r"(?<=\d)[ '\u2019](?=\d{3})|^\+", "", cell)
    bare = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", bare) if ours[0] == "-" else bare
    with_comma = re.fullmatch(r"-?(\d{1,3}(\.\d{3})+|\d*),\d+([eE][-+]?\d+)?", bare)
    return [bare, *([bare.replace(".", "").replace(",", ".")] if with_comma else [])]


def _is_same_day(authors: str, ours: str) -> bool:
    """A spreadsheet writes dates in its own way."""
    if not (found := _DAY.fullmatch(ours)):
        return False
    year, month, day, *time = (int(part or 0) for part in found.groups())
    if is_number(authors) and 0 < month <= 12 and year > 1900:
        # It counts days from the end of 1899.
        days = (date(year, month, 1) - date(1899, 12, 31)).days + day
        return abs(as_float(authors) - days - (time[0] + time[1] / 60 + time[2] / 3600) / 24) < 1e-5
    words = re.findall(r"\d+|[a-z]{3,}", authors.lower())
    parts = [_MONTHS.index(w[:3]) + 1 if w[:3] in _MONTHS else as_float(w) for w in words]
    orders = [[year, month, day]]
    for written in (year, year % 100) if not _DAY.match(authors) else ():
        orders += [[day, month, written], [month, day, written]]
    return parts[:3] in orders and [*parts[3:], 0, 0, 0][:3] == time
