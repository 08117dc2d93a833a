"""Run a paper's scripts, and run a part again where that part shows that it must be."""

import itertools
import posixpath
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rbridge.confinement.limits import Confinement
from rbridge.environments.conda import brief
from rbridge.environments.discovery import Runtime, find_runtime
from rbridge.environments.home import say
from rbridge.environments.options import options
from rbridge.environments.sources import described_versions
from rbridge.reproducing.comparing.files import PICTURES, kind_of
from rbridge.reproducing.copying import PaperCopy
from rbridge.reproducing.folder import NOT_THE_PAPERS, path_parts
from rbridge.reproducing.journal import FAILED, Marks, Step
from rbridge.reproducing.ordering import Entry
from rbridge.reproducing.planning import Plan, with_packages
from rbridge.reproducing.saved import caches_in, outputs_to_hold
from rbridge.reproducing.sessions import PROFILE, ScriptRunner, Sitting
from rbridge.reproducing.versions import INSTALLERS

_MOST_RESTARTS_FOR_PACKAGES = 3


@dataclass(frozen=True)
class Terms:
    """How the code may run. Without a `confinement`, it has the user's rights."""

    confinement: Confinement | None
    timeout: float | None
    reruns: int


class Run:
    """`sittings` are those that count, and `copy` has the files that they left."""

    def __init__(self, plan: Plan, terms: Terms, scratch: Path) -> None:
        self.plan, self.terms, self.scratch = plan, terms, scratch
        self.sittings: list[Sitting] = []
        self.unreached: list[Step] = []
        self.was_interrupted = False
        self._numbers = itertools.count(1)
        self._held, self._needed = outputs_to_hold(plan), set[str]()
        self._caches, self._n_restarts = caches_in(plan), 0
        # Packages that were asked for, and that the running R could not take.
        self._unsupplied: list[str] = []
        self._late_library = scratch / "late"
        self._late_library.mkdir(parents=True)
        self.copy = self._new_copy({})

    @property
    def steps(self) -> list[Step]:
        return [step for sitting in self.sittings for step in sitting.steps] + self.unreached

    @property
    def runtime(self) -> Runtime:
        return self.plan.environment.runtime() if self.plan.environment else find_runtime()

    def run(self) -> None:
        groups = itertools.groupby(self.plan.entries, lambda entry: entry.session)
        waiting = [list(group) for _, group in groups]
        try:
            while waiting and not self.was_interrupted:
                entries, plan = waiting.pop(0), self.plan
                sitting = self._sit(entries, self.copy, len(self.sittings) + 1)
                self.sittings.append(sitting)
                self.was_interrupted = sitting.was_interrupted
                # What a crash or a timeout leaves goes on in a new R.
                waiting[:0] = filter(None, [entries[len(sitting.entries) :]])
                if not self.was_interrupted and (why := self._why_again(sitting, plan)):
                    waiting[:0] = self._undo(why)
        except KeyboardInterrupt:
            self.was_interrupted = True
        cause = Marks(next((step for step in self.steps[::-1] if step.is_fatal), None))
        self.unreached = [Step(e.script, 0, "", 0, marks=cause) for one in waiting for e in one]

    def again(
        self, sittings: Sequence[Sitting], *, moves_clock: bool = False
    ) -> Iterator[PaperCopy]:
        """Runs them in one new copy after another, and yields each."""
        others = (name for one in self.sittings if one not in sittings for name in one.changed)
        changed = {name for sitting in sittings for name in sitting.changed}
        made = self.copy.made(set(others) - changed)
        while True:
            copy = self._new_copy(made)
            for sitting in sittings:
                with options(progress=False):
                    done = self._sit(sitting.entries, copy, 0, moves_clock=moves_clock)
                if done.was_interrupted:
                    raise KeyboardInterrupt
            yield copy
            shutil.rmtree(copy.root.parents[1], ignore_errors=True)

    def _new_copy(self, made: dict[str, Path | None]) -> PaperCopy:
        place = self.scratch / f"place{next(self._numbers)}"
        files = [name for name in self.plan.files if name not in self._caches]
        return PaperCopy(self.plan.folder, files, place, self._held, made)

    def _sit(
        self, entries: Sequence[Entry], copy: PaperCopy, number: int, moves_clock: bool = False
    ) -> Sitting:
        """A rerun has the number 0."""
        sitting = Sitting(
            number, copy.root.parents[1] / f"r{next(self._numbers)}", self.scratch.parents[1]
        )
        plan, limits = self.plan, self.terms.confinement
        readable, writable = [self._late_library], [copy.root, copy.held_folder, sitting.folder]
        runtime = self.runtime.confined(limits and limits.widened(readable, writable))
        places: dict[str, Any] = {
            "root": copy.root,
            "original": plan.folder,
            "held": copy.held_folder,
            "needed": sorted(self._needed),
            "spare": plan.spare if number else [],
            "laid_at": copy.laid_at,
            "late_library": self._late_library,
            "users_home": Path.home().resolve(),
            "allowed": list(map(str, limits.readable if limits else ())),
            "reach": runtime.confinement and runtime.confinement.all_readable(),
        }
        setting = {
            "places": places,
            "names": sorted({name for script in plan.reached for name in script.names}),
            "defined": sorted({name for script in plan.reached for name in script.defines}),
            "installers": sorted(INSTALLERS),
            "is_rerun": not number,
            "moves_clock": moves_clock,
        }
        has_profile = any(script.path == PROFILE for script in plan.reached)
        runner = ScriptRunner(sitting, runtime, self._supply)
        runner.run(setting, entries, has_profile, self.terms.timeout)
        sitting.changed = copy.changes()
        return sitting

    def _supply(self, said: list[str], question: str) -> None:
        """Gives a waiting R the packages that it asks for, if they move none that it has."""
        before, has = self.plan, described_versions(self.runtime.r_home.parents[1])
        self.plan = with_packages(before, said)
        prefix = self.runtime.r_home.parents[1]
        versions = described_versions(prefix) if self.plan is not before else {}
        fits = bool(has) and all(has.get(name, one) == one for name, one in versions.items())
        if versions and not fits:
            self._unsupplied += self.plan.asked_for[len(before.asked_for) :]
        for name in versions.keys() - has.keys() if fits else ():
            source = next(prefix.glob(f"lib/R/*library/{name}"))
            shutil.copytree(source, self._late_library / name, symlinks=True, dirs_exist_ok=True)
        (answer := self._late_library / "answer").write_text("added" * (fits and bool(versions)))
        answer.rename(self._late_library / question)

    def _why_again(self, sitting: Sitting, started_with: Plan) -> str:
        failed = [step for step in sitting.steps if step.status == FAILED]
        if self._n_restarts < _MOST_RESTARTS_FOR_PACKAGES:
            said = [text for step in failed for text in (step.error, *step.warnings, step.output)]
            self.plan = with_packages(self.plan, said)
            added = self.plan.asked_for[len(started_with.asked_for) :]
            said, self._unsupplied = said + self._unsupplied, []
            if added := tuple(name for name in added if any(name in text for text in said)):
                self._n_restarts += 1
                return f"with {', '.join(added)}, which it asked for as it ran"
        written = set(self.copy.written())
        self._held |= written.intersection(sitting.hidden)
        if unmade := [name for name in sitting.hidden if name not in written]:
            # The later ones may have gone unmade only for want of the first.
            place = posixpath.dirname(unmade[0]), kind_of(unmade[0])
            like = {name for name in unmade if (posixpath.dirname(name), kind_of(name)) == place}
            self._needed |= like
            return f"with the authors' {brief(sorted(like))}, which it does not make itself"
        if doubtful := self._not_made_afresh(sitting):
            self._held |= doubtful
            return f"without the authors' {brief(sorted(doubtful))}, to see that it is made anew"
        if failed and (missed := self._missed(sitting)):
            self._held -= missed
            self._caches -= missed
            self._needed |= missed
            return f"with the authors' {brief(sorted(missed))}, which it may need"
        return ""

    def _not_made_afresh(self, sitting: Sitting) -> set[str]:
        """The authors' files that changed, and that may still hold some of what they held."""
        first: dict[str, str] = {}
        for step in self.steps:
            for path, modes in (step.files or {}).items():
                first.setdefault(path, modes.split()[0])
        return {
            name
            for name in sitting.changed.intersection(self.plan.files, self.copy.written())
            if name not in self._held | self._needed | self._caches
            and kind_of(name) not in PICTURES
            and not NOT_THE_PAPERS.search(name)
            and first.get(name) not in ("read", "write")
        }

    def _missed(self, sitting: Sitting) -> set[str]:
        """Held-out files that the scripts name as input, and that are still not there."""
        ran = {step.script for step in sitting.steps}
        scripts = (script for script in self.plan.reached if script.path in ran)
        named = {path_parts(text)[-1:] for script in scripts for text in script.mentions}
        absent = (
            name for name in self._held | self._caches if not (self.copy.root / name).exists()
        )
        return {name for name in absent if path_parts(name)[-1:] in named}

    def _undo(self, why: str) -> list[list[Entry]]:
        """Takes back the last sitting, and the earlier ones whose files it changed."""
        undone = [self.sittings.pop()]
        while any(one.changed & other.changed for one in self.sittings for other in undone):
            undone.insert(0, self.sittings.pop())
        say(f"running {brief([e.script for one in undone for e in one.entries])} again, {why}")
        earlier = self.copy
        self.copy = self._new_copy(earlier.made({n for s in self.sittings for n in s.changed}))
        for folder in (earlier.root, *self._late_library.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)
        return [sitting.entries for sitting in undone]
