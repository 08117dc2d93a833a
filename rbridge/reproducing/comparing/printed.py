"""The words, numbers and tables in lines of text. A table is whole, however R wrapped it."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from rbridge.reproducing.comparing.cells import is_number, tidied
from rbridge.reproducing.comparing.markup import Line
from rbridge.reproducing.comparing.pairs import VALUE, plainly
from rbridge.reproducing.comparing.tables import Table

VERSION = re.compile(r"\d+(?:\.\d+){2,}(?:-\d+)?|0x[0-9a-f]{6,}")
_TOKEN = re.compile(
    rf"(?<![\w.])(?:{VERSION.pattern})|\[,?\d+,?\]|{VALUE.pattern}|-Inf|"
    r"(?:[^\W\d]|\ufffd)(?:[\w\ufffd]|\.(?=\w))*|\d+|[<>\u2264\u2265]|\*+"
)
_COUNTER = re.compile(r"\s*\[\d+\](?!\S)")
_NO_DIGITS = ("NA", "NaN", "Inf", "-Inf")
_WORD = re.compile(r"[^\W\d]|\*")
_FIELD = re.compile(r"\S+")
_RULE = re.compile(r"\|[-:| ]+\|\s*")
_SUMMARY_CELL = re.compile(r"(\S[^:]*?) *: *(\S+)")


class Token(NamedTuple):
    text: str
    line: Line
    start: int
    position: int

    @property
    def is_value(self) -> bool:
        return VALUE.fullmatch(self.text) is not None or self.text in _NO_DIGITS


@dataclass(eq=False)
class Block:
    """A table, and the tokens that it was read from."""

    table: Table
    tokens: list[Token]
    is_summary: bool = False


@dataclass
class Text:
    tokens: list[Token] = field(default_factory=list)
    parts: list[Token | Block] = field(default_factory=list)


def words_in(text: str) -> list[str]:
    lines = (_COUNTER.sub("", line, 1) for line in plainly(text).split("\n"))
    return [found[0].replace(" ", "") for line in lines for found in _TOKEN.finditer(line)]


def read_text(given: Sequence[Line]) -> Text:
    lines = [_normal(line) for line in given if not _RULE.fullmatch(line.text)]
    text, by_line = Text(), []
    for line in lines:
        start = counter.end() if (counter := _COUNTER.match(line.text)) else 0
        found = enumerate(_TOKEN.finditer(line.text, start), len(text.tokens))
        by_line.append([Token(one[0].replace(" ", ""), line, one.start(), n) for n, one in found])
        text.tokens += by_line[-1]
    n = 0
    while n < len(lines):
        block, end = _Reader(lines, by_line, n).block()
        if block is None:
            text.parts += by_line[n]
        elif not (text.parts and isinstance(last := text.parts[-1], Block) and _join(last, block)):
            text.parts.append(block)
        n = end
    return text


def _normal(line: Line) -> Line:
    text = plainly(line.text.rstrip("\r "))
    is_pipe_table = len(text) > 1 and text[0] == text[-1] == "|"
    return line._replace(text=text[1:-1].replace("|", "\t") if is_pipe_table else text)


def _join(first: Block, second: Block) -> bool:
    """Adds a block that goes on where the console's width ended the first."""
    one, other = first.table, second.table
    has_names = one.headings[0] == ""
    if first.is_summary and second.is_summary:
        one.rows += other.rows
        one.places += other.places
        one.numbers = range(1, len(one.rows) + 1)
    elif (
        not (first.is_summary or second.is_summary or "\t" in second.tokens[0].line.text)
        and has_names == (other.headings[0] == "")
        and (one.column(0) == other.column(0) if has_names else len(one.rows) == len(other.rows))
    ):
        one.headings += other.headings[has_names:]
        for n, row in enumerate(other.rows):
            one.rows[n] += row[has_names:]
            one.places[n] += other.places[n][has_names:]
    else:
        return False
    first.tokens += second.tokens
    return True


class _Reader:
    """Of the table whose headings are in one line, if there is such a table."""

    def __init__(self, lines: list[Line], tokens: list[list[Token]], first: int) -> None:
        self._lines, self._tokens, self._first = lines, tokens, first
        self._head = lines[first].text
        # Each cell's text and where it starts.
        self._rows: list[list[tuple[str, int]]] = []
        self._row_lines: list[int] = []

    def block(self) -> tuple[Block | None, int]:
        """The table, and the number of the line after it."""
        headings, is_summary = None, False
        if self._tokens[self._first] and self._lines[self._first].is_output:
            headings = self._separated() if "\t" in self._head else self._summary()
            is_summary = bool(headings) and "\t" not in self._head
            headings = headings or self._aligned()
        if not headings:
            return None, self._first + 1
        end = self._row_lines[-1] + 1
        tokens = [token for n in range(self._first, end) for token in self._tokens[n]]
        places = [
            [self._token_at(n, start, tokens[0]).position for _, start in row]
            for row, n in zip(self._rows, self._row_lines, strict=True)
        ]
        rows = [[tidied(cell) for cell, _ in row] for row in self._rows]
        name = f"line {self._lines[self._first].number}"
        table = Table(list(map(tidied, headings)), rows, name, places=places)
        return Block(table, tokens, is_summary), end

    def _token_at(self, line: int, start: int, otherwise: Token) -> Token:
        tokens = self._tokens[line] or [otherwise]
        return tokens[min(bisect_left(tokens, start, key=lambda one: one.start), len(tokens) - 1)]

    def _below(self) -> Iterator[tuple[int, str]]:
        for n in range(self._first + 1, len(self._lines)):
            if not (text := self._lines[n].text).strip(" ") or _COUNTER.match(text):
                return
            yield n, text

    def _add(self, line: int, cells: list[tuple[str, int]]) -> None:
        self._rows.append(cells)
        self._row_lines.append(line)

    def _separated(self) -> list[str] | None:
        headings = self._head.split("\t")
        if any(is_number(cell := tidied(one)) and "." in cell for one in headings):
            return None
        for n, text in self._below():
            if text.count("\t") != len(headings) - 1:
                break
            self._add(n, [(one[1], one.start(1)) for one in re.finditer(r"(?:^|\t)([^\t]*)", text)])
        is_whole = all(len(row) == len(headings) for row in self._rows)
        return headings if self._rows and is_whole else None

    def _summary(self) -> list[str] | None:
        """That of a data frame, whose cells are such as "Median :19.20"."""
        names, colons = self._head.split(), list[int]()
        for n, text in self._below() if self._head[0] == " " and ":" not in self._head else ():
            cells = list(_SUMMARY_CELL.finditer(text))
            own = [text.index(":", cell.end(1)) for cell in cells]
            colons = colons or own
            is_whole = not _SUMMARY_CELL.sub("", text).strip() and text[0] == " "
            if not (own and is_whole and len(colons) == len(names) and set(own) <= set(colons)):
                break
            for cell, colon in zip(cells, own, strict=True):
                name = names[colons.index(colon)]
                self._add(n, [(f"{name} {cell[1]}", cell.start()), (cell[2], cell.start(2))])
        return ["", "summary"] if self._rows else None

    def _aligned(self) -> list[str] | None:
        """R ends each number where its heading ends."""
        fields = list(_FIELD.finditer(self._head))
        has_fractions = re.search(r"(?<![\w.])\d+(\.\d+|,\d{3})(?! ?%|\d)", self._head)
        if not fields or has_fractions or _COUNTER.match(self._head):
            return None
        left, ends = fields[0].start(), {one.end() for one in fields}
        rows: list[tuple[int, str, int]] = []
        of_numbers, of_all = set[int](), set(ends)
        for n, text in self._below():
            cells = [one for one in _FIELD.finditer(text) if one.end() > left]
            numbers = {one.end() for one in cells if is_number(one[0]) or one[0] in _NO_DIGITS}
            start = cells[0].start() if cells else len(text)
            is_named = bool(text[:start].strip())
            # A row such as "Residuals" may have nothing in this part of a wrapped table.
            is_bare = bool(rows) and not cells and text[0].isalnum()
            if (
                not (numbers or is_bare)
                or not numbers <= ends
                or (rows and is_named != bool(rows[0][2]))
            ):
                break
            rows.append((n, text, start * is_named))
            of_numbers |= numbers
            of_all &= {one.end() for one in cells}
            # A vector has one row under its names, even if those are numbers.
            if (
                not is_named
                and _is_evenly_spaced(fields)
                and all(f[0][0].isdigit() for f in fields)
            ):
                break
        if not rows:
            return None
        edges = sorted(of_numbers | of_all | {fields[-1].end()})
        edges = sorted({*edges, *self._ends_of_texts(rows, edges, of_numbers)})
        for n, text, start in rows:
            starts = [start, *edges[:-1]]
            cut = [(text[a:b], a) for a, b in zip(starts, [*edges[:-1], None], strict=True)]
            self._add(n, [(text[:start], 0), *cut] if start else cut)
        headings = [self._head[a:b] for a, b in zip([0, *edges], edges, strict=False)]
        return ["", *headings] if rows[0][2] else headings

    def _ends_of_texts(
        self, rows: list[tuple[int, str, int]], edges: list[int], of_numbers: set[int]
    ) -> Iterator[int]:
        """A column of text that is set to the left ends where the next one's numbers begin."""
        lines = [self._head, *(text for _, text, _ in rows)]
        for left, right in (pair for pair in pairwise([0, *edges]) if pair[1] in of_numbers):
            cut = min(line[:right].ljust(right).rfind(" ") for line in lines)
            texts = (text[max(left, start) : cut] for _, text, start in rows)
            is_clear = all(not line[cut : cut + 1].strip() for line in lines)
            if cut > left and is_clear and any(map(_WORD.search, texts)):
                yield cut


def _is_evenly_spaced(fields: Sequence[re.Match[str]]) -> bool:
    return all(one.end() == (fields[0].end() + 1) * n - 1 for n, one in enumerate(fields, 1))
