"""Each file that the run wrote, against the one that the authors committed."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rbridge.errors import RBridgeError
from rbridge.reproducing.folder import text_of
from rbridge.reproducing.journal import OK, Step
from rbridge.reproducing.numbers import (
    Pair,
    as_float,
    numbers_in,
    pair_leaves,
    pair_tables,
    pair_texts,
)
from rbridge.reproducing.scripts import is_document
from rbridge.runtime.calls import run

MATCHES, DIFFERS, RANDOM, NOT_COMPUTED = "matches", "differs", "random", "not computed"
NOT_COMPARED = "not compared"
CHECK_COLUMNS = [
    "status",
    "matching",
    "differing",
    "random",
    "not_computed",
    "largest_change",
    "note",
]
_MOST_LISTED, _MOST_BYTES = 200, 2**26
_TEXTS = (".md", ".txt", ".tex", ".html", ".out", ".log", ".dat")
# Lines of a report that hold R's output, and not its authors' prose.
_OUTPUT_LINE = re.compile(r"line \d+: (##? ?[^#A-Z]|## |#>|\||<t[dh]|[-\d.]+$)")


def counterparts(written: Iterable[str], committed: Sequence[str]) -> dict[str, str]:
    """By our file, the authors' own. A report may have been published in another folder or form."""
    known, written = set(committed), list(written)
    found = {name: name for name in written if name in known}
    for name in written:
        if name.endswith(".md") and name not in known:
            for suffix in (".md", ".html"):
                like = [one for one in committed if Path(one).name == Path(name).stem + suffix]
                if len(like) == 1 and like[0] not in found.values() and name not in found:
                    found[name] = like[0]
    # A page and its Markdown hold the same numbers.
    return {
        ours: theirs
        for ours, theirs in found.items()
        if not (ours.endswith(".html") and f"{ours.removesuffix('.html')}.md" in found)
    }


def check_files(
    folder: Path,
    copy: Path,
    pairs: dict[str, str],
    makers: dict[str, list[Step]],
    steps: list[Step],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each file, and one for each number that is listed."""
    checks, numbers = {}, list[tuple[Any, ...]]()
    for ours, theirs in pairs.items():
        source = _printing_steps(ours, makers[ours], steps)
        try:
            found = _pairs(folder / theirs, copy / ours)
            if source and Path(ours).suffix in (".md", ".html"):
                judged = _judged_in_report(found, source)
            else:
                judged = _judged(found, makers[ours])
            checks[theirs], listed = _counted(judged)
        except (RBridgeError, ValueError, csv.Error) as error:
            checks[theirs], listed = (NOT_COMPARED, 0, 0, 0, 0, math.nan, str(error)[:200]), []
        numbers += [(theirs, *pair[:3], status) for pair, status in listed]
    table = pd.DataFrame(list(checks.values()), pd.Index(list(checks), name="file"), CHECK_COLUMNS)
    return table, pd.DataFrame(numbers, columns=["file", "where", "authors", "ours", "status"])


def _printing_steps(name: str, makers: Sequence[Step], steps: Sequence[Step]) -> list[Step]:
    """The statements of the document that a report comes from, and of those that it includes."""
    in_documents = [step for step in steps if is_document(step.script)]
    own = [step for step in in_documents if Path(step.script).stem == Path(name).stem]
    parents = {*makers, *(step.parent for step in own)} - {None}
    return list(dict.fromkeys([*own, *(step for step in in_documents if step.parent in parents)]))


def _pairs(theirs: Path, ours: Path) -> Iterable[Pair]:
    suffix = theirs.suffix.lower()
    if suffix not in (".csv", ".tsv", ".rds", ".rdata", ".rda", *_TEXTS):
        raise ValueError(f"Files of the kind {suffix} are not compared.")
    if max(theirs.stat().st_size, ours.stat().st_size) > _MOST_BYTES:
        raise ValueError(f"It is over {_MOST_BYTES // 2**20} MB.")
    if suffix in (".rds", ".rdata", ".rda"):
        return pair_leaves(*(run("reproduce_leaves", {"path": path}) for path in (theirs, ours)))
    texts = text_of(theirs), text_of(ours)
    is_table = suffix in (".csv", ".tsv") or all("\t" in line for line in texts[0].split("\n")[:2])
    return pair_tables(*texts, suffix) if is_table else pair_texts(*texts)


def _status(pair: Pair, makers: Sequence[Step]) -> str:
    if pair.agrees:
        return MATCHES
    if pair.ours is None and any(step.cause or step.status != OK for step in makers):
        return NOT_COMPUTED
    return RANDOM if any(step.is_random for step in makers) else DIFFERS


def _judged(pairs: Iterable[Pair], makers: Sequence[Step]) -> Iterator[tuple[Pair, str]]:
    return (
        (pair, _status(pair, makers)) for pair in pairs if pair.authors or pair.where != "only ours"
    )


def _judged_in_report(pairs: Iterable[Pair], steps: Sequence[Step]) -> Iterator[tuple[Pair, str]]:
    """Only numbers that a statement printed count. Those in the prose would match themselves."""
    printed: dict[str, list[Step]] = {}
    for step in steps:
        for number in numbers_in(step.output) if step.line else ():
            printed.setdefault(number, []).append(step)
    failed = [step for step in steps if step.status != OK]
    for pair in pairs:
        if pair.authors is not None and pair.ours in printed:
            yield pair, _status(pair, printed[pair.ours or ""])
        elif pair.ours is None and _OUTPUT_LINE.match(pair.where):
            yield pair, _status(pair, failed)


def _counted(judged: Iterable[tuple[Pair, str]]) -> tuple[tuple[Any, ...], list[tuple[Pair, str]]]:
    counts, largest = Counter[str](), math.nan
    listed: dict[str, list[tuple[Pair, str]]] = {
        s: [] for s in (DIFFERS, NOT_COMPUTED, RANDOM, MATCHES)
    }
    for pair, status in judged:
        counts[status] += pair.n
        if len(listed[status]) < _MOST_LISTED:
            listed[status].append((pair, status))
        if status != MATCHES:
            theirs, own = as_float(pair.authors), as_float(pair.ours)
            change = abs(own - theirs) / max(abs(theirs), abs(own), 1e-300)
            largest = largest if math.isnan(change) or largest > change else change
    status = next((status for status in listed if counts[status]), NOT_COMPARED)
    totals = (counts[one] for one in (MATCHES, DIFFERS, RANDOM, NOT_COMPUTED))
    note = "" if counts else "It holds no computed number."
    return (status, *totals, largest, note), [one for some in listed.values() for one in some]
