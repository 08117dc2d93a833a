"""Create and remove the environments on this machine. Each is named after what it holds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rbridge.base.files import write_whole
from rbridge.environments import conda, downloads, installer, mac
from rbridge.environments.home import (
    CACHE_NAME,
    cache_folder,
    check_prefix,
    claim,
    exclusive,
    home,
    is_ours,
    remove_folder,
    remove_tree,
    say,
)
from rbridge.environments.lock import runs_here
from rbridge.environments.solution import LOCK_NAME, Solution
from rbridge.environments.stored import Stored, stored
from rbridge.errors import RPackageError


def solution_for(key: str) -> Solution | None:
    """What the wish with this key came to when it was built."""
    note = next(home().glob(f"env-*/asked-for-{key}.lock"), None)
    return Solution.read(note) if note and Stored(note.parent).is_complete() else None


def solution_of(environment: Stored) -> Solution:
    return Solution.read(environment.folder / LOCK_NAME)


def create(
    solution: Solution,
    key: str | None,
    folders: Sequence[Path],
    archives: Path | None = None,
    check: Callable[[Path], None] | None = None,
) -> Stored:
    """Build it unless it is there. `folders` may hold its sources; `archives` has been checked.

    `check` sees the binaries before anything is compiled, and may raise.
    """
    target = Stored.of(solution)
    if not target.is_complete():
        with explained(f"build the environment in {target.folder}"):
            check_prefix(target.prefix)
            if not runs_here(solution.platform):
                raise conda.CondaError(f"it was made for {solution.platform}")
            mac.require_rosetta(solution.platform)
            with exclusive():
                if not target.is_complete():
                    claim(target.folder)
                    where = f"{solution.title} in {target.folder}"
                    say(f"building an environment of {where}; this happens once")
                    write_whole(target.folder / LOCK_NAME, solution.text.encode())
                    installer.unpack(target, solution, folders, archives)
                    if check:
                        check(target.prefix)
                    installer.finish(target, solution)
    # Two wishes can come to the same packages, with other substitutions.
    if (
        key
        and not solution.is_provisional
        and not (note := target.folder / f"asked-for-{key}.lock").exists()
    ):
        write_whole(note, solution.text.encode())
    return target


def create_from(folder: Path) -> Stored:
    with explained("build the environment"):
        solution, key = downloads.read(folder)
        downloads.check(folder, solution)
    return create(solution, key if key.isalnum() else None, [folder], folder.resolve())


def abandon(target: Stored) -> None:
    """Delete one that will not be finished. The next try will want most of its downloads."""
    with exclusive():
        if is_ours(target.folder) and not target.is_complete():
            remove_folder(target.folder)


def remove(environments: Sequence[Stored]) -> None:
    """Conda's files go too, unless another environment has them. Built packages stay cached."""
    with exclusive():
        for environment in environments:
            remove_folder(environment.folder)
        left = (solution_of(one) for one in stored() if one.is_complete())
        files = {package.file for solution in left for package in solution.conda}
        stems = {file.removesuffix(".conda").removesuffix(".tar.bz2") for file in files}
        for path in [*cache_folder("archives").iterdir(), *cache_folder("unpacked").iterdir()]:
            if path.name not in files and path.name.removesuffix(".lock") not in stems:
                remove_tree(path) if path.is_dir() else path.unlink()


def uninstall() -> list[Path]:
    """Remove every R that rbridge installed in its home, with their cache, and nothing else."""
    folders = [one.folder for pattern in ("r-*", "env-*", CACHE_NAME) for one in stored(pattern)]
    if folders:
        with exclusive():
            for folder in folders:
                remove_folder(folder)
    return folders


@contextmanager
def explained(task: str) -> Iterator[None]:
    try:
        yield
    except (conda.CondaError, OSError) as error:
        raise RPackageError(
            f"Could not {task}: {error}\nIt is safe to try again. Without internet, run `rbridge "
            "env create --download DIR` on another machine, and `--from DIR` here."
        ) from None
