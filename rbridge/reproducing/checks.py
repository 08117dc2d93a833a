"""Each file that the run wrote, against the one that the authors committed."""

import csv
import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rbridge.errors import RBridgeError
from rbridge.reproducing.comparing.pairs import MOST_SPELT_OUT, Pair, as_float
from rbridge.reproducing.comparing.tables import is_table, pair_leaves, pair_tables
from rbridge.reproducing.comparing.texts import ONLY_OURS, equal_runs, pair_texts, values_in
from rbridge.reproducing.folder import path_parts, text_of
from rbridge.reproducing.journal import OK, Step, first_cause
from rbridge.reproducing.scripts import Script, is_document
from rbridge.runtime.calls import run

MATCHES, DIFFERS, RANDOM, NOT_COMPUTED = "matches", "differs", "random", "not computed"
NOT_COMPARED = "not compared"
NOT_WRITTEN = "not written"
_COUNTS = ["matching", "differing", "random", "not_computed"]
_MOST_BYTES = 2**26
_R_FILES = (".rds", ".rdata", ".rda")
_COMPARED = (".csv", ".tsv", ".md", ".txt", ".tex", ".html", ".out", ".log", ".dat", *_R_FILES)
# Lines of a report that hold R's output, and headings and their list, whose numbers pandoc adds.
_OUTPUT_LINE = re.compile(r"line \d+: (## |#>|\||<t[dh]|[-\d.]+$)")
_HEADING_LINE = re.compile(r"line \d+: (#|[-*] +(\[|<a)|<h\d|<li|<span)")
Judged = Iterator[tuple[Pair, str]]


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


def never_written(
    scripts: Iterable[Script], committed: Iterable[str], written: Iterable[str]
) -> list[str]:
    """The authors' files that their code names as its output, and that this run left alone."""
    outputs = {path_parts(text)[-1:] for script in scripts for text in script.writes}
    outputs -= {path_parts(name)[-1:] for name in written}
    return [n for n in committed if path_parts(n)[-1:] in outputs and n.lower().endswith(_COMPARED)]


def check_files(
    folder: Path,
    copy: Path,
    pairs: dict[str, str],
    makers: dict[str, list[Step]],
    steps: list[Step],
    unwritten: Iterable[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each file, and one for each number that is listed."""
    checks, numbers = {}, list[tuple[Any, ...]]()
    for ours, theirs in pairs.items():
        doubt = first_cause(makers[ours])
        try:
            found = _pairs(folder / theirs, copy / ours, makers[ours])
            is_report = ours.endswith((".md", ".html"))
            if is_report and (source := _printing_steps(ours, makers[ours], steps)):
                prose = "\n".join(text_of(copy / name) for name in {s.script for s in source})
                judged = _judged_in_report(list(found), source, set(values_in(prose)))
            else:
                judged = _judged(found, makers[ours], str(copy / ours))
            row, listed = _counted(judged)
        except (RBridgeError, ValueError, OSError, csv.Error) as error:
            row, listed = _uncounted(NOT_COMPARED, str(error)[:200]), []
        checks[theirs] = (*row, doubt)
        numbers += [(theirs, *pair[:3], status) for pair, status in listed]
    for name in unwritten:
        checks[name] = (*_uncounted(NOT_WRITTEN, "The code names it as an output."), "")
    columns = ["status", *_COUNTS, "largest_change", "note", "may_rest_on"]
    table = pd.DataFrame(list(checks.values()), pd.Index(list(checks), name="file"), columns)
    return table, pd.DataFrame(numbers, columns=["file", "where", "authors", "ours", "status"])


def _uncounted(status: str, note: str) -> tuple[Any, ...]:
    return status, 0, 0, 0, 0, math.nan, note


def _printing_steps(name: str, makers: Sequence[Step], steps: Sequence[Step]) -> list[Step]:
    """The statements of the document that a report comes from, and of those that it includes."""
    in_documents = [step for step in steps if is_document(step.script)]
    own = [step for step in in_documents if Path(step.script).stem == Path(name).stem]
    parents = {*makers, *(step.parent for step in own)} - {None}
    return list(dict.fromkeys([*own, *(step for step in in_documents if step.parent in parents)]))


def _pairs(theirs: Path, ours: Path, makers: Sequence[Step]) -> Iterable[Pair]:
    if (suffix := theirs.suffix.lower()) not in _COMPARED:
        raise ValueError(f"Files of the kind {suffix} are not compared.")
    if max(theirs.stat().st_size, ours.stat().st_size) > _MOST_BYTES:
        raise ValueError(f"It is over {_MOST_BYTES // 2**20} MB.")
    if suffix in _R_FILES:
        return pair_leaves(*(run("reproduce_leaves", {"path": path}) for path in (theirs, ours)))
    authors, own = text_of(theirs), text_of(ours)
    has_cells = suffix in (".csv", ".tsv") or is_table(authors)
    if makers and "append" in makers[0].text and own.startswith(authors):
        # The authors' own lines would match themselves.
        own, head = own.removeprefix(authors), authors.partition("\n")[0] + "\n"
        needs_head = has_cells and not values_in(head) and not own.startswith(head)
        own = head * needs_head + own
    if suffix == ".tex":
        authors, own = (re.sub(r"(?m)^%.*", "", text) for text in (authors, own))
    return pair_tables(authors, own) if has_cells else pair_texts(authors, own)


def _status(pair: Pair, makers: Sequence[Step]) -> str:
    if pair.agrees:
        return MATCHES
    if pair.ours is None and any(step.cause or step.status != OK for step in makers):
        return NOT_COMPUTED
    return RANDOM if any(step.is_random for step in makers) else DIFFERS


def _judged(pairs: Iterable[Pair], makers: Sequence[Step], path: str) -> Judged:
    """A match shows nothing if ours was made from that very file, or from a saved model."""
    is_circular = any(step.has_stored_model or path in step.sources for step in makers)
    for pair in pairs:
        if pair.where != ONLY_OURS and not (pair.agrees and is_circular):
            yield pair, _status(pair, makers)


def _judged_in_report(pairs: list[Pair], steps: Sequence[Step], in_source: set[str]) -> Judged:
    """Only values that a statement printed count. Those in the prose would match themselves."""
    printed = [(value, step) for step in steps if step.line for value in values_in(step.output)]
    places = [n for n, pair in enumerate(pairs) if pair.ours is not None]
    runs = equal_runs([pairs[n].ours or "" for n in places], [value for value, _ in printed])
    printers = {places[a + k]: printed[b + k][1] for a, b, size in runs for k in range(size)}
    failed, numbers = [step for step in steps if step.status != OK], sorted(printers)
    for n, pair in enumerate(pairs):
        if step := printers.get(n):
            if pair.authors is not None and not (pair.agrees and step.has_stored_model):
                yield pair, _status(pair, [step])
        elif pair.authors is not None and not pair.agrees:
            is_new = pair.authors not in in_source and "." in pair.authors
            if _OUTPUT_LINE.match(pair.where) or (is_new and not _HEADING_LINE.match(pair.where)):
                # It may have come from the statement on either side, or from any that failed.
                after = bisect(numbers, n)
                near = [printers[one] for one in numbers[max(0, after - 1) : after + 1]]
                yield pair, _status(pair, [*near, *failed])


def _counted(judged: Iterable[tuple[Pair, str]]) -> tuple[tuple[Any, ...], list[tuple[Pair, str]]]:
    counts, largest = Counter[str](), math.nan
    listed: dict[str, list[tuple[Pair, str]]] = {
        s: [] for s in (DIFFERS, NOT_COMPUTED, RANDOM, MATCHES)
    }
    for pair, status in judged:
        counts[status] += pair.n
        if pair.n and len(listed[status]) < MOST_SPELT_OUT:
            listed[status].append((pair, status))
        if status != MATCHES:
            theirs, own = as_float(pair.authors), as_float(pair.ours)
            change = abs(own - theirs) / max(abs(theirs), abs(own), 1e-300)
            largest = largest if math.isnan(change) or largest > change else change
    status = next((status for status in listed if counts[status]), NOT_COMPARED)
    totals = (counts[one] for one in (MATCHES, DIFFERS, RANDOM, NOT_COMPUTED))
    note = "" if counts.total() else "It holds no number that was computed anew."
    return (status, *totals, largest, note), [one for some in listed.values() for one in some]
