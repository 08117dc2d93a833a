"""Exactly what an environment holds. It is the lock that `Environment.save` writes."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rbridge.base.formats import check_format
from rbridge.environments.conda import brief
from rbridge.environments.lock import Package, current_platform, fingerprint, locked_r_versions
from rbridge.environments.versions import VERSION, checked_name, checked_version

FORMAT = "rbridge environment"
FORMAT_VERSION = 1
LOCK_NAME = "environment.lock"
BINARY, CRAN, BIOCONDUCTOR = "conda-forge", "CRAN", "Bioconductor"


@dataclass(frozen=True)
class RPackage:
    """`wanted` is empty if any version would do. Only one that is built has the last three.

    `source` is BINARY, "git", "archive", "folder", BIOCONDUCTOR with its release, or CRAN, with
    the day if a dated mirror had it.
    `needs` has conda's names, as in `r-rcpp` and `gsl`, also for what is itself built.
    `content` is a hash that holds on any mirror.
    """

    name: str
    version: str
    source: str
    wanted: str = ""
    is_substitute: bool = False
    sha256: str = ""
    needs: list[str] = field(default_factory=list)
    content: str = ""

    def __post_init__(self) -> None:
        checked_version(self.version, checked_name(self.name))
        if self.is_built and not re.fullmatch(r"[0-9a-f]{64}", self.sha256):
            raise ValueError(f"{self.name} has no SHA-256.")
        if self.is_published and self.source != CRAN:
            # A release or a day becomes part of an address.
            repository, folders = split_repository(self.source)
            checked_version("".join(folders), repository)

    @property
    def is_built(self) -> bool:
        return self.source != BINARY

    @property
    def is_published(self) -> bool:
        """Whether any machine can fetch its source."""
        return self.source.startswith((CRAN, BIOCONDUCTOR))

    @property
    def is_own(self) -> bool:
        return self.is_built and not self.is_published

    def as_json(self) -> dict[str, Any]:
        """A lock has `content` apart, where earlier releases pass over it."""
        return {name: value for name, value in asdict(self).items() if name != "content"}

    @property
    def conda_name(self) -> str:
        return conda_name(self.name)


def split_repository(text: str) -> tuple[str, list[str]]:
    """Its name, and the day or release that "CRAN 2021-06-04" or "Bioconductor 3.20" adds."""
    name, _, folder = text.partition(" ")
    return name, [folder] if folder else []


def conda_name(name: str) -> str:
    return f"r-{name.lower()}"


def is_r_package(name: str) -> bool:
    is_r_itself = name in ("r-base", "r-recommended")
    return not is_r_itself and bool(re.fullmatch(r"r-[a-z][a-z0-9.]*", name))


def version_of(package: Package) -> str:
    """In R's spelling."""
    found = re.match(VERSION, package.version.replace("_", "-"))
    return found[0] if found else "0"


@dataclass(frozen=True)
class Solution:
    """`packages` starts with R, and has those that are built in the order of building.

    `asked` has conda's names of what a user added to the default R.
    """

    platform: str
    conda: list[Package]
    packages: list[RPackage]
    asked: list[str] = field(default_factory=list)
    # A source did not answer as it was worked out, so it must not stand for its wish next time.
    is_provisional: bool = field(default=False, compare=False)

    @classmethod
    def holding(
        cls,
        platform: str,
        conda: Sequence[Package],
        built: Sequence[RPackage] = (),
        asked: Sequence[str] = (),
    ) -> "Solution":
        """One for which no version was wished."""
        names = {conda_name(name): name for name in locked_r_versions()}
        r = [RPackage("R", version_of(one), BINARY) for one in conda if one.name == "r-base"]
        binaries = [
            RPackage(names.get(one.name, one.name[2:]), version_of(one), BINARY)
            for one in conda
            if is_r_package(one.name)
        ]
        return cls(platform, list(conda), [*r, *binaries, *built], sorted(set(asked)))

    def names(self) -> set[str]:
        """In conda's spelling."""
        return {one.name for one in self.conda} | {one.conda_name for one in self.built}

    def with_all(self, new: "Solution") -> "Solution":
        names = new.names()
        conda = [one for one in self.conda if one.name not in names] + new.conda
        built = [one for one in self.built if one.conda_name not in names] + new.built
        return Solution.holding(self.platform, conda, built, [*self.asked, *new.asked])

    def without(self, other: "Solution") -> "Solution":
        hashes = {one.sha256 for one in other.conda} | {one.sha256 for one in other.built}
        conda = [one for one in self.conda if one.sha256 not in hashes]
        built = [one for one in self.built if one.sha256 not in hashes]
        return Solution.holding(self.platform, conda, built, self.asked)

    @cached_property
    def id(self) -> str:
        hashes = [item.sha256 for item in self.conda] + [item.sha256 for item in self.built]
        return fingerprint(self.platform, hashes)

    @property
    def built(self) -> list[RPackage]:
        return [package for package in self.packages if package.is_built]

    @cached_property
    def substitutions(self) -> dict[str, str]:
        return {
            package.name: f"{package.version} (wanted: {package.wanted})"
            for package in self.packages
            if package.is_substitute
        }

    @property
    def title(self) -> str:
        r, *packages = self.packages
        notes = [megabytes(self.conda), f"{len(self.built)} from source" * bool(self.built)]
        if others := [f"{one.name} {one.version}" for one in self.packages if one.is_substitute]:
            notes.append(f"with the substitutes {brief(others)}")
        return f"R {r.version} and {len(packages)} packages ({', '.join(filter(None, notes))})"

    @cached_property
    def text(self) -> str:
        """A line for each package, so that a diff shows what moved."""
        entries: dict[str, list[Any]] = {
            "packages": [package.as_json() for package in self.packages],
            "conda": list(map(asdict, self.conda)),
            "contents": [[one.sha256, one.content] for one in self.built if one.content],
        }
        lists = {
            name: "[\n" + ",\n".join(map(json.dumps, items)) + "\n]"
            for name, items in entries.items()
            if items or name != "contents"
        }
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, "platform": self.platform}
        head |= {"asked": self.asked} if self.asked else {}
        parts = {name: json.dumps(value) for name, value in head.items()} | lists
        return "{\n" + ",\n".join(f'"{name}": {part}' for name, part in parts.items()) + "\n}\n"

    @classmethod
    def from_json(cls, content: Any) -> "Solution":
        check_format(content, FORMAT, FORMAT_VERSION)
        contents = dict(content.get("contents", ()))
        packages = [
            RPackage(**entry, content=contents.get(entry.get("sha256"), ""))
            for entry in content["packages"]
        ]
        if not packages or packages[0].name != "R":
            raise ValueError("it names no R")
        conda = [Package(**entry) for entry in content["conda"]]
        return cls(str(content["platform"]), conda, packages, list(content.get("asked", [])))

    @classmethod
    def read(cls, path: Path) -> "Solution":
        return cls.from_json(json.loads(path.read_bytes()))

    @classmethod
    def from_receipt(cls, receipt: dict[str, Any]) -> "Solution":
        conda = [Package(**entry) for entry in receipt.get("packages", [])]
        built = [RPackage(**entry) for entry in receipt.get("built", [])]
        platform = receipt.get("platform", current_platform())
        return cls.holding(platform, conda, built, receipt.get("asked", []))


def megabytes(packages: Sequence[Package]) -> str:
    return f"{sum(package.size for package in packages) / 1e6:,.0f} MB"
