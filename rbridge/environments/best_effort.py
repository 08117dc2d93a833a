"""An environment for a paper: as near to the wish as can be had, without what cannot."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rbridge.environments import conda, sources, store
from rbridge.environments.build import BuildError
from rbridge.environments.cran import Cran, UnreachableError, read_dcf
from rbridge.environments.environment import Environment, from_solution
from rbridge.environments.home import cache_folder, say
from rbridge.environments.resolve import Findings, resolve_most
from rbridge.environments.solution import Solution, conda_name
from rbridge.environments.versions import OLDEST_R, numbers
from rbridge.environments.wishes import Wish
from rbridge.files import write_whole

# Old code often breaks in another series of R, so that is taken only to gain more than this share.
_BEARABLE_LOSS = 0.25


@dataclass(frozen=True)
class _Outcome:
    solution: Solution
    left_out: dict[str, str]

    @property
    def r(self) -> str:
        return self.solution.packages[0].version

    @property
    def shortfalls(self) -> list[str]:
        return [*self.left_out, *(self.solution.substitutions.keys() - {"R"})]


class _MisfitError(Exception):
    """A binary needs more than conda's index says."""


def best_effort(wish: Wish, *, build: bool) -> tuple[Environment, dict[str, str]]:
    """The nearest environment, and the reason for each package that it has to do without.

    Without `build`, no package's code runs. Building can move versions further, since only then
    does it show that a source does not compile.
    """
    note, findings = (
        cache_folder("outcomes") / f"{replace(wish, nearest=True).key}.json",
        Findings(),
    )
    outcome, offers = _recall(note)
    with store.explained("find the environment's packages"):
        if outcome is None:
            outcome = _plan(wish, findings)
        elif not _offers(findings.cran, outcome.shortfalls) <= offers:
            # Without conda-forge, what there is must do until the next time.
            with suppress(conda.CondaError):
                outcome = _plan(wish, findings)
        if build:
            outcome = _build(wish, outcome, findings)
        if "r-base" in findings.builds:
            offers = _offers(findings.cran, outcome.shortfalls)
        _remember(note, outcome, offers)
    return from_solution(outcome.solution), outcome.left_out


def _plan(wish: Wish, findings: Findings) -> _Outcome:
    """Under the nearest R for which there are enough of the packages."""
    best = _Outcome(*resolve_most(wish, findings, None))
    for r in _other_rs(best.r, findings):
        tables = [findings.builds.get(conda_name(name), {}) for name in best.left_out]
        gain = sum(any(builds.fit(r) for builds in table.values()) for table in tables)
        needed = 0 if _series(r) == _series(best.r) else _BEARABLE_LOSS * len(wish.packages)
        if gain > needed:
            with suppress(conda.ConflictError):
                other = _Outcome(*resolve_most(wish, findings, r))
                if len(best.left_out) - len(other.left_out) > needed:
                    best = other
    return best


def _series(r: str) -> tuple[int, ...]:
    return (*numbers(r), 0)[:2]


def _other_rs(r: str, findings: Findings) -> list[str]:
    """The last R of each series, from that of `r` outwards. A later one comes first."""
    every = sorted([*findings.builds.get("r-base", ()), r], key=numbers)
    last = {_series(one): one for one in every if numbers(one) >= numbers(OLDEST_R)}
    distances = {one: n - list(last).index(_series(r)) for n, one in enumerate(last.values())}
    return sorted(distances.keys() - {r}, key=lambda one: (abs(distances[one]), -distances[one]))


def _build(wish: Wish, outcome: _Outcome, findings: Findings) -> _Outcome:
    while True:
        solution = outcome.solution
        try:
            store.create(solution, None, (), check=partial(_check_binaries, solution, findings))
        except BuildError as error:
            # That is no fault of the package, and must not be remembered as one.
            if "No space left" in str(error):
                raise
            why = str(error).replace("\nThe whole log is in ", " (see ") + ")."
            findings.failed.setdefault(error.package.conda_name, {})[error.package.sha256] = why
        except _MisfitError as error:
            why = str(error)
        else:
            return outcome
        say(f"{why} Looking for other versions.")
        store.abandon(store.Stored.of(solution))
        outcome = _Outcome(*resolve_most(wish, findings, outcome.r))


def _check_binaries(solution: Solution, findings: Findings, prefix: Path) -> None:
    """R refuses to load a package beside a dependency that is older than its DESCRIPTION says."""
    has = {package.conda_name: numbers(package.version) for package in solution.packages}
    misfits = []
    for path in sorted(prefix.glob("lib/R/library/*/DESCRIPTION")):
        key, fields = conda_name(path.parent.name), next(read_dcf(path.read_text("latin-1")))
        requires = sources.requirements(fields, "Depends", "Imports")
        requires.pop("R", None)
        if key in has and (key, has[key]) not in findings.requires:
            findings.requires[key, has[key]] = requires
            misfits += [
                f"{path.parent.name} needs {name}{f' {least} or later' * (least != '0')}"
                for name, least in requires.items()
                if has.get(conda_name(name), (-1,)) < numbers(least)
            ]
    if misfits:
        raise _MisfitError(f"{conda.brief(misfits)}.")


def _offers(cran: Cran, names: Iterable[str]) -> set[str]:
    with suppress(UnreachableError):
        spelled = filter(None, map(cran.spelling, names))
        return {f"{name} {version}" for name in spelled for version in cran.versions(name)}
    return set()


def _remember(note: Path, outcome: _Outcome, offers: set[str]) -> None:
    content = {
        "lock": json.loads(outcome.solution.text),
        "left_out": outcome.left_out,
        "offers": sorted(offers),
        "was_built": store.Stored.of(outcome.solution).is_complete(),
    }
    write_whole(note, json.dumps(content).encode())


def _recall(note: Path) -> tuple[_Outcome | None, set[str]]:
    """The last outcome, and what CRAN had then of the packages that fell short."""
    if not note.is_file():
        return None, set()
    content = json.loads(note.read_bytes())
    solution = Solution.from_json(content["lock"])
    # Removing an environment is the way to start afresh.
    if content["was_built"] and not store.Stored.of(solution).is_complete():
        return None, set()
    return _Outcome(solution, content["left_out"]), set(content["offers"])
