"""Whether an output's numbers were computed, or only passed on from what the code was given."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rbridge.reproducing.causes import Tracer
from rbridge.reproducing.comparing.files import (
    R_FILES,
    Content,
    UnreadableError,
    content_of_leaves,
    kind_of,
    read_content,
)
from rbridge.reproducing.comparing.pairs import VALUE, as_float
from rbridge.reproducing.journal import Marks, Trait, marks_of
from rbridge.reproducing.passed_on import Rows, are_among, as_arrays, passed_on, typed_numbers
from rbridge.reproducing.running import Run
from rbridge.reproducing.tracing.roles import head_results
from rbridge.runtime.calls import run as run_in_r

_MOST_BYTES, _MOST_BYTES_IN_ALL = 2**23, 2**27
_MOST_CELLS_BY_ROW = 500_000
# Decoys are the numbers moved by so many units of their last digit.
_SHIFTS = (-7, -3, 3, 7)
# A table with this many rows, and no model behind it, has a row for each observation.
_ROWS_OF_DATA = 200
# Where nothing else tells, a shorter table is a result.
FEWEST_ROWS_OF_DATA = 20


@dataclass(frozen=True, eq=False)
class Given:
    """A table that the code was given. `file` is empty for one that comes with a package."""

    file: str
    values: np.ndarray
    n_rows: int
    may_be_data: bool = False
    # It is None for a large table.
    rows: Rows | None = None
    has_results: bool = False

    def holds(self, number: str) -> bool:
        return self.share_of(*as_arrays([number])) > 0

    @property
    def has_fractions(self) -> bool:
        return bool((self.values % 1).any())

    def share_of(self, numbers: np.ndarray, units: np.ndarray) -> float:
        """Of these numbers, which are rounded to `units`, those that it holds."""
        return float(np.mean(are_among(self.values, numbers, units))) if len(numbers) else 0.0


def tables_in(content: Content, file: str) -> list[Given]:
    grids = content.grids
    if content.lines is not None:
        printed = ([found[2] for found in VALUE.finditer(line.text)] for line in content.lines)
        grids = {"": [[], *filter(None, printed)]}
    found = []
    for rows in grids.values():
        values, ends, n_rows = array("d"), array("q"), -1
        has_results = False
        for n_rows, row in enumerate(rows):
            if n_rows:
                values.extend(
                    c if isinstance(c, float | int) else as_float(str(c).strip()) for c in row
                )
            else:
                has_results = head_results(row)
            ends.append(len(values))
        by_row = None
        if 0 < len(values) <= _MOST_CELLS_BY_ROW:
            by_row = Rows(np.array(values), np.repeat(np.arange(n_rows), np.diff(ends)))
        found.append((np.unique(values), n_rows, by_row, has_results))
    most = max((n_rows for _, n_rows, *_ in found), default=0)
    # A workspace may hold results beside its data. A workbook that is analysed is data throughout.
    least = most / 2 if kind_of(file) in R_FILES else 0
    return [
        Given(file, values[np.isfinite(values)], n, n >= least, by_row, has_results)
        for values, n, by_row, has_results in found
    ]


class Inputs:
    """All that a run was given: the authors' files that it read, data sets, and its own code."""

    def __init__(self, run: Run, tracer: Tracer, code: str) -> None:
        self._run, self._tracer, self._code = run, tracer, code
        self.constants = tracer.constants
        self._read: dict[str, list[Given] | None] = {}
        self._bytes_left = _MOST_BYTES_IN_ALL
        # A file is data if something was fitted to it, or computed from it.
        self._fitted = marks_of(step for step in run.steps if step.fits)
        self.analysed = self._fitted.files
        self._taken_in = marks_of(step for step in run.steps if step.fits or step.drew).typed

    def sources_of(self, marks: Marks) -> list[str]:
        return self._tracer.authors_files(marks)

    def unmodelled(self, marks: Marks) -> list[str]:
        names = self.sources_of(Marks(files=marks.files & ~self._fitted.files))
        scripts = {script.path for script in self._run.plan.reached}
        return [name for name in names if name in self._run.plan.file_set and name not in scripts]

    def is_analysed(self, name: str, is_made: bool = False) -> bool:
        return bool(self.analysed & self._tracer.files.get((name, is_made), 0)) or not name

    def supplier(self, numbers: Sequence[str], marks: Marks) -> Given | None:
        """A table that holds most of the fractions among these numbers, as chance would not."""
        values, units = as_arrays(text for text in numbers if not as_float(text).is_integer())
        for given in self.behind(marks) if len(values) else ():
            is_summary = marks.has(Trait.ORDER_STATISTICS) and len(given.values) > 2 * len(values)
            if (
                not (is_summary and given.may_be_data)
                and (share := given.share_of(values, units)) > 0.5
            ):
                steps = np.maximum(units, np.abs(values) * 1e-9)
                decoys = [given.share_of(values + shift * steps, units) for shift in _SHIFTS]
                # One short number is in many a table by chance.
                is_telling = len(values) > 1 or not marks.has(Trait.FITTED_MODEL)
                if np.mean(decoys) < share / 2 and is_telling:
                    return given
        return None

    def typed_in(self, numbers: Sequence[str], marks: Marks) -> Iterator[tuple[set[str], str]]:
        """Those that a statement types in, with its place. What a fit or a draw takes is data."""
        bits = marks.typed & ~self._taken_in
        is_alone = not (marks.files or marks.has(Trait.FITTED_MODEL | Trait.DRAWS))
        for n in range(bits.bit_length()):
            if bits >> n & 1:
                step, typed = self._tracer.typed[n]
                is_summary = marks.has(Trait.ORDER_STATISTICS) and len(typed) > 4
                if not is_summary and (found := passed_on(np.array(typed), numbers, is_alone)):
                    yield found, step.place

    def shown_from(self, numbers: Sequence[str], marks: Marks) -> Iterator[tuple[set[str], Given]]:
        """Those that stand in a table which is too short for data, or lies beside the data."""
        for given in self.behind(marks):
            is_summary = marks.has(Trait.ORDER_STATISTICS) and given.may_be_data
            if not is_summary and (given.n_rows < FEWEST_ROWS_OF_DATA or not given.may_be_data):
                is_whole_copy = len(set(numbers)) > 3 and given.share_of(*as_arrays(numbers)) == 1
                if found := set(numbers) if is_whole_copy else passed_on(given.values, numbers):
                    yield found, given

    def restated_table(self, n_rows: int, marks: Marks) -> Given | None:
        """A short table of fractions that has an output's rows, with nothing longer beside it."""
        if n_rows >= FEWEST_ROWS_OF_DATA or marks.has(Trait.FITTED_MODEL | Trait.DRAWS):
            return None
        tables = self.behind(marks)
        if any(given.n_rows > n_rows for given in tables):
            return None
        return next((one for one in tables if one.n_rows == n_rows and one.has_fractions), None)

    def unsearched(self, marks: Marks) -> str | None:
        """A file that could have supplied these numbers, but in which they cannot be looked for."""
        if marks.has(Trait.FITTED_MODEL):
            return None
        # A workspace may hold results beside the data of a model.
        data = {name for name in self.sources_of(self._fitted) if kind_of(name) not in R_FILES}
        names = (name for name in self.sources_of(marks) if name in self._run.plan.file_set)
        return next((n for n in names if n not in data and self._tables_of(n) is None), None)

    def rows_behind(self, numbers: Sequence[str], n_rows: int, marks: Marks) -> Given | None:
        """A table of which a file with these numbers has most of the rows."""
        values, units = as_arrays(numbers)
        has_model = marks.has(Trait.FITTED_MODEL)
        for given in [*self.behind(marks), *(() if has_model else self._datasets)]:
            if 2 * n_rows >= given.n_rows > 0:
                share = given.share_of(values, units * (units < 1))
                is_long = n_rows >= 10 and not has_model
                if share > 0.5 or (is_long and (share >= 0.2 or n_rows == given.n_rows)):
                    return given
        return None

    def is_like_the_data(self, name: str) -> bool:
        """Whether a file that nothing read has many rows, and mostly values that were analysed."""
        tables = [] if (name, False) in self._tracer.files else self._tables_of(name) or []
        return len(tables) == 1 and any(
            tables[0].n_rows >= FEWEST_ROWS_OF_DATA
            and given.share_of(tables[0].values, np.zeros(1)) > 0.5
            for given in self.behind(Marks(files=self.analysed))
        )

    def has_observations(self, name: str) -> bool:
        """Whether a file is one long table, without tests or errors."""
        tables = self._tables_of(name) or []
        is_long = len(tables) == 1 and tables[0].n_rows >= FEWEST_ROWS_OF_DATA
        return is_long and not tables[0].has_results

    def is_long(self, n_rows: int, marks: Marks) -> bool:
        """By its rows alone, where the files behind it cannot be read here."""
        if marks.has(Trait.FITTED_MODEL):
            return False
        unread = {name for name in self._tracer.authors_files(marks) if not self._tables_of(name)}
        readers = [step for step in self._run.steps if unread and unread & set(step.paths("read"))]
        return n_rows > _ROWS_OF_DATA or any(
            2 * n_rows >= step.n_rows >= FEWEST_ROWS_OF_DATA for step in readers
        )

    def are_typed(self, numbers: Sequence[str], marks: Marks) -> bool:
        return marks.are_bare and all(abs(as_float(one)) in self.typed_anywhere for one in numbers)

    @cached_property
    def typed_anywhere(self) -> set[float]:
        return typed_numbers(self._code)

    def behind(self, marks: Marks) -> list[Given]:
        names = self._tracer.authors_files(marks)
        return [given for name in names for given in self._tables_of(name) or ()]

    def _tables_of(self, name: str) -> list[Given] | None:
        if name not in self._read:
            path, self._read[name] = self._run.plan.folder / name, None
            is_known = name in self._run.plan.file_set or Path(name).is_absolute()
            limit = _MOST_BYTES * (4 if kind_of(name) in R_FILES else 1)
            if is_known and path.is_file() and path.stat().st_size < min(limit, self._bytes_left):
                self._bytes_left -= path.stat().st_size
                try:
                    self._read[name] = tables_in(read_content(path), name)
                except (UnreadableError, OSError, ValueError):
                    self._read[name] = None
        return self._read[name]

    @cached_property
    def _datasets(self) -> list[Given]:
        names = sorted({name for script in self._run.plan.reached for name in script.names})
        packages = ["datasets", *(name for one in self._run.sittings for name in one.packages)]
        leaves = run_in_r("reproduce_datasets", {"names": names, "packages": packages})
        return tables_in(content_of_leaves(leaves), "")
