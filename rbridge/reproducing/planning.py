"""What would be installed and run for a paper."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import pandas as pd

from rbridge.base.checks import hint
from rbridge.confinement.limits import confining
from rbridge.environments import sources
from rbridge.environments.best_effort import best_effort
from rbridge.environments.environment import Environment, checked_day
from rbridge.environments.options import options
from rbridge.environments.versions import NAME
from rbridge.environments.wishes import Wanted, Wish, parse
from rbridge.errors import RPackageError
from rbridge.reproducing.folder import Paths, files_in, listed_paths
from rbridge.reproducing.ordering import Entry, Project, chapters_of_book
from rbridge.reproducing.scripts import Script, is_document, read_scripts
from rbridge.reproducing.tracing.sources import article_paths, find_manuscript, name_of
from rbridge.reproducing.unpacking import paper_in
from rbridge.reproducing.versions import find_versions, needed_packages
from rbridge.runtime.calls import run

_QUOTED = rf"['\"`\u2018(]({NAME})['\"`\u2019)]"
_ASKS_FOR = re.compile(
    rf"(?i)(?:no package called|required package|install(?: the)?(?: package)?) {_QUOTED}"
    rf"|package {_QUOTED} (?:is )?(?:required|needed|must be installed)"
    rf"|{_QUOTED} package (?:is required|must be installed)|requires the ({NAME}) package"
)
Scripts = Paths | None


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
    articles
        The files whose printed numbers are traced.
    """

    folder: Path
    files: list[str]
    entries: list[Entry]
    reason: str
    reached: list[Script]
    others: list[Script]
    basis: str
    # None if the environment was given.
    wish: Wish | None
    environment: Environment | None
    left_out: dict[str, str]
    # The packages that the user added, and those that the code asked for as it ran.
    added: tuple[str, ...] = ()
    asked_for: tuple[str, ...] = ()
    articles: tuple[Path, ...] = ()

    @cached_property
    def file_set(self) -> frozenset[str]:
        """:meta private:"""
        return frozenset(self.files)

    @property
    def spare(self) -> list[str]:
        """:meta private: The lock's packages that are installed only if the code looks for them."""
        pins = self.wish.pins if self.wish else ()
        has = {name.lower() for name in self.packages.index} if pins else set()
        return [one.name for one in pins if one.name.lower() not in has]

    @property
    def article_names(self) -> list[str]:
        """:meta private:"""
        return [name_of(path, self.folder) for path in self.articles]

    @property
    def not_run(self) -> list[str]:
        """Scripts that are neither started nor run by another."""
        return [script.path for script in self.others]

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
        has = _in_default_r()
        names = list(dict.fromkeys(["R", *needed_packages(self.reached), *self.added]))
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
            f"The article is {', '.join(self.article_names)}. --article names another."
            if self.articles
            else "It has no article to check. --article names one.",
            "By default its code runs confined, with no network and none of your files.",
        ]
        return "\n\n".join(filter(None, blocks))


def plan_reproduction(
    folder: str | os.PathLike[str],
    *,
    article: Paths | None = None,
    scripts: Scripts = None,
    as_of: str | date | None = None,
    environment: Environment | None = None,
    add: Paths = (),
    allow_read: Paths = (),
) -> Plan:
    """Say what `rb.reproduce` would install and run, given the same arguments.

    It runs none of the paper's code, and builds none of its packages.
    """
    allowed = checked_paths(allow_read)
    with paper_in(folder) as root:
        articles = None if article is None else article_paths(article, root)
        return make_plan(root, articles, scripts, as_of, environment, add, allowed, build=False)


def checked_paths(given: Paths) -> tuple[Path, ...]:
    paths = tuple(Path(one).expanduser().resolve() for one in listed_paths(given))
    if absent := [path for path in paths if not path.exists()]:
        raise FileNotFoundError(f"{absent[0]} does not exist, so it cannot be allowed.")
    return paths


def make_plan(
    folder: Path,
    articles: Sequence[Path] | None,
    scripts: Scripts,
    as_of: str | date | None,
    environment: Environment | None,
    add: Paths,
    allowed: Sequence[Path],
    *,
    build: bool,
) -> Plan:
    if not isinstance(environment, Environment | None):
        raise TypeError("environment must be an rb.Environment, such as one from from_file(lock).")
    day, added = checked_day(as_of), list(map(_with_name, map(parse, listed_paths(add))))
    if environment and (day or added):
        raise ValueError(f"Give {'as_of' if day else 'add'} or environment, not both.")
    files = list(files_in(folder, allowed))
    project = Project(read_scripts(folder, files), files, chapters_of_book(folder, files))
    paths, reason = (
        project.choose() if scripts is None else (_named(scripts, folder, project), "as given")
    )
    reached = project.reached_from(paths)
    wish, basis, left_out = None, "the environment that was given", dict[str, str]()
    if environment is None:
        wish, basis = find_versions(folder, files, reached, day)
        names = {wanted.name.lower() for wanted in added}
        kept = [wanted for wanted in wish.packages if wanted.name.lower() not in names]
        pins = tuple(wanted for wanted in wish.pins if wanted.name.lower() not in names)
        wish = replace(wish, packages=(*kept, *added), pins=pins)
        environment, left_out = environment_for(wish, build=build)
        if build and (lacking := [why for name, why in left_out.items() if name.lower() in names]):
            raise RPackageError(lacking[0])
    others = [script for path, script in sorted(project.scripts.items()) if script not in reached]
    entries = project.entries(paths)
    versions = basis, wish, environment, left_out, tuple(wanted.name for wanted in added)
    if articles is None:
        reports = {Path(path).stem for path in project.scripts if is_document(path)}
        articles = [
            folder / name for name in filter(None, [find_manuscript(folder, files, reports)])
        ]
    return Plan(
        folder, files, entries, reason, reached, others, *versions, articles=tuple(articles)
    )


def _with_name(wanted: Wanted) -> Wanted:
    """It takes the place of a package that the scripts name, so a source must tell its own."""
    if wanted.origin is None:
        return wanted
    return replace(wanted, name=sources.describe(wanted.origin.read(), wanted.origin.label).name)


def packages_asked_for(texts: Iterable[str]) -> list[str]:
    """Those that R's errors and warnings say are missing."""
    found = (one[one.lastindex or 0] for text in texts for one in _ASKS_FOR.finditer(text))
    return list({name.lower(): name for name in found}.values())


def with_packages(plan: Plan, errors: Iterable[str]) -> Plan:
    """The plan with the packages that these errors ask for, or itself if none can be added."""
    if (wish := plan.wish) is None or not (named := packages_asked_for(errors)):
        return plan
    has = plan.packages.index if plan.environment else _in_default_r()
    known = {name.lower() for name in (*(one.name for one in wish.packages), *has)}
    if not (new := sorted(name for name in named if name.lower() not in known)):
        return plan
    wish = wish.needing(new)
    environment, left_out = environment_for(wish, build=False)
    if not left_out.keys() >= set(new):
        environment, left_out = environment_for(wish, build=True)
    if not (added := [name for name in new if name not in left_out]):
        return plan
    asked_for = (*plan.asked_for, *added)
    return replace(plan, wish=wish, environment=environment, left_out=left_out, asked_for=asked_for)


def environment_for(wish: Wish, *, build: bool) -> tuple[Environment | None, dict[str, str]]:
    """The default R serves where no version is asked for and it has the packages."""
    is_free = not (wish.r or wish.as_of or any(one != Wanted(one.name) for one in wish.packages))
    if is_free and _in_default_r().keys() >= {wanted.name for wanted in wish.packages}:
        return None, {}
    return best_effort(wish, build=build)


def _in_default_r() -> dict[str, str]:
    with options(environment=None), confining(None):
        return dict(run("installed_versions", {}))


def _named(scripts: Paths, folder: Path, project: Project) -> list[str]:
    paths = []
    for given in listed_paths(scripts):
        places = (
            os.path.relpath(place, folder) for place in (folder / given, Path(given).resolve())
        )
        if (path := next((one for one in places if one in project.scripts), None)) is None:
            why = hint(given, project.scripts) or " Scripts are .R, .Rmd, .qmd and .Rnw files."
            raise ValueError(f"{folder.name} has no script {str(given)!r}.{why}")
        paths.append(path)
    if not paths:
        raise ValueError("scripts is empty. Leave it out to have them found.")
    return paths
