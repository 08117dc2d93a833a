"""The versions that have been taken so far."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from rbridge.base.graphs import reachable
from rbridge.environments import conda
from rbridge.environments.catalogue import Catalogue
from rbridge.environments.lock import Package, locked_r_versions
from rbridge.environments.solution import (
    BINARY,
    RPackage,
    conda_name,
    is_r_package,
    version_of,
)
from rbridge.environments.sources import Source
from rbridge.environments.versions import numbers
from rbridge.environments.wishes import Wanted

Needs = Mapping[str, Wanted]


class Selection:
    """A `key` is conda's name for a package, since a binary's needs are known by no other."""

    def __init__(
        self, catalogue: Catalogue, keep: Sequence[Package] = (), installed: Mapping[str, str] = {}
    ) -> None:
        self.catalogue, self.keep = catalogue, keep
        self.installed = {conda_name(name): version for name, version in installed.items()}
        self.asked: dict[str, Wanted] = {}
        self.solved = conda.Solved([], {}, [])
        self.sources: dict[str, Source] = {}

    @property
    def r(self) -> str:
        packages = [*self.keep, *self.solved.packages]
        return next(package.version for package in packages if package.name == "r-base")

    def version(self, key: str) -> str:
        if source := self.sources.get(key):
            return source.version
        return next((version_of(one) for one in self.solved.packages if one.name == key), "0")

    def requires(self, key: str) -> dict[str, str]:
        """The least version of each R package that it needs, where that is known."""
        if source := self.sources.get(key):
            return source.requires
        return self.catalogue.requires.get((key, numbers(self.version(key))), {})

    def depends(self, key: str) -> list[str]:
        source = self.sources.get(key)
        others = source.libraries if source else self.solved.depends.get(key, [])
        return [*map(conda_name, self.requires(key)), *others]

    def used(self, *also: str) -> set[str]:
        return reachable([*also, *self.asked], self.depends)

    def builds(self, key: str) -> dict[str, date]:
        """The versions that have a binary, for this R once that is settled."""
        return self.catalogue.binaries(key, self.r if self.keep or self.solved.packages else None)

    def drop(self, key: str) -> None:
        self.sources.pop(key, None)
        packages = [package for package in self.solved.packages if package.name != key]
        self.solved = conda.Solved(packages, self.solved.depends | {key: []}, [])

    def binaries(self) -> list[Package]:
        used = self.used("r-base") - self.sources.keys()
        return [package for package in self.solved.packages if package.name in used]

    def versions(self) -> dict[str, str]:
        built = {key: source.version for key, source in self.sources.items()}
        return self.installed | built | {one.name: version_of(one) for one in self.binaries()}

    def circle(self) -> list[str]:
        """Packages that need one another, as an old version and a new one can."""
        try:
            self._sorter().prepare()
        except graphlib.CycleError as error:
            return sorted(set(error.args[1]))
        return []

    def _sorter(self) -> graphlib.TopologicalSorter[str]:
        keys = (key for key in sorted(self.used("r-base")) if key.startswith("r-"))
        return graphlib.TopologicalSorter({key: self.depends(key) for key in keys})

    def rows(self, needs: Needs, stand_ins: Mapping[str, str]) -> Iterable[RPackage]:
        """The binaries, and then the sources in the order of building."""
        found, names = self.versions(), {conda_name(name): name for name in locked_r_versions()}
        names |= {key: wanted.name for key, wanted in needs.items() if not wanted.name.islower()}

        def row(key: str, name: str) -> RPackage:
            wanted = needs.get(key, Wanted(name))
            text = wanted.version or f">={wanted.least}" * (wanted.least != "0")
            is_other = numbers(wanted.version or found[key]) != numbers(found[key])
            is_other |= key in stand_ins
            return RPackage(name, found[key], BINARY, stand_ins.get(key, text), is_other)

        keys = (package.name for package in self.binaries() if is_r_package(package.name))
        yield from (row(key, names.get(key, key[2:])) for key in keys)
        for key in self._sorter().static_order():
            if source := self.sources.get(key):
                yield replace(
                    row(key, source.name),
                    source=source.kind,
                    sha256=source.sha256,
                    needs=self.depends(key),
                    content=source.content,
                )
