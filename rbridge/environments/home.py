"""The folder that holds every R, and changing it safely."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

import platformdirs

from rbridge.environments.conda import CondaError
from rbridge.environments.lock import Package, current_platform, read_lock, supported_platforms
from rbridge.environments.solution import RPackage, conda_name
from rbridge.files import write_whole

# Only a folder that holds this file is ever deleted, since the home may hold a user's files too.
OWNER_MARK = "made-by-rbridge"
CACHE_NAME = "package-cache"
_LOCK_NAME = ".rbridge-install.lock"
# conda reserves 255 bytes for the path inside each compiled file.
_LONGEST_PREFIX = 250


def home() -> Path:
    """The folder in RBRIDGE_HOME, or else the user's cache folder."""
    chosen = os.environ.get("RBRIDGE_HOME")
    return Path(chosen or platformdirs.user_cache_path("rbridge")).expanduser().resolve()


def cache_folder(name: str) -> Path:
    """A folder for what installations share."""
    if not (folder := home() / CACHE_NAME / name).is_dir():
        claim(folder.parent)
        folder.mkdir(exist_ok=True)
    return folder


def built_library(prefix: Path) -> Path:
    """R looks here by itself, so its own Rscript finds what was built from source too."""
    return prefix / "lib/R/site-library"


def described_versions(prefix: Path) -> dict[str, str]:
    """The R packages in an environment, and "R", as their DESCRIPTION files give them."""
    versions = {}
    for path in sorted(prefix.glob("lib/R/*library/*/DESCRIPTION")):
        fields = HeaderParser().parsestr(path.read_text(encoding="latin-1"))
        versions["R" if path.parent.name == "base" else path.parent.name] = fields["Version"]
    return versions


@dataclass(frozen=True)
class Contents:
    """What the managed R holds. `asked` has conda's names of the additions that were asked for."""

    conda: list[Package] = field(default_factory=list)
    built: list[RPackage] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Contents":
        conda = [Package(**entry) for entry in stored.get("packages", [])]
        built = [RPackage(**entry) for entry in stored.get("built", [])]
        return cls(conda, built, list(stored.get("asked", [])))

    def as_json(self) -> dict[str, Any]:
        lists = asdict(self)
        return {"packages": lists.pop("conda"), **lists}

    def names(self) -> set[str]:
        return {item.name for item in self.conda} | {item.conda_name for item in self.built}

    def unbuilt(self) -> list[str]:
        """The locked R packages that had no binary for this platform, and are not yet built."""
        lock = read_lock()
        absent = lock.pinned_names() - self.names()
        return [name for name in lock.r_versions if conda_name(name) in absent]

    def with_all(self, new: "Contents") -> "Contents":
        names = new.names()
        return Contents(
            [item for item in self.conda if item.name not in names] + new.conda,
            [item for item in self.built if item.conda_name not in names] + new.built,
            sorted({*self.asked, *new.asked}),
        )


@dataclass(frozen=True)
class Installation:
    """The folder of one lock's R, which may not exist yet."""

    folder: Path

    @classmethod
    def current(cls) -> "Installation":
        return cls(home() / f"r-{read_lock().fingerprint(current_platform())}")

    @property
    def prefix(self) -> Path:
        return self.folder / "env"

    @property
    def receipt(self) -> Path:
        """Written last, so that an interrupted install is never taken for a whole one."""
        return self.folder / "installed.json"

    def is_complete(self) -> bool:
        # conda writes the prefix into R's files, so a folder that was moved no longer works.
        return (
            self._read_receipt().get("prefix") == str(self.prefix)
            and (self.prefix / "bin" / "python").is_file()
            and (self.prefix / "bin" / "Rscript").is_file()
        )

    def contents(self) -> Contents:
        """What the last finished install put here."""
        return Contents.from_json(self._read_receipt())

    def unbuilt(self) -> list[str]:
        return [] if read_lock().for_this_platform() else self.contents().unbuilt()

    def _read_receipt(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.receipt.read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return {}

    def write_receipt(self, contents: Contents) -> None:
        stored = {"prefix": str(self.prefix), **contents.as_json()}
        write_whole(self.receipt, json.dumps(stored).encode())


def remove_folder(folder: Path) -> None:
    """Receipts go first and our mark last, so half a removal is neither used nor orphaned."""
    for file in filter(Path.is_file, list(folder.iterdir())):
        if file.name != OWNER_MARK:
            file.unlink()
    for child in filter(Path.is_dir, folder.iterdir()):
        remove_tree(child)
    shutil.rmtree(folder)


def check_prefix(prefix: Path) -> None:
    if current_platform() not in supported_platforms():
        raise CondaError(
            f"rbridge has no R for {current_platform()} (on Windows, use it under WSL)"
        )
    # R's launcher is a shell script into which conda writes the path without quotes.
    if unsafe := re.search(r"[^\w/.+,@%=-]", str(prefix)):
        raise CondaError(
            f"R cannot run from a path that contains {unsafe[0]!r}; set RBRIDGE_HOME to another"
        )
    if len(bytes(prefix)) > _LONGEST_PREFIX:
        raise CondaError("that path is too long for R; set RBRIDGE_HOME to a shorter one")


def claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (folder.is_symlink() or any(folder.iterdir())) and not is_ours(folder):
        raise CondaError("that folder exists, and rbridge did not make it")
    (folder / OWNER_MARK).write_text("`rbridge uninstall` deletes this folder.\n", encoding="utf-8")


def is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / OWNER_MARK).is_file()


def remove_tree(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


@contextmanager
def exclusive() -> Iterator[None]:
    from filelock import FileLock, Timeout

    home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(home() / _LOCK_NAME)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"waiting for another process that is changing {home()}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def megabytes(packages: Sequence[Package]) -> str:
    return f"{sum(package.size for package in packages) / 1e6:,.0f} MB"


def say(message: str) -> None:
    print(f"rbridge: {message}", file=sys.stderr, flush=True)
