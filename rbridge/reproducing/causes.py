"""Which failure each later one follows from, and what each result rests on."""

import re
from collections.abc import Collection, Iterable, Sequence

from rbridge.base.graphs import reachable
from rbridge.reproducing.constants import Constants, is_only_an_operand
from rbridge.reproducing.folder import path_parts
from rbridge.reproducing.journal import FAILED, NO_MARKS, NOT_RUN, Marks, Step, Trait
from rbridge.reproducing.passed_on import typed_estimates
from rbridge.reproducing.planning import packages_asked_for
from rbridge.reproducing.sessions import PROFILE

_NOT_FOUND = re.compile(
    r"""could not find function "([^"]+)"|object ['`]([^'`]+)['`] (?:.* )?not found"""
    r"|could not load dependency (\S+) of target"
)
# These make names that their code does not show.
ATTACHING = {
    "library",
    "require",
    "p_load",
    "p_load_gh",
    "shelf",
    "groundhog.library",
    ".instead_of",
}
_LOADS = {"source", "load", "loadd", "tar_load", "attach", "data", "list2env"}
_SETS_MODELLING = re.compile(r"\boptions\(.*\b(contrasts|na\.action)\b|\bRNGkind\(", re.DOTALL)
WRITES = re.compile(r"\b(f?write|save|export|ggsave|sink)|\b(file|out) *=")
_PARALLEL = {"mclapply", "mcmapply", "parLapply", "parSapply", "%dopar%"}
_DRAWS = re.compile(r"sample|r(norm|unif|binom|pois|exp|gamma|beta|t)|mvrnorm")
_CLOCK = {
    *("Sys.time", "Sys.Date", "date", "proc.time", "system.time", "timestamp"),
    *("now", "today", "tic", "toc"),
}
_MACHINE = {
    *("sessionInfo", "session_info", "R.version.string", "R.version", "version", "R.Version"),
    *("getRversion", "packageVersion", "packageDescription", "citation", "write_bib", "Sys.info"),
    *("Sys.getlocale", "getwd", "gc", "detectCores", "installed.packages", "cite_packages"),
}
_AXES = {"prcomp", "princomp", "svd", "eigen", "cmdscale", "factanal", "PCA", "principal", "rda"}
_ORDERING = {"median", "quantile", "min", "max", "range", "fivenum", "summary"}
_SUMMING = {
    *("mean", "weighted.mean", "colMeans", "sd", "var", "sum", "colSums", "cor", "table", "xtabs"),
    *("count", "tally", "summarise", "summarize", "summaryBy", "summarySE"),
    *("describe", "describeBy", "nrow", "length", "n_distinct"),
    *("aggregate", "tapply", "t.test", "wilcox.test", "kruskal.test", "chisq.test", "cor.test"),
    *_ORDERING,
}
_OF_THIS_COPY = {
    "getwd",
    "normalizePath",
    "Sys.info",
    "file.mtime",
    "file.info",
    "R.version.string",
}
_TELLING = _CLOCK | _MACHINE | _AXES | _PARALLEL | _SUMMING | _OF_THIS_COPY | {"jags.model"}


class Tracer:
    """Fills in what each step rests on, by following variables and files.

    `code` is all of the paper's, and `given` has the names of its files.
    """

    def __init__(self, steps: Sequence[Step], code: str, given: Collection[str]) -> None:
        self._code, self._given = code, given
        # Each file that is read has a bit in `Marks.files`, and another once the run has made it.
        self.files: dict[tuple[str, bool], int] = {}
        # Each has a bit in `Marks.typed`.
        self.typed: list[tuple[Step, list[float]]] = []
        self.constants = Constants()
        # Files that went where they cannot be followed, as an archive does that is unpacked.
        self._loose = 0
        self._written: dict[str, Marks] = {}
        # By name alone, the files that a failed statement would have written.
        self._unwritten: dict[tuple[str, ...], Step] = {}
        # By what was missing, the first statement that missed it.
        self._missing: dict[str, Step] = {}
        self.borrowings: list[tuple[Step, str]] = []
        self._session = _Variables(0)
        for step in steps:
            if step.status != NOT_RUN:
                self._trace(step)

    def authors_files(self, marks: Marks) -> list[str]:
        if not marks.files:
            return []
        return [
            name for (name, is_made), bit in self.files.items() if marks.files & bit and not is_made
        ]

    def _trace(self, step: Step) -> None:
        if step.session != self._session.number:
            self._session = _Variables(step.session, self._session)
        session = self._session
        names = session.names_behind(step)
        marks = session.marks_of(step, names, self.borrowings)
        if step.paths("read") or step.fits:
            # A path only leads to the data.
            marks = marks._replace(traits=marks.traits & ~Trait.MACHINE.value)
        for path in step.paths("read", "open"):
            marks |= self._marks_of_file(path, step)
        if step.files or step.uses_temporary_files:
            marks = self._with_loose_files(step, marks)
        if typed := typed_estimates(step.text):
            marks |= Marks(typed=1 << len(self.typed))
            self.typed.append((step, typed))
        traits = Trait.UNSEEDED_DRAWS.value * (step.drew and not step.is_seeded)
        traits |= Trait.DRAWS.value * step.drew
        traits |= Trait.FITTED_MODEL.value * (step.fits and step.status != FAILED)
        session.seeder = step if "set.seed" in names else session.seeder
        seeder = session.seeder if step.drew and step.is_seeded else None
        if seeder and seeder.entry not in (step.entry, PROFILE):
            traits |= Trait.LENT_SEED.value
            self.borrowings.append((step, f"the seed, which {seeder.place} set"))
        if not _TELLING.isdisjoint(names):
            traits |= self._traits_named(names)
        marks |= Marks(None, traits, 0, 1 << step.session)
        marks |= Marks(constants=self.constants.note(step, marks, names))
        step.describes_run = session.describes_run(step, names, marks)
        if step.has_failed_itself:
            marks = marks._replace(cause=self._cause_of_failure(step, marks))
        elif step.warnings and (absent := packages_asked_for(step.warnings)):
            # require() only warns.
            session.absent = absent[0]
        step.marks = marks | Marks(None, Trait.SAVED_MODEL.value) if step.loaded else marks
        marks = marks | Marks(step) if step.has_failed_itself else marks
        session.note(step, marks, names)
        for path in step.paths("write", "change", "open"):
            earlier = NO_MARKS if "write" in (step.files or {})[path] else self._written.get(path)
            if earlier is not None or path not in step.paths("open"):
                self._written[path] = step.marks | marks | (earlier or NO_MARKS)
        if marks.cause and WRITES.search(step.text):
            self._unwritten |= {path_parts(text)[-1:]: marks.cause for text in step.texts}

    def _with_loose_files(self, step: Step, marks: Marks) -> Marks:
        read = step.paths("read")
        is_unknown = any(path not in self._given and path not in self._written for path in read)
        if step.uses_temporary_files or is_unknown:
            marks |= Marks(files=self._loose)
        only_reads = (
            read and len(read) == len(step.files or ()) and not (step.defines or step.output)
        )
        if step.uses_temporary_files or only_reads:
            self._loose |= marks.files
        return marks

    def _marks_of_file(self, path: str, step: Step) -> Marks:
        modes = (step.files or {})[path].split()
        is_made = path in self._written or modes[0] == "write"
        if not is_made and "read" not in modes:
            return NO_MARKS
        bit = self.files.setdefault((path, is_made), 1 << len(self.files))
        cause = (
            None if is_made or not self._unwritten else self._unwritten.get(path_parts(path)[-1:])
        )
        return self._written.get(path, NO_MARKS) | Marks(cause, 0, bit)

    def _traits_named(self, names: set[str]) -> int:
        has = {
            Trait.CLOCK: names & _CLOCK,
            Trait.AXES: names & _AXES,
            Trait.ORDER_STATISTICS: names & _ORDERING,
            Trait.SUMMARY: names & _SUMMING,
            Trait.MACHINE: names & _OF_THIS_COPY,
            Trait.UNSEEDED_DRAWS: _draws_elsewhere(names, self._code),
        }
        return sum(trait.value for trait, holds in has.items() if holds)

    def _cause_of_failure(self, step: Step, marks: Marks) -> Step | None:
        """All that fail for want of one package, or of one name, have one first cause."""
        session, lacked = self._session, packages_asked_for([step.error, *step.warnings])
        if not lacked and (cause := session.cause_of(step.error) or marks.cause):
            return cause
        if not lacked and (found := _NOT_FOUND.search(step.error)):
            if found[1] and session.absent:
                step.error += f"\nThe package {session.absent} could not be attached."
            lacked = [session.absent if found[1] and session.absent else found[0]]
        first = self._missing.setdefault(lacked[0], step) if lacked else step
        return None if first is step else first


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
        self.absent = ""
        self.seeder: Step | None = None
        self._marks: dict[str, Marks] = {}
        self._setters: dict[str, Step] = {}
        self._last_failure: Step | None = None
        self._not_attached: Step | None = None
        self._not_set: Step | None = None
        # A failure that would have drawn random numbers moves all later ones.
        self._not_drawn: Step | None = None
        self._ended_by: Step | None = None
        self._not_loaded = earlier._ended_by if earlier else None

    def _names_in_function(self, name: str) -> Iterable[str]:
        step = self._setters.get(name)
        return (*step.uses, *step.calls, *step.qualified) if step and step.is_function else ()

    def names_behind(self, step: Step) -> set[str]:
        """A function reads its variables when it is called, and not when it is defined."""
        if step.is_function:
            return set()
        if "save.image" in step.calls:
            return set(self._marks)
        return reachable((*step.uses, *step.calls), self._names_in_function).union(step.qualified)

    def marks_of(self, step: Step, names: set[str], borrowings: list[tuple[Step, str]]) -> Marks:
        if "set.seed" in step.calls:
            self._not_drawn = None
        marks = Marks((self._not_drawn if step.drew else None) or self._not_set)
        known = sorted(name for name in names if name in self._marks)
        has_data = bool(step.files) or any(self._marks[name].files for name in known)
        in_functions = {inner for name in known for inner in self._names_in_function(name)}
        for name in known:
            own = self._marks[name]
            is_setting = own.constants and not own.files and name not in in_functions
            if has_data and is_setting and is_only_an_operand(name, step.text):
                own = own._replace(constants=0)
            marks |= own
            setter = self._setters[name]
            if setter.entry not in (step.entry, PROFILE) and not setter.is_function:
                borrowings.append((step, f"{name}, which {setter.place} set"))
                marks |= Marks(borrowed=borrowings[-1][1])
        return marks

    def describes_run(self, step: Step, names: set[str], marks: Marks) -> bool:
        """Whether nothing went into it but the clock and the machine."""
        setters = [self._setters[name] for name in step.uses if name in self._setters]
        if (_CLOCK | _MACHINE).isdisjoint(names) and not any(one.describes_run for one in setters):
            return False
        others = [n for n in step.uses if n not in self._setters and n not in _MACHINE]
        has_figures = re.search(r"(?<![\w.])\d", re.sub(r"\"[^\"]*\"|'[^']*'", "", step.text))
        without_clock = marks._replace(traits=marks.traits & ~Trait.CLOCK.value)
        is_alone = without_clock.are_bare and not (step.drew or others)
        is_told = not (_CLOCK | _MACHINE).isdisjoint((*step.uses, *step.calls, *step.qualified))
        return (
            is_alone
            and all(one.describes_run for one in setters)
            and (is_told or bool(setters))
            and not any(name in self._setters for name in step.calls)
            and not has_figures
        )

    def cause_of(self, error: str) -> Step | None:
        if "plot.new has not been called" in error:
            return self._last_failure
        if not (found := _NOT_FOUND.search(error)):
            return None
        unseen = [self._not_attached, self._not_loaded][:: 1 if found[1] else -1]
        return (
            self._marks.get(found[found.lastindex or 0], NO_MARKS).cause or unseen[0] or unseen[1]
        )

    def note(self, step: Step, marks: Marks, names: set[str]) -> None:
        # A function may set variables outside itself, with <<-.
        called = (self._setters[name] for name in names if name in self._setters)
        outer = [
            n for one in called if one.is_function for n in one.defines if n not in one.replaces
        ]
        for name in (*(step.replaces if step.is_function else step.defines), *outer):
            own = step.marks | marks if name in step.loaded else marks
            # A statement that fails leaves the variable as it was.
            is_new = name in step.replaces and step.status != FAILED
            self._marks[name] = own if is_new else own | self._marks.get(name, own)
            self._setters[name] = step
        if step.is_fatal:
            self._ended_by = step
        elif step.has_failed_itself:
            self._last_failure = cause = marks.cause
            calls = {*step.calls, *step.qualified, *step.uses}
            self._not_attached = cause if calls & ATTACHING else self._not_attached
            self._not_loaded = cause if calls & _LOADS else self._not_loaded
            self._not_set = cause if _SETS_MODELLING.search(step.text) else self._not_set
            self._not_drawn = self._not_drawn or (cause if step.drew else None)
