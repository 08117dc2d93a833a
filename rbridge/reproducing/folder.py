"""A paper's own files, and the copy of them that its code runs in."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Libraries of other machines, and stored results that would be read in place of computing them.
_NOT_THE_PAPERS = re.compile(
    r"(^|/)(\.git|\.Rproj\.user|\.drake|\.quarto|_targets|_freeze|node_modules|__pycache__|\.?venv"
    r"|renv/(library|staging|sandbox)|packrat/lib[^/]*)$"
)
OUTPUT_MARK = ".made-by-rbridge"


def files_in(folder: Path) -> Iterator[str]:
    """Paths from `folder`, in a fixed order. Links are followed, but not round in a circle."""
    for place, folders, files in os.walk(folder, followlinks=True):
        here, stems = Path(place), {Path(name).stem for name in files}
        above = {one.resolve() for one in (here, *here.parents)}
        folders[:] = sorted(
            name
            for name in folders
            if not _NOT_THE_PAPERS.search((here / name).as_posix())
            and not (name.endswith("_cache") and name.removesuffix("_cache") in stems)
            and (here / name).resolve() not in above
            and not (here / name / OUTPUT_MARK).exists()
        )
        prefix = here.relative_to(folder)
        yield from ((prefix / name).as_posix() for name in sorted(files) if (here / name).is_file())


def text_of(path: Path) -> str:
    """For finding names and numbers, which are ASCII in any encoding."""
    return path.read_text("utf-8-sig", "replace")


def copy_paper(folder: Path, copy: Path) -> dict[str, int]:
    """Returns each file's time of change. Links become files, so that no write goes through one."""
    copy.mkdir(parents=True)
    for name in files_in(folder):
        (target := copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, target)
        target.chmod(target.stat().st_mode | 0o600)
        # A file that is rewritten at once must still show a new time.
        os.utime(target, ns=(0, target.stat().st_mtime_ns - 10**10))
    # here() and rprojroot look upwards for one of these.
    (copy / ".here").touch()
    if (folder / ".git").exists():
        (copy / ".git").mkdir(exist_ok=True)
    return change_times(copy)


def change_times(folder: Path) -> dict[str, int]:
    return {name: (folder / name).stat().st_mtime_ns for name in files_in(folder)}


def path_parts(text: str) -> tuple[str, ...]:
    """As Windows and macOS compare paths, and without "." or ".."."""
    parts = PurePosixPath(text.lower().replace("\\", "/")).parts
    return tuple(part for part in parts if part not in ("..", "/"))
