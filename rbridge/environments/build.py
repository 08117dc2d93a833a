"""Build source packages side by side, once for all installations of an R."""

import graphlib
import hashlib
import re
import shutil
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rbridge.base.files import write_whole
from rbridge.base.graphs import reachable
from rbridge.base.progress import progress_bar
from rbridge.base.resources import usable_cores
from rbridge.confinement.limits import current_confinement
from rbridge.environments import mac, sources
from rbridge.environments.compiling import BuildError, Compilation, require_working_r
from rbridge.environments.home import built_library, cache_folder, remove_tree, say
from rbridge.environments.lock import Package, fingerprint, locked_r_versions
from rbridge.environments.repositories import Repositories
from rbridge.environments.solution import RPackage, conda_name
from rbridge.environments.versions import numbers
from rbridge.errors import RPackageError

_COMPILERS = re.compile(r"(gcc|gxx|gfortran|clang|clangxx)_(impl_)?(linux|osx)")
# Each can take a gigabyte, and compiles several files at once.
_MOST_AT_ONCE = 4


def gather(packages: Sequence[RPackage], folders: Sequence[Path] = ()) -> None:
    """Have each one's source in the cache: from there, from `folders`, or else its repository."""
    repositories = Repositories(locked_r_versions()["R"])
    for package in packages:
        name = sources.archive_name(package.sha256)
        paths = [sources.cached(package.sha256), *(folder / name for folder in folders)]
        archives = (path.read_bytes() for path in paths if path.is_file())
        archive = next((one for one in archives if _is(package, one)), None)
        if archive is None and package.is_published:
            archive, label = repositories.source_of(package)
            if archive is None or not _is(package, archive):
                trouble = "no" if archive is None else "a file with another SHA-256 for"
                raise RPackageError(f"{label} has {trouble} {package.name} {package.version}.")
        if archive is None:
            raise RPackageError(
                f"The source of {package.name} {package.version} is not on this machine. Save the "
                "environment where it is, and run `rbridge env create` here on that lock, with "
                "its folder of sources beside it."
            )
        write_whole(sources.cached(package.sha256), archive)


def export(packages: Sequence[RPackage], target: Path, folders: Sequence[Path] = ()) -> None:
    """Copy their sources into `target`, where `gather` can find them on another machine."""
    gather(packages, folders)
    target.mkdir(exist_ok=True)
    for package in packages:
        shutil.copy(sources.cached(package.sha256), target)


def install_built(
    prefix: Path, new: Sequence[RPackage], conda: Sequence[Package], kept: Sequence[RPackage] = ()
) -> Iterator[RPackage]:
    """Put the `new` packages beside those in `conda` and `kept`, and yield each as it is done.

    After a failure, the builds under way finish, so that the next try has them.
    """
    if not new:
        return
    packages = {package.conda_name: package for package in new}
    folders, loaded = _folders(new, conda, kept), _loaded_by_each(prefix, [*kept, *new])
    own = {package.conda_name for package in [*kept, *new] if package.is_own}
    is_old = numbers(next(one.version for one in conda if one.name == "r-base")) < (4, 5)
    order = graphlib.TopologicalSorter({key: packages.keys() & loaded[key] for key in packages})
    order.prepare()
    # A build that was killed has left its folder behind.
    shutil.rmtree(cache_folder("building"), ignore_errors=True)
    ready, running, failures = list[str](), dict[str, Compilation](), list[BuildError]()
    width = min(usable_cores(), _MOST_AT_ONCE)
    if not all(map(Path.is_dir, folders.values())):
        mac.require_developer_tools()
    with progress_bar("Building", len(new), unit=" packages") as bar:
        try:
            while running or (order.is_active() and not failures):
                ready += order.get_ready()
                while ready and len(running) < width and not failures:
                    package = packages[key := ready.pop(0)]
                    if folders[key].is_dir():
                        _lay(folders[key], built_library(prefix) / package.name)
                        yield package
                        order.done(key)
                        bar.update()
                    else:
                        say(f"building {package.name} {package.version} from source")
                        runs_own_code = own & {key, *loaded[key]}
                        limits = current_confinement() if runs_own_code else None
                        running[key] = Compilation(package, prefix, is_old, folders[key], limits)
                time.sleep(0.02 if running else 0)
                for key in [key for key, one in running.items() if one.has_ended()]:
                    failures += filter(None, [running[key].keep()])
                    running.pop(key).close()
                    ready.insert(0, key)
        finally:
            for compilation in running.values():
                compilation.close()
    if failures:
        require_working_r(prefix)
        failures[0].all_failures = failures
        raise failures[0]


def _folders(
    new: Sequence[RPackage], conda: Sequence[Package], kept: Sequence[RPackage]
) -> dict[str, Path]:
    """Where each is cached: under the R, the compilers and the packages that it was built with."""
    hashes = {package.name: package.sha256 for package in conda}
    r = [hashes["r-base"], *(sha256 for name, sha256 in hashes.items() if _COMPILERS.match(name))]
    hashes |= {package.conda_name: package.sha256 for package in [*kept, *new]}

    def folder(package: RPackage) -> Path:
        parts = [*r, package.sha256, *(hashes.get(name, "") for name in package.needs)]
        return cache_folder("built") / f"{package.name}-{package.version}-{fingerprint('', parts)}"

    return {package.conda_name: folder(package) for package in new}


def _loaded_by_each(prefix: Path, built: Sequence[RPackage]) -> dict[str, set[str]]:
    """All that its build may load. A binary that it needs can in turn need one that is built."""
    needs: dict[str, list[str]] = {}
    for path in prefix.glob("lib/R/library/*/DESCRIPTION"):
        names = sources.requirements(sources.fields_of(path.parent), "Depends", "Imports")
        needs[conda_name(path.parent.name)] = list(map(conda_name, names))
    needs |= {package.conda_name: package.needs for package in built}
    return {one.conda_name: reachable(one.needs, lambda key: needs.get(key, ())) for one in built}


def _lay(built: Path, target: Path) -> None:
    draft = target.parent.with_name("site-library-draft")
    remove_tree(draft)
    shutil.copytree(built, draft, symlinks=True)
    target.parent.mkdir(exist_ok=True)
    remove_tree(target)
    draft.rename(target)


def _is(package: RPackage, archive: bytes) -> bool:
    """A mirror may have packed the same files anew."""
    if hashlib.sha256(archive).hexdigest() == package.sha256:
        return True
    with suppress(tarfile.TarError, EOFError):
        return sources.content_of(archive)[2] == package.content
    return False
