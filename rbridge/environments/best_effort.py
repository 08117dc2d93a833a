"""An environment for a paper: as near to the wish as can be had, without what cannot."""

import json
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rbridge.base.files import write_whole
from rbridge.environments import conda, sources, store
from rbridge.environments.catalogue import Catalogue
from rbridge.environments.compiling import BuildError, require_working_r
from rbridge.environments.discovery import prefix_runtime
from rbridge.environments.environment import Environment, from_solution
from rbridge.environments.home import cache_folder, say
from rbridge.environments.network import UnreachableError
from rbridge.environments.resolving import resolve_most
from rbridge.environments.solution import Solution, conda_name
from rbridge.environments.stored import Stored
from rbridge.environments.versions import OLDEST_R, numbers, series_of
from rbridge.environments.wishes import Wish

# Old code often breaks in another series of R, so that is taken only to gain more than this share.
_BEARABLE_LOSS = 0.25
_LOAD_EACH = "for (name in commandArgs(TRUE)) try(loadNamespace(name))"
_MACHINES_FAULT = re.compile("No space left|Disk quota|Killed|Cannot allocate memory|out of memory")
_NOT_LOADED = re.compile(r"/lib/R/library/([^/]+)/libs/\S+':\s+(.+)")


@dataclass(frozen=True)
class _Outcome:
    solution: Solution
    left_out: dict[str, str]
    # The versions that there were of each package that was sought in vain.
    offers: dict[str, list[str]]

    @property
    def r(self) -> str:
        return self.solution.packages[0].version


class _MisfitError(Exception):
    """A binary needs something that conda's index does not mention."""


def best_effort(wish: Wish, *, build: bool) -> tuple[Environment, dict[str, str]]:
    """The nearest environment, and the reason for each package that it has to do without.

    Without `build`, no package's code runs. Building can move versions further, since only then
    does it show that a source does not compile.
    """
    note = cache_folder("outcomes") / f"{replace(wish, nearest=True).key}.json"
    catalogue = Catalogue()
    with store.explained("find the environment's packages"), conda.one_index():
        if (outcome := _recall(note)) is None:
            outcome = _plan(wish, catalogue)
        elif _may_improve(outcome, wish, catalogue):
            # Without conda-forge, what there is must do until the next time.
            with suppress(conda.CondaError):
                outcome = _plan(wish, catalogue)
        if build:
            outcome = _build(wish, outcome, catalogue)
        _remember(note, outcome)
    return from_solution(outcome.solution), outcome.left_out


def _may_improve(outcome: _Outcome, wish: Wish, catalogue: Catalogue) -> bool:
    catalogue.repositories.aim(outcome.r, wish)
    return outcome.solution.is_provisional or any(
        set(_offered(catalogue, name)) - set(had) for name, had in outcome.offers.items()
    )


def _resolve(wish: Wish, catalogue: Catalogue, r: str | None) -> _Outcome:
    solution, left_out = resolve_most(wish, catalogue, r)
    offers = {name: _offered(catalogue, name) for name in sorted(catalogue.missed)}
    return _Outcome(solution, left_out, offers)


def _plan(wish: Wish, catalogue: Catalogue) -> _Outcome:
    """Under the nearest R for which there are enough of the packages."""
    best = _resolve(wish, catalogue, None)
    for r in _other_rs(best.r, catalogue):
        gaps = [one.name for one in wish.packages if one.name in best.left_out]
        bearable = _BEARABLE_LOSS * len(wish.packages) * (series_of(r) != series_of(best.r))
        if sum(bool(catalogue.binaries(conda_name(name), r)) for name in gaps) > bearable:
            with suppress(conda.ConflictError):
                other = _resolve(wish, catalogue, r)
                if len(best.left_out) - len(other.left_out) > bearable:
                    best = other
    return best


def _other_rs(r: str, catalogue: Catalogue) -> list[str]:
    """The last R of each series, from that of `r` outwards. A later one comes first."""
    every = catalogue.binaries("r-base", None)
    last = {series_of(one): one for one in every if numbers(one) >= numbers(OLDEST_R)}
    distances = {one: n - list(last).index(series_of(r)) for n, one in enumerate(last.values())}
    return sorted(distances.keys() - {r}, key=lambda one: (abs(distances[one]), -distances[one]))


def _build(wish: Wish, outcome: _Outcome, catalogue: Catalogue) -> _Outcome:
    while True:
        solution = outcome.solution
        try:
            store.create(solution, None, (), check=partial(_check_binaries, solution, catalogue))
        except BuildError as error:
            # That is no fault of the package, and must not be remembered as one.
            if any(_MACHINES_FAULT.search(str(one)) for one in error.all_failures):
                raise
            why = " ".join(_note_failure(one, catalogue) for one in error.all_failures)
        except _MisfitError as error:
            why = str(error)
        else:
            return outcome
        say(f"{why} Looking for other versions.")
        store.abandon(Stored.of(solution))
        outcome = _resolve(wish, catalogue, outcome.r)


def _note_failure(error: BuildError, catalogue: Catalogue) -> str:
    why = str(error).replace("\nThe whole log is in ", " (see ") + ")."
    catalogue.failed.setdefault(error.package.conda_name, {})[error.package.sha256] = why
    return why


def _check_binaries(solution: Solution, catalogue: Catalogue, prefix: Path) -> None:
    """A source that needs a faulty binary would not build, and be blamed for it."""
    has = {package.conda_name: package.version for package in solution.packages}
    folders = [one for one in sorted(prefix.glob("lib/R/library/*")) if conda_name(one.name) in has]
    faults = _unmet(folders, has, catalogue) or _unloadable(folders, has, catalogue, prefix)
    if faults:
        raise _MisfitError(f"{conda.brief(faults)}.")


def _unmet(folders: list[Path], has: dict[str, str], catalogue: Catalogue) -> list[str]:
    faults = []
    for folder in folders:
        key = conda_name(folder.name)
        if (binary := (key, numbers(has[key]))) not in catalogue.requires:
            catalogue.requires[binary] = _requirements(folder, has[conda_name("R")], catalogue)
            faults += [
                f"{folder.name} needs {name}{f' {least} or later' * (least != '0')}"
                for name, least in catalogue.requires[binary].items()
                if conda_name(name) not in has or numbers(has[conda_name(name)]) < numbers(least)
            ]
    return faults


def _requirements(folder: Path, r: str, catalogue: Catalogue) -> dict[str, str]:
    """Those of its DESCRIPTION, and no older version of a package than it was compiled against.

    Beside an older Rcpp, for one, a binary loads and then fails at its first call.
    """
    fields = sources.fields_of(folder)
    requires = sources.requirements(fields, "Depends", "Imports")
    requires.pop("R", None)
    if built := re.search(r"\d{4}-\d\d-\d\d", fields.get("Built", "")):
        for name in requires.keys() & sources.requirements(fields, "LinkingTo").keys():
            days = catalogue.binaries(conda_name(name), r)
            then = [version for version, day in days.items() if str(day) < built[0]]
            requires[name] = max([requires[name], *then], key=numbers)
    return requires


def _unloadable(
    folders: list[Path], has: dict[str, str], catalogue: Catalogue, prefix: Path
) -> list[str]:
    """Some old binaries do not say which version of a system library they were linked to."""
    if not (compiled := [folder.name for folder in folders if (folder / "libs").is_dir()]):
        return []
    say("checking that the compiled packages load")
    require_working_r(prefix)
    r = prefix_runtime(prefix)
    command: list[str | Path] = [r.rscript, "--vanilla", "-e", _LOAD_EACH, *compiled]
    said = subprocess.run(command, env=r.environment(), capture_output=True, check=False).stderr
    faults = []
    for name, cause in dict(_NOT_LOADED.findall(said.decode(errors="replace"))).items():
        if name in compiled:
            version = has[key := conda_name(name)]
            faults.append(f"The binary of {name} {version} does not load ({cause.strip()})")
            catalogue.note_unloadable(has[conda_name("R")], key, version, f"{faults[-1]}.")
    return faults


def _offered(catalogue: Catalogue, name: str) -> list[str]:
    repositories = catalogue.repositories
    with suppress(UnreachableError):
        return list(repositories.versions(repositories.spelling(name) or name))
    return []


def _remember(note: Path, outcome: _Outcome) -> None:
    content = {
        "lock": json.loads(outcome.solution.text),
        "left_out": outcome.left_out,
        "offers": outcome.offers,
        "is_final": not outcome.solution.is_provisional,
        "was_built": Stored.of(outcome.solution).is_complete(),
    }
    write_whole(note, json.dumps(content).encode())


def _recall(note: Path) -> _Outcome | None:
    if not note.is_file():
        return None
    content = json.loads(note.read_bytes())
    solution = Solution.from_json(content["lock"])
    solution = replace(solution, is_provisional=not content.get("is_final"))
    # Removing an environment is the way to start afresh.
    if content["was_built"] and not Stored.of(solution).is_complete():
        return None
    return _Outcome(solution, content["left_out"], content["offers"])
