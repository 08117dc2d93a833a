"""The environments on this machine: each in a folder that is named after what it holds."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rbridge.environments import build, conda
from rbridge.environments.home import (
    cache_folder,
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
from rbridge.environments.lock import current_platform
from rbridge.environments.solution import Solution
from rbridge.errors import RPackageError
from rbridge.files import write_whole

LOCK_NAME = "environment.lock"
_KEY_NAME = "asked-for"


@dataclass(frozen=True)
class Stored:
    folder: Path

    @classmethod
    def of(cls, solution: Solution) -> "Stored":
        return cls(home() / f"env-{solution.id}")

    @property
    def id(self) -> str:
        return self.folder.name.removeprefix("env-")

    @property
    def prefix(self) -> Path:
        return self.folder / "env"

    def has_reached(self, stage: str) -> bool:
        """A stage's mark is written last. It has the path, since a moved R does not work."""
        mark = self.folder / stage
        is_marked = mark.is_file() and mark.read_bytes() == bytes(self.prefix)
        return is_marked and (self.prefix / "bin/Rscript").is_file()

    def is_complete(self) -> bool:
        return self.has_reached("complete")

    def solution(self) -> Solution:
        return Solution.from_json(json.loads((self.folder / LOCK_NAME).read_bytes()))


def stored() -> list[Stored]:
    return [Stored(folder) for folder in sorted(home().glob("env-*")) if is_ours(folder)]


def solution_for(key: str) -> Solution | None:
    """What the wish with this key came to when it was built."""
    note = next(home().glob(f"env-*/{_KEY_NAME}-{key}.lock"), None)
    is_built = note is not None and Stored(note.parent).is_complete()
    return Solution.from_json(json.loads(note.read_bytes())) if note and is_built else None


def create(
    solution: Solution,
    key: str | None,
    folders: Sequence[Path],
    archives: Path | None = None,
    check: Callable[[Path], None] = lambda prefix: None,
) -> Stored:
    """Build it unless it is there. `folders` may hold its sources; `archives` has been checked.

    `check` sees the binaries before anything is compiled, and may raise.
    """
    target = Stored.of(solution)
    if not target.is_complete():
        with explained(f"build the environment in {target.folder}"):
            check_prefix(target.prefix)
            if solution.platform != current_platform():
                raise conda.CondaError(f"it was made for {solution.platform}")
            with exclusive():
                if not target.is_complete():
                    _unpack(target, solution, folders, archives)
                    check(target.prefix)
                    build.install_built(target.prefix, solution.built, solution.conda)
                    write_whole(target.folder / "complete", bytes(target.prefix))
    # Two wishes can come to the same packages, with other substitutions.
    if key and not (note := target.folder / f"{_KEY_NAME}-{key}.lock").exists():
        write_whole(note, solution.text.encode())
    return target


def abandon(target: Stored) -> None:
    """Delete one that will not be finished. The next try will want most of its downloads."""
    with exclusive():
        if is_ours(target.folder) and not target.is_complete():
            remove_folder(target.folder)


def download(solution: Solution, key: str, folder: Path, folders: Sequence[Path]) -> None:
    """Fill `folder` with all that `create` needs on a machine without internet."""
    with explained(f"download the environment to {folder}"):
        say(f"downloading {_title(solution)} to {folder}")
        conda.download(solution.conda, folder.resolve())
        build.export(solution.built, folder, folders)
        write_whole(folder / _KEY_NAME, key.encode())
        write_whole(folder / LOCK_NAME, solution.text.encode())


def create_from(folder: Path) -> Stored:
    try:
        solution, key = Stored(folder).solution(), (folder / _KEY_NAME).read_text("ascii")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise RPackageError(f"{folder} is not a finished download ({error}).") from None
    if wrong := [p.file for p in solution.conda if not conda.is_intact(p, folder / p.file)]:
        raise RPackageError(f"Missing or changed in {folder}: {conda.brief(wrong)}")
    return create(solution, key if key.isalnum() else None, [folder], folder.resolve())


def remove(environments: Sequence[Stored]) -> None:
    """Conda's files go too, unless another environment has them. Built packages stay cached."""
    with exclusive():
        for environment in environments:
            remove_folder(environment.folder)
        left = (one.solution() for one in stored() if one.is_complete())
        files = {package.file for solution in left for package in solution.conda}
        stems = {file.removesuffix(".conda").removesuffix(".tar.bz2") for file in files}
        for path in [*cache_folder("archives").iterdir(), *cache_folder("unpacked").iterdir()]:
            if path.name not in files and path.name.removesuffix(".lock") not in stems:
                remove_tree(path) if path.is_dir() else path.unlink()


@contextmanager
def explained(task: str) -> Iterator[None]:
    try:
        yield
    except (conda.CondaError, OSError) as error:
        raise RPackageError(
            f"Could not {task}: {error}\nIt is safe to try again. Without internet, run `rbridge "
            "env create --download DIR` on another machine, and `--from DIR` here."
        ) from None


def _unpack(
    target: Stored, solution: Solution, folders: Sequence[Path], archives: Path | None
) -> None:
    claim(target.folder)
    say(f"building an environment of {_title(solution)} in {target.folder}; this happens once")
    write_whole(target.folder / LOCK_NAME, solution.text.encode())
    build.gather(solution.built, folders)
    if not target.has_reached("unpacked"):
        if archives is None:
            conda.download(solution.conda, archives := cache_folder("archives"))
        remove_tree(target.prefix)
        conda.link(solution.conda, archives, target.prefix, cache_folder("unpacked"), keep=[])
        write_whole(target.folder / "unpacked", bytes(target.prefix))


def _title(solution: Solution) -> str:
    r, *packages = solution.packages
    built = f", {len(solution.built)} from source" if solution.built else ""
    changes = [f"{name} {text}" for name, text in solution.substitutions.items()]
    instead = f", {conda.brief(changes)}" if changes else ""
    return (
        f"R {r.version} and {len(packages)} packages ({megabytes(solution.conda)}{built}{instead})"
    )
