"""A run's steps, repairs, checks and products as tables."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from rbridge.reproducing import statuses
from rbridge.reproducing.causes import Tracer
from rbridge.reproducing.comparing.pairs import MOST_SPELT_OUT, as_float, weight_of
from rbridge.reproducing.harvest import Item
from rbridge.reproducing.journal import FAILED, OK, Step, Trait, marks_of
from rbridge.reproducing.running import Run
from rbridge.reproducing.statuses import DIFFERS, MATCHES, NOT_COMPARED, RANDOM, Check

# The gravest comes first, and gives a file its status.
_COLUMNS = {
    DIFFERS: "differing",
    statuses.NOT_COMPUTED: "not_computed",
    statuses.UNDECIDED: "undecided",
    RANDOM: "random",
    MATCHES: "matching",
    statuses.NEGLIGIBLE: "negligible",
    NOT_COMPARED: "not_compared",
}
_WEIGHTS = ("significance", "sign", "size", "label", "missing", "last digits")
_NETWORK = "It tried to reach the network, which is closed to it. --allow-network opens it."
_FILES = (
    "The code may write only in its copy, and read only there. --allow-read PATH opens a path for "
    "reading, and --unconfined lifts every limit."
)


def origins_table(items: Iterable[Item]) -> pd.DataFrame:
    def row(item: Item) -> tuple[Any, ...]:
        marks, first = marks_of(item.steps), next(iter(item.steps), Step("", 0, "", 0))
        cause, is_unseeded = marks.cause and marks.cause.place, marks.has(Trait.UNSEEDED_DRAWS)
        known = (first.script, first.line, cause or "", is_unseeded, item.note, marks.borrowed)
        return item.kind, item.name, *known

    columns = ["kind", "name", "script", "line", "may_rest_on", "unseeded", "note", "borrows"]
    return pd.DataFrame(map(row, items), columns=columns).set_index(["kind", "name"])


def _limit_met(step: Step) -> str:
    """What a statement was kept from, and the option that opens it."""
    if step.closed_path:
        return f"It may not read {step.closed_path}. --allow-read PATH opens such a path."
    if step.status != FAILED:
        return ""
    said = " ".join([step.error, *step.warnings, step.output[-1000:]])
    is_denied = re.search(
        "Permission denied|not permitted|not writable|[Aa]ccess (is )?denied", said
    )
    return _NETWORK if step.tried_network else _FILES * bool(is_denied)


def steps_table(run: Run) -> pd.DataFrame:
    # The time of a document, or of a sourced script, stands with its own statements.
    seconds = {step: step.ended - step.started for step in run.steps}
    for step in run.steps:
        if step.parent:
            seconds[step.parent] -= step.ended - step.started

    def row(step: Step) -> dict[str, Any]:
        cause = step.cause.place if step.cause else ""
        limit = _limit_met(step) if step.error and run.terms.confinement else ""
        return {
            "script": step.script,
            "line": step.line,
            "status": step.status,
            "error": f"{step.error}\n{limit}" if limit else step.error,
            "seconds": max(seconds.get(step, 0.0), 0.0),
            "follows_from": cause * (step.status != OK),
            "may_rest_on": cause * (step.status == OK),
            "unseeded": step.marks.has(Trait.UNSEEDED_DRAWS),
            "code": re.sub(r"\.instead_of\('([\w.:]+)'\)", r"\1", step.text),
            "output": step.output + step.said.partition("\n")[2],
            "warnings": "\n".join(step.warnings),
        }

    return pd.DataFrame(map(row, run.steps), columns=list(row(Step("", 0, "", 0))))


def repairs_table(run: Run, tracer: Tracer) -> pd.DataFrame:
    rows = [
        ("", 0, "package", f"{name} was added, as the code asked for it.")
        for name in run.plan.asked_for
    ]
    rows += [
        (step.script or event.one("script"), step.line, event.one("repair"), event.one("detail"))
        for sitting in run.sittings
        for event, step in sitting.found
        if event.kind == "repair"
    ]
    first = {(step.entry, what): step for step, what in reversed(tracer.borrowings)}
    rows += [(s.script, s.line, "borrowed", f"It uses {what}.") for (_, what), s in first.items()][
        ::-1
    ]
    rows += [(s.script, s.line, "limit", _limit_met(s)) for s in run.steps if s.closed_path]
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=["script", "line", "kind", "repair"])


def checks_table(checks: Sequence[Check]) -> pd.DataFrame:
    def row(check: Check) -> dict[str, Any]:
        counts, left = check.counts(), Counter[str]()
        for value in check.values:
            left[value.note] += value.pair.n * (value.status == NOT_COMPARED and value.is_value)
        notes = [check.note, *(v.note for v in check.values if v.status == statuses.NOT_COMPUTED)]
        reasons = "; ".join(f"{why} ({n:,})" for why, n in left.items() if n)
        notes += [f"Not compared: {reasons}." * bool(reasons)]
        notes += ["It holds no number." * (not check.fate and not counts.total())]
        notes += [f"Ours is {check.ours}."] * (check.ours not in ("", check.theirs))
        unequal = [value.pair for value in check.values if value.status in (DIFFERS, RANDOM)]
        weights = {weight_of(v.pair) for v in check.values if v.status == DIFFERS}
        sizes = [(as_float(pair.authors), as_float(pair.ours)) for pair in unequal]
        changes = [abs(a - b) / max(abs(a), abs(b), 1e-300) for a, b in sizes if a - b == a - b]
        return {
            "status": check.fate or next((s for s in _COLUMNS if counts[s]), NOT_COMPARED),
            **{_COLUMNS[s]: counts[s] for s in (MATCHES, DIFFERS, RANDOM, *_COLUMNS)},
            "kind": check.kind,
            "weight": next((weight for weight in _WEIGHTS if weight in weights), ""),
            "largest_change": max(changes, default=math.nan),
            "note": " ".join(list(filter(None, dict.fromkeys(notes)))[:6]),
            "may_rest_on": check.marks.cause.place if check.marks.cause else "",
        }

    index = pd.Index([check.theirs for check in checks], name="file")
    return pd.DataFrame(map(row, checks), index, list(row(Check(""))))


def numbers_table(checks: Sequence[Check]) -> pd.DataFrame:
    rows = []
    for check in checks:
        for status in _COLUMNS:
            values = [v for v in check.values if v.status == status and v.is_value]
            weights = [weight_of(value.pair) if status == DIFFERS else "" for value in values]
            listed = sorted(zip(weights, values, strict=True), key=lambda one: _rank(one[0]))
            rows += [
                (check.theirs, *v.pair[1:4], status, weight, v.step.place if v.step else "", v.note)
                for weight, v in listed[:MOST_SPELT_OUT]
            ]
    columns = ["file", "where", "authors", "ours", "status", "weight", "statement", "note"]
    return pd.DataFrame(rows, columns=columns)


def _rank(weight: str) -> int:
    return _WEIGHTS.index(weight) if weight else 0
