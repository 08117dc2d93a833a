"""The folder that holds every R, and changing it safely."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from rbridge.environments.lock import current_platform, supported_platforms

# Only a folder that holds this file is ever deleted, since the home may hold a user's files too.
OWNER_MARK = "made-by-rbridge"
CACHE_NAME = "package-cache"
_LOCK_NAME = ".rbridge-install.lock"
# conda reserves 255 bytes for the path inside each compiled file.
_LONGEST_PREFIX = 250
_LIBRARY_DATA = {
    "PROJ_DATA": "share/proj",
    "PROJ_LIB": "share/proj",
    "GDAL_DATA": "share/gdal",
    "GDAL_DRIVER_PATH": "lib/gdalplugins",
    "UDUNITS2_XML_PATH": "share/udunits/udunits2.xml",
}


class CondaError(Exception):
    """A step failed. The installer adds what to do about it."""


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


def data_variables(prefix: Path) -> dict[str, str]:
    """Where these libraries have their data, which conda tells them only on activation."""
    places = {name: prefix / path for name, path in _LIBRARY_DATA.items()}
    return {name: str(path) for name, path in places.items() if path.exists()}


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
        raise CondaError(f"rbridge has no R for {current_platform()}")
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


def say(message: str) -> None:
    print(f"rbridge: {message}", file=sys.stderr, flush=True)
