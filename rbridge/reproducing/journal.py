"""What R writes down as a paper's statements run."""

import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag, auto
from pathlib import Path
from typing import Any, NamedTuple

from rbridge.convert import r_stream
from rbridge.convert.wire import readable

OK, FAILED, NOT_RUN = "ok", "failed", "not run"
_TICK = struct.Struct("=4d")


class Trait(IntFlag):
    """What may have gone into a value."""

    UNSEEDED_DRAWS = auto()
    # Draws from a seed that another script set.
    LENT_SEED = auto()
    CLOCK = auto()
    FITTED_MODEL = auto()
    SAVED_MODEL = auto()
    # Principal components and the like, whose signs are arbitrary.
    AXES = auto()
    # With a seed or without.
    DRAWS = auto()
    # Medians and the like, which are values of the data and yet results.
    ORDER_STATISTICS = auto()
    # Paths, the user's name and the times of files.
    MACHINE = auto()
    # Means, counts, tests and the like, which sum up several rows.
    SUMMARY = auto()


class Marks(NamedTuple):
    """What a value rests on. `files` and `sessions` have a bit for each, by its number."""

    cause: "Step | None" = None
    traits: int = 0
    files: int = 0
    sessions: int = 0
    # A variable that another script set.
    borrowed: str = ""
    # A bit for each statement that types in what looks like an estimate.
    typed: int = 0
    # A bit for each statement whose numbers may have come through unchanged.
    constants: int = 0

    def __or__(self, other: "Marks") -> "Marks":
        return Marks(
            self.cause or other.cause,
            self.traits | other.traits,
            self.files | other.files,
            self.sessions | other.sessions,
            self.borrowed or other.borrowed,
            self.typed | other.typed,
            self.constants | other.constants,
        )

    def has(self, trait: Trait) -> bool:
        return bool(self.traits & trait.value)

    @property
    def are_bare(self) -> bool:
        """Whether nothing but the code has gone into the value."""
        return not (self.files or self.traits & ~Trait.SUMMARY.value)


NO_MARKS = Marks()


@dataclass(eq=False, slots=True)
class Step:
    """One statement. `entry` is the script that was started, which may have sourced its own."""

    script: str
    line: int
    text: str
    session: int
    entry: str = ""
    status: str = NOT_RUN
    error: str = ""
    started: float = 0.0
    ended: float = 0.0
    output: str = ""
    warnings: Sequence[str] = ()
    # The messages and warnings that a report shows for it.
    said: str = ""
    parent: "Step | None" = None
    # Variables, functions, and functions after a package's name.
    uses: Sequence[str] = ()
    calls: Sequence[str] = ()
    qualified: Sequence[str] = ()
    defines: Sequence[str] = ()
    replaces: Sequence[str] = ()
    is_function: bool = False
    # The texts in a failed statement, among them the files that it would have written.
    texts: Sequence[str] = ()
    # By path, the ways in which it was opened, in order: "read", "write", "change" or "open".
    files: dict[str, str] | None = None
    drew: bool = False
    is_seeded: bool = False
    # Whether it fitted a model or a test, or would have if it had not failed.
    fits: bool = False
    # Whether it left a model, a table or a figure.
    gives: bool = False
    # The variables in which it put models from a file, and the most rows of its tables.
    loaded: Sequence[str] = ()
    n_rows: int = 0
    uses_temporary_files: bool = False
    tried_network: bool = False
    closed_path: str = ""
    # Whether R ended here, with all its variables.
    is_fatal: bool = False
    # The statement within it, such as a document's chunk, at which R ended.
    stopped_in: "Step | None" = None
    # Whether it tells of the clock or the machine, and of nothing else.
    describes_run: bool = False
    marks: Marks = NO_MARKS

    @property
    def place(self) -> str:
        return f"{self.script}:{self.line}" if self.line else self.script

    @property
    def cause(self) -> "Step | None":
        """The first failure that it follows from, or may rest on."""
        return self.stopped_in or self.marks.cause

    @property
    def has_failed_itself(self) -> bool:
        return self.status == FAILED and self.stopped_in is None

    def note_use(self, path: str, mode: str) -> None:
        self.files = self.files or {}
        if mode not in (modes := self.files.get(path, "")):
            self.files[path] = f"{modes} {mode}".strip()

    def paths(self, *modes: str) -> list[str]:
        return [path for path, used in (self.files or {}).items() if set(used.split()) & set(modes)]


def marks_of(steps: Iterable[Step]) -> Marks:
    """What these steps rest on together, their own failures included."""
    marks = Marks()
    for step in steps:
        marks = marks | step.marks | Marks(step if step.has_failed_itself else step.stopped_in)
    return marks


class Event(NamedTuple):
    kind: str
    step: int
    fields: dict[str, list[Any]]

    def one(self, name: str) -> Any:
        return next(iter(self.fields.get(name, ())), "")


class Tick(NamedTuple):
    """A step starts within the step `parent`, or ends if that is -1."""

    step: int
    parent: int
    time: float


class Journal:
    """It is read while R writes it. Opening it first keeps the paper's code from replacing it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self._file = (folder / "journal").open("x+b", buffering=0)
        self._unread = b""

    def close(self) -> None:
        self._file.close()

    def new_events(self) -> Iterator[Event | Tick]:
        content, start = self._unread + (self._file.read() or b""), 0
        self._unread = b""
        while True:
            size = int.from_bytes(content[start : start + 4], sys.byteorder)
            if len(content) < (end := start + (4 + size if size else _TICK.size)):
                self._unread = content[start:]
                return
            if size:
                parsed = r_stream.parse(content[start + 4 : end])
                assert parsed is not None
                fields = {name: _values(item) for name, item in parsed.entries().items()}
                yield Event(fields.pop("kind")[0], fields.pop("step")[0], fields)
            else:
                _, step, parent, time = _TICK.unpack_from(content, start)
                yield Tick(int(step), int(parent), time)
            start = end


def _values(item: r_stream.Item | None) -> list[Any]:
    if item is None or item.kind != r_stream.CHARACTER:
        return item.values() if item else []
    return [readable(one or "") for one in item.content]
