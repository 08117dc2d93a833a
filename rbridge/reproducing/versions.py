"""The R and packages that a paper was written with, as far as its folder tells."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from rbridge.environments.cran import read_dcf
from rbridge.environments.project_files import read_project_file
from rbridge.environments.versions import BASE_PACKAGES, NAME, R_RELEASES, is_in_series
from rbridge.environments.wishes import Origin, Wanted, Wish
from rbridge.reproducing.folder import text_of
from rbridge.reproducing.scripts import Script

# They only install others, and r_scripts/reproduce/repairs.R stands in for them.
INSTALLERS = {
    *("pacman", "renv", "packrat", "remotes", "BiocManager", "librarian", "checkpoint", "pak"),
}
_DEVTOOLS_USES = {"load_all", "source_url", "source_gist", "session_info"}
_PROSE = (".md", ".txt", ".html", ".rmd", ".qmd", ".r", ".rout", ".log", ".tex", "")
_MOST_PROSE_BYTES = 2**24
_STATED_R = re.compile(r"\bR[ ,(:]+(?:[Vv]ersion:? |[Vv]\.? ?)?([2-9]\.\d)(\.\d)?(?!\.?\d)")
_GITHUB = re.compile(rf"""(?:install_github|p_load_gh)\(\s*["']([\w.-]+)/({NAME})(?:@([\w.-]+))?""")
# A README is often touched years after the analysis, when packages no longer ran on its R.
_LIFE_OF_AN_R = timedelta(days=550)


def needed_packages(scripts: Sequence[Script]) -> list[str]:
    names = frozenset().union(*(script.names for script in scripts))
    found = set().union(*(script.packages for script in scripts)) - BASE_PACKAGES - INSTALLERS
    found -= set() if names & _DEVTOOLS_USES else {"devtools"}
    for script in scripts:
        found |= {script.path.strip("_.R")} if script.path in ("_targets.R", "_drake.R") else set()
    # Two spellings are one package to conda-forge.
    return sorted({n.lower(): n for n in sorted(found) if re.fullmatch(NAME, n)}.values())


def find_versions(
    folder: Path, files: Sequence[str], scripts: Sequence[Script], as_of: date | None
) -> tuple[Wish, str]:
    """What to ask for, and a sentence on where that comes from."""
    texts = dict(_prose(folder, files, {Path(script.path).stem for script in scripts}))
    wish, basis = Wish(as_of=as_of), f"the day that was given, {as_of}"
    if as_of is None:
        wish, basis = _stated(folder, files, texts)
    pinned = {wanted.name.lower() for wanted in wish.packages}
    names = [name for name in needed_packages(scripts) if name.lower() not in pinned]
    origins = _origins(folder, files, texts, names)
    more = tuple(Wanted(name, origin=origins.get(name)) for name in names)
    own = tuple(wanted for wanted in wish.packages if wanted.name not in INSTALLERS)
    return replace(wish, packages=own + more, nearest=True), basis


def _stated(folder: Path, files: Sequence[str], texts: dict[str, str]) -> tuple[Wish, str]:
    committed = _last_commit(folder)
    locks = [name for name in files if Path(name).name in ("renv.lock", "packrat.lock")]
    for name in sorted(locks, key=lambda name: (name.count("/"), "packrat" in name)):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            wish = read_project_file(text_of(folder / name), (folder / name).parent)
            return replace(wish, as_of=_day_for(wish.r, committed)), f"the lock {name}"
    for name, text in texts.items():
        with suppress(ValueError, LookupError):
            if re.search("attached base packages|Base packages", text):
                wish = read_project_file(text, folder)
                return replace(wish, as_of=_day_for(wish.r, committed)), f"sessionInfo() in {name}"
    for name, text in texts.items():
        for series, patch in _STATED_R.findall(text):
            if day := _day_for(r := series + patch, committed):
                return Wish(r, as_of=day), f"R {r}, which {name} states, with the packages of {day}"
    if committed:
        return Wish(as_of=committed), f"the day of the last commit, {committed}"
    return Wish(), "today's R, since the folder states no version and has no commit"


def _day_for(r: str | None, committed: date | None) -> date | None:
    """For packages whose version is not stated."""
    released = [day for one, day in R_RELEASES.items() if r and is_in_series(one, r)]
    if not released:
        return committed
    latest = min(max(released) + _LIFE_OF_AN_R, date.today())
    return min(committed, latest) if committed else min(max(released) + timedelta(90), latest)


def _prose(folder: Path, files: Sequence[str], stems: Collection[str]) -> Iterator[tuple[str, str]]:
    """Reports of the chosen scripts come first, and then a README."""

    def rank(name: str) -> tuple[bool, bool, int]:
        return Path(name).stem not in stems, "readme" not in name.lower(), name.count("/")

    for name in sorted(files, key=rank):
        is_prose = Path(name).suffix.lower() in _PROSE and not re.match("renv/|packrat/", name)
        if is_prose and (folder / name).stat().st_size < _MOST_PROSE_BYTES:
            yield name, text_of(folder / name)


def _last_commit(folder: Path) -> date | None:
    if not shutil.which("git"):
        return None
    # Unlike `git log`, this starts no program that the repository's own settings name.
    command = [
        "git",
        "-c",
        "protocol.allow=never",
        "rev-list",
        "-1",
        "--timestamp",
        "HEAD",
        "--",
        ".",
    ]
    variables = {key: text for key, text in os.environ.items() if not key.startswith("GIT_")}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=False)
    if done.returncode or not done.stdout:
        return None
    return min(datetime.fromtimestamp(int(done.stdout.split()[0]), UTC).date(), date.today())


def _origins(
    folder: Path, files: Sequence[str], texts: dict[str, str], names: Collection[str]
) -> dict[str, Origin]:
    """Packages that come with the paper, or that it says to take from GitHub."""
    origins = {
        name: Origin("git", f"https://github.com/{owner}/{name}.git", revision or "HEAD")
        for text in texts.values()
        for owner, name, revision in _GITHUB.findall(text)
    }
    for path in (folder / name for name in files):
        if (name := path.name.partition("_")[0]) in names and path.name.endswith(".tar.gz"):
            origins[name] = Origin.local(path)
        elif (
            path.name == "DESCRIPTION"
            and (name := next(read_dcf(text_of(path))).get("Package", "")) in names
        ):
            origins[name] = Origin.local(path.parent)
    return origins
