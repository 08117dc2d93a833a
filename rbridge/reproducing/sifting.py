"""Of a statement's values, those that it computed and did not just pass on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbridge.reproducing.checks import Checker
from rbridge.reproducing.constants import LEAST_TELLING
from rbridge.reproducing.inputs import FEWEST_ROWS_OF_DATA
from rbridge.reproducing.journal import Marks, Step, Trait, marks_of
from rbridge.reproducing.passed_on import are_among, are_rare_among, typed_numbers
from rbridge.reproducing.statuses import FAILURE, NOT_WRITTEN, UNSEEDED
from rbridge.reproducing.tracing.roles import SAYS_ORDER

# The number of its column, its value, and what its last digit is worth, or 0 if it has all.
Cell = tuple[int, float, float]
_SURELY_DATA = 12


@dataclass(frozen=True, slots=True)
class Cells:
    columns: list[str]
    rows: list[str]
    values: list[list[Cell]]


class Sieve:
    def __init__(self, steps: Sequence[Step], checker: Checker) -> None:
        self._inputs = checker.inputs
        self._saved = {check.theirs for check in checker.checks if check.fate == NOT_WRITTEN}
        # A file's values come with the last of the statements that wrote it.
        self._written = dict.fromkeys(steps, 0)
        for makers in filter(None, checker.makers.of.values()):
            self._written[makers[-1]] |= marks_of(makers).constants
        self._last: Step | None = None
        self._own: set[float] = set()
        self._barred: dict[Marks, bool] = {}

    def doubt_of(self, step: Step) -> str:
        """What its values rest on, if the authors' run may have given others."""
        if step.marks.has(Trait.UNSEEDED_DRAWS | Trait.LENT_SEED):
            return UNSEEDED
        if step.cause:
            return FAILURE
        saved = self._saved_behind(step.marks) if self._saved else []
        return f"the authors' {saved[0]}, which the run did not make again" if saved else ""

    def drawn(self, step: Step, cells: Cells) -> list[list[Cell]]:
        """A figure may be drawn again by a statement that names nothing, as `ggsave` does."""
        if not (step.marks.files or step.marks.has(Trait.FITTED_MODEL | Trait.DRAWS)):
            return [[] for _ in cells.values]
        typed = self._inputs.typed_anywhere
        rows = self.computed(step, cells)
        return [[cell for cell in row if abs(cell[1]) not in typed] for row in rows]

    def computed(self, step: Step, cells: Cells) -> list[list[Cell]]:
        if self._last is not step:
            self._last, self._own = step, typed_numbers(step.text)
        marks = step.marks
        if step.describes_run or self._is_barred(marks._replace(constants=0)):
            return [[] for _ in cells.values]
        rows = [
            [
                cell
                for cell in row
                if math.isfinite(cell[1]) and not self._is_typed(abs(cell[1]), step)
            ]
            for row in cells.values
        ]
        if (marks.files or marks.typed) and any(rows):
            listed = [cell for row in rows for cell in row]
            given = self._given(marks, listed, cells.columns, len(rows))
            others = self._without_data_rows(marks, rows)
            # Whole numbers go with the fractions beside them.
            is_copy = [
                any(c[1] % 1 for c in row) and all(c in given for c in row if c[1] % 1)
                for row in rows
            ]
            rows = [
                [] if copied else [c for c in row if c not in given]
                for row, copied in zip(others, is_copy, strict=True)
            ]
        return rows

    def _is_typed(self, size: float, step: Step) -> bool:
        marks = step.marks
        if size in self._own and (size >= LEAST_TELLING or marks.are_bare):
            return True
        return self._inputs.constants.can_be_in(size, marks.constants | self._written[step])

    def _without_data_rows(self, marks: Marks, rows: list[list[Cell]]) -> list[list[Cell]]:
        """Rows of a file keep their own columns when they are filtered, renamed or added to."""
        for table in self._inputs.behind(marks):
            if table.rows and any(len(row) > 2 for row in rows):
                copied = table.rows.copied_columns([{k: x for k, x, _ in row} for row in rows])
                rows = [[cell for cell in row if cell[0] not in copied] for row in rows]
        return rows

    def _saved_behind(self, marks: Marks) -> list[str]:
        return [name for name in self._inputs.sources_of(marks) if name in self._saved]

    def _is_barred(self, marks: Marks) -> bool:
        """Whether the values rest on the authors' own results, or on a file that may hold some."""
        if marks not in self._barred:
            # What sums up data is computed, wherever that was prepared.
            sums_up = marks.has(Trait.SUMMARY)
            rests_on_saved = any(
                not (sums_up and self._inputs.has_observations(name))
                for name in self._saved_behind(marks)
            )
            is_unknown = bool(marks.files and self._inputs.unsearched(marks))
            self._barred[marks] = marks.has(Trait.SAVED_MODEL) or rests_on_saved or is_unknown
        return self._barred[marks]

    def _given(
        self, marks: Marks, cells: list[Cell], headings: list[str], n_rows: int
    ) -> set[Cell]:
        """Those that stand in the data, in a table of results that was read, or in the code."""
        inputs, given = self._inputs, set[Cell]()
        tables = inputs.behind(marks)
        if tables and not marks.has(Trait.FITTED_MODEL | Trait.DRAWS):
            # What sums up no rows of a few saved estimates only restates them.
            most = min(len(set(cells)) + 1, FEWEST_ROWS_OF_DATA)
            if all(
                t.n_rows < most and t.has_fractions and not inputs.is_analysed(t.file)
                for t in tables
            ):
                return set(cells)
        columns = defaultdict[int, list[Cell]](list)
        for cell in cells:
            if not (marks.has(Trait.ORDER_STATISTICS) and SAYS_ORDER.search(headings[cell[0]])):
                columns[cell[0]].append(cell)
        values, units = (np.array([cell[k] for cell in cells]) for k in (1, 2))
        # A model may have chosen the rows, but so many of its own values would not be the data's.
        is_long = len(set(values)) >= _SURELY_DATA and not units.any()
        is_long &= not marks.has(Trait.ORDER_STATISTICS)
        for table in tables:
            is_held = are_among(table.values, values, units * (units < 1))
            held = {cell for cell, holds in zip(cells, is_held, strict=True) if holds}
            is_plain = not marks.has(Trait.FITTED_MODEL | Trait.ORDER_STATISTICS)
            # Counts may all be among the data's whole numbers by chance.
            has_its_rows = 2 * n_rows >= table.n_rows
            is_copy = (is_plain or is_long) and len(held) == len(set(cells)) > 3
            # A longer table is judged by column, or the years that group it would taint its counts.
            is_rare = is_copy and n_rows < 3 and are_rare_among(table.values, values)
            if is_rare or (is_copy and (has_its_rows or any(values % 1))):
                return held
            for column in (one for one in columns.values() if len(one) > 2 and held >= set(one)):
                is_telling = has_its_rows or any(cell[1] % 1 for cell in column)
                own = np.array([cell[1] for cell in column])
                is_rare = is_plain and are_rare_among(table.values, own)
                given.update(column if is_rare or (is_telling and len(column) >= 5) else ())
        texts = {_as_text(cell): cell for cell in cells if cell[1] % 1 and cell not in given}
        copied = {text for found, _ in inputs.typed_in(list(texts), marks) for text in found}
        for found, table in inputs.shown_from(list(texts), marks):
            copied |= set() if table.may_be_data and inputs.is_analysed(table.file) else found
        if source := inputs.supplier(list(texts), marks):
            is_data = source.may_be_data and inputs.is_analysed(source.file)
            copied.update(() if is_data and len(texts) < 4 else filter(source.holds, texts))
        return given | {cell for cell in cells if cell[1] % 1 and _as_text(cell) in copied}


def _as_text(cell: Cell) -> str:
    """With the digits that it has, which are few if the code has rounded it."""
    _, value, unit = cell
    if not unit and float(short := f"{value:.7g}") == value:
        return short
    return f"{value:.{round(-math.log10(unit))}f}" if 1e-30 < unit < 1 else f"{value:.11e}"
