"""Which failure each later one follows from, and which results rest on failures or on chance."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rbridge.environments.resolve import reachable
from rbridge.reproducing.folder import path_parts
from rbridge.reproducing.journal import FAILED, NOT_RUN, Step

_NOT_FOUND = re.compile(
    r"""could not find function "([^"]+)"|object ['`]([^'`]+)['`] (?:.* )?not found"""
)
_NO_PACKAGE = re.compile(r"no package called .([\w.]+).")
# These make names that their code does not show.
_ATTACHES = re.compile(r"\b(library|require|p_load)\b")
_LOADS = re.compile(r"\b(source|load|loadd|tar_load|attach|data|list2env)\(")
_WRITES = re.compile(r"\b(f?write|save|export)")


@dataclass(frozen=True)
class _Marks:
    cause: Step | None = None
    is_random: bool = False

    def __or__(self, other: "_Marks") -> "_Marks":
        return _Marks(self.cause or other.cause, self.is_random or other.is_random)


def trace_causes(steps: Sequence[Step], is_jags_seeded: bool) -> None:
    """Sets each step's `cause` and `is_random`, by following variables and files."""
    files = defaultdict[str, _Marks](_Marks)
    missing: dict[str, Step] = {}
    session = _Variables(0)
    for step in steps:
        if step.status == NOT_RUN:
            continue
        if step.session != session.number:
            session = _Variables(step.session, session)
        marks = session.marks_of(step)
        for path in step.read:
            marks |= files[_file_key(path)]
        # JAGS takes its seeds from the clock, whatever R's is.
        uses_clock = not is_jags_seeded and "jags.model" in step.text and not step.is_function
        uses_clock = uses_clock or (
            not is_jags_seeded and "jags.model" in session.names_behind(step)
        )
        marks |= _Marks(is_random=uses_clock or (step.drew and not step.is_seeded))
        if step.status == FAILED:
            if package := _NO_PACKAGE.search(step.error):
                first = missing.setdefault(package[1], step)
                marks = _Marks(None if first is step else first, marks.is_random)
            elif name := _NOT_FOUND.search(step.error):
                marks = session.behind_missing(name[1] or name[2], bool(name[1])) | marks
        step.cause, step.is_random = marks.cause, marks.is_random
        marks |= _Marks(step if step.status == FAILED else None)
        session.note(step, marks)
        for path in [*step.written, *(step.texts if _WRITES.search(step.text) else ())]:
            is_added = "append" in step.text or step.status == FAILED
            files[_file_key(path)] = marks | (files[_file_key(path)] if is_added else _Marks())


def _file_key(path: str) -> str:
    return "".join(path_parts(path)[-1:])


class _Variables:
    """Those of one R."""

    def __init__(self, number: int, earlier: "_Variables | None" = None) -> None:
        self.number = number
        self._marks = defaultdict[str, _Marks](_Marks)
        self._functions: dict[str, list[str]] = {}
        self._not_attached: Step | None = None
        self._not_loaded: Step | None = None
        # A failure that would have drawn random numbers moves all later ones.
        self._stream = _Marks()
        self._ended_by: Step | None = None
        if earlier and earlier._ended_by:
            self._not_loaded = earlier._ended_by

    def names_behind(self, step: Step) -> set[str]:
        """A function reads its variables when it is called, and not when it is defined."""
        uses = [] if step.is_function else step.uses
        if "save.image" in uses:
            return set(self._marks)
        return reachable(uses, lambda name: self._functions.get(name, ()))

    def marks_of(self, step: Step) -> _Marks:
        if "set.seed" in step.uses:
            self._stream = _Marks()
        marks = self._stream if step.drew else _Marks()
        for name in sorted(self.names_behind(step) & self._marks.keys()):
            marks |= self._marks[name]
        return marks

    def behind_missing(self, name: str, is_function: bool) -> _Marks:
        unseen = [self._not_attached, self._not_loaded][:: 1 if is_function else -1]
        return self._marks[name] | _Marks(unseen[0] or unseen[1])

    def note(self, step: Step, marks: _Marks) -> None:
        for name in step.defines:
            self._marks[name] = marks if name in step.replaces else marks | self._marks[name]
            self._functions[name] = step.uses if step.is_function else []
        if step.is_fatal:
            self._ended_by = step
        elif step.status == FAILED:
            self._not_attached = marks.cause if _ATTACHES.search(step.text) else self._not_attached
            self._not_loaded = marks.cause if _LOADS.search(step.text) else self._not_loaded
            self._stream |= _Marks(marks.cause if step.drew else None)
