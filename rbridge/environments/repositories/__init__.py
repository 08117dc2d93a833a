"""CRAN and Bioconductor as one: each name belongs to one of them."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from rbridge.environments.network import UnreachableError
from rbridge.environments.repositories.bioconductor import Bioconductor
from rbridge.environments.repositories.cran import Cran
from rbridge.environments.repositories.mirror import Mirror
from rbridge.environments.solution import BIOCONDUCTOR, CRAN, RPackage, split_repository
from rbridge.environments.versions import numbers
from rbridge.environments.wishes import Wish


class Repositories:
    """`r` and `day` choose Bioconductor's release. `stated` has what a lock says of it."""

    def __init__(self, r: str) -> None:
        self.r = r
        self.day: date | None = None
        self.stated: dict[str, str] = {}
        self._days: dict[str, list[str]] = {}
        self._others: dict[str, Mirror] = {}
        self.cran, self._bioconductor = Cran(), Bioconductor()

    def aim(self, r: str, wish: Wish) -> None:
        listed = (*wish.packages, *wish.pins)
        self.r, self.day = r, wish.as_of
        self.stated = {one.name: one.repository for one in listed if one.is_bioconductors}
        for one in (one for one in listed if one.repository and not one.is_bioconductors):
            kind, days = split_repository(one.repository)
            if kind == CRAN:
                self._days[one.name] = days
            else:
                label = f"The lock's repository of {one.name}"
                self._others.setdefault(one.name, Mirror(one.repository, label))

    @property
    def has_failed(self) -> bool:
        mirrors = [self.cran.mirror, self._bioconductor.mirror, *self._others.values()]
        return any(mirror.has_failed for mirror in mirrors)

    def label(self, name: str) -> str:
        return self._bioconductor.label if self._is_bioconductors(name) else self.cran.label

    def spelling(self, name: str) -> str | None:
        if not self._is_bioconductors(name):
            return self.cran.spelling(name)
        return next((spelt for spelt, _ in self._listings(name)), None)

    def versions(self, name: str) -> Iterator[str]:
        """The best first."""
        if self._is_bioconductors(name):
            yield from dict.fromkeys(version for _, version in self._listings(name))
        else:
            self._rule_out_namesake(name)
            yield from self.cran.versions(name)

    def dates(self, name: str, day: date) -> dict[str, date]:
        if self._is_bioconductors(name):
            then, later = self._bioconductor.releases_for(self.r, day)
            for release in [*then, *later]:
                if listed := self._bioconductor.listed(name, release):
                    return {
                        listed[1]: day if release in then else self._bioconductor.day_of(release)
                    }
            return {}
        self._rule_out_namesake(name)
        return self.cran.dates(name, day)

    def source(self, name: str, version: str) -> tuple[bytes, str] | None:
        """The archive, and where it is from."""
        if self._is_bioconductors(name):
            if found := self._bioconductor.source(name, version, self._releases(name)):
                return found[0], f"{BIOCONDUCTOR} {found[1]}"
            # It may have moved there since. Its version tells it from an old namesake.
            if name in self.stated or numbers(version) not in map(
                numbers, self.cran.versions(name)
            ):
                return None
        if found := self.cran.source(name, version, self._days.get(name, ())):
            return found[0], f"{CRAN} {found[1]}".strip()
        # A lock also names mirrors of CRAN this way, and those are seldom in reach.
        other = self._others.get(name)
        found = other.source(["src/contrib"], name, version) if other else None
        return found and (found[0], "archive")

    def source_of(self, package: RPackage) -> tuple[bytes | None, str]:
        """The archive of one that a lock names, and the label of its repository."""
        kind, folders = split_repository(package.source)
        repository = self.cran if kind == CRAN else self._bioconductor
        found = repository.source(package.name, package.version, folders)
        return found and found[0], repository.label

    def note_for(self, name: str, version: str) -> Path | None:
        """Where to remember a source. A published one never changes, but one in a folder may."""
        mirror = (self._bioconductor if self._is_bioconductors(name) else self.cran).mirror
        return (
            mirror.note_for(f"{name}_{version}")
            if mirror.is_remote and name not in self._others
            else None
        )

    def _releases(self, name: str) -> list[str]:
        """Those that fit this R, led by a stated one. A stated one of another R comes last."""
        then, later = self._bioconductor.releases_for(self.r, self.day)
        fitting = [*then, *later]
        _, stated = split_repository(self.stated.get(name, ""))
        return list(dict.fromkeys([*(one for one in stated if one in fitting), *fitting, *stated]))

    def _listings(self, name: str) -> Iterator[tuple[str, str]]:
        return filter(None, (self._bioconductor.listed(name, one) for one in self._releases(name)))

    def _is_bioconductors(self, name: str) -> bool:
        """CRAN takes no name that Bioconductor has, but its archive keeps some from before."""
        if name in self.stated:
            return True
        with suppress(UnreachableError):
            if self.cran.is_current(name):
                return False
        with suppress(UnreachableError):
            then, _ = self._bioconductor.releases_for(self.r, self.day)
            if any(self._bioconductor.listed(name, one) for one in then):
                return True
            # One that moved there after the day was still CRAN's.
            return any(self._listings(name)) and not self.cran.is_archived(name)
        return False

    def _rule_out_namesake(self, name: str) -> None:
        """Only a version that someone names may come from CRAN's archive unchecked."""
        if not self.cran.is_archived(name):
            return
        try:
            any(self._listings(name))
            if self._bioconductor.answers_for(self._releases(name)):
                return
            why = f"{self._bioconductor.label} has no release for R {self.r}."
        except UnreachableError as error:
            why = str(error)
        raise UnreachableError(
            f"{name} is not on CRAN today, so it may be Bioconductor's. {why} Give its version, or "
            "name a mirror or an empty folder in RBRIDGE_BIOC."
        )
