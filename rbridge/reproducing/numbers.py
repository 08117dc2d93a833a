"""The numbers in a file that the authors committed, each beside ours."""

import csv
import html
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np

# Later digits depend on the processor and the order of summing.
_DIGITS_COMPARED = 10
_NUMBER = r"[-\u2212]?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_IS_NUMBER = re.compile(_NUMBER)
# Dates, times, versions and names such as x2 are words.
_TOKEN = re.compile(rf"\d+(?:[-/:.]\d+){{2,}}|[^\W\d]\w*(?:\.\w+)*|(?<![\w.]){_NUMBER}|\d+")
_NOT_OUTPUT = re.compile(
    r"^[ \t]*``` ?\{?\.?[rR]\b.*?^[ \t]*```|<(script|style)\b.*?</\1>|<pre class=.r.>.*?</pre>"
    r"|<!--.*?-->|\]\([^)\s]*\)|</?[a-zA-Z][^<>]*>|\[\d+,?\]|\[,\d+\]|^%[^\n]*",
    re.MULTILINE | re.DOTALL,
)
_MOST_TOKENS_ALIGNED, _MOST_SPELT_OUT = 50_000, 200


class Pair(NamedTuple):
    """One side is None if only the other has the value. It stands for `n` pairs that agree."""

    where: str
    authors: str | None
    ours: str | None
    agrees: bool
    n: int = 1


@dataclass(frozen=True)
class _Printing:
    """R drops zeros at the end, so only a whole column shows how far its numbers were printed."""

    decimals: float
    digits: int

    @classmethod
    def of(cls, texts: Iterable[str]) -> "_Printing":
        shapes = [_shape(text) for text in set(texts) if _IS_NUMBER.fullmatch(text)] or [(0, 1)]
        return cls(max(shape[0] for shape in shapes), max(shape[1] for shape in shapes))

    def agree(self, authors: str, ours: str) -> bool:
        if authors == ours or not (_IS_NUMBER.fullmatch(authors) and _IS_NUMBER.fullmatch(ours)):
            return authors == ours
        theirs, own = as_float(authors), as_float(ours)
        first = math.floor(math.log10(abs(theirs))) + 1 if 0 < abs(theirs) < math.inf else -math.inf
        decimals = max(_shape(authors)[0], min(self.decimals, self.digits - first))
        unit = 10.0 ** -max(-300, min(decimals, _DIGITS_COMPARED - first, 300))
        return abs(theirs - own) <= unit / 2 * (1 + 1e-9)


def as_float(text: str | None) -> float:
    is_number = text is not None and _IS_NUMBER.fullmatch(text)
    return float(str(text).replace(",", "").replace("\u2212", "-")) if is_number else math.nan


def _shape(number: str) -> tuple[int, int]:
    """Its decimals and its significant digits."""
    mantissa, _, exponent = number.lower().partition("e")
    decimals = len(mantissa.partition(".")[2]) - int(exponent[:5] or 0)
    return decimals, len(re.sub(r"\D", "", mantissa).lstrip("0"))


def pair_tables(authors: str, ours: str, suffix: str) -> Iterator[Pair]:
    """Columns go by their heading, and rows by their labels or else by their order."""
    (their_head, *theirs), (our_head, *own) = _cells(authors, suffix), _cells(ours, suffix)
    if any(_IS_NUMBER.fullmatch(cell) for cell in their_head):
        theirs, own = [their_head, *theirs], [our_head, *own]
        their_head, our_head = ([f"{n + 1}" for n in range(len(h))] for h in (their_head, our_head))
    rows = [] if theirs == own else _matched(*([_label(row) for row in t] for t in (theirs, own)))
    for left, right in _matched(their_head, our_head):
        name = our_head[right or 0] if left is None else their_head[left]
        if not rows and left is not None and left == right:
            column = (row[left] if left < len(row) else "" for row in theirs)
            yield from _same(list(column), f"row {{}}, column {name}")
            continue
        rows = rows or [(n, n) for n in range(len(theirs))]
        cells = [(_cell(theirs, i, left), _cell(own, j, right)) for i, j in rows]
        printing = _Printing.of(one for one, _ in cells if one)
        for (i, j), (one, other) in zip(rows, cells, strict=True):
            where = f"row {((j or 0) if i is None else i) + 1}, column {name}"
            if one and one == other and _IS_NUMBER.fullmatch(one):
                yield Pair(where, one, other, True)
            elif one or other:
                yield from _pair_cell(where, one, other, printing)


def _same(cells: list[str], where: str) -> Iterator[Pair]:
    """A column that is the same on both sides is only counted, after its first rows."""
    for row, cell in enumerate(cells[:_MOST_SPELT_OUT], 1):
        yield from _pair_cell(where.replace("{}", str(row), 1), cell, cell, _Printing(0, 1))
    if n := sum(1 for _ in filter(_IS_NUMBER.fullmatch, cells[_MOST_SPELT_OUT:])):
        yield Pair(
            where.replace("{}", f"{_MOST_SPELT_OUT + 1} on", 1), "the same", "the same", True, n
        )


def _cells(text: str, suffix: str) -> list[list[str]]:
    head = re.sub(r'"[^"]*"', "", text.partition("\n")[0])
    delimiter = "\t" if suffix != ".csv" else max(",;\t", key=head.count)
    rows = [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row] or [[]]
    # write.table leaves out the heading of the row names, and write.csv2 has decimal commas.
    rows[0][:0] = [""] * (len(rows[-1]) == len(rows[0]) + 1)
    if delimiter == ";":
        return [[re.sub(r"(?<=\d),(?=\d)", ".", cell) for cell in row] for row in rows]
    return rows


def _cell(rows: Sequence[list[str]], row: int | None, column: int | None) -> str | None:
    if row is None or column is None or column >= len(rows[row]):
        return None
    cell = rows[row][column].strip()
    return "" if cell in ("NA", "NaN") else cell


def _label(row: list[str]) -> str:
    return "\0".join(cell for cell in row if cell not in ("NA", "") and not _IS_NUMBER.match(cell))


def _matched(theirs: Sequence[str], own: Sequence[str]) -> list[tuple[int | None, int | None]]:
    """Positions with the same label, and then what is left, in order."""

    def numbered(labels: Sequence[str]) -> dict[tuple[str, int], int]:
        seen, places = Counter[str](), {}
        for place, label in enumerate(labels):
            places[label, seen[label]] = place
            seen[label] += 1
        return places

    left, right = numbered(theirs), numbered(own)
    spare = iter([place for key, place in right.items() if key not in left])
    pairs: list[tuple[int | None, int | None]] = [
        (place, right[key] if key in right else next(spare, None)) for key, place in left.items()
    ]
    return [*pairs, *((None, place) for place in spare)]


def _pair_cell(
    where: str, one: str | None, other: str | None, printing: _Printing
) -> Iterator[Pair]:
    """A cell such as "0.52 (0.31, 0.73)" has several numbers."""
    left, right = (_IS_NUMBER.findall(cell or "") for cell in (one, other))
    if one and other and _IS_NUMBER.sub("#", one) == _IS_NUMBER.sub("#", other):
        is_value = _IS_NUMBER.match(one.lstrip("([<>= ")) or one != other
        for a, b in zip(left, right, strict=True) if is_value else ():
            yield Pair(where, a, b, (printing if len(left) == 1 else _Printing.of([a])).agree(a, b))
    # Letters beyond ASCII differ with the encoding that each machine writes.
    elif re.sub(r"[^!-~]|<U\+\w+>", "", one or "") != re.sub(r"[^!-~]|<U\+\w+>", "", other or ""):
        yield Pair(where, one, other, False)


def numbers_in(text: str) -> set[str]:
    return {token for _, token in _tokens(text) if _IS_NUMBER.fullmatch(token)}


def _tokens(text: str) -> list[tuple[int, str]]:
    """Words and numbers with their lines, less code, tags, links and R's row counters."""
    bare = _NOT_OUTPUT.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    lines = html.unescape(re.sub(r"\\(?=[-_.<>*\[\]])", "", bare)).split("\n")
    return [
        (n, t.replace("\u2212", "-"))
        for n, line in enumerate(lines, 1)
        for t in _TOKEN.findall(line)
    ]


def pair_texts(authors: str, ours: str) -> Iterator[Pair]:
    """Numbers go together if the words around them do, however the lines are wrapped."""
    theirs, own, lines = _tokens(authors), _tokens(ours), authors.split("\n")
    for i, j in _aligned([token for _, token in theirs], [token for _, token in own]):
        one, other = None if i is None else theirs[i][1], None if j is None else own[j][1]
        if _IS_NUMBER.fullmatch(one or other or ""):
            line = 0 if i is None else theirs[i][0]
            where = (
                f"line {line}: {' '.join(lines[line - 1].split())[:80]}" if line else "only ours"
            )
            agrees = one is not None and other is not None and _Printing.of([one]).agree(one, other)
            yield Pair(where, one, other, agrees)


def _aligned(left: list[str], right: list[str]) -> Iterator[tuple[int | None, int | None]]:
    """First by equal tokens, and between those with all numbers taken as alike."""
    shapes = [["#" if _IS_NUMBER.fullmatch(t) else t for t in side] for side in (left, right)]
    if shapes[0] == shapes[1] or max(len(left), len(right)) > _MOST_TOKENS_ALIGNED:
        yield from _matched(shapes[0], shapes[1])
        return
    for kind, a, b, c, d in _blocks(left, right):
        inner = (
            [("equal", 0, b - a, 0, d - c)]
            if kind == "equal"
            else _blocks(shapes[0][a:b], shapes[1][c:d], 1)
        )
        for part, e, f, g, h in inner:
            if part == "equal":
                yield from zip(range(a + e, a + f), range(c + g, c + h), strict=True)
            else:
                yield from ((a + i, None) for i in range(e, f))
                yield from ((None, c + j) for j in range(g, h))


def _blocks(
    left: list[str], right: list[str], least: int = 4
) -> list[tuple[str, int, int, int, int]]:
    """Runs of at least `least` equal tokens, and what lies between. Shorter ones may be chance."""
    matcher = SequenceMatcher(None, left, right, autojunk=len(left) * len(right) > 10**6)
    blocks, i, j = [], 0, 0
    for a, c, size in matcher.get_matching_blocks():
        if size >= least or not size:
            blocks += [("other", i, a, j, c), ("equal", a, a + size, c, c + size)]
            i, j = a + size, c + size
    return blocks


def pair_leaves(authors: list[dict[str, Any]], ours: list[dict[str, Any]]) -> Iterator[Pair]:
    """For R's own files, whose vectors `reproduce_leaves` lists."""
    sides = [
        {leaf["name"]: np.asarray(leaf["values"]) for leaf in side} for side in (authors, ours)
    ]
    printing = _Printing(math.inf, 17)
    for name in sides[0] | sides[1]:
        left, right = (side.get(name, np.empty(0)) for side in sides)
        places = np.arange(max(len(left), len(right)))
        if left.shape == right.shape and left.dtype == right.dtype == float:
            is_same = np.isclose(left, right, rtol=1e-11, atol=0) & (places >= _MOST_SPELT_OUT)
            places = places[~is_same]
            if n_same := int(is_same.sum()):
                yield Pair(f"{name}, further on", "the same", "the same", True, n_same)
        for n in places:
            one, other = (_as_text(side[n]) if n < len(side) else None for side in (left, right))
            agrees = one is not None and other is not None and printing.agree(one, other)
            if not agrees or _IS_NUMBER.fullmatch(one or ""):
                yield Pair(f"{name}[{n + 1}]", one, other, agrees)


def _as_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
