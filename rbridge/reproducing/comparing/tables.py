"""Tables of text, and the vectors in R's own files."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from rbridge.reproducing.comparing.pairs import IS_NUMBER, MOST_SPELT_OUT, Pair, Printing, matched

_GARBLED = re.compile(r"\ufffd|<U\+\w+>|<[0-9a-f]{2}>")


def is_table(text: str) -> bool:
    """Whether a text file is from `write.table`."""
    lines = text.split("\n", 2)[:2]
    return all("\t" in line for line in lines) or bool(
        re.fullmatch(r'("[^"]*" )+"[^"]*"', lines[0])
    )


def pair_tables(authors: str, ours: str) -> Iterator[Pair]:
    """Columns go by their heading, and rows by their labels or else by their order."""
    (their_head, *theirs), (our_head, *own) = _cells(authors), _cells(ours)
    if any(IS_NUMBER.fullmatch(cell) for cell in their_head):
        theirs, own = [their_head, *theirs], [our_head, *own]
        their_head, our_head = ([f"{n + 1}" for n in range(len(h))] for h in (their_head, our_head))
    headings = [list(map(_heading, head)) for head in (their_head, our_head)]
    is_same = theirs == own and headings[0] == headings[1]
    keys = (_row_keys(theirs, headings[0]), _row_keys(own, headings[1])) if not is_same else None
    rows = matched(*zip(*keys, strict=True)) if keys else []
    for left, right in matched((headings[0], headings[1])):
        name = our_head[right or 0] if left is None else their_head[left]
        if left is not None and right is not None and headings[0][left] != headings[1][right]:
            yield Pair(f"heading {left + 1}", name, our_head[right], False)
        if is_same:
            cells = [_cell(theirs, i, left) or "" for i in range(len(theirs))]
            yield from _same(cells, name) if _heading(name) else ()
            continue
        pairs = [(_cell(theirs, i, left), _cell(own, j, right)) for i, j in rows]
        printing = Printing.of(one for one, _ in pairs if one)
        for (i, j), (one, other) in zip(rows, pairs, strict=True):
            if _heading(name) or not (one or other or "").isdigit():
                where = f"row {((j or 0) if i is None else i) + 1}, column {name}"
                yield from _pair_cell(where, one, other, printing)


def _row_keys(rows: list[list[str]], headings: list[str]) -> tuple[list[str], list[str]]:
    """Rows that are equal throughout go first, so that those without labels may change places."""
    # Row names may be mere counters, which a new order changes.
    first = int(headings[:1] == [""])
    labels = [_label(row) for row in rows]
    return [
        "\0".join([label, *row[first:]]) for label, row in zip(labels, rows, strict=True)
    ], labels


def _same(cells: list[str], name: str) -> Iterator[Pair]:
    for row, cell in enumerate(cells[:MOST_SPELT_OUT], 1):
        yield from _pair_cell(f"row {row}, column {name}", cell, cell, Printing(0, 1))
    if n := sum(1 for _ in filter(IS_NUMBER.fullmatch, cells[MOST_SPELT_OUT:])):
        yield Pair(f"further rows, column {name}", "the same", "the same", True, n)


def _cells(text: str) -> list[list[str]]:
    """Authors call a file .csv whatever separates its cells."""
    text = re.sub(r"\Asep=.\n", "", text)
    head, _, rest = re.sub(r'"[^"\n]*"', "q", text[:20_000]).partition("\n")
    delimiter = max(",;\t", key=head.count)
    first = rest.partition("\n")[0]
    if delimiter not in head and ((" " in head and " " in first) or first.startswith("q ")):
        delimiter = " "
    if delimiter in "\t ":
        text = text.replace('\\"', '""')
    rows = [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row] or [[]]
    # write.table leaves out the heading of the row names, and write.csv2 has decimal commas.
    rows[0][:0] = [""] * (len(rows[-1]) == len(rows[0]) + 1)
    if delimiter == ";":
        return [[re.sub(r"(?<=\d),(?=\d)", ".", cell) for cell in row] for row in rows]
    return rows


def _heading(text: str) -> str:
    """Without what R's versions and locales put in place of odd characters."""
    bare = re.sub(r"[^a-z0-9]", "", _GARBLED.sub("", text).lower())
    return bare or "?" * bool(text.strip())


def _cell(rows: Sequence[list[str]], row: int | None, column: int | None) -> str | None:
    if row is None or column is None or column >= len(rows[row]):
        return None
    cell = " ".join(rows[row][column].split())
    return "" if cell in ("NA", "NaN") else cell


def _label(row: list[str]) -> str:
    return "\0".join(cell for cell in row if cell not in ("NA", "") and not IS_NUMBER.match(cell))


def _pair_cell(
    where: str, one: str | None, other: str | None, printing: Printing
) -> Iterator[Pair]:
    """A cell such as "0.52 (0.31, 0.73)" has several numbers."""
    theirs, own = one or "", other or ""
    if theirs != own and own.startswith(datetime.now(UTC).date().isoformat()):
        return
    left, right = IS_NUMBER.findall(theirs), IS_NUMBER.findall(own)
    if IS_NUMBER.sub("#", theirs) == IS_NUMBER.sub("#", own):
        is_value = IS_NUMBER.match(theirs.lstrip("([<>= ")) or theirs != own
        for a, b in zip(left, right, strict=True) if is_value else ():
            yield Pair(where, a, b, (printing if len(left) == 1 else Printing.of([a])).agree(a, b))
    elif not _is_same_but_for_encoding(theirs, own):
        yield Pair(where, one, other, False)


def _is_same_but_for_encoding(*texts: str) -> bool:
    in_ascii = {re.sub(r"[^ -~]", "", _GARBLED.sub("", text)) for text in texts}
    return len(in_ascii) == 1 and any(map(_GARBLED.search, texts))


def pair_leaves(authors: list[dict[str, Any]], ours: list[dict[str, Any]]) -> Iterator[Pair]:
    """For R's own files, whose vectors `reproduce_leaves` lists."""
    clocks = {leaf["name"] for leaf in ours if leaf["is_now"]}
    sides = [
        {leaf["name"]: np.asarray(leaf["values"]) for leaf in side if leaf["name"] not in clocks}
        for side in (authors, ours)
    ]
    printing = Printing(math.inf, 17)
    for name in sides[0] | sides[1]:
        left, right = (side.get(name, np.empty(0)) for side in sides)
        places = np.arange(max(len(left), len(right)))
        if left.shape == right.shape and left.dtype == right.dtype == float:
            is_same = np.isclose(left, right, rtol=1e-11, atol=0) & (places >= MOST_SPELT_OUT)
            places = places[~is_same]
            if n_same := int(is_same.sum()):
                yield Pair(f"{name}, further on", "the same", "the same", True, n_same)
        for n in places:
            one, other = (_as_text(side[n]) if n < len(side) else None for side in (left, right))
            agrees = one is not None and other is not None and printing.agree(one, other)
            if not agrees or IS_NUMBER.fullmatch(one or ""):
                yield Pair(f"{name}[{n + 1}]", one, other, agrees)


def _as_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
