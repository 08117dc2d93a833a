"""What R writes down as a paper's statements run."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rbridge.convert import r_stream
from rbridge.convert.wire import readable

OK, FAILED, NOT_RUN = "ok", "failed", "not run"


@dataclass(eq=False)
class Step:
    """One statement. `cause` is the first failure that it follows from, or may rest on."""

    script: str
    line: int
    text: str
    session: int
    status: str = NOT_RUN
    error: str = ""
    started: float = 0.0
    ended: float = 0.0
    output: str = ""
    warnings: list[str] = field(default_factory=list)
    parent: "Step | None" = None
    uses: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    is_function: bool = False
    # The texts in a failed statement, among them the files that it would have written.
    texts: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    # Connections that were made without a mode, and may be read or written.
    opened: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    drew: bool = False
    is_seeded: bool = False
    # Whether R ended here, with all its variables.
    is_fatal: bool = False
    cause: "Step | None" = None
    is_random: bool = False
    loads_model: bool = False
    # Whether it rests on a model that the authors had saved, and on which of their files.
    has_stored_model: bool = False
    sources: frozenset[str] = frozenset()

    @property
    def place(self) -> str:
        return f"{self.script}:{self.line}" if self.line else self.script


def first_cause(steps: Iterable[Step]) -> str:
    """The place of a failure that these steps may rest on, if there is one."""
    causes = (step.cause or (step if step.status == FAILED else None) for step in steps)
    return next((cause.place for cause in causes if cause), "")


@dataclass(frozen=True)
class Event:
    kind: str
    step: int
    fields: dict[str, list[Any]]

    def __getitem__(self, name: str) -> Any:
        return next(iter(self.fields[name]), "")


class Journal:
    """It is read while R writes it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._position = 0

    def new_events(self) -> Iterator[Event]:
        if not (path := self.folder / "journal").exists():
            return
        with path.open("rb") as file:
            file.seek(self._position)
            while len(head := file.read(4)) == 4:
                size = int.from_bytes(head, sys.byteorder)
                if len(content := file.read(size)) < size:
                    return
                self._position += 4 + size
                parsed = r_stream.parse(content)
                assert parsed is not None
                fields = {name: _values(item) for name, item in parsed.entries().items()}
                yield Event(fields.pop("kind")[0], fields.pop("step")[0], fields)


def _values(item: r_stream.Item | None) -> list[Any]:
    values = item.values() if item else []
    return [readable(one or "") if isinstance(one, str | None) else one for one in values]
