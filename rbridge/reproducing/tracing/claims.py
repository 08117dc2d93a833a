"""What is made of each printed number, as a table, and how often decoys fare as well."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pandas as pd

from rbridge.base.progress import progress_bar
from rbridge.reproducing.tracing.context import match_in_context
from rbridge.reproducing.tracing.copies import choose_among_copies
from rbridge.reproducing.tracing.counterparts import Counterparts
from rbridge.reproducing.tracing.elimination import match_by_elimination
from rbridge.reproducing.tracing.evidence import Values
from rbridge.reproducing.tracing.firmness import is_firm
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.groups import printed_numbers, sentence_around
from rbridge.reproducing.tracing.holders import are_bounds
from rbridge.reproducing.tracing.layout import follow_layout
from rbridge.reproducing.tracing.matching import Matcher, Trace
from rbridge.reproducing.tracing.numbers import Printed, numbers_in
from rbridge.reproducing.tracing.passages import Passage
from rbridge.reproducing.tracing.review import review
from rbridge.reproducing.tracing.roles import Role
from rbridge.reproducing.tracing.slips import Slips
from rbridge.reproducing.tracing.weighing import Weigher

TRACED, DIFFERS, POSSIBLE, NOT_FOUND = "traced", "differs", "possible", "not found"
_FEWEST_DECOYS, _MOST_ROUNDS = 400, 40
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["printed", "context", "where", "status"], str),
    "ours": float,
    "source": str,
    "script": str,
    "line": "Int64",
    **dict.fromkeys(["label", "step", "note", "file", "kind", "role"], str),
    "evidence": float,
    "group": int,
    "passage": int,
    "start": int,
    "end": int,
    "computed": "Int64",
}
_SAID = {
    Role.P: "p-value",
    Role.ERROR: "standard error",
    Role.DF: "degrees of freedom",
    Role.LIMIT: "limit",
    Role.STATISTIC: "test statistic",
}


@np.errstate(over="ignore", under="ignore")
def trace(
    passages: Sequence[Passage], computed: pd.DataFrame, code: pd.Series
) -> tuple[pd.DataFrame, float]:
    """The claims, and the share of their decoys that are traced. `code` is each statement's."""
    numbers = printed_numbers(passages)
    if not numbers:
        return no_claims(), math.nan
    sample, n_rounds = _sample_of(numbers), _n_rounds(numbers)
    n_groups = numbers[-1].group + n_rounds * len({one.group for one in sample})
    with progress_bar("Tracing numbers", n_groups) as bar:
        real = matched(Values(computed, code), numbers, advance=bar.update)
        rate = rate_of_decoys(real, bar.update)
    return claims_of(real, passages), rate


def claims_of(real: Weigher, passages: Sequence[Passage]) -> pd.DataFrame:
    slips, numbers = _slips(real), real.matcher.numbers
    choose_among_copies(real)
    real.matcher.prefer_own_limits()
    rows = [_row(one, passages[one.passage], real, slips.get(one)) for one in numbers]
    # Most numbers of the introduction and the methods are no results, and were never computed.
    groups = {one.group for one in numbers if not one.is_aside or one in real.matcher.traces}
    rows = [row for row in rows if row["group"] in groups]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.sort_values(["passage", "start"], ignore_index=True)


def no_claims() -> pd.DataFrame:
    return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)


def matched(
    values: Values,
    numbers: Sequence[Printed],
    real: Weigher | None = None,
    advance: Callable[[], object] = lambda: None,
) -> Weigher:
    """Decoys are matched among the `real` numbers."""
    weigher = matched_by_rules(values, numbers, real, advance)
    matcher, counterparts = weigher.matcher, Counterparts(weigher.matcher)
    review(weigher)
    matcher.withdraw_bare_degrees()
    # A bound is its own decoy, so only the real ones are traced.
    for number in (one for one in numbers if one.is_bound and real is None):
        entry = counterparts.within_bound(number)
        if (entry := weigher.within_bound(number) if entry is None else entry) is not None:
            matcher.traces[number] = Trace(entry, math.nan, "bound")
    return weigher


def matched_by_rules(
    values: Values,
    numbers: Sequence[Printed],
    real: Weigher | None = None,
    advance: Callable[[], object] = lambda: None,
) -> Weigher:
    matcher = Matcher(values, numbers)
    matcher.is_suspect = Counterparts(matcher).is_another
    matcher.match(advance)
    follow_layout(matcher, real.matcher if real else matcher)
    match_by_elimination(matcher, real.matcher if real else matcher)
    weigher = Weigher(matcher, real)
    match_in_context(weigher)
    return weigher


def decoy_of(number: Printed, generator: random.Random) -> Printed:
    """Moved by 3% to 25%, and by at least two units of its last digit."""
    n_units = round(abs(number.value) / number.unit)
    shift = max(2, round(n_units * generator.uniform(0.03, 0.25)))
    n_units += generator.choice([-shift, shift]) if shift < n_units else shift
    moved = math.copysign(n_units * number.unit, number.value)
    return replace(number, value=number.value if number.is_bound else moved)


def _sample_of(numbers: Sequence[Printed]) -> list[Printed]:
    """Whole paragraphs and tables, drawn until there are enough numbers to measure a rate."""
    parts = [list(part) for _, part in groupby(numbers, lambda n: (n.table, n.table or n.passage))]
    random.Random(0).shuffle(parts)
    totals = accumulate(map(len, parts), initial=0)
    drawn = {n for part, k in zip(parts, totals, strict=False) if k < _FEWEST_DECOYS for n in part}
    return [number for number in numbers if number in drawn]


def _n_rounds(numbers: Sequence[Printed]) -> int:
    return min(_MOST_ROUNDS, -(-_FEWEST_DECOYS // len(numbers)))


def rate_of_decoys(real: Weigher, advance: Callable[[], object] = lambda: None) -> float:
    """Each decoy has the help of the real numbers around it."""
    numbers, n_rounds = _sample_of(real.matcher.numbers), _n_rounds(real.matcher.numbers)
    generator, n_traced = random.Random(0), 0
    for _ in range(n_rounds):
        decoys = [decoy_of(number, generator) for number in numbers]
        traces = matched(real.matcher.values, decoys, real, advance).matcher.traces
        n_traced += sum(not one.is_bound for one in traces)
    return n_traced / n_rounds / max(1, sum(not one.is_bound for one in numbers))


def _slips(weigher: Weigher) -> dict[Printed, tuple[int, str]]:
    """By each number that differs, the entry that it stands for and a note."""
    matcher = weigher.matcher
    slips, values, traces = Slips(matcher), matcher.values, matcher.traces
    found: dict[Printed, tuple[int, str]] = {}
    for group in matcher.groups:
        # The run keeps a repeated row once, so models with the same count may not each have it.
        counts = {one.value for one in group if one.is_whole and one in traces}
        left = (one for one in group if one not in traces and one.value not in counts)
        missed = {one: slips.missed_by(one) for one in left}
        entries = {number: entry for number, entry in missed.items() if entry is not None}
        # Where several of a row miss, the row may be another model's.
        rows = Counter(int(values.holder("row", entry)) for entry in entries.values())
        for number, entry in entries.items():
            is_alone = rows[int(values.holder("row", entry))] == 1
            is_alone &= number.is_bound or entry not in matcher.matches[number].entries
            if is_alone and slips.is_surrounded(number) and _is_apart(values, number, entry):
                found[number] = entry, ""
        for number in (one for one in group if one in traces and not one.is_bound):
            meant = slips.mislabelled(number)
            if meant is not None and _is_apart(values, number, meant):
                role = Role(values.role[traces[number].entry])
                found[number] = meant, f"The printed number is the {_SAID[role]} of this row."
        for number, entry in slips.outside_limits(group):
            found[number] = entry, "It lies outside its own limits."
        for number in slips.contrary_signs(group):
            found[number] = traces[number].entry, "Its sign is not that of the numbers beside it."
    return found


def _is_apart(values: Values, number: Printed, entry: int) -> bool:
    """Ours may have been printed with fewer digits."""
    unit = max(values.units[values.origin[entry]], values.columns["unit"][values.origin[entry]]) * (
        100 if values.way[entry] == Way.PERCENT else 1
    )
    gap = abs(values.size[entry] - abs(number.value))
    if number.is_bound:
        return bool(gap > unit * 0.5001)
    return bool(gap > (number.unit + unit * (unit > number.unit)) * 0.551)


def _row(
    number: Printed, passage: Passage, weigher: Weigher, slip: tuple[int, str] | None
) -> dict[str, Any]:
    start, end = (0, None) if passage.table else sentence_around(passage.text, number)
    row: dict[str, Any] = {
        **dict.fromkeys(["source", "script", "label", "step", "note"], ""),
        "printed": number.text,
        "context": passage.text[start:end].replace("\t", " | "),
        "where": passage.where,
        "file": passage.file,
        "kind": passage.kind,
        **{name: getattr(number, name) for name in ("group", "passage", "start", "end")},
        "role": number.role.name.lower().replace("_", " ") * bool(number.role),
    }
    values, trace = weigher.matcher.values, weigher.matcher.traces.get(number)
    found = weigher.beliefs.of.get(number) or weigher.matcher.matches.get(number)
    doubts = values.columns["rests_on"]
    if slip and is_firm(weigher, number, slip[0]):
        row["status"], (entry, row["note"]) = DIFFERS, slip
    elif slip:
        row["status"], entry = NOT_FOUND, slip[0]
        row["note"] = f"Ours is another, but it rests on {doubts[values.origin[entry]]}."
    elif trace:
        row["status"], row["evidence"], entry = TRACED, trace.evidence, trace.entry
    elif found and len(found.entries):
        row["status"], entry = POSSIBLE, int(found.entries[np.argmax(found.weights)])
    else:
        return row | {"status": NOT_FOUND}
    ours, step = values.value[entry], values.steps_to(number, entry)
    first = values.first_computed(entry)
    if doubts[first] and not row["note"]:
        row["note"] = f"Ours rests on {doubts[first]}."
    if values.are_bounds[values.origin[entry]]:
        row["note"] = f"The code gives only that it is below {2 * ours:g}. {row['note']}".strip()
        ours = math.nan
    if slip:
        unsaid = ("cut off", "rounded twice", "sign" * bool(slip[1]))
        step = ", ".join(one for one in step.split(", ") if one not in unsaid)
    return row | _described(values.columns, first) | {"ours": ours, "step": step}


def _described(computed: Any, at: int) -> dict[str, Any]:
    known = {name: computed[name][at] for name in ("source", "script", "line")}
    label = ", ".join(filter(None, [computed[name][at] for name in ("row", "column")]))
    return known | {"label": label, "computed": at}


def values_printing(text: str, computed: pd.DataFrame) -> pd.DataFrame:
    """Those that round to this number. A percentage finds shares too."""
    numbers = numbers_in(text.strip()) if isinstance(text, str) else []
    if len(numbers) != 1 or numbers[0].relation:
        raise ValueError(f"Give one number as text, such as '0.164', and not {text!r:.60}.")
    number, values = numbers[0], computed["value"].to_numpy()
    forms = (values, values * 100) if number.is_percent else (values,)
    fits = np.any([np.abs(one - number.value) <= number.unit * 0.5000005 for one in forms], axis=0)
    fits &= ~are_bounds(computed)
    columns = {name: computed[name].array for name in computed}
    rows = [{"value": values[at], **_described(columns, int(at))} for at in np.flatnonzero(fits)]
    return pd.DataFrame(rows, columns=["value", "label", "source", "script", "line"])
