"""Each file that the run wrote, against the authors' own, and what each pair of values shows."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from rbridge.progress import progress_bar
from rbridge.reproducing.causes import Tracer
from rbridge.reproducing.comparing.cells import is_number
from rbridge.reproducing.comparing.files import (
    PICTURES,
    R_FILES,
    UnreadableError,
    kind_of,
    pair_files,
    read_content,
)
from rbridge.reproducing.comparing.pairs import Outcome, Pair
from rbridge.reproducing.comparing.printed import Text, words_in
from rbridge.reproducing.comparing.tables import OPPOSITE_SIGN
from rbridge.reproducing.folder import text_of
from rbridge.reproducing.inputs import Given, Inputs
from rbridge.reproducing.journal import OK, Marks, Step, Trait, marks_of
from rbridge.reproducing.makers import Makers, printers_in_report
from rbridge.reproducing.running import Run
from rbridge.reproducing.saved import counterparts, not_made_again

MATCHES, NEGLIGIBLE, DIFFERS, RANDOM = "matches", "negligible", "differs", "random"
NOT_COMPUTED, UNDECIDED, NOT_COMPARED = "not computed", "undecided", "not compared"
NOT_WRITTEN, UNREADABLE = "not written", "unreadable"
RESULT, DATA, PICTURE = "result", "data", "picture"
_STATUS = {
    Outcome.SAME: MATCHES,
    Outcome.NEGLIGIBLE: NEGLIGIBLE,
    Outcome.DIFFERENT: DIFFERS,
    Outcome.UNCLEAR: UNDECIDED,
    Outcome.SKIPPED: NOT_COMPARED,
}


@dataclass(slots=True)
class Value:
    """One of the authors' values, and what is made of it. `step` printed ours, if that is known."""

    pair: Pair
    status: str
    marks: Marks
    step: Step | None = None
    note: str = ""

    @property
    def is_value(self) -> bool:
        """Words count only where they stand in the way of a verdict."""
        is_counted = self.status != NOT_COMPARED or self.pair.outcome is Outcome.SKIPPED
        return is_counted or self.pair.n > 1 or is_number(self.pair.authors or self.pair.ours or "")

    def settle(self, status: str, note: str) -> None:
        self.status, self.note = status, note


@dataclass
class Check:
    """One of the authors' files. `fate` is its status if its values could not be compared."""

    theirs: str
    ours: str = ""
    marks: Marks = field(default_factory=Marks)
    kind: str = RESULT
    values: list[Value] = field(default_factory=list)
    fate: str = ""
    note: str = ""

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for value in self.values:
            counts[value.status] += value.pair.n * value.is_value
        return counts


class Checker:
    """`codes` has the text of each script that the run reached."""

    def __init__(self, run: Run) -> None:
        self._run = run
        paths = (run.plan.folder / script.path for script in run.plan.reached)
        self.codes = [text_of(path).replace("\0", "") for path in paths]
        self.tracer = Tracer(run.steps, "\n".join(self.codes))
        self.makers = Makers(run)
        self._inputs = Inputs(run, self.tracer, "\n".join(self.codes))
        self.checks: list[Check] = []

    def check(self) -> None:
        """Fills in `checks`, as far as it gets."""
        self.checks = []
        plan, written = self._run.plan, self.makers.of
        pairs = counterparts(plan.file_set, written)
        for theirs, ours in progress_bar("Comparing", len(pairs), iterable=list(pairs.items())):
            if check := self._compared(theirs, ours):
                self.checks.append(check)
        read = {name for name, is_made in self.tracer.files if not is_made}
        read.update(filter(self._run.copy.was_read, plan.file_set - written.keys()))
        unmade = not_made_again(plan, {check.theirs for check in self.checks}, written, read)
        for name, why in unmade.items():
            if self._inputs.is_analysed(name):
                why = "Models were fitted to the authors' copy, which the run did not make again."
                self.checks.append(Check(name, kind=DATA, fate=NOT_COMPARED, note=why))
            elif self._inputs.is_like_the_data(name):
                why = "It is a data set that the run did not make again."
                self.checks.append(Check(name, kind=DATA, fate=NOT_COMPARED, note=why))
            else:
                self.checks.append(Check(name, fate=NOT_WRITTEN, note=why))
        self._keep_computed({check.theirs for check in self.checks if check.fate == NOT_WRITTEN})

    def _compared(self, theirs: str, ours: str) -> Check | None:
        """None if the two only share their name."""
        makers = self.makers.of[ours]
        check = Check(theirs, ours, marks_of(makers))
        if theirs != ours and theirs in self.tracer.authors_files(check.marks):
            return None
        if kind_of(theirs) in PICTURES:
            check.kind, check.fate, check.note = PICTURE, NOT_COMPARED, "Pictures are not compared."
            return check
        try:
            pairs, text = pair_files(self._run.plan.folder / theirs, self._run.copy.root / ours)
        except (UnreadableError, OSError) as error:
            check.fate, check.note = UNREADABLE, str(error)
            return check
        if in_document := self.makers.of_report(ours):
            check.marks = marks_of(in_document)
            check.values = list(self._of_report(pairs, text, in_document))
        else:
            printer = _nearest(self.makers.of_tokens(ours, text))
            for pair in pairs:
                step = printer(pair.at) or (makers[0] if len(makers) == 1 else None)
                is_vague = step is None or pair.ours is None
                check.values.append(_judged(pair, step, check.marks if is_vague else None))
        for value in check.values:
            if value.status == DIFFERS and self._is_version(value.pair):
                value.settle(NOT_COMPARED, "the versions of packages")
        is_paired = [is_number(p.authors or "") and is_number(p.ours or "") for p in pairs]
        is_alike = 2 * sum(is_paired) >= len(pairs)
        return check if theirs == ours or in_document or is_alike else None

    def _is_version(self, pair: Pair) -> bool:
        """Whether ours is the version that this run has of a package which is named beside it."""
        versions = (self._versions.get(name, "") for name in words_in(f"{pair.label} {pair.where}"))
        own = (pair.ours or "").replace("-", ".")
        return "." in own and any(f"{one}.".startswith(f"{own}.") for one in versions)

    @cached_property
    def _versions(self) -> dict[str, str]:
        found = self._run.plan.packages["found"].to_dict()
        found |= {
            name: one for sitting in self._run.sittings for name, one in sitting.packages.items()
        }
        return {str(name): re.sub("[-_]", ".", version) for name, version in found.items()}

    def _of_report(self, pairs: list[Pair], text: Text, steps: list[Step]) -> Iterator[Value]:
        """Only what a statement printed counts. The prose would match itself."""
        printers = printers_in_report(text, steps)
        nearest, root = _nearest(printers), self._run.plan.folder
        scripts = {step.script for step in steps} & self._run.plan.file_set
        typed = {word for name in scripts for word in words_in(text_of(root / name))}
        said = {word for step in steps for word in words_in(step.said)}
        failure = marks_of(step for step in steps if step.status != OK)
        saved = {printers.get(pair.at) for pair in pairs if pair.authors and pair.ours}
        for pair in pairs:
            step = printers.get(pair.at) if pair.ours else None
            why = _why_no_result(pair, step, typed, said, step in saved)
            if why and pair.outcome is not Outcome.SKIPPED:
                yield Value(pair, NOT_COMPARED, Marks(), note=why)
            elif pair.ours is None or pair.authors is None:
                # Its statement may have failed, or may print more or less in another version.
                is_row = "row " in pair.where and pair.outcome is Outcome.DIFFERENT
                is_certain = is_row or pair.outcome is Outcome.SKIPPED
                doubted = pair if is_certain else pair._replace(outcome=Outcome.UNCLEAR)
                yield _judged(doubted, nearest(pair.at), failure)
            else:
                yield _judged(pair, step or nearest(pair.at), None)

    def _keep_computed(self, unmade: Collection[str]) -> None:
        """Tells data from results, and takes back the matches that this run did not compute."""
        inputs, doubtful = self._inputs, list[tuple[Check, list[Value], Given, bool]]()
        for check in (check for check in self.checks if check.values):
            groups = defaultdict[Step | str | None, list[Value]](list)
            for value in check.values:
                if value.status in (MATCHES, NEGLIGIBLE, DIFFERS):
                    groups[value.step if value.pair.at >= 0 else value.pair.part].append(value)
            for values in groups.values():
                if given := self._sort_out(check, values, unmade, len(groups) == 1):
                    doubtful.append((check, values, given, len(groups) == 1))
        # Only now is it known from which files something was computed.
        for check, values, given, is_whole in doubtful:
            is_data = given.may_be_data and inputs.is_analysed(given.file)
            is_shown = not is_whole and values[0].pair.at >= 0
            if check.kind == DATA and (is_data or inputs.is_analysed(check.ours, is_made=True)):
                if given.file == check.theirs:
                    _take_back(values, NOT_COMPARED, "data that the run read and wrote back")
            elif not is_data and (not is_shown or kind_of(given.file) in R_FILES):
                check.kind = RESULT
                _take_back(
                    values, NOT_COMPUTED, f"They were copied from the authors' {given.file}."
                )
            elif not is_whole:
                _take_back(values, NOT_COMPARED, "input that is only passed on")

    def _sort_out(
        self, check: Check, values: list[Value], unmade: Collection[str], is_whole: bool
    ) -> Given | None:
        """Returns the table from which the values were passed on, if they were."""
        inputs, marks = self._inputs, values[0].marks
        numbers = [value.pair.ours or "" for value in values if is_number(value.pair.ours or "")]
        sources = self.tracer.authors_files(marks)
        if marks.has(Trait.SAVED_MODEL):
            _take_back(values, NOT_COMPUTED, "They come from a model that the authors had saved.")
        elif cache := next((name for name in sources if name in unmade), None):
            _take_back(values, NOT_COMPUTED, f"They rest on the authors' own {cache}.")
        elif numbers and inputs.are_typed(numbers, marks):
            _take_back(values, NOT_COMPARED, "numbers that the code only types in")
        elif given := self._passed_on(check, numbers, marks, is_whole):
            return given
        elif check.theirs in sources:
            _take_back(values, NOT_COMPUTED, "They rest on the authors' copy of this very file.")
        elif check.kind == RESULT:
            inputs.analysed |= marks.files
        return None

    def _passed_on(
        self, check: Check, numbers: list[str], marks: Marks, is_whole: bool
    ) -> Given | None:
        inputs, rows = self._inputs, None
        if is_whole and not self.makers.of_report(check.ours):
            content = read_content(self._run.copy.root / check.ours)
            n_rows = max((sum(1 for _ in grid) - 1 for grid in content.grids.values()), default=0)
            n_rows = n_rows or sum(any(map(str.isdigit, one.text)) for one in content.lines or ())
            rows = inputs.rows_behind(numbers, n_rows, marks)
            is_read_back = inputs.is_analysed(check.ours, is_made=True)
            is_input = is_read_back and not marks.has(Trait.FITTED_MODEL)
            if rows or is_input or (content.grids and inputs.is_long(n_rows, marks)):
                check.kind = DATA
        return inputs.supplier(numbers, marks) or rows


def _nearest(printers: dict[int, Step]) -> Callable[[int], Step | None]:
    """The statement that printed a token, or else the last one before it."""
    places = sorted(printers)
    return lambda at: printers[places[max(0, bisect(places, at) - 1)]] if places else None


def _judged(pair: Pair, step: Step | None, more: Marks | None) -> Value:
    marks = marks_of([step] if step else []) | (more or Marks())
    value = Value(pair, _STATUS[pair.outcome], marks, step, pair.note)
    if step is not None and step.describes_run and value.status != NOT_COMPARED:
        value.settle(NOT_COMPARED, "the time, the machine or its versions")
    elif value.status in (DIFFERS, UNDECIDED) and marks.cause:
        value.settle(NOT_COMPUTED, f"It may rest on the failure at {marks.cause.place}.")
    elif pair.note == OPPOSITE_SIGN and marks.has(Trait.AXES):
        value.settle(NEGLIGIBLE, "The sign of a whole component is arbitrary.")
    elif value.status == UNDECIDED:
        is_lone = pair.authors is None or pair.ours is None
        value.note = "Only one of the two has it." if is_lone else "The wording differs."
    return value


def _why_no_result(
    pair: Pair, step: Step | None, typed: set[str], said: set[str], is_saved: bool
) -> str:
    """Why a pair from a report says nothing about the code, if it does not."""
    theirs, own = words_in(pair.authors or ""), words_in(pair.ours or "")
    has_number = any(map(is_number, theirs + own))
    if step is not None:
        return "" if pair.authors or (is_saved and has_number) else "output that only ours has"
    if pair.ours is not None and set(own) <= said and pair.is_output:
        return "messages and warnings"
    if pair.is_output and (has_number or (theirs and own)):
        is_warning = pair.ours is None and "Warning" in pair.where
        is_prose = set(theirs + own) <= typed and pair.outcome is Outcome.SAME
        return "messages and warnings" if is_warning else "the report's prose" * is_prose
    is_new = [word not in typed and is_number(word) for word in own] or [
        word not in typed and is_number(word) and "." in word for word in theirs
    ]
    return "" if pair.authors and any(is_new) else "the report's prose"


def _take_back(values: list[Value], status: str, note: str) -> None:
    for value in values:
        if value.status != DIFFERS:
            value.settle(status, note)
