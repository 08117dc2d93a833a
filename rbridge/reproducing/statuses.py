"""What is made of each of the authors' files, and of each value in it."""

from collections import Counter
from dataclasses import dataclass, field

from rbridge.reproducing.comparing.cells import is_number
from rbridge.reproducing.comparing.pairs import Outcome, Pair, as_float
from rbridge.reproducing.journal import Marks, Step, Trait

MATCHES, NEGLIGIBLE, DIFFERS, RANDOM = "matches", "negligible", "differs", "random"
NOT_COMPUTED, UNDECIDED, NOT_COMPARED = "not computed", "undecided", "not compared"
NOT_WRITTEN, UNREADABLE = "not written", "unreadable"
RESULT, DATA, PICTURE = "result", "data", "picture"
# What a computed value may rest on.
UNSEEDED, FAILURE = "draws without a seed", "a failure"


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

    @property
    def may_tell_of_machine(self) -> bool:
        """The parts of a time or of a path are whole numbers, or words."""
        are_fractions = all(as_float(text) % 1 > 0 for text in (self.pair.authors, self.pair.ours))
        return self.marks.has(Trait.MACHINE) and not are_fractions

    def settle(self, status: str, note: str) -> None:
        self.status, self.note = status, note


@dataclass
class Check:
    """One of the authors' files. `fate` is its status if its values could not be compared."""

    theirs: str
    ours: str = ""
    marks: Marks = field(default_factory=Marks)
    kind: str = RESULT
    is_report: bool = False
    values: list[Value] = field(default_factory=list)
    fate: str = ""
    note: str = ""

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for value in self.values:
            counts[value.status] += value.pair.n * value.is_value
        return counts
