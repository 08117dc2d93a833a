"""Which failure each later one follows from, and what each result rests on."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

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
_SETS_MODELLING = re.compile(r"\boptions\(.*\b(contrasts|na\.action)\b|\bRNGkind\(", re.DOTALL)
_WRITES = re.compile(r"\b(f?write|save|export)")
_ONE_PART = re.compile(r"\s*[\w.]+\$([\w.]+)\s*(<-|=)")
_PARALLEL = {"mclapply", "mcmapply", "parLapply", "parSapply", "%dopar%"}
_DRAWS = re.compile(r"sample|r(norm|unif|binom|pois|exp|gamma|beta|t)|mvrnorm")


@dataclass(frozen=True)
class _Marks:
    """`sources` are the authors' files that were read. `random_parts` are columns, say."""

    cause: Step | None = None
    is_random: bool = False
    has_stored_model: bool = False
    sources: frozenset[str] = frozenset()
    random_parts: frozenset[str] = frozenset()

    def __or__(self, other: "_Marks") -> "_Marks":
        return _Marks(
            self.cause or other.cause,
            self.is_random or other.is_random,
            self.has_stored_model or other.has_stored_model,
            self.sources | other.sources,
            self.random_parts | other.random_parts,
        )


def trace_causes(steps: Sequence[Step], code: str) -> None:
    """Fills in what each step rests on, by following variables and files. `code` is all of it."""
    written: dict[str, _Marks] = {}
    # By name alone, the files that a failed statement would have written.
    unwritten: dict[tuple[str, ...], Step] = {}
    missing: dict[str, Step] = {}
    session = _Variables(0)
    for step in (step for step in steps if step.status != NOT_RUN):
        if step.session != session.number:
            session = _Variables(step.session, session)
        marks = session.marks_of(step)
        for path in (*step.read, *step.opened):
            sources = frozenset({path}.intersection(step.read))
            committed = _Marks(
                unwritten.get(path_parts(path)[-1:]), False, step.loads_model, sources
            )
            marks |= written.get(path) or committed
        is_unseeded = step.drew and not step.is_seeded
        names = session.names_behind(step) | set(re.findall(r"::([\w.]+)\(", step.text))
        is_elsewhere = not step.is_function and _draws_elsewhere(names, code)
        marks |= _Marks(is_random=is_unseeded or is_elsewhere)
        if step.status == FAILED:
            if package := _NO_PACKAGE.search(step.error):
                first = missing.setdefault(package[1], step)
                marks = replace(marks, cause=None if first is step else first)
            else:
                marks = _Marks(session.cause_of(step.error)) | marks
        step.cause, step.is_random = marks.cause, marks.is_random
        step.has_stored_model, step.sources = marks.has_stored_model, marks.sources
        marks |= _Marks(step if step.status == FAILED else None)
        session.note(step, marks)
        for path in step.written:
            written[path] = marks | written.get(path, _Marks()) if "append" in step.text else marks
        if marks.cause and _WRITES.search(step.text):
            unwritten |= {path_parts(text)[-1:]: marks.cause for text in step.texts}


def _draws_elsewhere(names: Collection[str], code: str) -> bool:
    """JAGS and R's parallel workers take their seeds from the clock, whatever R's own is."""
    if "jags.model" in names:
        return ".RNG.seed" not in code
    if _PARALLEL.isdisjoint(names) or "set.seed" in names or not any(map(_DRAWS.fullmatch, names)):
        return False
    return not re.search("Ecuyer|clusterSetRNGStream|doRNG", code)


class _Variables:
    """Those of one R."""

    def __init__(self, number: int, earlier: "_Variables | None" = None) -> None:
        self.number = number
        self._marks = defaultdict[str, _Marks](_Marks)
        self._functions: dict[str, list[str]] = {}
        self._last_failure: Step | None = None
        self._not_attached: Step | None = None
        self._not_set: Step | None = None
        # A failure that would have drawn random numbers moves all later ones.
        self._not_drawn: Step | None = None
        self._ended_by: Step | None = None
        self._not_loaded = earlier._ended_by if earlier else None

    def names_behind(self, step: Step) -> set[str]:
        """A function reads its variables when it is called, and not when it is defined."""
        uses = [] if step.is_function else step.uses
        if "save.image" in uses:
            return set(self._marks)
        return reachable(uses, lambda name: self._functions.get(name, ()))

    def marks_of(self, step: Step) -> _Marks:
        if "set.seed" in step.uses:
            self._not_drawn = None
        marks = _Marks(self._not_drawn if step.drew else None) | _Marks(self._not_set)
        for name in sorted(self.names_behind(step) & self._marks.keys()):
            own = self._marks[name]
            is_random = own.is_random or _reads_any(step.text, name, own.random_parts)
            marks |= replace(own, is_random=is_random, random_parts=frozenset())
        return marks

    def cause_of(self, error: str) -> Step | None:
        if "plot.new has not been called" in error:
            return self._last_failure
        if not (found := _NOT_FOUND.search(error)):
            return None
        unseen = [self._not_attached, self._not_loaded][:: 1 if found[1] else -1]
        return self._marks[found[1] or found[2]].cause or unseen[0] or unseen[1]

    def note(self, step: Step, marks: _Marks) -> None:
        if marks.is_random and (part := _ONE_PART.match(step.text)):
            marks = replace(marks, is_random=False, random_parts=frozenset([part[1]]))
        for name in step.defines:
            self._marks[name] = marks if name in step.replaces else marks | self._marks[name]
            self._functions[name] = step.uses if step.is_function else []
        if step.is_fatal:
            self._ended_by = step
        elif step.status == FAILED:
            self._last_failure = cause = marks.cause
            self._not_attached = cause if _ATTACHES.search(step.text) else self._not_attached
            self._not_loaded = cause if _LOADS.search(step.text) else self._not_loaded
            self._not_set = cause if _SETS_MODELLING.search(step.text) else self._not_set
            self._not_drawn = self._not_drawn or (cause if step.drew else None)


def _reads_any(code: str, name: str, parts: Collection[str]) -> bool:
    """Code is clear of them if it names none, and takes other parts by `$` or by a formula."""
    if not parts or any(
        re.search(rf"(?<![\w.]){re.escape(part)}(?![\w.])", code) for part in parts
    ):
        return bool(parts)
    by_formula = "~" in code and not re.search(r"~.*(?<![\w.])\.(?![\w.])", code)
    is_whole = name not in code or re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.$])", code)
    return bool(is_whole) and not by_formula
