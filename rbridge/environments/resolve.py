"""From a wish to exact versions.

conda's solver takes all that it can. What it has to leave out is built from source, and that
package's own needs go back to the solver. Only under `nearest` is a choice ever revisited: a
version that will not do is struck off, and the next nearest is tried.
"""

import graphlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from datetime import date
from itertools import chain

from rbridge.environments import conda, sources
from rbridge.environments.catalogue import Catalogue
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
_MOST_FAILED_BUILDS = 3


def resolve(
    wish: Wish,
    for_platform: str | None = None,
    keep: Sequence[Package] = (),
    installed: Mapping[str, str] = {},
) -> Solution:
    """What `wish` needs beyond the conda packages in `keep` and the R packages `installed`."""
    return _Resolver(wish, Catalogue(for_platform), keep, installed).run()


def resolve_most(
    wish: Wish, catalogue: Catalogue, r: str | None
) -> tuple[Solution, dict[str, str]]:
    """The nearest, under `r` if that is given, and why each of the rest was left out."""
    left_out: dict[str, str] = {}
    resolver = _Resolver(replace(wish, nearest=True), catalogue, r=r, left_out=left_out)
    return resolver.run(), left_out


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
        catalogue: Catalogue,
        keep: Sequence[Package] = (),
        installed: Mapping[str, str] = {},
        *,
        r: str | None = None,
        left_out: dict[str, str] | None = None,
    ) -> None:
        self._wish, self._platform, self._keep = wish, catalogue.platform, keep
        self._installed = {conda_name(name): version for name, version in installed.items()}
        self._catalogue, self._cran, self._left_out = catalogue, catalogue.cran, left_out
        self._sources: dict[str, sources.Source] = {}
        self._kinds: dict[str, str] = {}
        # What was wanted, where that has no version number that we know.
        self._unknown: dict[str, str] = {}
        # The version that takes the wanted one's place, or None for any.
        self._instead: dict[str, str | None] = {}
        # These have only binaries, so the versions of others give way to them.
        self._first: set[str] = set()
        # Versions whose binary conflicts with others, and those that will not do in any form.
        self._passed: dict[str, set[tuple[int, ...]]] = defaultdict(set)
        self._unfit: dict[str, dict[str, str]] = defaultdict(dict, deepcopy(catalogue.broken))
        # Why a package's first source was given up.
        self._lost: dict[str, str] = {}
        self._solved = conda.Solved([], {}, [])
        self._tried: list[object] = []
        self._r_wanted = wish.r or self._default_r()
        self._r = r or self._r_wanted
        self._asked = dict(map(self._root, wish.packages))

    def run(self) -> Solution:
        with progress_bar("Finding versions", None, unit=" steps") as bar:
            if self._wish.nearest:
                self._solve([])
            while self._step():
                bar.update()
            return self._solution()

    def _step(self) -> bool:
        """Solve once more. False once that would change nothing."""
        needs = self._needs()
        if self._wish.nearest and (self._step_back(needs) or self._move_the_hopeless(needs)):
            return True
        keys = [key for key in needs if key not in self._sources and key not in self._installed]
        first = {self._spec(key, needs[key], None): key for key in keys if key in self._first}
        keys.sort(key=lambda key: key in self._instead or key in self._unknown)
        specs = {self._spec(key, needs[key], self._pin(key, needs[key])): key for key in keys}
        built = {key: self._sources[key] for key in needs if key in self._sources}
        libraries = {name for source in built.values() for name in source.libraries}
        optional = [*(first | specs), *sorted(libraries - {package.name for package in self._keep})]
        struck: list[Sized] = [*self._passed.values(), *self._unfit.values()]
        if (state := (optional, built, len(self._first), sum(map(len, struck)))) in self._tried:
            return self._wish.nearest and self._strike_the_unmet(needs)
        self._tried.append(state)
        self._solve(optional)
        for key in (first[spec] for spec in self._solved.dropped if spec in first):
            self._passed[key].update(map(numbers, self._binaries(key, needs[key].least)))
        dropped = [specs[spec] for spec in self._solved.dropped if spec in specs]
        for key in dropped:
            self._do_without_binary(key, needs[key])
        # Only now are the binaries' versions final.
        if not dropped and needs == self._needs():
            self._rebuild_dependants(needs)
        return True

    def _step_back(self, needs: Mapping[str, Wanted]) -> bool:
        """An earlier substitute is better than a later one that would push other versions up."""
        for key, wanted in needs.items():
            target, requires = numbers(wanted.version or "0"), self._requires(key)
            if self._instead.get(key) and numbers(self._version(key)) > target:
                earlier = [
                    one for one in self._binaries(key, wanted.least) if numbers(one) < target
                ]
                exact = (one for one in self._asked.values() if one.version)
                pushes = (
                    numbers(one.version or "0") < numbers(requires.get(one.name, "0"))
                    for one in exact
                )
                if earlier and any(pushes):
                    self._instead[key] = earlier[-1]
                    self._forget(key)
                    return True
        return False

    def _move_the_hopeless(self, needs: Mapping[str, Wanted]) -> bool:
        """Deal with versions that the solver need not be asked about. True if there were any."""
        moved = False
        for key, wanted in needs.items():
            if source := self._sources.get(key):
                if why := self._fault(key, source):
                    self._lost.setdefault(key, why)
                if why or not self._is_fit(key, source.version, wanted.least):
                    self._forget(key)
                    moved = True
                continue
            there, version = self._binaries(key, wanted.least), self._pin(key, wanted)
            if not there or (version and numbers(version) not in map(numbers, there)):
                self._do_without_binary(key, wanted)
                moved = True
        return moved

    def _strike_the_unmet(self, needs: Mapping[str, Wanted]) -> bool:
        """The solver goes round in a circle if meeting a binary's needs displaces that binary."""
        for key, wanted in needs.items():
            if numbers(self._version(key)) < numbers(wanted.least):
                self._give_up(key, wanted, "It conflicts with other packages.")
                return True
        return False

    def _rebuild_dependants(self, needs: Mapping[str, Wanted]) -> None:
        """Compiled code must be compiled against the headers that it will run with."""
        used = reachable(self._asked, self._depends) - self._sources.keys()
        for package in self._solved.packages:
            key, version = package.name, _version_of(package)
            depends = filter(None, map(self._sources.get, self._depends(key)))
            linked = [source for source in depends if source.has_headers]
            if key in used and package.subdir != "noarch" and linked:
                wanted = replace(needs.get(key, Wanted(key.removeprefix("r-"))), version=version)
                if why := self._from_cran(key, wanted):
                    why = f"{wanted.name} {version} must be compiled anew here. {why}"
                    if not self._wish.nearest:
                        raise RPackageError(why)
                    for source in linked:
                        self._strike(conda_name(source.name), why)

    def _solution(self) -> Solution:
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
            is_other = numbers(wanted.version or found[key]) != numbers(found[key])
            text = self._unknown.get(key, text)
            return RPackage(name, found[key], source, text, is_other or key in self._unknown)

        r, day = self._r_version(), self._wish.as_of
        is_early = not self._wish.r and day and day < min(R_RELEASES.values())
        r_wanted = f"as of {day}" if is_early else self._r_wanted
        rows = [RPackage("R", r, BINARY, r_wanted, not is_in_series(r, r_wanted))]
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
        if (origin := wanted.origin) is None:
            return conda_name(wanted.name), wanted
        if isinstance(source := self._catalogue.read(origin, wanted.name), RPackageError):
            if wanted.name and self._wish.nearest:
                self._unknown[conda_name(wanted.name)] = _from_origin(wanted)
                self._lost[conda_name(wanted.name)] = str(source)
                return conda_name(wanted.name), wanted
            if self._left_out is None:
                raise source
            self._left_out[origin.label] = str(source)
            return "r-base", Wanted("base")
        if (key := conda_name(source.name)) in self._sources:
            raise ValueError(f"Two sources of {source.name} are asked for. Give one of them.")
        if not wanted.name and any(one.name == source.name for one in self._wish.packages):
            raise ValueError(f"{source.name} is asked for by name and from a source.")
        self._sources[key], self._kinds[key] = source, origin.kind
        return key, replace(wanted, name=source.name, version=wanted.version or source.version)

    def _forget(self, key: str) -> None:
        self._sources.pop(key, None)
        if self._kinds.pop(key, None):
            self._unknown[key] = _from_origin(self._asked[key])
        packages = [package for package in self._solved.packages if package.name != key]
        self._solved = conda.Solved(packages, self._solved.depends | {key: []}, [])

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
            near = nearest_first(self._r, usable)
            if not (near and self._wish.nearest):
                raise _refusal(
                    f"R {self._r}", f"conda-forge has no such R, from {OLDEST_R} on.", near
                )
            self._r = near[0]
        return attempt()

    def _r_version(self) -> str:
        packages = [*self._keep, *self._solved.packages]
        return next(package.version for package in packages if package.name == "r-base")

    def _version(self, key: str) -> str:
        if source := self._sources.get(key):
            return source.version
        return next((_version_of(one) for one in self._solved.packages if one.name == key), "0")

    def _requires(self, key: str) -> dict[str, str]:
        if source := self._sources.get(key):
            return source.requires
        return self._catalogue.requires.get((key, numbers(self._version(key))), {})

    def _depends(self, key: str) -> list[str]:
        source = self._sources.get(key)
        others = source.libraries if source else self._solved.depends.get(key, [])
        return [*map(conda_name, self._requires(key)), *others]

    def _needs(self) -> dict[str, Wanted]:
        """Every R package whose version is ours to say."""
        needs = {key: wanted for key, wanted in self._asked.items() if key != "r-base"}
        for key in sorted(reachable(needs, self._depends)):
            if source := self._sources.get(key):
                needs.setdefault(key, Wanted(source.name))
            elif (self._wish.as_of and _is_r_package(key)) or self._unfit[key]:
                needs.setdefault(key, Wanted(key.removeprefix("r-")))
            for name, least in self._requires(key).items():
                known = needs.get(conda_name(name), Wanted(name))
                least = max(known.least, least, key=numbers)
                needs[conda_name(name)] = replace(known, name=name, least=least)
        if self._wish.nearest:
            self._catalogue.look_up(needs)
        return {key: self._dated(key, wanted) for key, wanted in needs.items()}

    def _dated(self, key: str, wanted: Wanted) -> Wanted:
        if (day := self._wish.as_of) is None or wanted.version:
            return wanted
        name, dates = wanted.name, {}
        with suppress(RPackageError) if self._wish.nearest else nullcontext():
            name = self._cran.spelling(name) or name
            dates = self._cran.dates(name)
        if version := current_on(day, dates):
            return replace(wanted, name=name, version=version)
        # A build is uploaded after CRAN has its source, so these were out by then.
        built = self._built(key)
        near = [one for one in built if built[one] <= day][-1:] or list(built)[:1]
        near = near or sorted(dates, key=dates.__getitem__)[:1]
        if not self._wish.nearest:
            why = f"{self._cran.label} has none from before then."
            raise _refusal(f"{name} as of {day}", why, near)
        self._catalogue.missed.add(name)
        self._unknown.setdefault(key, f"as of {day}")
        return replace(wanted, name=name, version=near[0] if near else None)

    def _pin(self, key: str, wanted: Wanted) -> str | None:
        return self._instead.get(key, wanted.version)

    def _spec(self, key: str, wanted: Wanted, version: str | None) -> str:
        bounds = [f">={wanted.least}"] * (wanted.least != "0") + [
            f"!={v}" for v in self._unfit[key]
        ]
        text = f"=={version}" if version else ",".join(bounds)
        return f"{key} {text.replace('-', '_')}".strip()

    def _do_without_binary(self, key: str, wanted: Wanted) -> None:
        """The pinned version's source, or else another version."""
        pinned = self._pin(key, wanted)
        if not (why := self._from_cran(key, replace(wanted, version=pinned))):
            return
        why = f"conda-forge has no build of it that fits R {self._r_version()}. {why}"
        self._catalogue.missed.add(wanted.name)
        if pinned and key in self._first:
            self._passed[key].add(numbers(pinned))
        binaries = self._binaries(key, wanted.least)
        near = self._usable_near(key, wanted, binaries) if wanted.version else []
        if not self._wish.nearest:
            if wanted.version:
                others = [one for one in near if numbers(one) != numbers(wanted.version)]
                raise _refusal(f"{wanted.name} {wanted.version}", why, others)
            others = list(self._built(key))
            raise _refusal(
                str(wanted), why + f" There are builds of {', '.join(others)}." * bool(others)
            )
        if near or (binaries and key not in self._first):
            self._instead[key] = near[0] if near else None
            self._first |= {key} if binaries else set()
        elif pinned and self._passed[key]:
            # Each was tried beside versions that may have moved since.
            self._instead[key], self._passed[key] = None, set()
        else:
            self._give_up(key, wanted, why)

    def _give_up(self, key: str, wanted: Wanted, why: str) -> None:
        """Other versions of its dependants may ask for less, so those go first."""
        faults = [*self._unfit[key].values(), *self._catalogue.failed.get(key, {}).values()]
        why = faults[0] if faults else f"{self._lost.get(key, '')} {why}".strip()
        name = wanted.name + f" {wanted.least} or later" * (wanted.least != "0")
        users = [one for one in reachable(self._asked, self._depends) if key in self._depends(one)]
        strictest = [one for one in users if self._requires(one).get(wanted.name) == wanted.least]
        for user in strictest or users:
            self._strike(user, f"It needs {name}, which cannot be had. {why}")
        if users or key not in self._asked:
            return
        if self._left_out is None:
            raise _refusal(str(wanted), why)
        self._left_out[self._asked.pop(key).name] = f"{wanted.name} cannot be had. {why}"

    def _strike(self, key: str, why: str) -> None:
        """The version that is in use will not do."""
        self._unfit[key][self._version(key)] = why
        self._forget(key)

    def _from_cran(self, key: str, wanted: Wanted) -> str:
        """Take its source, or else say why not."""
        why = f"{self._cran.label} does not have it."
        try:
            name = self._cran.spelling(wanted.name) or wanted.name
            for version in self._candidates(name, wanted):
                is_fit = self._is_fit(key, version, wanted.least)
                source = self._catalogue.source(name, version) if is_fit else None
                if source and not (why := self._fault(key, source)):
                    self._sources[key] = source
                    return ""
        except RPackageError as error:
            return str(error)
        return why

    def _is_fit(self, key: str, version: str, least: str) -> bool:
        is_too_old = self._wish.nearest and numbers(version) < numbers(least)
        return not is_too_old and numbers(version) not in map(numbers, self._unfit[key])

    def _fault(self, key: str, source: sources.Source) -> str:
        """Why this source cannot be built."""
        failed = self._catalogue.failed.get(key, {})
        if numbers(source.least_r) > numbers(self._r_version()):
            return f"Its source needs R {source.least_r}."
        is_hopeless = len(failed) >= _MOST_FAILED_BUILDS
        return next(iter(failed.values())) if is_hopeless else failed.get(source.sha256, "")

    def _candidates(self, name: str, wanted: Wanted) -> Iterable[str]:
        listed = self._cran.versions(name)
        if wanted.version is None:
            return (version for version in listed if numbers(version) >= numbers(wanted.least))
        # A mirror may have an archived version without listing it, or spell it otherwise.
        target = numbers(wanted.version)
        return chain([wanted.version], (one for one in listed if numbers(one) == target))

    def _usable_near(self, key: str, wanted: Wanted, binaries: list[str]) -> list[str]:
        """The nearest versions that this R can have. After a failed build, a binary is safer."""
        name, listed, target = wanted.name, [], wanted.version or "0"
        if not (binaries and (key in self._catalogue.failed or self._unfit[key])):
            with suppress(RPackageError):
                name = self._cran.spelling(name) or name
                listed = [
                    v for v in self._cran.versions(name) if self._is_fit(key, v, wanted.least)
                ]
        built = {numbers(one) for one in binaries}
        left = {numbers(one): one for one in [*binaries, *listed]}

        def is_usable(one: str) -> bool:
            with suppress(RPackageError):
                source = None if numbers(one) in built else self._catalogue.source(name, one)
                return numbers(one) in built or not (source is None or self._fault(key, source))
            return False

        def near() -> list[str]:
            same = [left[numbers(target)]] if numbers(target) in left else []
            return same + nearest_first(target, left.values())

        while unusable := [one for one in near() if not is_usable(one)]:
            for one in unusable:
                del left[numbers(one)]
        return near()

    def _built(self, key: str) -> dict[str, date]:
        r = self._r_version() if self._keep or self._solved.packages else None
        return self._catalogue.binaries(key, r)

    def _binaries(self, key: str, least: str) -> list[str]:
        """Those of them that have not been struck off."""
        left = (one for one in self._built(key) if numbers(one) not in self._passed[key])
        return [one for one in left if self._is_fit(key, one, least)]

    def _check(self, needs: Mapping[str, Wanted], found: Mapping[str, str]) -> None:
        has = {**found, conda_name("R"): self._r_version()}
        for key in needs.keys() & self._sources.keys():
            source, wanted = self._sources[key], needs[key].version
            for name, least in {"R": source.least_r, **source.requires}.items():
                if numbers(version := has.get(conda_name(name), least)) < numbers(least):
                    raise RPackageError(
                        f"{source.name} {source.version} needs {name} {least} or later, and this "
                        f"has {version}. Ask for another version of one of them."
                    )
            if wanted and numbers(wanted) != numbers(source.version) and not self._wish.nearest:
                why = f"Its source holds version {source.version}."
                raise _refusal(f"{source.name} {wanted}", why, [source.version])
        for key in self._asked.keys() - {"r-base"}:
            asked, there = self._asked[key], numbers(found[key])
            is_other = key in self._installed and numbers(asked.version or found[key]) != there
            if is_other or there < numbers(asked.least):
                raise RPackageError(f"{asked} is asked for, and this has {found[key]}.")


def _refusal(wanted: str, why: str, near: Sequence[str] = ()) -> RPackageError:
    others = f" The nearest: {' and '.join(near)}. {_TAKE_NEAREST}" if near else ""
    return RPackageError(f"{wanted} cannot be had. {why}{others}")


def _from_origin(wanted: Wanted) -> str:
    kind, revision = (wanted.origin.kind, wanted.origin.revision) if wanted.origin else ("", "")
    return f"{wanted.version or 'the one'} from {kind} {revision[:10]}".strip()


def _is_r_package(name: str) -> bool:
    return bool(re.fullmatch(r"r-[a-z0-9.]+", name)) and name not in ("r-base", "r-recommended")


def _version_of(package: Package) -> str:
    found = re.match(VERSION, package.version.replace("_", "-"))
    return found[0] if found else "0"
