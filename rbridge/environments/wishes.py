"""What someone asks of an environment, before anything has been looked up."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from rbridge.environments import git, network, sources
from rbridge.environments.lock import fingerprint
from rbridge.environments.solution import BIOCONDUCTOR
from rbridge.environments.versions import NAME, VERSION, checked_name, checked_version
from rbridge.errors import RPackageError

PackageLike = str | os.PathLike[str]
_WAYS = (
    "Write 'glmnet', 'glmnet==4.1-4', 'glmnet>=4.1', 'git+ADDRESS@COMMIT', or the path of a "
    "source archive or folder, such as './mine'."
)
_REVISION = r"\w[\w./+-]{0,200}"


@dataclass(frozen=True)
class Origin:
    """A source that is in no repository. `archive` is the content of a local one.

    With a `day`, a `revision` that is a branch stands for its last commit by then.
    """

    kind: str
    address: str = field(default="", repr=False)
    revision: str = ""
    subfolder: str = ""
    archive: bytes = field(default=b"", repr=False)
    day: date | None = None

    def __post_init__(self) -> None:
        if self.kind == "git" and not re.fullmatch(_REVISION, self.revision):
            raise ValueError(f"{self.revision!r:.80} is not a git commit. {_WAYS}")

    @classmethod
    def local(cls, path: Path) -> "Origin":
        kind = "folder" if path.is_dir() else "archive"
        return cls(kind, path.resolve().name, archive=sources.read_local(path))

    @property
    def label(self) -> str:
        """Only the last part of an address, since the rest can hold a token."""
        last = self.address.partition("?")[0].rstrip("/").rpartition("/")[2].rpartition("@")[2]
        return f"The {'repository' if self.kind == 'git' else self.kind} {last!r}"

    @property
    def key(self) -> str:
        named = "\0".join(
            [self.address, self.revision, self.subfolder, *map(str, filter(None, [self.day]))]
        ).encode()
        return hashlib.sha256(self.archive or named).hexdigest()

    def read(self) -> bytes:
        if self.kind == "git":
            return git.read(self.address, self.revision, self.subfolder, self.day, self.label)
        is_remote = self.address.startswith(("http://", "https://"))
        if archive := self.archive or (is_remote and network.fetch(self.address, self.label)):
            return archive
        raise RPackageError(f"{self.label} is not there.")


@dataclass(frozen=True)
class Wanted:
    """One package. With an `origin`, its name may not be known yet.

    `repository` is as in "Bioconductor 3.20" or "CRAN 2021-06-04", or an address to ask if CRAN
    lacks this version.
    """

    name: str = ""
    version: str | None = None
    least: str = "0"
    origin: Origin | None = None
    repository: str = ""

    def __post_init__(self) -> None:
        if self.name or self.origin is None:
            checked_name(self.name)
        if self.version is not None:
            checked_version(self.version, self.name)

    @property
    def is_bioconductors(self) -> bool:
        return self.repository.startswith(BIOCONDUCTOR)

    def __str__(self) -> str:
        bound = f"=={self.version}" if self.version else f">={self.least}" * (self.least != "0")
        return f"{self.name}{bound}" or f"<{self.origin.kind if self.origin else ''}>"


def parse(given: PackageLike) -> Wanted:
    if isinstance(given, os.PathLike):
        return Wanted(origin=Origin.local(Path(given).expanduser()))
    if not isinstance(given, str):
        raise TypeError(f"A package must be text or a path, not {given!r}. {_WAYS}")
    text = given.strip()
    if found := re.fullmatch(rf"git\+(.+)@({_REVISION})(?:#(.+))?", text):
        return Wanted(origin=Origin("git", found[1], found[2], found[3] or ""))
    if text.startswith("git+"):
        raise ValueError(f"A git repository needs its commit. {_WAYS}")
    if text.startswith(("http://", "https://")):
        return Wanted(origin=Origin("archive", text))
    if "/" in text or text == "." or text.endswith((".tar.gz", ".tgz")):
        return parse(Path(text))
    # conda-forge's spelling will do too.
    found = re.fullmatch(
        rf"(?:r-)?({NAME})\s*(?:(==?|>=|@)\s*({VERSION}))?", text.replace("_", "-")
    )
    if not found:
        raise ValueError(f"{given!r:.80} names no package. {_WAYS}")
    name, relation, version = found.groups()
    return Wanted(name, least=version) if relation == ">=" else Wanted(name, version)


@dataclass(frozen=True)
class Wish:
    """`pins` give the versions of packages that are installed only if something needs them."""

    r: str | None = None
    packages: tuple[Wanted, ...] = ()
    as_of: date | None = None
    nearest: bool = False
    pins: tuple[Wanted, ...] = ()

    def __post_init__(self) -> None:
        if self.r is not None and not (
            isinstance(self.r, str) and re.fullmatch(r"[0-9](\.[0-9]{1,2}){0,2}", self.r)
        ):
            raise ValueError(f"r must be text such as '4.1' or '4.1.3', not {self.r!r:.80}.")
        seen: dict[str, Wanted] = {}
        for wanted in self.packages:
            if wanted.name and seen.setdefault(wanted.name.lower(), wanted) != wanted:
                first = seen[wanted.name.lower()]
                raise ValueError(f"Both {first} and {wanted} are asked for. Give one of them.")

    @property
    def key(self) -> str:
        """The same on every machine, so that recordings can go by it."""
        packages = {
            f"{mark}{one} {one.origin.key if one.origin else one.repository * one.is_bioconductors}"
            for mark, listed in (("", self.packages), ("pin ", self.pins))
            for one in listed
        }
        return fingerprint(f"{self.r} {self.as_of} {self.nearest}", packages)

    def needing(self, names: Iterable[str]) -> "Wish":
        """The same with these packages too, each in its pinned version if it has one."""
        pins = {one.name.lower(): one for one in self.pins}
        asked = {one.name.lower() for one in self.packages}
        new = [pins.pop(name.lower(), Wanted(name)) for name in names if name.lower() not in asked]
        return replace(self, packages=(*self.packages, *new), pins=tuple(pins.values()))
