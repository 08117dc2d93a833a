"""A version that will not do is struck off, and the next nearest is tried."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date

from rbridge.environments.resolving.policy import Policy, refusal
from rbridge.environments.resolving.selection import Needs, Selection
from rbridge.environments.solution import conda_name
from rbridge.environments.sources import Source
from rbridge.environments.versions import numbers
from rbridge.environments.wishes import Wanted
from rbridge.errors import RPackageError


class Nearest(Policy):
    """With `left_out`, a package that has no usable version is noted there, and is no error."""

    def __init__(self, taken: Selection, left_out: dict[str, str] | None = None) -> None:
        super().__init__(taken)
        self._left_out = left_out
        # The version that takes the wanted one's place, or None for any.
        self._instead: dict[str, str | None] = {}
        # These have only binaries, so the versions of others give way to them.
        self._first: set[str] = set()
        # Versions whose binary conflicts with others, and those that will not do in any form.
        self._passed = defaultdict[str, set[tuple[int, ...]]](set)
        self._unfit = defaultdict[str, dict[str, str]](dict)
        # Why a package's first source was given up.
        self._lost: dict[str, str] = {}

    def other_r(self, near: Sequence[str], refusal: RPackageError) -> str:
        if not near:
            raise refusal
        return near[0]

    def without_origin(self, wanted: Wanted, error: RPackageError) -> bool:
        if wanted.name:
            self.stand_ins[conda_name(wanted.name)] = _from_origin(wanted)
            self._lost[conda_name(wanted.name)] = str(error)
        elif self._left_out is None or wanted.origin is None:
            raise error
        else:
            self._left_out[wanted.origin.label] = str(error)
        return bool(wanted.name)

    def dates(self, name: str, day: date) -> tuple[str, dict[str, date]]:
        with suppress(RPackageError):
            name = self.repositories.spelling(name) or name
            return name, self.repositories.dates(name, day)
        return name, {}

    def without_date(self, key: str, name: str, day: date, near: Sequence[str]) -> str | None:
        self.catalogue.missed.add(name)
        self.stand_ins.setdefault(key, f"as of {day}")
        return near[0] if near else None

    def without_version(self, key: str, wanted: Wanted, why: str) -> None:
        if (pinned := self.pin(key, wanted)) and key in self._first:
            self._passed[key].add(numbers(pinned))
        binaries = self._binaries(key, wanted.least)
        near = self.usable_near(key, wanted, binaries) if wanted.version else []
        if near or (binaries and key not in self._first):
            self._instead[key] = near[0] if near else None
            self._first |= {key} if binaries else set()
        elif pinned and self._passed[key]:
            # Each was tried beside versions that may have moved since.
            self._instead[key], self._passed[key] = None, set()
        else:
            self._give_up(key, wanted, why)

    def without_rebuilding(self, headers: Sequence[Source], why: str) -> None:
        for source in headers:
            self._strike(conda_name(source.name), why)

    def with_other_source(self, wanted: Wanted, source: Source) -> None:
        """It is listed as a substitute."""

    def with_circle(self, keys: Sequence[str], needs: Needs) -> None:
        """One whose version nobody named gives way first."""
        asked = self.taken.asked
        free = min(keys, key=lambda key: key in asked and asked[key].version is not None)
        self._strike(free, self.describe_circle(keys, needs))

    def start(self, find_r: Callable[[], object]) -> None:
        find_r()
        # A plain environment takes no hint from this machine, so that it is the same on all.
        if self._left_out is not None:
            self._unfit.update(self.catalogue.unloadable(self.taken.r))

    def pin(self, key: str, wanted: Wanted) -> str | None:
        return self._instead.get(key, wanted.version)

    def is_fit(self, key: str, version: str, least: str) -> bool:
        own = numbers(version)
        return own >= numbers(least) and own not in map(numbers, self._unfit[key])

    def struck(self, key: str) -> Sequence[str]:
        return list(self._unfit[key])

    def n_changes(self) -> tuple[int, ...]:
        passed, unfit = (sum(map(len, one.values())) for one in (self._passed, self._unfit))
        return len(self._first), passed + unfit

    def look_ahead(self, keys: Iterable[str]) -> None:
        self.catalogue.look_up(keys)

    def revise(self, needs: Needs) -> bool:
        return self._step_back(needs) or self._move_the_hopeless(needs)

    def break_circle(self, needs: Needs) -> bool:
        """The solver goes round in a circle if meeting a binary's needs displaces that binary."""
        for key, wanted in needs.items():
            if numbers(self.taken.version(key)) < numbers(wanted.least):
                self._give_up(key, wanted, "It conflicts with other packages.")
                return True
        return False

    def specs(self, needs: Needs) -> dict[str, str]:
        return self._specs_of_first(needs) | self._pinned_specs(needs)

    def rejected(self, specs: Sequence[str], needs: Needs) -> list[str]:
        first, pinned = self._specs_of_first(needs), self._pinned_specs(needs)
        for key in (first[spec] for spec in specs if spec in first):
            self._passed[key].update(map(numbers, self._binaries(key, needs[key].least)))
        return [pinned[spec] for spec in specs if spec in pinned]

    def _specs_of_first(self, needs: Needs) -> dict[str, str]:
        return {self.spec(key, one, None): key for key, one in needs.items() if key in self._first}

    def _pinned_specs(self, needs: Needs) -> dict[str, str]:
        """A version that was asked for goes before a substitute."""
        keys = sorted(needs, key=lambda key: key in self._instead or key in self.stand_ins)
        return super().specs({key: needs[key] for key in keys})

    def _step_back(self, needs: Needs) -> bool:
        """An earlier substitute is better than a later one that would push other versions up."""
        for key, wanted in needs.items():
            target, requires = numbers(wanted.version or "0"), self.taken.requires(key)
            if self._instead.get(key) and numbers(self.taken.version(key)) > target:
                earlier = [v for v in self._binaries(key, wanted.least) if numbers(v) < target]
                pushes = (
                    numbers(one.version) < numbers(requires.get(one.name, "0"))
                    for one in self.taken.asked.values()
                    if one.version
                )
                if earlier and any(pushes):
                    self._instead[key] = earlier[-1]
                    self._forget(key)
                    return True
        return False

    def _move_the_hopeless(self, needs: Needs) -> bool:
        """Deal with versions that the solver need not be asked about. True if there were any."""
        moved = False
        for key, wanted in needs.items():
            if source := self.taken.sources.get(key):
                if why := self.fault(key, source):
                    self._lost.setdefault(key, why)
                if why or not self.is_fit(key, source.version, wanted.least):
                    self._forget(key)
                    moved = True
                continue
            there, version = self._binaries(key, wanted.least), self.pin(key, wanted)
            if not there or (version and numbers(version) not in map(numbers, there)):
                self.do_without_binary(key, wanted)
                moved = True
        return moved

    def _give_up(self, key: str, wanted: Wanted, why: str) -> None:
        """Other versions of its dependants may ask for less, so those go first."""
        taken = self.taken
        faults = [*self._unfit[key].values(), *self.catalogue.failed.get(key, {}).values()]
        why = faults[0] if faults else f"{self._lost.get(key, '')} {why}".strip()
        name = wanted.name + f" {wanted.least} or later" * (wanted.least != "0")
        users = [one for one in taken.used() if key in taken.depends(one)]
        strictest = [one for one in users if taken.requires(one).get(wanted.name) == wanted.least]
        for user in strictest or users:
            self._strike(user, f"It needs {name}, which cannot be had. {why}")
        if users or key not in taken.asked:
            return
        if self._left_out is None:
            raise refusal(str(wanted), why)
        self._left_out[taken.asked.pop(key).name] = f"{wanted.name} cannot be had. {why}"

    def _strike(self, key: str, why: str) -> None:
        """The version that is in use will not do."""
        self._unfit[key][self.taken.version(key)] = why
        self._forget(key)

    def _forget(self, key: str) -> None:
        asked, source = self.taken.asked.get(key), self.taken.sources.get(key)
        if asked and asked.origin and source and source.kind == asked.origin.kind:
            self.stand_ins[key] = _from_origin(asked)
        self.taken.drop(key)

    def _binaries(self, key: str, least: str) -> list[str]:
        """The versions with a binary that has not been struck off."""
        left = (one for one in self.taken.builds(key) if numbers(one) not in self._passed[key])
        return [one for one in left if self.is_fit(key, one, least)]


def _from_origin(wanted: Wanted) -> str:
    kind, revision = (wanted.origin.kind, wanted.origin.revision) if wanted.origin else ("", "")
    return f"{wanted.version or 'the one'} from {kind} {revision[:10]}".strip()
