"""`rb.Environment`: a paper's own R and packages."""

import json
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rbridge.base.files import write_whole
from rbridge.base.formats import LaterFormatError
from rbridge.environments import build, downloads, installer, sources, store
from rbridge.environments.discovery import Runtime, prefix_runtime, runtime_choice
from rbridge.environments.lock import current_platform, runs_here
from rbridge.environments.project_files import read_project_file
from rbridge.environments.resolving import resolve
from rbridge.environments.solution import CRAN, FORMAT, RPackage, Solution
from rbridge.environments.stored import Stored
from rbridge.environments.system import CAN_RUN_R, require_system_for_r
from rbridge.environments.wishes import Origin, PackageLike, Wanted, Wish, parse
from rbridge.errors import RPackageError

if TYPE_CHECKING:
    import pandas as pd

_MOST_FILE_BYTES = 64 * 2**20


class Environment:
    """An R and its packages, for `rb.options(environment=...)`. It is built on first use.

    It holds only the packages that are asked for, and what those need. Binaries come from
    conda-forge, and the rest is built from source.

    Parameters
    ----------
    r
        A version from 3.5 on, such as `"4.1.3"`, or `"4.1"` for the last of that series. The
        default is the one of `as_of`, or else the one that rbridge installs.
    packages
        Each is a name (`"dlnm"`), a version (`"glmnet==4.1-4"`), a least version
        (`"glmnet>=4.1"`), a commit (`"git+https://example.org/mine.git@3f2a1bc"`), or the path or
        address of a source archive or folder.
    as_of
        A day, such as `"2020-03-01"`. Every version that is not given is the one that was current
        then, dependencies included.
    nearest
        Take the nearest version where one cannot be had, which is otherwise an error. `plan()`
        and each result's `provenance.substitutions` list those.

    Examples
    --------
    >>> import rbridge as rb
    >>> rb.Environment(r="4.1", packages=["glmnet==4.1-4"])
    Environment(r='4.1', packages=['glmnet==4.1-4'])
    """

    def __init__(
        self,
        *,
        r: str | None = None,
        packages: Iterable[PackageLike] = (),
        as_of: str | date | None = None,
        nearest: bool = False,
    ) -> None:
        listed = [packages] if isinstance(packages, str | os.PathLike) else packages
        self._start(Wish(r, tuple(map(parse, listed)), checked_day(as_of), bool(nearest)))

    def _start(self, basis: Wish | Solution, key: str = "", folders: Iterable[Path] = ()) -> Self:
        self._wish = basis if isinstance(basis, Wish) else None
        self._solution = basis if isinstance(basis, Solution) else None
        # Recordings go by it, so it is known without looking anything up.
        self.key = key or (basis.key if isinstance(basis, Wish) else basis.id)
        self._folders = list(folders)
        self._may_build = True
        self._found: tuple[object, Runtime] | None = None
        self._turn = threading.RLock()
        return self

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, nearest: bool = False) -> Self:
        """Read a lock from `save`, a renv.lock, a packrat.lock, or text with `sessionInfo()`."""
        file, self = Path(path).absolute(), cls.__new__(cls)
        if file.stat().st_size > _MOST_FILE_BYTES:
            raise ValueError(f"{path} is over the limit of {_MOST_FILE_BYTES:,} bytes.")
        text = file.read_text("utf-8-sig", "replace")
        try:
            if f'"{FORMAT}"' not in text[:200]:
                wish = read_project_file(text, file.parent)
            elif _is_kept(solution := Solution.from_json(json.loads(text))):
                return self._start(solution, folders=[_sources_beside(file)])
            else:
                wish = _same_versions(solution, _sources_beside(file))
        except (LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"{path} is not a whole lock ({error!r:.100}).") from None
        except LaterFormatError as refusal:
            raise ValueError(f"{path} {refusal}") from None
        except ValueError as error:
            raise ValueError(f"{path} cannot be used: {error}") from None
        wish = replace(wish, nearest=bool(nearest))
        # A lock's versions are what recordings go by. Its day dates only what it leaves open.
        return self._start(wish, replace(wish, as_of=None).key)

    def plan(self) -> "pd.DataFrame":
        """R and each package: the version `wanted`, the one `found`, and its `source`.

        It builds nothing. `substituted` marks a version that `nearest` took in place of another.
        """
        import pandas as pd

        solution = self.solution()
        # conda-forge spells names in lower case, and R's own spelling is known once it is built.
        names = {
            name.lower(): name for name in sources.described_versions(Stored.of(solution).prefix)
        }
        rows = {
            names.get(p.name.lower(), p.name): (
                p.wanted or "any",
                p.version,
                p.source,
                p.is_substitute,
            )
            for p in solution.packages
        }
        columns = ["wanted", "found", "source", "substituted"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="package"), columns)

    def build(self) -> Path:
        """Build it now, unless that has been done. Returns the path of its `Rscript`."""
        return self.runtime().rscript

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a lock, with hashes and no addresses, that `from_file` rebuilds exactly.

        Sources that no repository has go into a folder beside it, `<name>-sources`.
        """
        solution = self.solution()
        if own := [package for package in solution.built if package.is_own]:
            build.export(own, _sources_beside(Path(path)), self._folders)
        write_whole(Path(path), solution.text.encode())

    def solution(self) -> Solution:
        """:meta private:"""
        require_system_for_r()
        with self._turn:
            if self._solution is None:
                self._solution = store.solution_for(self.key) or self._resolve(None)
            return self._solution

    def runtime(self) -> Runtime:
        """:meta private:"""
        with self._turn:
            choice, found = runtime_choice(), self._found
            if found is None or found[0] != choice or not found[1].rscript.exists():
                solution = self.solution()
                if not (self._may_build or Stored.of(solution).is_complete()):
                    raise RPackageError(
                        "This result needs its own R, which is not on this machine. Building it "
                        "runs code, so load the file with trusted=True if you trust its author."
                    )
                key = self.key if self._wish else None
                # A lock is rebuilt as it was written.
                check = partial(installer.require_loadable, solution) if self._wish else None
                prefix = store.create(solution, key, self._folders, check=check).prefix
                self._found = found = choice, prefix_runtime(prefix)
            return found[1]

    def download(self, folder: str | os.PathLike[str], platform: str | None = None) -> None:
        """Fill a folder for `rbridge env create --from`, on a `platform` such as "linux-64"."""
        require_system_for_r()
        is_free = self._wish is not None and (platform or self._solution is None)
        solution = self._resolve(platform or current_platform()) if is_free else self.solution()
        if platform not in (None, solution.platform):
            raise ValueError(f"This lock is for {solution.platform}, not {platform}.")
        with store.explained(f"download the environment to {folder}"):
            downloads.write(Path(folder), solution, self.key, self._folders)

    def _resolve(self, for_platform: str | None) -> Solution:
        if self._wish is None:
            raise RPackageError("This result was replayed, so its environment is not known here.")
        with store.explained("find the environment's packages"):
            return resolve(self._wish, for_platform)

    def as_text(self) -> str:
        """:meta private: What a result remembers. Under replay, that is only the key."""
        return f"{self.key}\n{self._solution.text if self._solution else ''}"

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine gets the exact versions, and the sources that it could not fetch."""
        solution = self._solution or store.solution_for(self.key)
        if solution is None and self._wish is not None:
            return _from_wish, (self._wish, self.key)
        own = [package for package in self.solution().built if package.is_own]
        build.gather(own, self._folders)
        archives = [sources.cached(package.sha256).read_bytes() for package in own]
        return _received, (self.as_text(), self._may_build, tuple(archives))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Environment) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        if (wish := self._wish) is None:
            packages = self._solution.packages if self._solution else []
            return (
                f"<Environment {self.key}: {', '.join(f'{p.name} {p.version}' for p in packages)}>"
            )
        given = {
            "r": wish.r,
            "packages": list(map(str, wish.packages)),
            "as_of": wish.as_of and str(wish.as_of),
            "nearest": wish.nearest,
        }
        return f"Environment({', '.join(f'{k}={v!r}' for k, v in given.items() if v)})"


@lru_cache(maxsize=32)
def remembered(text: str, is_trusted: bool) -> Environment:
    """The environment that `as_text` describes."""
    key, _, lock = text.partition("\n")
    if not key.isalnum():
        raise ValueError("The result's environment is damaged.")
    environment = Environment.__new__(Environment)
    environment._start(Solution.from_json(json.loads(lock)) if lock else Wish(), key)
    environment._wish, environment._may_build = None, is_trusted
    return environment


def from_solution(solution: Solution) -> Environment:
    return Environment.__new__(Environment)._start(solution)


def _from_wish(wish: Wish, key: str = "") -> Environment:
    return Environment.__new__(Environment)._start(wish, key)


@lru_cache(maxsize=32)
def _received(text: str, may_build: bool, archives: tuple[bytes, ...]) -> Environment:
    for archive in archives:
        sources.keep(archive)
    return remembered(text, may_build)


def checked_day(given: str | date | None) -> date | None:
    if given is None:
        return None
    try:
        day = given if isinstance(given, date) else date.fromisoformat(given)
    except (TypeError, ValueError):
        raise ValueError(f"as_of must be a day such as '2020-03-01', not {given!r}.") from None
    day = day.date() if isinstance(day, datetime) else day
    if day > date.today():
        raise ValueError(f"as_of lies in the future, so what is current on {day} is not known.")
    return day


def _is_kept(lock: Solution) -> bool:
    """Where no R runs, a lock only finds its recordings, which go by its own key."""
    return runs_here(lock.platform) or not CAN_RUN_R


def _sources_beside(lock: Path) -> Path:
    return lock.with_name(f"{lock.stem}-sources")


def _same_versions(solution: Solution, folder: Path) -> Wish:
    """Another platform has other binaries."""
    r, *packages = solution.packages

    def wanted(one: RPackage) -> Wanted:
        origin = Origin.local(folder / sources.archive_name(one.sha256)) if one.is_own else None
        repository = one.source if one.is_published and one.source != CRAN else ""
        return Wanted(one.name, one.version, origin=origin, repository=repository)

    return Wish(r.version, tuple(map(wanted, packages)))
