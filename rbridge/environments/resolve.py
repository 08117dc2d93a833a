"""From a wish to exact versions.

conda's solver takes all that it can. What it has to leave out is built from source, and that
package's own needs go back to the solver. No choice of a version is ever revisited.
"""

import graphlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from rbridge.environments import conda, sources
from rbridge.environments.cran import Cran, UnreachableError
from rbridge.environments.lock import Package, current_platform, locked_r_versions
from rbridge.environments.solution import BINARY, CRAN, RPackage, Solution, conda_name
from rbridge.environments.versions import (
    BASE_PACKAGES,
    OLDEST_R,
    R_RELEASES,
    VERSION,
    current_on,
    is_in_series,
    nearest_first,
    numbers,
)
from rbridge.environments.wishes import Wanted, Wish
from rbridge.errors import RPackageError
from rbridge.progress import progress_bar

_TAKE_NEAREST = "Ask for one of those, or pass nearest=True."


def resolve(
    wish: Wish,
    for_platform: str | None = None,
    keep: Sequence[Package] = (),
    installed: Mapping[str, str] = {},
) -> Solution:
    """What `wish` needs beyond the conda packages in `keep` and the R packages `installed`."""
    with progress_bar("Finding versions", None, unit=" steps") as bar:
        resolver = _Resolver(wish, for_platform, keep, installed)
        while resolver.step():
            bar.update()
        return resolver.solution()


def reachable(roots: Iterable[str], depends: Callable[[str], Iterable[str]]) -> set[str]:
    found, waiting = set(), list(roots)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += depends(name)
    return found


class _Resolver:
    """Its tables go by conda's names, since those are all that a binary's needs are known by."""

    def __init__(
        self,
        wish: Wish,
        for_platform: str | None,
        keep: Sequence[Package],
        installed: Mapping[str, str],
    ) -> None:
        self._wish, self._platform, self._keep = wish, for_platform, keep
        self._installed = {conda_name(name): version for name, version in installed.items()}
        self._cran = Cran()
        self._sources: dict[str, sources.Source] = {}
        self._kinds: dict[str, str] = {}
        # The version that was wanted, and the one that takes its place or None for any.
        self._substitutes: dict[str, tuple[str, str | None]] = {}
        self._solved = conda.Solved([], {}, [])
        self._tried: list[tuple[list[str], int]] = []
        self._r_wanted = self._r = wish.r or self._default_r()
        self._asked = dict(map(self._root, wish.packages))

    def step(self) -> bool:
        """Solve once more. False once that would change nothing."""
        needs = self._needs()
        specs = {
            _spec(key, wanted): key
            for key, wanted in needs.items()
            if key not in self._sources and key not in self._installed
        }
        libraries = {name for source in self._sources.values() for name in source.libraries}
        optional = [*specs, *sorted(libraries - {package.name for package in self._keep})]
        if (state := (optional, len(self._sources))) in self._tried:
            return False
        self._tried.append(state)
        self._solve(optional)
        dropped = [specs[spec] for spec in self._solved.dropped if spec in specs]
        for key in dropped:
            self._from_cran(key, needs[key])
        # Only now are the binaries' versions final.
        if not dropped and needs == self._needs():
            self._rebuild_dependants(needs)
        return True

    def _rebuild_dependants(self, needs: Mapping[str, Wanted]) -> None:
        """Compiled code must be compiled against the headers that it will run with."""
        linked = {key for key, source in self._sources.items() if source.has_headers}
        used = reachable(self._asked, self._depends) - self._sources.keys()
        for package in self._solved.packages:
            key, is_compiled = package.name, package.subdir != "noarch"
            if key in used and is_compiled and linked.intersection(self._depends(key)):
                wanted = needs.get(key, Wanted(key.removeprefix("r-")))
                self._from_cran(key, replace(wanted, version=_version_of(package)), False)

    def solution(self) -> Solution:
        needs, used = self._needs(), reachable(["r-base", *self._asked], self._depends)
        binaries = [p for p in self._solved.packages if p.name in used - self._sources.keys()]
        found = self._installed | {key: source.version for key, source in self._sources.items()}
        found |= {package.name: _version_of(package) for package in binaries}
        self._check(needs, found)
        names = {conda_name(name): name for name in locked_r_versions()}
        names |= {key: wanted.name for key, wanted in needs.items() if not wanted.name.islower()}

        def row(key: str, name: str, source: str) -> RPackage:
            wanted = needs.get(key, Wanted(name))
            text = wanted.version or f">={wanted.least}" * (wanted.least != "0")
            text = self._substitutes.get(key, (text,))[0]
            return RPackage(name, found[key], source, text, key in self._substitutes)

        r = self._r_version()
        rows = [RPackage("R", r, BINARY, self._r_wanted, not is_in_series(r, self._r_wanted))]
        keys = [package.name for package in binaries if _is_r_package(package.name)]
        rows += [row(key, names.get(key, key[2:]), BINARY) for key in keys]
        graph = {key: self._depends(key) for key in sorted(used) if key.startswith("r-")}
        for key in graphlib.TopologicalSorter(graph).static_order():
            if source := self._sources.get(key):
                built = row(key, source.name, BINARY)
                kind, depends = self._kinds.get(key, CRAN), self._depends(key)
                rows.append(replace(built, source=kind, sha256=source.sha256, needs=depends))
        return Solution(self._platform or current_platform(), binaries, rows)

    def _root(self, wanted: Wanted) -> tuple[str, Wanted]:
        if wanted.name in BASE_PACKAGES or wanted.name == "R":
            return "r-base", Wanted("base")
        if (origin := wanted.origin) is not None:
            source = sources.describe(origin.read(), origin.label)
            if wanted.name not in ("", source.name):
                raise RPackageError(f"{origin.label} holds {source.name}, not {wanted.name}.")
            if conda_name(source.name) in self._sources:
                raise ValueError(f"Two sources of {source.name} are asked for. Give one of them.")
            if not wanted.name and any(one.name == source.name for one in self._wish.packages):
                raise ValueError(f"{source.name} is asked for by name and from a source.")
            wanted = replace(wanted, name=source.name, version=wanted.version or source.version)
            self._sources[conda_name(source.name)] = source
            self._kinds[conda_name(source.name)] = origin.kind
        return conda_name(wanted.name), wanted

    def _default_r(self) -> str:
        if (day := self._wish.as_of) is None:
            return locked_r_versions()["R"]
        dates, last = R_RELEASES, max(R_RELEASES, key=numbers)
        if day > dates[last]:
            later = conda.versions("r-base", None, self._platform)
            dates = dates | {one: later[one] for one in later if numbers(one) > numbers(last)}
        return current_on(day, dates) or "3.4"

    def _solve(self, optional: list[str]) -> None:
        def attempt() -> None:
            r = [] if self._keep else [f"r-base {self._r}.*"]
            self._solved = conda.solve_most(r, optional, self._keep, for_platform=self._platform)

        if self._keep or numbers(self._r) >= numbers(OLDEST_R):
            with suppress(conda.ConflictError):
                return attempt()
        available = conda.versions("r-base", None, self._platform)
        usable = [one for one in available if numbers(one) >= numbers(OLDEST_R)]
        if not any(is_in_series(one, self._r) for one in usable):
            self._r = self._nearest("R", self._r, nearest_first(self._r, usable), "")
        return attempt()

    def _r_version(self) -> str:
        packages = [*self._keep, *self._solved.packages]
        return next(package.version for package in packages if package.name == "r-base")

    def _depends(self, key: str) -> list[str]:
        if source := self._sources.get(key):
            return [*map(conda_name, source.requires), *source.libraries]
        return self._solved.depends.get(key, [])

    def _needs(self) -> dict[str, Wanted]:
        """Every R package whose version is ours to say."""
        needs = {key: wanted for key, wanted in self._asked.items() if key != "r-base"}
        for key in sorted(reachable(needs, self._depends)):
            if source := self._sources.get(key):
                needs.setdefault(key, Wanted(source.name))
                for name, least in source.requires.items():
                    known = needs.get(conda_name(name), Wanted(name))
                    least = max(known.least, least, key=numbers)
                    needs[conda_name(name)] = replace(known, name=name, least=least)
            elif self._wish.as_of and _is_r_package(key):
                needs.setdefault(key, Wanted(key.removeprefix("r-")))
        return {key: self._pinned(key, wanted) for key, wanted in needs.items()}

    def _pinned(self, key: str, wanted: Wanted) -> Wanted:
        day = self._wish.as_of
        if day and not wanted.version and key not in self._substitutes:
            name = self._cran.spelling(wanted.name) or wanted.name
            dates = self._cran.dates(name)
            if version := current_on(day, dates):
                return replace(wanted, name=name, version=version)
            first = sorted(dates, key=dates.__getitem__)[:1] or self._binaries(key)[-1:]
            why = f"{self._cran.label} has none from before then."
            self._substitutes[key] = f"as of {day}", self._nearest(name, f"as of {day}", first, why)
        if key in self._substitutes:
            return replace(wanted, version=self._substitutes[key][1])
        return wanted

    def _from_cran(self, key: str, wanted: Wanted, may_substitute: bool = True) -> None:
        r, listed, why = self._r_version(), [], ""
        try:
            name = self._cran.spelling(wanted.name) or wanted.name
            why = f"{self._cran.label} does not have it."
            for version in self._candidates(name, wanted):
                if (source := self._download(name, version)) is None:
                    continue
                if numbers(source.least_r) <= numbers(r):
                    self._sources[key] = source
                    return
                why = f"Its source needs R {source.least_r}."
            listed = list(self._cran.versions(name)) if wanted.version else []
        except UnreachableError as error:
            name, why = wanted.name, str(error)
        if not may_substitute:
            raise RPackageError(f"{name} {wanted.version} must be compiled anew here. {why}")
        why = f"conda-forge has no build of it that fits R {r}. {why}"
        binaries = self._binaries(key)
        if wanted.version is None or key in self._substitutes:
            others = f" There are builds of {', '.join(binaries)}." if binaries else ""
            raise RPackageError(f"{wanted} cannot be had. {why}{others}")
        near = self._usable_near(name, wanted.version, listed, binaries)
        self._substitutes[key] = wanted.version, self._nearest(name, wanted.version, near, why)

    def _candidates(self, name: str, wanted: Wanted) -> Iterable[str]:
        listed = self._cran.versions(name)
        if wanted.version is None:
            return (version for version in listed if numbers(version) >= numbers(wanted.least))
        # A mirror may have an archived version without listing it, or spell it otherwise.
        target = numbers(wanted.version)
        return chain([wanted.version], (one for one in listed if numbers(one) == target))

    def _download(self, name: str, version: str) -> sources.Source | None:
        if (archive := self._cran.source(name, version)) is None:
            return None
        source = sources.describe(archive, f"{name} {version}")
        if (source.name, numbers(source.version)) != (name, numbers(version)):
            raise RPackageError(
                f"{self._cran.label} sent {source.name} {source.version} for {name} {version}."
            )
        return source

    def _usable_near(
        self, name: str, version: str, listed: list[str], binaries: list[str]
    ) -> list[str]:
        """The nearest versions that this R can have."""
        built = {numbers(one) for one in binaries}
        left = {numbers(one): one for one in [*binaries, *listed]}

        def is_usable(one: str) -> bool:
            source = None if numbers(one) in built else self._download(name, one)
            fits = source is not None and numbers(source.least_r) <= numbers(self._r_version())
            return fits or numbers(one) in built

        while unusable := [v for v in nearest_first(version, left.values()) if not is_usable(v)]:
            for one in unusable:
                del left[numbers(one)]
        return nearest_first(version, left.values())

    def _binaries(self, key: str) -> list[str]:
        r = self._r_version() if self._tried else None
        found = conda.versions(key, r, self._platform)
        return sorted((version.replace("_", "-") for version in found), key=numbers)

    def _nearest(self, name: str, wanted: str, near: list[str], why: str) -> str:
        if near and self._wish.nearest:
            return near[0]
        cause = why or f"conda-forge has no such R, from {OLDEST_R} on."
        others = f" The nearest: {' and '.join(near)}. {_TAKE_NEAREST}" if near else ""
        raise RPackageError(f"{name} {wanted} cannot be had. {cause}{others}")

    def _check(self, needs: Mapping[str, Wanted], found: Mapping[str, str]) -> None:
        has = {**found, conda_name("R"): self._r_version()}
        for key, source in self._sources.items():
            for name, least in {"R": source.least_r, **source.requires}.items():
                if numbers(version := has.get(conda_name(name), least)) < numbers(least):
                    raise RPackageError(
                        f"{source.name} {source.version} needs {name} {least} or later, and this "
                        f"has {version}. Ask for another version of one of them."
                    )
            wanted = needs[key].version if key in needs else None
            if wanted and numbers(wanted) != numbers(source.version):
                why = f"Its source holds version {source.version}."
                self._substitutes[key] = (
                    wanted,
                    self._nearest(source.name, wanted, [source.version], why),
                )
        for key in self._asked.keys() - {"r-base"}:
            asked, there = self._asked[key], numbers(found[key])
            is_other = key in self._installed and numbers(asked.version or found[key]) != there
            if is_other or there < numbers(asked.least):
                raise RPackageError(f"{asked} is asked for, and this has {found[key]}.")


def _is_r_package(name: str) -> bool:
    return bool(re.fullmatch(r"r-[a-z0-9.]+", name)) and name not in ("r-base", "r-recommended")


def _version_of(package: Package) -> str:
    found = re.match(VERSION, package.version.replace("_", "-"))
    return found[0] if found else "0"


def _spec(key: str, wanted: Wanted) -> str:
    if wanted.version:
        return f"{key} =={wanted.version.replace('-', '_')}"
    return key if wanted.least == "0" else f"{key} >={wanted.least.replace('-', '_')}"
