"""What the search asks of a policy, and the ways to a version that both policies share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from itertools import chain

from rbridge.environments.resolving.selection import Needs, Selection
from rbridge.environments.sources import Source
from rbridge.environments.versions import nearest_first, numbers
from rbridge.environments.wishes import Wanted
from rbridge.errors import RPackageError

_MOST_FAILED_BUILDS = 3


class Policy(ABC):
    def __init__(self, taken: Selection) -> None:
        self.taken, self.catalogue = taken, taken.catalogue
        self.repositories = taken.catalogue.repositories
        # What was wanted, where that has no version number that we know.
        self.stand_ins: dict[str, str] = {}

    @abstractmethod
    def other_r(self, near: Sequence[str], refusal: RPackageError) -> str:
        """The R to take, of those `near` one that conda-forge lacks."""

    @abstractmethod
    def without_origin(self, wanted: Wanted, error: RPackageError) -> bool:
        """Its own source cannot be read. Returns whether a package of that name may stand in."""

    @abstractmethod
    def dates(self, name: str, day: date) -> tuple[str, dict[str, date]]:
        """Its name in its repository, and when each version came out."""

    @abstractmethod
    def without_date(self, key: str, name: str, day: date, near: Sequence[str]) -> str | None:
        """The version to take where CRAN had none on that day."""

    @abstractmethod
    def without_version(self, key: str, wanted: Wanted, why: str) -> None:
        """It has neither a binary that fits nor a source."""

    @abstractmethod
    def without_rebuilding(self, headers: Sequence[Source], why: str) -> None:
        """A binary was compiled against other versions of `headers`, and has no source."""

    @abstractmethod
    def with_other_source(self, wanted: Wanted, source: Source) -> None:
        """Its own source holds another version than the stated one."""

    def with_circle(self, keys: Sequence[str], needs: Needs) -> None:
        """In the versions that are taken, these need one another."""
        raise RPackageError(
            f"{self.describe_circle(keys, needs)} Ask for versions of the same time, or pass "
            "as_of or nearest=True."
        )

    def describe_circle(self, keys: Sequence[str], needs: Needs) -> str:
        names = (f"{needs[k].name if k in needs else k[2:]} {self.taken.version(k)}" for k in keys)
        return f"{' and '.join(names)} need one another."

    def start(self, find_r: Callable[[], object]) -> None:  # noqa: B027
        """Before the first question about packages. `find_r` settles R alone."""

    def pin(self, key: str, wanted: Wanted) -> str | None:
        """The version to try, or None for any."""
        return wanted.version

    def is_fit(self, key: str, version: str, least: str) -> bool:
        return True

    def struck(self, key: str) -> Sequence[str]:
        """The versions that will not do."""
        return ()

    def n_changes(self) -> tuple[int, ...]:
        """How often it has changed its mind. A question to the solver is new if this has moved."""
        return ()

    def look_ahead(self, keys: Iterable[str]) -> None:  # noqa: B027
        """These are about to be needed."""

    def revise(self, needs: Needs) -> bool:
        """Change versions before the solver is asked. True if any changed."""
        return False

    def break_circle(self, needs: Needs) -> bool:
        """The solver has had this question before. True if the next will be another."""
        return False

    def specs(self, needs: Needs) -> dict[str, str]:
        """What to ask the solver for, the most important first, each with its key."""
        return {self.spec(key, one, self.pin(key, one)): key for key, one in needs.items()}

    def rejected(self, specs: Sequence[str], needs: Needs) -> list[str]:
        """The keys that must do without a binary, since the solver dropped these specs."""
        asked = self.specs(needs)
        return [asked[spec] for spec in specs if spec in asked]

    def spec(self, key: str, wanted: Wanted, version: str | None) -> str:
        bounds = [f">={wanted.least}"] * (wanted.least != "0")
        bounds += [f"!={one}" for one in self.struck(key)]
        text = f"=={version}" if version else ",".join(bounds)
        return f"{key} {text.replace('-', '_')}".strip()

    def do_without_binary(self, key: str, wanted: Wanted) -> None:
        if why := self.take_source(key, wanted, self.pin(key, wanted)):
            self.catalogue.missed.add(wanted.name)
            lack = f"conda-forge has no build of it that fits R {self.taken.r}."
            self.without_version(key, wanted, f"{lack} {why}")

    def take_source(self, key: str, wanted: Wanted, version: str | None) -> str:
        """Take that version's source, or the newest that will do. Or else say why not."""
        why = f"{self.repositories.label(wanted.name)} does not have it."
        try:
            name = self.repositories.spelling(wanted.name) or wanted.name
            for one in self._candidates(name, version, wanted.least):
                is_fit = self.is_fit(key, one, wanted.least)
                source = self.catalogue.source(name, one) if is_fit else None
                if source and not (why := self.fault(key, source)):
                    self.taken.sources[key] = source
                    return ""
        except RPackageError as error:
            return str(error)
        return why

    def fault(self, key: str, source: Source) -> str:
        """Why this source cannot be built."""
        failed = self.catalogue.failed.get(key, {})
        if numbers(source.least_r) > numbers(self.taken.r):
            return f"Its source needs R {source.least_r}."
        is_hopeless = len(failed) >= _MOST_FAILED_BUILDS
        return next(iter(failed.values())) if is_hopeless else failed.get(source.sha256, "")

    def usable_near(self, key: str, wanted: Wanted, binaries: Sequence[str]) -> list[str]:
        """The nearest versions that this R can have. After a failed build, a binary is safer."""
        name, listed, target = wanted.name, [], wanted.version or "0"
        if not (binaries and (key in self.catalogue.failed or self.struck(key))):
            with suppress(RPackageError):
                name = self.repositories.spelling(name) or name
                listed = [
                    v for v in self.repositories.versions(name) if self.is_fit(key, v, wanted.least)
                ]
        built = {numbers(one) for one in binaries}
        left = {numbers(one): one for one in [*binaries, *listed]}

        def is_usable(one: str) -> bool:
            with suppress(RPackageError):
                source = None if numbers(one) in built else self.catalogue.source(name, one)
                return numbers(one) in built or not (source is None or self.fault(key, source))
            return False

        def near() -> list[str]:
            same = [left[numbers(target)]] if numbers(target) in left else []
            return same + nearest_first(target, left.values())

        while unusable := [one for one in near() if not is_usable(one)]:
            for one in unusable:
                del left[numbers(one)]
        return near()

    def _candidates(self, name: str, version: str | None, least: str) -> Iterable[str]:
        listed = self.repositories.versions(name)
        if version is None:
            return (one for one in listed if numbers(one) >= numbers(least))
        # A mirror may have an archived version without listing it, or spell it otherwise.
        return chain([version], (one for one in listed if numbers(one) == numbers(version)))


def refusal(wanted: str, why: str, near: Sequence[str] = ()) -> RPackageError:
    advice = f" The nearest: {' and '.join(near)}. Ask for one of those, or pass nearest=True."
    return RPackageError(f"{wanted} cannot be had. {why}{advice * bool(near)}")
