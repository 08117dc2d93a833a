"""Install, extend and remove the managed R."""

import json
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from rbridge.environments import conda
from rbridge.environments.home import OWNER_MARK, Installation, home
from rbridge.environments.lock import Package, current_platform, read_lock, supported_platforms
from rbridge.errors import RNotFoundError, RPackageError

MANIFEST = "rbridge-packages.json"
_LOCK_NAME = ".rbridge-install.lock"
# conda reserves 255 bytes for the path inside each compiled file.
_LONGEST_PREFIX = 250
_WAYS_OUT = (
    "Run `rbridge install` where conda-forge or a mirror in RBRIDGE_CHANNEL can be reached. "
    "Without internet, run `rbridge install --download DIR` on another machine and "
    "`rbridge install --from DIR` here. RBRIDGE_HOME moves the folder, and RBRIDGE_R "
    "names your own R's Rscript."
)


def install(source: Path | None = None, *, force: bool = False) -> Installation:
    """Install the locked R unless it is there, from the channel or a folder made by `download`."""
    target = Installation.current()
    if target.is_complete() and source is None and not force:
        return target
    try:
        _check_target(target)
        if source is None:
            conda.require_online()
        else:
            source = source.resolve()
        offered = None if source is None else _read_download(source)
        with _exclusive():
            if force or not target.is_complete():
                _install_afresh(target, offered, source)
            elif offered is not None:
                _extend(target, _not_yet_installed(offered, target), source)
    except (conda.CondaError, OSError) as error:
        raise RNotFoundError(
            f"Could not install R in {target.folder}: {error}\n{_WAYS_OUT}"
        ) from None
    return target


def add(specs: Sequence[str]) -> list[Package]:
    """Add conda packages to the managed R without moving any that it has; return the new ones."""
    target = install()
    with _adding(specs), _exclusive():
        installed = target.packages()
        if {package.name for package in installed}.issuperset(specs):
            return []
        new = conda.solve(specs, installed)
        _extend(target, new, None)
    return new


def download(folder: Path, specs: Sequence[str] = (), platform: str | None = None) -> list[Package]:
    """Fill `folder` with all that `install(folder)` needs on a machine without internet."""
    platform = platform or current_platform()
    lock = read_lock()
    try:
        packages = lock.platforms.get(platform) or conda.solve(lock.pins, for_platform=platform)
        if specs:
            with _adding(specs):
                packages = packages + conda.solve(specs, packages, for_platform=platform)
        _say(f"downloading R for {platform} ({_megabytes(packages)}) to {folder}")
        conda.download(packages, folder.resolve())
        manifest = {
            "platform": platform,
            "lock": lock.fingerprint(platform),
            "packages": [asdict(package) for package in packages],
        }
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    except (conda.CondaError, OSError) as error:
        raise RNotFoundError(
            f"Could not download R to {folder}: {error}\nRun the command again where conda-forge "
            "or a mirror in RBRIDGE_CHANNEL can be reached; finished files are kept."
        ) from None
    return packages


def installations() -> list[Path]:
    """Every folder that rbridge made in its home, those of other releases included."""
    return sorted(folder for folder in home().glob("r-*") if _is_ours(folder))


def uninstall() -> list[Path]:
    """Remove every R that rbridge installed in its home, and nothing else."""
    if not installations():
        return []
    with _exclusive():
        folders = installations()
        for folder in folders:
            # In this order, an interrupted removal is neither used nor orphaned.
            Installation(folder).receipt.unlink(missing_ok=True)
            for child in filter(Path.is_dir, folder.iterdir()):
                _remove_tree(child)
            shutil.rmtree(folder)
    return folders


def _install_afresh(
    target: Installation, offered: list[Package] | None, source: Path | None
) -> None:
    lock = read_lock()
    packages = offered or lock.platforms.get(current_platform()) or conda.solve(lock.pins)
    if source is None:
        # A repair keeps what `add` brought.
        names = {package.name for package in packages}
        packages = packages + [item for item in target.packages() if item.name not in names]
    _claim(target.folder)
    origin = source or f"{conda.channel_label()}, {_megabytes(packages)}"
    _say(
        f"installing R {lock.r_versions['R']} and its packages ({origin}) in {target.folder}; "
        "this happens once"
    )
    archives = _archives(target, packages, source)
    target.receipt.unlink(missing_ok=True)
    _remove_tree(target.prefix)
    _unpack(target, packages, archives, keep=[])


def _extend(target: Installation, new: list[Package], source: Path | None) -> None:
    if new:
        names = conda.brief([package.name for package in new])
        _say(f"adding {names} ({_megabytes(new)}) to {target.folder}")
        _unpack(target, new, _archives(target, new, source), keep=target.packages())


def _archives(target: Installation, packages: list[Package], source: Path | None) -> Path:
    if source is not None:
        return source
    conda.download(packages, target.folder / "downloads")
    return target.folder / "downloads"


def _unpack(target: Installation, new: list[Package], archives: Path, keep: list[Package]) -> None:
    unpacked = target.folder / "unpacked"
    _remove_tree(unpacked)
    conda.link(new, archives, target.prefix, unpacked, keep)
    target.write_receipt(keep + new)
    _remove_tree(unpacked)
    _remove_tree(target.folder / "downloads")


def _read_download(folder: Path) -> list[Package]:
    """The packages in a download folder, each checked against its SHA-256."""
    lock, platform = read_lock(), current_platform()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        made_for, made_from = manifest["platform"], manifest["lock"]
        listed = [Package(**entry) for entry in manifest["packages"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise conda.CondaError(f"{folder} is not a finished download ({error})") from None
    if made_for != platform:
        raise conda.CondaError(
            f"{folder} is for {made_for}; download it again with `--platform {platform}`"
        )
    if made_from != lock.fingerprint(platform):
        raise conda.CondaError(f"{folder} was downloaded by a release of rbridge with another R")
    # The wheel's hashes overrule the folder's own, which travel with the files they describe.
    by_name = {item.name: item for item in [*listed, *lock.platforms.get(platform, [])]}
    packages = list(by_name.values())
    if missing := [item.file for item in packages if not (folder / item.file).is_file()]:
        raise conda.CondaError(f"{folder} lacks {conda.brief(missing)}")
    if wrong := [item.file for item in packages if not conda.is_intact(item, folder / item.file)]:
        raise conda.CondaError(f"wrong SHA-256 in {folder}: {conda.brief(wrong)}")
    return packages


def _not_yet_installed(offered: list[Package], target: Installation) -> list[Package]:
    hashes = {package.name: package.sha256 for package in target.packages()}
    if moved := [
        item.name for item in offered if hashes.get(item.name, item.sha256) != item.sha256
    ]:
        raise conda.CondaError(
            f"other versions of {conda.brief(moved)} are installed; use --force to start afresh"
        )
    return [package for package in offered if package.name not in hashes]


def _check_target(target: Installation) -> None:
    if current_platform() not in supported_platforms():
        raise conda.CondaError(
            f"rbridge has no R for {current_platform()} (on Windows, use it under WSL)"
        )
    # R's launcher is a shell script into which conda writes the path without quotes.
    if unsafe := re.search(r"[^\w/.+,@%=-]", str(target.prefix)):
        raise conda.CondaError(
            f"R cannot run from a path that contains {unsafe[0]!r}; set RBRIDGE_HOME to another"
        )
    if len(bytes(target.prefix)) > _LONGEST_PREFIX:
        raise conda.CondaError("that path is too long for R; set RBRIDGE_HOME to a shorter one")


def _claim(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if not _is_ours(folder) and (folder.is_symlink() or any(folder.iterdir())):
        raise conda.CondaError("that folder exists, and rbridge did not make it")
    (folder / OWNER_MARK).write_text("`rbridge uninstall` deletes this folder.\n", encoding="utf-8")


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / OWNER_MARK).is_file()


def _remove_tree(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


@contextmanager
def _exclusive() -> Iterator[None]:
    home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(home() / _LOCK_NAME)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _say(f"waiting for another process that is changing {home()}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _adding(specs: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (conda.CondaError, OSError) as error:
        raise RPackageError(
            f"Could not add {', '.join(specs)}: {error}\n"
            "Installed versions are never moved, and conda-forge spells R's packages in lower "
            "case after `r-`. For a package that it lacks, or for other versions, bring your own "
            "R through RBRIDGE_PYTHON."
        ) from None


def _megabytes(packages: Sequence[Package]) -> str:
    return f"{sum(package.size for package in packages) / 1e6:,.0f} MB"


def _say(message: str) -> None:
    print(f"rbridge: {message}", file=sys.stderr, flush=True)
