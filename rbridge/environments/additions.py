"""Packages that are added to the default R, and removed again. Nothing that it has is moved."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rbridge.base.graphs import reachable
from rbridge.environments import conda, downloads
from rbridge.environments.default_r import extend, install, locked, unbuilt
from rbridge.environments.home import (
    built_library,
    exclusive,
    remove_tree,
)
from rbridge.environments.lock import current_platform, locked_r_versions, read_lock
from rbridge.environments.network import UnreachableError
from rbridge.environments.repositories import Repositories
from rbridge.environments.resolving import resolve
from rbridge.environments.solution import Solution, conda_name
from rbridge.environments.sources import described_versions
from rbridge.environments.stored import Stored
from rbridge.environments.versions import NAME
from rbridge.environments.wishes import Wish, parse
from rbridge.errors import RNotFoundError, RPackageError


def add(specs: Sequence[str]) -> dict[str, str]:
    """Returns the names and versions of what is new."""
    target = install()
    with _adding(specs), exclusive(), conda.one_index():
        have = target.contents()
        new = _plan(specs, have, described_versions(target.prefix), None)
        extend(target, new, None)
    return {one.name: one.version for one in new.conda} | {p.name: p.version for p in new.built}


def is_pinned(name: str) -> bool:
    """Whether the lock has a version of it, for the first call that needs it to add."""
    return name in read_lock().on_demand or name in unbuilt(Stored.default().contents())


def download(folder: Path, specs: Sequence[str] = (), platform: str | None = None) -> Solution:
    """Fill `folder` with all that `install(folder)` needs on a machine without internet."""
    platform = platform or current_platform()
    try:
        conda.require_online()
        contents = _plan_download(specs, platform)
        downloads.write(folder, contents, read_lock().fingerprint(platform))
    except (conda.CondaError, OSError) as error:
        raise RNotFoundError(
            f"Could not download R to {folder}: {error}\nRun the command again where conda-forge "
            "or a mirror in RBRIDGE_CHANNEL can be reached; finished files are kept."
        ) from None
    return contents


def _plan_download(specs: Sequence[str], platform: str) -> Solution:
    """The default R with these additions, for a machine of that platform."""
    have = locked(platform)
    names = {package.name for package in have.conda}
    versions = {n: v for n, v in locked_r_versions().items() if conda_name(n) in names}
    # A server without internet could not fetch these on first use.
    specs = [*specs, *unbuilt(have)]
    with _adding(specs):
        return have.with_all(_plan(specs, have, versions, platform))


def _plan(
    specs: Sequence[str], have: Solution, versions: dict[str, str], platform: str | None
) -> Solution:
    pinned = read_lock().on_demand
    specs = [one for spec in specs for one in (spec not in versions and pinned.get(spec)) or [spec]]
    plain = [spec for spec in specs if _is_conda_spec(spec, versions, platform)]
    # A wrapped package that had no binary gets the version that is tested.
    tested = {name: f"{name}=={locked_r_versions()[name]}" for name in unbuilt(have)}
    wanted = [parse(tested.get(spec, spec)) for spec in specs if spec not in plain]
    plain = [spec.removeprefix("conda::") for spec in plain]
    asked = [re.split(r"[^\w.-]", spec)[0].lower() for spec in plain]
    asked += [conda_name(one.name) for one in wanted if one.name]
    is_new = not have.names().issuperset(plain)
    binaries = conda.solve(plain, have.conda, for_platform=platform) if is_new else []
    if all(str(one) in versions for one in wanted):
        return Solution.holding(have.platform, binaries, (), asked)
    solution = resolve(Wish(packages=tuple(wanted)), platform, have.conda + binaries, versions)
    built = solution.without(have).built
    if moved := [one.name for one in built if one.conda_name in {p.name for p in have.conda}]:
        raise RPackageError(f"{moved[0]} {versions[moved[0]]} is installed.")
    asked += [package.conda_name for package in solution.built if package.is_own]
    return Solution.holding(have.platform, binaries + solution.conda, built, asked)


def remove(names: Sequence[str]) -> list[str]:
    """Remove these, and what only they needed. Returns conda's names of all that went."""
    target = Stored.default()
    with exclusive():
        have = target.contents()
        needs = _needs(target, have)

        def closure(roots: set[str]) -> set[str]:
            return reachable(roots, lambda name: needs.get(name, ())) & needs.keys()

        keys = {n.lower() if conda_name(n) not in needs else conda_name(n): n for n in names}
        lock = read_lock()
        own = closure(lock.pinned_names() | {p.name for p in lock.for_this_platform()})
        roots = set(have.asked) - keys.keys()
        for key, name in keys.items():
            if key not in needs or key in own:
                why = "comes with rbridge's R" if key in own else "is not installed"
                raise RPackageError(f"{name} {why}, so it cannot be removed.")
            if users := sorted(root for root in roots if key in closure({root})):
                raise RPackageError(f"{name} is needed by {conda.brief(users)}. Remove both.")
        gone = closure(set(keys)) - own - closure(roots)
        left = Solution.holding(
            have.platform,
            [package for package in have.conda if package.name not in gone],
            [package for package in have.built if package.conda_name not in gone],
            sorted(roots),
        )
        target.write_receipt(left, is_complete=True)
        for package in have.built:
            if package.conda_name in gone:
                remove_tree(built_library(target.prefix) / package.name)
        conda.link([], target.folder, target.prefix, target.folder / "unpacked", left.conda)
    return sorted(gone)


def _is_conda_spec(spec: str, versions: dict[str, str], platform: str | None) -> bool:
    """A bare name is R's if there is such an R package, and otherwise conda's if conda has it."""
    if "/" in spec or spec.endswith((".tar.gz", ".tgz")):
        return False
    if re.match(r"conda::|[\w.]+[-_]", spec):
        return True
    name = re.match(NAME, spec)
    if not name or name[0] in versions or not conda.versions(name[0].lower(), None, platform):
        return False
    if conda.versions(conda_name(name[0]), None, platform):
        return False
    with suppress(UnreachableError):
        return Repositories(locked_r_versions()["R"]).spelling(name[0]) is None
    return True


def _needs(target: Stored, have: Solution) -> dict[str, set[str]]:
    records = (json.loads(path.read_bytes()) for path in target.prefix.glob("conda-meta/*.json"))
    needs = {one["name"]: {spec.split()[0] for spec in one["depends"]} for one in records}
    return needs | {package.conda_name: set(package.needs) for package in have.built}


@contextmanager
def _adding(specs: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (conda.CondaError, OSError, RPackageError, ValueError) as error:
        shown = ", ".join(re.sub(r"//[^/]*@", "//", spec) for spec in specs)
        raise RPackageError(
            f"Could not add {shown}: {error}\nInstalled versions are never moved. For other "
            "versions, use an rb.Environment."
        ) from None
