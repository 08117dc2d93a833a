"""Every value that a run computed, with its labels and the statement that gave it."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from rbridge.reproducing.checks import Checker
from rbridge.reproducing.comparing.cells import holds_values, tidied
from rbridge.reproducing.comparing.files import R_FILES, UnreadableError, kind_of, read_content
from rbridge.reproducing.comparing.markup import Line, html_lines, plain_lines
from rbridge.reproducing.comparing.pairs import VALUE, as_float, last_place
from rbridge.reproducing.comparing.printed import Block, read_text
from rbridge.reproducing.harvest import Item, own_bytes
from rbridge.reproducing.journal import Step
from rbridge.reproducing.running import Run
from rbridge.reproducing.scripts import SWEAVE_INLINE, is_document
from rbridge.reproducing.sessions import Sitting
from rbridge.reproducing.sifting import Cells, Sieve
from rbridge.reproducing.tracing.numbers import numbers_in
from rbridge.reproducing.tracing.roles import head_results, role_of

MOST_VALUES = 2_000_000
_MOST_ROWS, _MOST_CELLS, _MOST_OUTPUT, _MOST_FILE_BYTES = 200, 200_000, 50_000, 2**20
_MOST_INLINE = 200
_WORDS, _SYMBOL = re.compile(r"[^\W\d_]{3,}"), re.compile(r"([^\W_]+)[*_$]* ?= ?\$?$")
_HELP = {"?", "help"}
_COUNTS = struct.Struct("=4d")
_CALLED = re.compile(r"(?:[\w.]+ *(?:<-|=) *)?(?:(?:print|round|signif)\()*+([\w.]+)\(")
# The index that R prints before a line, and LaTeX's lengths and counts of columns.
_MARKUP = re.compile(r"^\s*\[\d+,?\]|-?[\d.]+(?:ex|em|pt|in|cm)[]}]|(?:column|cline)\{[\d-]+\}")
_LONE_VALUES = re.compile(r"\[1\]((?: +-?\d[\d.]*(?:e[-+]\d+)?)+)\s*")


@dataclass(frozen=True, slots=True)
class _Object:
    step: Step
    name: str
    cells: Cells
    is_drawn: bool = False


def computed_values(run: Run, items: Sequence[Item], checker: Checker) -> pd.DataFrame:
    """In the order of the statements. A row that repeats an earlier one is left out."""
    order = {step: n for n, step in enumerate(run.steps)}
    showing = (step for step in run.steps if step.output and _HELP.isdisjoint(step.calls))
    scripts = zip(run.plan.reached, checker.codes, strict=True)
    lines = {one.path: code.split("\n") for one, code in scripts if is_document(one.path)}
    objects = [
        *(one for item in items if item.steps for one in _of_item(item)),
        *(one for sitting in run.sittings for one in _noted(sitting)),
        *(one for step in showing for one in _of_output(step, lines.get(step.script, ()))),
        *_of_files(run, checker),
    ]
    objects = sorted((one for one in objects if one.step in order), key=lambda one: order[one.step])
    sieve, seen = Sieve(run.steps, checker), set[object]()
    records: list[tuple[object, ...]] = []
    for number, one in enumerate(objects):
        step, cells = one.step, one.cells
        source = one.name or " ".join(step.text.split())[:80]
        known = (source, step.script, step.line, order[step], sieve.doubt_of(step), number)
        rows = sieve.drawn(step, cells) if one.is_drawn else sieve.computed(step, cells)
        for n, (label, row) in enumerate(zip(cells.rows, rows, strict=True)):
            key = (label, *(value for _, value, _ in row))
            if len(row) > 1 and key in seen:
                continue
            seen.add(key)
            records += [
                (value, unit, cells.columns[k], label, *known, n, k) for k, value, unit in row
            ]
        if len(records) > MOST_VALUES:
            break
    return _as_table(records)


def _as_table(records: list[tuple[object, ...]]) -> pd.DataFrame:
    kinds = {"value": float, "unit": float} | dict.fromkeys(
        ["column", "row", "source", "script"], "category"
    )
    kinds |= {"line": "int32", "statement": "int32", "rests_on": "category"}
    kinds |= dict.fromkeys(["object", "row_number", "column_number"], "int32")
    return pd.DataFrame(records, columns=list(kinds)).astype(kinds)


def _noted(sitting: Sitting) -> Iterator[_Object]:
    """What R wrote down after each statement: see harvest_numbers.R."""
    content, at = own_bytes(sitting.folder / "numbers"), 0
    while at + _COUNTS.size <= len(content):
        counts = _COUNTS.unpack_from(content, at)
        # A crash may have cut the last one short, and the paper's code can write here too.
        if not all(0 <= count <= len(content) for count in counts):
            return
        number, n_values, n_columns, n_bytes = map(int, counts)
        start, at = at + _COUNTS.size, at + _COUNTS.size + 8 * n_values + n_bytes
        if at > len(content) or not n_columns:
            return
        values = struct.unpack_from(f"={n_values}d", content, start)
        name, *labels = content[at - n_bytes : at].decode(errors="replace").split("\x1f")
        if (step := sitting.numbered.get(number)) is None or len(labels) < n_columns:
            continue
        columns, rows = labels[:n_columns], labels[n_columns:]
        if not values and n_columns == 1:
            yield _Object(step, name, _of_texts(rows), is_drawn=True)
            continue
        if not values:
            n_rows = len(rows) // n_columns
            grid = [
                [tidied(cell.replace("$", "")) for cell in rows[n::n_rows][:n_columns]]
                for n in range(n_rows)
            ]
            yield _Object(step, name, _of_grid(columns, grid))
            continue
        if columns == [""] and not rows:
            # A plain vector is one row, and only its name or its function says what it is.
            called = _CALLED.match(step.text)
            function = called[1] if called and "$" not in name else ""
            heading = f"{name.rpartition('$')[2]} {function}"
            columns, n_columns = [heading.strip()] * n_values, n_values
        n_rows = n_values // n_columns
        rows = list(map(str.strip, rows)) if len(rows) == n_rows else [""] * n_rows
        listed = [
            [(k, value, 0.0) for k, value in enumerate(values[n::n_rows][:n_columns])]
            for n in range(n_rows)
        ]
        yield _Object(step, name, Cells(columns, rows, listed))


def _of_item(item: Item) -> Iterator[_Object]:
    """A model's own tables, and the last state of a table."""
    if item.kind == "model" and item.value is not None:
        summary = item.value.summary()
        facts = {name: one for name, one in summary.facts.items() if isinstance(one, Real)}
        facts |= {
            n: one for n, one in getattr(item.value, "stats", None) or () if isinstance(one, Real)
        }
        frames = [*summary.tables.values(), pd.DataFrame([facts])]
    else:
        frames = (
            [item.value] if item.kind == "table" and isinstance(item.value, pd.DataFrame) else []
        )
    for frame in frames:
        is_result = len(frame) <= _MOST_ROWS or (
            head_results(frame.columns) and not _is_curve(frame)
        )
        if 0 < frame.size <= _MOST_CELLS and is_result:
            yield _Object(item.steps[0], item.name, _of_frame(frame))


def _is_curve(frame: pd.DataFrame) -> bool:
    """Whether it has predictions along a fine grid, which are made to be drawn."""
    for heading, column in frame.select_dtypes("float").items():
        values = column.to_numpy(float, na_value=np.nan)
        steps = np.diff(np.unique(values[np.isfinite(values)]))
        is_fine = len(steps) > _MOST_ROWS / 4 and steps[0] % 1 and not head_results([heading])
        if is_fine and np.allclose(steps, steps[0], atol=0):
            return True
    return False


def _of_frame(frame: pd.DataFrame) -> Cells:
    numbers = frame.select_dtypes("number", exclude="timedelta")
    texts = frame.select_dtypes(exclude=["number", "bool"]).iloc[:, :3]
    parts = [] if isinstance(frame.index, pd.RangeIndex) else [list(frame.index)]
    parts += [list(texts.iloc[:, k]) for k in range(texts.shape[1])]
    rows = [" ".join(map(str, one))[:100] for one in zip(*parts, strict=True)] or [""] * len(frame)
    values = numbers.to_numpy(float, na_value=np.nan).tolist()
    listed = [[(k, value, 0.0) for k, value in enumerate(row)] for row in values]
    return Cells(list(map(str, numbers.columns)), rows, listed)


def _of_output(step: Step, document: Sequence[str]) -> Iterator[_Object]:
    line = document[step.line - 1] if 0 < step.line <= len(document) else ""
    line = SWEAVE_INLINE.sub(r"`r \1`", line)
    before, is_inline, after = line.partition(f"`r {step.text}`")
    if is_inline and len(step.output) < _MOST_INLINE:
        yield _Object(step, "", _in_prose(step.output, before, after))
    elif found := _LONE_VALUES.fullmatch(step.output):
        texts = [text for text in found[1].split() if text.count(".") < 2]
        row = [(k, float(text), last_place(text)) for k, text in enumerate(texts)]
        yield _Object(step, "", Cells([""] * len(row), [""], [row]))
    else:
        read = html_lines if "</td>" in step.output else plain_lines
        yield from (_Object(step, "", one) for one in _of_lines(read(step.output[:_MOST_OUTPUT])))


def _in_prose(output: str, before: str, after: str) -> Cells:
    """A document's inline value is labelled by the words around it, which the article has too."""
    before, after = (re.sub(r"`r [^`]*`", "#", text) for text in (before, after))
    cells = _of_texts([output.strip()])
    words = [*_WORDS.findall(before)[-4:], *_WORDS.findall(after)[:3]]
    cells.rows[0] = " ".join(word for word in words if not role_of(word))
    if (symbol := _SYMBOL.search(before)) and cells.columns and not cells.columns[0]:
        cells.columns[0] = symbol[1]
    return cells


def _of_files(run: Run, checker: Checker) -> Iterator[_Object]:
    """A report is left out: its prose is typed in, and its statements' output is known."""
    for name, makers in checker.makers.of.items():
        path = run.copy.root / name
        is_small = path.stat().st_size < _MOST_FILE_BYTES and kind_of(name) not in (
            *R_FILES,
            ".svg",
            ".eps",
            ".ps",
        )
        if makers and is_small and not checker.makers.of_report(name):
            try:
                content = read_content(path)
                grids = [[list(map(str, row)) for row in rows] for rows in content.grids.values()]
            except (UnreadableError, OSError, ValueError):
                continue
            found = [_of_grid(grid[0], grid[1:]) for grid in grids if 1 < len(grid) <= _MOST_ROWS]
            found += _of_lines((content.lines or [])[: 10 * _MOST_ROWS])
            yield from (_Object(makers[-1], name, cells) for cells in found)


def _of_lines(lines: Sequence[Line]) -> Iterator[Cells]:
    """Each table, and then one more with a row for each other line."""
    loose: dict[int, str] = {}
    for part in read_text(lines).parts:
        if isinstance(part, Block):
            yield _of_grid(part.table.headings, part.table.rows)
        elif part.is_value and "Signif. codes" not in part.line.text:
            loose[id(part.line)] = part.line.text
    yield _of_texts(loose.values())


def _of_texts(texts: Iterable[str]) -> Cells:
    cells = Cells([], [], [])
    for text in texts:
        cells.rows.append(re.split(r"\t|  |[:=&|]|(?:^| )[-(\[]?\.?\d", text.strip(" |"))[0][:100])
        numbers = numbers_in(_MARKUP.sub(" ", text))
        listed = enumerate(numbers, len(cells.columns))
        cells.values.append([(k, *_known(one.value, one.unit, one.relation)) for k, one in listed])
        cells.columns.extend(one.symbol for one in numbers)
    return cells


def _of_grid(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Cells:
    """A cell such as "0.52 (0.31, 0.73)" has several values, of which the first has the heading."""
    cells, places = Cells([], [], []), dict[tuple[int, int], int]()
    for row in rows:
        are_values = [
            holds_values(cell) and (k > 0 or headings[0] != "") for k, cell in enumerate(row)
        ]
        labels = [
            cell for cell, is_value in zip(row, are_values, strict=True) if cell and not is_value
        ]
        cells.rows.append(" ".join(labels[:3])[:100])
        cells.values.append([])
        for k in (k for k, is_value in enumerate(are_values) if is_value):
            for n, found in enumerate(VALUE.finditer(row[k])):
                if places.setdefault((k, n), len(places)) == len(cells.columns):
                    cells.columns.append(headings[k] if k < len(headings) and not n else "")
                known = _known(as_float(found[2]), last_place(found[2]), found[1] or "")
                cells.values[-1].append((places[k, n], *known))
    return cells


def _known(value: float, unit: float, relation: str) -> tuple[float, float]:
    """Of a bound such as "<2e-16", it is only known that the value lies between it and 0."""
    return (
        (value, unit) if not relation else (value / 2 if relation[0] in "<≤" else math.nan, value)
    )
