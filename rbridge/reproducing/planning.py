"""What would be installed and run for a paper."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import pandas as pd

from rbridge.checks import hint
from rbridge.environments.best_effort import best_effort
from rbridge.environments.environment import Environment, checked_day
from rbridge.environments.versions import NAME
from rbridge.environments.wishes import Wanted, Wish
from rbridge.reproducing.folder import files_in
from rbridge.reproducing.ordering import Entry, Project
from rbridge.reproducing.scripts import Script, read_scripts
from rbridge.reproducing.versions import find_versions, needed_packages
from rbridge.runtime.calls import run
from rbridge.settings import options

NO_SANDBOX = "Running it runs the authors' code with your rights. It is no sandbox."
_QUOTED = rf"['\"`\u2018(]({NAME})['\"`\u2019)]"
_ASKS_FOR = re.compile(
    rf"(?i)(?:no package called|required package|install(?: the)?(?: package)?) {_QUOTED}"
    rf"|package {_QUOTED} (?:is )?(?:required|needed|must be installed)"
    rf"|{_QUOTED} package (?:is required|must be installed)|requires the ({NAME}) package"
)
Scripts = Sequence[str | os.PathLike[str]] | str | None


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What `rb.reproduce` would install and run.

    Attributes
    ----------
    basis
        Where the versions come from.
    environment
        None stands for the default R.
    left_out
        The reason for each package that cannot be had.
    not_run
        Scripts that are neither started nor run by another.
    """

    folder: Path
    entries: list[Entry]
    reason: str
    reached: list[Script]
    not_run: list[str]
    basis: str
    # None if the environment was given.
    wish: Wish | None
    environment: Environment | None
    left_out: dict[str, str]
    asked_for: tuple[str, ...] = ()

    @property
    def scripts(self) -> pd.DataFrame:
        """The scripts in order, with their working `folder`. Those of one `session` share an R."""
        rows = [(one.script, one.folder or ".", one.session) for one in self.entries]
        return pd.DataFrame(rows, columns=["script", "folder", "session"])

    @property
    def packages(self) -> pd.DataFrame:
        """R and each package, with the version that is `wanted` and the one that was `found`."""
        if self.environment is not None:
            return self.environment.plan()
        has, names = _in_default_r(), ["R", *needed_packages(self.reached)]
        table = pd.DataFrame({"wanted": "any", "found": [has[name] for name in names]}, names)
        return table.assign(source="installed", substituted=False).rename_axis("package")

    def __repr__(self) -> str:
        packages, asked = self.packages, {name.lower() for name in needed_packages(self.reached)}
        is_shown = packages.index.str.lower().isin({"r", *asked}) | packages["substituted"]
        n_more = int((~is_shown).sum())
        blocks = [
            f"The plan for {self.folder.name}. None of its code has run.",
            f"Versions come from {self.basis}.\n{packages[is_shown].to_string()}"
            + f"\nThese need {n_more} more packages." * bool(n_more),
            "\n".join(self.left_out.values()),
            f"Scripts to start ({self.reason}):\n{self.scripts.to_string(index=False)}",
            f"Not run: {', '.join(self.not_run)}" * bool(self.not_run),
            NO_SANDBOX,
        ]
        return "\n\n".join(filter(None, blocks))


def plan_reproduction(
    folder: str | os.PathLike[str],
    *,
    scripts: Scripts = None,
    as_of: str | date | None = None,
    environment: Environment | None = None,
) -> Plan:
    """Say what `rb.reproduce` would install and run, given the same arguments.

    It runs none of the paper's code, and builds none of its packages.
    """
    return make_plan(folder, scripts, as_of, environment, build=False)


def make_plan(
    given: str | os.PathLike[str],
    scripts: Scripts,
    as_of: str | date | None,
    environment: Environment | None,
    *,
    build: bool,
) -> Plan:
    if not (folder := Path(given).expanduser().resolve()).is_dir():
        raise NotADirectoryError(f"{given} is not a folder. Give the paper's folder.")
    if not isinstance(environment, Environment | None):
        raise TypeError("environment must be an rb.Environment, such as one from from_file(lock).")
    if (day := checked_day(as_of)) and environment:
        raise ValueError("Give as_of or environment, not both.")
    files = list(files_in(folder))
    project = Project(read_scripts(folder, files), files)
    paths, reason = (
        project.choose() if scripts is None else (_named(scripts, folder, project), "as given")
    )
    reached = project.reached_from(paths)
    wish, basis, left_out = None, "the environment that was given", dict[str, str]()
    if environment is None:
        wish, basis = find_versions(folder, files, reached, day)
        environment, left_out = environment_for(wish, build=build)
    not_run = sorted(project.scripts.keys() - {script.path for script in reached})
    entries = project.entries(paths)
    return Plan(folder, entries, reason, reached, not_run, basis, wish, environment, left_out)


def with_packages(plan: Plan, errors: Iterable[str]) -> Plan:
    """The plan with the packages that these errors ask for, or itself if none can be added."""
    if (wish := plan.wish) is None:
        return plan
    known = {name.lower() for name in (*(one.name for one in wish.packages), *plan.packages.index)}
    named = {found[found.lastindex or 0] for error in errors for found in _ASKS_FOR.finditer(error)}
    if not (new := sorted({n.lower(): n for n in named if n.lower() not in known}.values())):
        return plan
    wish = replace(wish, packages=(*wish.packages, *map(Wanted, new)))
    environment, left_out = environment_for(wish, build=True)
    if not (added := [name for name in new if name not in left_out]):
        return plan
    asked_for = (*plan.asked_for, *added)
    return replace(plan, wish=wish, environment=environment, left_out=left_out, asked_for=asked_for)


def environment_for(wish: Wish, *, build: bool) -> tuple[Environment | None, dict[str, str]]:
    """The default R serves where no version is asked for and it has the packages."""
    is_free = not (wish.r or wish.as_of or any(one.origin for one in wish.packages))
    if is_free and _in_default_r().keys() >= {wanted.name for wanted in wish.packages}:
        return None, {}
    return best_effort(wish, build=build)


def _in_default_r() -> dict[str, str]:
    with options(environment=None):
        return dict(run("installed_versions", {}))


def _named(scripts: Scripts, folder: Path, project: Project) -> list[str]:
    listed = [scripts] if isinstance(scripts, str | os.PathLike) else list(scripts or ())
    paths = []
    for given in listed:
        places = (
            os.path.relpath(place, folder) for place in (folder / given, Path(given).resolve())
        )
        if (path := next((one for one in places if one in project.scripts), None)) is None:
            raise ValueError(
                f"{folder.name} has no script {str(given)!r}.{hint(given, project.scripts)}"
            )
        paths.append(path)
    if not paths:
        raise ValueError("scripts is empty. Leave it out to have them found.")
    return paths
