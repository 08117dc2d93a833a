"""A PDF's paragraphs and table rows, without its line numbers and running heads."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import pypdfium2
from pypdfium2 import raw

from rbridge.reproducing.tracing.passages import CAPTION, is_heading, lowered, raised

MOST_PAGES = 1000
# Gaps, as shares of the letters' size.
_BETWEEN_WORDS, _BETWEEN_CELLS, _OVERHANG_OF_F = 0.15, 0.75, 0.1
_MOST_ROWS = 100
_UNKNOWN = "\ufffd"
_LONE_VALUES = re.compile(r"(?=.*\d)(?:[\W\d]|\bto\b)*")
# What publishers' symbol fonts come out as.
_GARBLED = [
    (re.compile(pattern), meant)
    for pattern, meant in [
        (r" ?¼ ?", " = "),
        (r"(?<=\d) ?þ ?(?=\d)", " + "),
        (r"ð(?=[^ðÞ]*Þ)", "("),
        (r"Þ(?![a-z])", ")"),
        (r"(?<=\b[Pp]) ?, ?(?=0?[.:]0)", " < "),
        (r"(?<=\b[Pp]) \. (?=0?\.\d)", " > "),
        (r"(?<=\b[A-Za-z]) 5 (?=[-\d]*\.\d)", " = "),
        (r"(?<=[=<>] 0):(?=\d)", "."),
        (rf"(?<=\b[Pp]) ?{_UNKNOWN} ?(?=0?\.0*[15]\b)", " < "),
        (rf"(?<=\d) ?{_UNKNOWN} ?(?=10[⁻{_UNKNOWN}])", " \u00d7 "),
        (rf"(?<=10){_UNKNOWN}(?=[⁰¹²³⁴⁵⁶⁷⁸⁹])", "⁻"),
        (rf"(?<=\d) {_UNKNOWN} (?=\d)", " ± "),
        (rf"(?<=[A-Za-z)²]) {_UNKNOWN} (?=[{_UNKNOWN}-]?\.?\d)", " = "),
        (rf"{_UNKNOWN}(?=\.?\d)", "\u2212"),
    ]
]


@dataclass(slots=True)
class _Cell:
    """Letters with no wide gap between them."""

    text: str
    left: float
    right: float


@dataclass(slots=True)
class _Line:
    page: int
    base: float
    size: float
    cells: list[_Cell] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)


def pdf_parts(path: Path) -> Iterator[tuple[str, str]]:
    """Each paragraph or row, after its page."""
    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        raise ValueError(f"It is damaged, or needs a password. {error}") from None
    with document:
        if len(document) > MOST_PAGES:
            raise ValueError(f"It has over {MOST_PAGES:,} pages.")
        pages = [_lines_of(page.get_textpage(), n) for n, page in enumerate(document, 1)]
        are_pictures = [
            sum(len(line.text) for line in lines) < 200 and _has_picture(page)
            for page, lines in zip(document, pages, strict=True)
        ]
    if not any(pages) or sum(are_pictures) > 0.8 * len(pages):
        raise ValueError(
            "It is a scan, with pictures in place of text. Give the publisher's file, or add the "
            "text with a program such as OCRmyPDF."
        )
    parts: list[tuple[str, str]] = []
    for lines in _without_running_heads([_without_line_numbers(lines) for lines in pages]):
        own = [part for part in _parts_of(_with_columns_joined(lines)) if part[1]]
        if (
            parts
            and own
            and not any("\t" in text or is_heading(text) for _, text in (parts[-1], own[0]))
        ):
            # A sentence that the page's end cut goes to the next page.
            done, stop, rest = parts[-1][1].rpartition(". ")
            if not (rest.endswith(".") or CAPTION.match(own[0][1])):
                parts[-1], own[0] = (parts[-1][0], done + stop), (own[0][0], f"{rest} {own[0][1]}")
        parts += own
    for where, text in parts:
        for pattern, meant in _GARBLED:
            text = pattern.sub(meant, text)
        yield where, text


def _has_picture(page: Any) -> bool:
    return any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))


def _letters(text: Any) -> Iterator[tuple[str, float, float, float, float]]:
    """Each with its left and right edges, baseline and size, along the direction of its line."""
    box, matrix = raw.FS_RECTF(), raw.FS_MATRIX()
    x, y = ctypes.c_double(), ctypes.c_double()
    handle, high = text.raw, 0
    for n in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, n)
        if 0xD800 <= code < 0xDC00:
            high = code
            continue
        if 0xDC00 <= code < 0xE000:
            code = 0x10000 + ((high - 0xD800) << 10) + (code - 0xDC00)
        if code in (9, 10, 13, 32, 160):
            continue
        letter = chr(code) if 32 < code < 0x110000 and not 0xE000 <= code < 0xF900 else _UNKNOWN
        if code in (2, 0xFFFE) and raw.FPDFText_IsHyphen(handle, n):
            letter = "\u00ad"
        elif letter == "2" and _is_minus_as_two(handle, n):
            letter = "\u2212"
        raw.FPDFText_GetLooseCharBox(handle, n, box)
        raw.FPDFText_GetMatrix(handle, n, matrix)
        raw.FPDFText_GetCharOrigin(handle, n, x, y)
        size = abs(raw.FPDFText_GetFontSize(handle, n)) * math.hypot(matrix.c, matrix.d) or 1
        if abs(matrix.a) >= abs(matrix.b):
            yield letter, box.left, box.right, y.value, size
        elif matrix.b > 0:
            yield letter, box.bottom, box.top, -x.value, size
        else:
            yield letter, -box.top, -box.bottom, x.value, size


def _is_minus_as_two(handle: Any, n: int) -> bool:
    """Some symbol fonts have their minus where others have a 2."""

    def font_of(k: int) -> bytes:
        name = ctypes.create_string_buffer(100)
        raw.FPDFText_GetFontInfo(handle, k, name, 100, None)
        return name.value

    is_before_digit = 48 <= raw.FPDFText_GetUnicode(handle, n + 1) <= 57
    return is_before_digit and font_of(n) != font_of(n + 1)


def _lines_of(text: Any, page: int) -> list[_Line]:
    lines: list[_Line] = []
    for letter, left, right, base, size in _letters(text):
        line = lines[-1] if lines else None
        if line is None or abs(base - line.base) > 0.62 * max(size, line.size):
            lines.append(_Line(page, base, size, [_Cell(letter, left, right)]))
            continue
        cell = line.cells[-1]
        if size > 1.15 * line.size and len(line.cells) == 1 and len(cell.text) < 4:
            # The line began with an exponent or an index.
            cell.text = raised(cell.text) if line.base > base + 0.15 * size else cell.text
            line.base, line.size = base, size
        elif size < 0.87 * line.size and abs(shift := base - line.base) > 0.08 * line.size:
            letter = raised(letter) if shift > 0 else lowered(letter)
        gap = (left - cell.right) / line.size
        if gap > _BETWEEN_CELLS or gap < -3:
            line.cells.append(_Cell(letter, left, right))
        else:
            is_apart = gap > _BETWEEN_WORDS - _OVERHANG_OF_F * cell.text.endswith("f")
            cell.text += " " * is_apart + letter
            cell.right = max(cell.right, right)
    for line in lines:
        line.cells.sort(key=lambda cell: cell.left)
    return lines


def _without_line_numbers(lines: list[_Line]) -> list[_Line]:
    """They are whole numbers in a margin, which rise in even steps."""
    cells = [cell for line in lines for cell in line.cells]
    body = [cell for cell in cells if len(cell.text) > 12]
    left = min((cell.left for cell in body), default=math.inf)
    right = max((cell.right for cell in body), default=-math.inf)
    whole = [one for one in cells if re.fullmatch("[0-9⁰¹²³⁴⁵⁶⁷⁸⁹₀-₉]{1,4}", one.text)]
    for margin in ([c for c in whole if c.right <= left], [c for c in whole if c.left >= right]):
        steps = Counter(
            b - a for a, b in pairwise(sorted(int(c.text) for c in margin if c.text.isascii()))
        )
        if max(steps[1], steps[5]) >= max(2, 0.6 * steps.total()):
            numbers = set(map(id, margin))
            for line in lines:
                line.cells = [cell for cell in line.cells if id(cell) not in numbers]
    return [line for line in lines if line.cells]


def _without_running_heads(pages: list[list[_Line]]) -> Iterator[list[_Line]]:
    def at_edges(lines: list[_Line]) -> dict[int, str]:
        ordered = sorted(lines, key=lambda line: line.base)
        return {id(one): re.sub(r"\d+", "#", one.text) for one in [*ordered[:2], *ordered[-2:]]}

    edges = list(map(at_edges, pages))
    counts = Counter(text for one in edges for text in set(one.values()) if "#.#" not in text)
    for lines, own in zip(pages, edges, strict=True):
        heads = {key for key, text in own.items() if text == "#" or counts[text] >= 3}
        yield [line for line in lines if id(line) not in heads]


def _with_columns_joined(lines: list[_Line]) -> list[_Line]:
    """Some tables are drawn column by column. Each of their numbers joins the line to its left."""
    kept: list[_Line] = []
    for run in _runs_of_values(lines):
        before = kept[-_MOST_ROWS:]
        # One such line alone may end a paragraph, in the second column of a page.
        rows = [_line_beside(line, before) for line in run] if run[1:] else []
        if not any(rows) or _is_axis(" ".join(line.text for line in run)):
            kept += run
            continue
        for line, row in zip(run, rows, strict=True):
            if row:
                row.cells += line.cells
            else:
                kept.append(line)
    return kept


def _runs_of_values(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Lines of numbers that stand one below another, and each other line alone."""
    run: list[_Line] = []
    for line in lines:
        are_values = run and all(_LONE_VALUES.fullmatch(one.text) for one in (run[-1], line))
        if not (are_values and line.base <= run[-1].base):
            yield run
            run = []
        run.append(line)
    yield run


def _line_beside(line: _Line, others: list[_Line]) -> _Line | None:
    for other in reversed(others):
        is_level = abs(other.base - line.base) < 0.3 * line.size
        if is_level and other.cells[-1].right <= line.cells[0].left:
            return other
    return None


def _parts_of(lines: list[_Line]) -> Iterator[tuple[str, str]]:
    lines = [line for line in lines if not _is_axis(line.text)]
    are_rows = list(map(_is_row, lines))
    for n, line in enumerate(lines):
        # A formula can leave a wide gap in a line of prose.
        is_alone = sum(are_rows[max(0, n - 2) : n + 3]) < 2
        are_rows[n] &= not (is_alone and (len(line.cells) < 3 or "=" in line.text))
    for n in reversed(range(len(lines) - 1)):
        # Headings, and rows that only name a part of the table.
        is_inner = (
            n and (are_rows[n - 1] or len(lines[n - 1].cells) > 1) and len(lines[n].text) < 50
        )
        is_tabular = (len(lines[n].cells) > 1 or is_inner) and not CAPTION.match(lines[n].text)
        are_rows[n] |= bool(are_rows[n + 1] and is_tabular and not is_heading(lines[n].text))
    for is_row, part in groupby(zip(are_rows, lines, strict=True), lambda pair: pair[0]):
        listed = [line for _, line in part]
        for text in _rows(listed) if is_row else _paragraphs(listed):
            yield f"page {listed[0].page}", text


def _is_axis(text: str) -> bool:
    """A figure's ticks stand alone, or in even steps."""
    words = text.replace("\u2212", "-").replace("%", "").replace(",", "").split()
    if not all(re.fullmatch(r"-?\d*\.?\d+", word) for word in words):
        return False
    steps = Counter(round(float(b) - float(a), 9) for a, b in pairwise(words))
    n_even = max((n for step, n in steps.items() if step), default=0)
    return len(words) < 2 or n_even >= max(2, 0.6 * steps.total())


def _is_row(line: _Line) -> bool:
    numeric = [
        bool(re.search(r"\d", cell.text)) and not re.search(r"[^\W\d]{3}|=", cell.text)
        for cell in line.cells
    ]
    is_bracketed = re.fullmatch(r"[(\[][^A-Za-z]+[)\]]", line.text)
    return bool(is_bracketed) or (len(numeric) > 1 and 2 * sum(numeric[1:]) >= len(numeric) - 1)


def _rows(lines: Sequence[_Line]) -> Iterator[str]:
    """Each cell goes in the column that it overlaps most, of the row with the most numbers."""
    pattern = max(lines, key=lambda line: (_is_row(line), len(line.cells))).cells
    if not re.search(r"[^\W\d]", pattern[0].text):
        pattern = [_Cell("", pattern[0].left - 200, pattern[0].left - 20), *pattern]
    for line in lines:
        texts = [""] * max(2, len(pattern))
        for cell in line.cells:
            overlaps = [min(cell.right, one.right) - max(cell.left, one.left) for one in pattern]
            texts[overlaps.index(max(overlaps))] += f" {cell.text}"
        yield "\t".join(texts)


def _paragraphs(lines: Sequence[_Line]) -> Iterator[str]:
    text, widest = "", 0.0
    for line in lines:
        own, width = line.text, line.cells[-1].right - line.cells[0].left
        is_apart = is_heading(own) or (CAPTION.match(own) and not re.search(r"[a-z,(]$", text))
        if is_apart:
            yield text
            text, widest = "", 0.0
        text = f"{text} {own}".replace("\u00ad ", "")
        widest = max(widest, width)
        if is_heading(own) or (own.endswith(".") and width < 0.9 * widest):
            yield text
            text, widest = "", 0.0
    yield text
