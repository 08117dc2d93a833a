"""Tell data sets from results, and take back the matches that this run did not compute."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rbridge.reproducing.comparing.cells import is_number
from rbridge.reproducing.comparing.files import R_FILES, kind_of, read_content
from rbridge.reproducing.comparing.pairs import as_float
from rbridge.reproducing.inputs import FEWEST_ROWS_OF_DATA, Given, Inputs
from rbridge.reproducing.journal import Step, Trait
from rbridge.reproducing.statuses import (
    DATA,
    DIFFERS,
    MATCHES,
    NEGLIGIBLE,
    NOT_COMPARED,
    NOT_COMPUTED,
    NOT_WRITTEN,
    Check,
    Value,
)


@dataclass
class _Part:
    """One table of a file, or what one statement printed. It may have come from `given`."""

    check: Check
    values: list[Value]
    # It is None for a part of a longer text.
    n_rows: int | None
    is_data: bool = False
    given: Given | None = None
    # The table whose rows it has, if nothing else went into it.
    restates: Given | None = None
    # Some of its numbers, with the short table that has them too.
    shown: list[tuple[set[str], Given]] = field(default_factory=list)

    def take_back(self, status: str, note: str) -> None:
        for value in self.values:
            if value.status not in (DIFFERS, NOT_COMPUTED):
                value.settle(status, note)

    def with_only(self, numbers: Collection[str]) -> "_Part":
        return replace(self, values=[one for one in self.values if one.pair.ours in numbers])


def keep_computed(checks: Sequence[Check], inputs: Inputs, root: Path) -> None:
    unmade = {check.theirs for check in checks if check.fate == NOT_WRITTEN}
    by_file = [_parts_of(check, root) for check in checks if check.values]
    for parts in by_file:
        for part in parts:
            _trace(part, inputs, unmade)
    # Only now is it known from which files something was computed.
    for parts in by_file:
        for part in parts:
            _judge_source(part, inputs)
        if parts and all(part.is_data for part in parts):
            parts[0].check.kind = DATA
        else:
            for part in (part for part in parts if part.is_data):
                part.take_back(NOT_COMPARED, "data that lies beside results")


def _parts_of(check: Check, root: Path) -> list[_Part]:
    groups = defaultdict[Step | str | None, list[Value]](list)
    for value in check.values:
        if value.status in (MATCHES, NEGLIGIBLE, DIFFERS):
            groups[value.step if value.pair.at >= 0 else value.pair.part].append(value)
    if check.is_report or (len(groups) > 1 and check.values[-1].pair.at >= 0):
        return [_Part(check, values, None) for values in groups.values()]
    content = read_content(root / check.ours)
    rows = {name: sum(1 for _ in grid) - 1 for name, grid in content.grids.items()}
    n_lines = sum(any(map(str.isdigit, line.text)) for line in content.lines or ())
    most = max(rows.values(), default=n_lines)
    return [_Part(check, values, rows.get(values[0].pair.part, most)) for values in groups.values()]


def _trace(part: _Part, inputs: Inputs, unmade: Collection[str]) -> None:
    check, marks = part.check, part.values[0].marks
    numbers = [text for value in part.values if is_number(text := value.pair.ours or "")]
    sources = inputs.sources_of(marks)
    if marks.has(Trait.SAVED_MODEL):
        return part.take_back(NOT_COMPUTED, "They come from a model that the authors had saved.")
    if cache := next((name for name in sources if name in unmade), None):
        return part.take_back(NOT_COMPUTED, f"They rest on the authors' own {cache}.")
    is_input = inputs.is_analysed(check.ours, is_made=True) and not marks.has(Trait.FITTED_MODEL)
    for typed, place in () if is_input else inputs.typed_in(numbers, marks):
        part.with_only(typed).take_back(NOT_COMPUTED, f"It is typed in at {place}.")
    if numbers and inputs.are_typed(numbers, marks):
        is_table = part.values[-1].pair.at < 0 and (part.n_rows or 0) < FEWEST_ROWS_OF_DATA
        if is_table and not inputs.is_analysed(check.ours, is_made=True):
            return part.take_back(NOT_COMPUTED, "The code only types these numbers in.")
        return part.take_back(NOT_COMPARED, "numbers that the code only types in")
    if part.n_rows is not None:
        part.given = inputs.rows_behind(numbers, part.n_rows, marks)
        is_long = part.values[-1].pair.at < 0 and inputs.is_long(part.n_rows, marks)
        part.is_data = bool(part.given or is_input or is_long)
        part.restates = inputs.restated_table(part.n_rows, marks)
    part.shown = [] if is_input else list(inputs.shown_from(numbers, marks))
    part.given = inputs.supplier(numbers, marks) or part.given
    if part.given is None and check.theirs in sources:
        part.take_back(NOT_COMPUTED, "They rest on the authors' copy of this very file.")
    elif part.given is None and part.restates is None and not (part.is_data or part.shown):
        if numbers and (unread := inputs.unsearched(marks)):
            why = f"They may have been copied from {unread}, whose size or kind bars a search."
            return part.take_back(NOT_COMPUTED, why)
        inputs.analysed |= marks.files
    return None


def _judge_source(part: _Part, inputs: Inputs) -> None:
    """Numbers that pass from a file to an output are data if it is, and else a saved result."""
    is_input = inputs.is_analysed(part.check.ours, is_made=True)
    if (short := part.restates) and not (part.given or is_input or inputs.is_analysed(short.file)):
        part.take_back(NOT_COMPUTED, f"They only restate the rows of the authors' {short.file}.")
    for numbers, table in part.shown:
        if not (table.may_be_data and inputs.is_analysed(table.file)):
            why = f"It was copied from the authors' {table.file}."
            part.with_only(numbers).take_back(NOT_COMPUTED, why)
    if (given := part.given) is None:
        return
    is_from_data = given.may_be_data and inputs.is_analysed(given.file)
    if part.is_data and (is_from_data or is_input):
        if given.file == part.check.theirs:
            part.take_back(NOT_COMPARED, "data that the run read and wrote back")
    elif not is_from_data and (part.n_rows is not None or kind_of(given.file) in R_FILES):
        fractions = [v for v in part.values if not as_float(v.pair.ours).is_integer()]
        fractions = [value for value in fractions if is_number(value.pair.ours or "")]
        copied = [value for value in fractions if given.holds(value.pair.ours or "")]
        # A table may set figures from elsewhere, such as a census, beside those that it computes.
        if kind_of(given.file) not in R_FILES and len(copied) < 0.75 * len(fractions):
            replace(part, values=copied).take_back(NOT_COMPARED, "input that is only shown")
            part.is_data &= (part.n_rows or 0) >= FEWEST_ROWS_OF_DATA
        else:
            part.is_data = False
            part.take_back(NOT_COMPUTED, f"They were copied from the authors' {given.file}.")
    elif part.n_rows is None:
        part.take_back(NOT_COMPARED, "input that is only shown")
