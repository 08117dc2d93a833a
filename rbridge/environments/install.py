"""Install, extend and remove the managed R."""

import json
from dataclasses import replace
from pathlib import Path

from rbridge.environments import build, conda
from rbridge.environments.home import (
    CACHE_NAME,
    Contents,
    Installation,
    check_prefix,
    claim,
    exclusive,
    home,
    is_ours,
    megabytes,
    remove_folder,
    remove_tree,
    say,
)
from rbridge.environments.lock import Package, current_platform, read_lock
from rbridge.errors import RNotFoundError

MANIFEST = "rbridge-packages.json"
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
        check_prefix(target.prefix)
        if source is None:
            conda.require_online()
        else:
            source = source.resolve()
        offered = None if source is None else _read_download(source)
        with exclusive():
            if force or not target.is_complete():
                _install_afresh(target, offered, source)
            elif offered is not None:
                extend(target, _not_yet_installed(offered, target), source)
    except (conda.CondaError, OSError) as error:
        raise RNotFoundError(
            f"Could not install R in {target.folder}: {error}\n{_WAYS_OUT}"
        ) from None
    return target


def locked_packages(for_platform: str | None = None) -> list[Package]:
    """Where the lock has no solution, the pins are solved, less R packages that have no build."""
    lock = read_lock()
    if packages := lock.platforms.get(for_platform or current_platform()):
        return packages
    optional = [pin for pin in lock.pins if pin.startswith("r-") and not pin.startswith("r-base ")]
    required = [pin for pin in lock.pins if pin not in optional]
    solved = conda.solve_most(required, optional, for_platform=for_platform)
    if solved.dropped:
        say(f"there is no binary of {conda.brief(solved.dropped)}; it is built on first use")
    return solved.packages


def installations() -> list[Path]:
    """Every managed R in the home, those of other releases included."""
    return sorted(folder for folder in home().glob("r-*") if is_ours(folder))


def uninstall() -> list[Path]:
    """Remove every R that rbridge installed in its home, with their cache, and nothing else."""
    patterns = ("r-*", "env-*", CACHE_NAME)
    folders = [one for pattern in patterns for one in sorted(home().glob(pattern)) if is_ours(one)]
    if folders:
        with exclusive():
            for folder in folders:
                remove_folder(folder)
    return folders


def extend(target: Installation, new: Contents, source: Path | None) -> None:
    """The receipt follows each stage, so it is true whichever of them fails."""
    have = target.contents()
    build.gather(new.built, [source] if source else [])
    if new.conda:
        names = conda.brief([package.name for package in new.conda])
        say(f"adding {names} ({megabytes(new.conda)}) to {target.folder}")
        _unpack(target, new.conda, _archives(target, new.conda, source), have)
    for package in new.built:
        have = target.contents()
        build.install_built(target.prefix, [package], have.conda, have.built)
        target.write_receipt(have.with_all(Contents(built=[package])))
    target.write_receipt(target.contents().with_all(Contents(asked=new.asked)))


def _install_afresh(target: Installation, offered: Contents | None, source: Path | None) -> None:
    # A repair keeps what was added.
    contents = offered or target.contents().with_all(Contents(locked_packages()))
    claim(target.folder)
    origin = source or f"{conda.channel_label()}, {megabytes(contents.conda)}"
    say(
        f"installing R {read_lock().r_versions['R']} and its packages ({origin}) in "
        f"{target.folder}; this happens once"
    )
    archives = _archives(target, contents.conda, source)
    build.gather(contents.built, [source] if source else [])
    target.receipt.unlink(missing_ok=True)
    remove_tree(target.prefix)
    _unpack(target, contents.conda, archives, Contents())
    extend(target, replace(contents, conda=[]), source)


def _archives(target: Installation, packages: list[Package], source: Path | None) -> Path:
    if source is not None:
        return source
    conda.download(packages, target.folder / "downloads")
    return target.folder / "downloads"


def _unpack(target: Installation, new: list[Package], archives: Path, have: Contents) -> None:
    unpacked = target.folder / "unpacked"
    remove_tree(unpacked)
    conda.link(new, archives, target.prefix, unpacked, have.conda)
    target.write_receipt(have.with_all(Contents(new)))
    remove_tree(unpacked)
    remove_tree(target.folder / "downloads")


def _read_download(folder: Path) -> Contents:
    """The packages in a download folder, each checked against its SHA-256."""
    lock, platform = read_lock(), current_platform()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        made_for, made_from = manifest["platform"], manifest["lock"]
        listed = Contents.from_json(manifest)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise conda.CondaError(f"{folder} is not a finished download ({error})") from None
    if made_for != platform:
        raise conda.CondaError(
            f"{folder} is for {made_for}; download it again with `--platform {platform}`"
        )
    if made_from != lock.fingerprint(platform):
        raise conda.CondaError(f"{folder} was downloaded by a release of rbridge with another R")
    # The wheel's hashes overrule the folder's own, which travel with the files they describe.
    by_name = {item.name: item for item in [*listed.conda, *lock.for_this_platform()]}
    packages = list(by_name.values())
    if missing := [item.file for item in packages if not (folder / item.file).is_file()]:
        raise conda.CondaError(f"{folder} lacks {conda.brief(missing)}")
    if wrong := [item.file for item in packages if not conda.is_intact(item, folder / item.file)]:
        raise conda.CondaError(f"wrong SHA-256 in {folder}: {conda.brief(wrong)}")
    return replace(listed, conda=packages)


def _not_yet_installed(offered: Contents, target: Installation) -> Contents:
    hashes = {package.name: package.sha256 for package in target.contents().conda}
    if moved := [
        item.name for item in offered.conda if hashes.get(item.name, item.sha256) != item.sha256
    ]:
        raise conda.CondaError(
            f"other versions of {conda.brief(moved)} are installed; use --force to start afresh"
        )
    return replace(offered, conda=[item for item in offered.conda if item.name not in hashes])
