"""The R and packages that a paper was written with, as far as its folder tells."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from rbridge.environments.sources import read_dcf
from rbridge.environments.versions import BASE_PACKAGES, NAME, VERSION
from rbridge.environments.wishes import Origin, Wanted, Wish
from rbridge.reproducing.folder import text_of
from rbridge.reproducing.scripts import Script
from rbridge.reproducing.stated_versions import stated_versions
from rbridge.reproducing.statements import arguments_at, without_comments

# They only install others, and r_scripts/reproduce/repairs.R stands in for them.
INSTALLERS = {
    *("pacman", "renv", "packrat", "remotes", "BiocManager", "librarian", "checkpoint", "pak"),
    "groundhog",
}
_DEVTOOLS_USES = {"load_all", "source_url", "source_gist", "session_info"}
_PROSE = {
    *(".md", ".txt", ".html", ".rmd", ".qmd", ".rnw", ".r", ".rout", ".log", ".tex"),
    *(".ipynb", ".out", ".save", ""),
}
_MOST_PROSE_BYTES = 2**24
_INSTALLED = re.compile(
    rf"""install_version\(\s*(?:\w+\s*=\s*)?["']({NAME})["'],\s*(?:version\s*=\s*)?["']({VERSION})["']"""
)
_GITHUB = re.compile(rf"""(?:install_github|p_load_gh)\(\s*["']([\w.-]+)/({NAME})(?:@([\w.-]+))?""")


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
        wish, basis = stated_versions(folder, files, texts, [script.path for script in scripts])
    own, pins = (
        tuple(p for p in one if p.name not in INSTALLERS) for one in (wish.packages, wish.pins)
    )
    pinned = {wanted.name.lower() for wanted in (*own, *pins)}
    names = needed_packages(scripts)
    origins = _origins(folder, files, texts, [n for n in names if n.lower() not in pinned], wish)
    more = tuple(Wanted(name, origin=origin) for name, origin in origins.items())
    pins += tuple(_installed_versions(texts, pinned | set(map(str.lower, origins))))
    return replace(wish, packages=own + more, pins=pins, nearest=True).needing(names), basis


def _prose(folder: Path, files: Sequence[str], stems: Collection[str]) -> Iterator[tuple[str, str]]:
    """Reports of the chosen scripts come first, and then a README."""

    def rank(name: str) -> tuple[bool, bool, int]:
        return Path(name).stem not in stems, "readme" not in name.lower(), name.count("/")

    for name in sorted(files, key=rank):
        is_prose = Path(name).suffix.lower() in _PROSE or "dockerfile" in name.lower()
        is_prose &= not re.match("renv/|packrat/", name)
        if is_prose and (folder / name).stat().st_size < _MOST_PROSE_BYTES:
            yield name, text_of(folder / name)


def _installed_versions(texts: dict[str, str], known: set[str]) -> Iterator[Wanted]:
    """Those that calls of `install_version` give."""
    for text in texts.values():
        for name, version in _INSTALLED.findall(without_comments(text)):
            if name.lower() not in known:
                known.add(name.lower())
                yield Wanted(name, version)


def _origins(
    folder: Path, files: Sequence[str], texts: dict[str, str], names: Collection[str], wish: Wish
) -> dict[str, Origin]:
    """Packages that come with the paper, or that it says to take from GitHub."""
    origins = {}
    for text in texts.values():
        for call in (call for call in _GITHUB.finditer(text) if call[2] in names):
            arguments = arguments_at(text, text.index("(", call.start()))
            given = dict(re.findall(r"""(ref|subdir)\s*=\s*["'](\w[\w./-]*)["']""", arguments))
            address = f"https://github.com/{call[1]}/{call[2]}.git"
            revision = call[3] or given.get("ref", "HEAD")
            origins[call[2]] = Origin(
                "git", address, revision, given.get("subdir", ""), day=wish.as_of
            )
    for path in (folder / name for name in files):
        if (name := path.name.partition("_")[0]) in names and path.name.endswith(".tar.gz"):
            origins[name] = Origin.local(path)
        elif (
            path.name == "DESCRIPTION"
            and (name := next(read_dcf(text_of(path))).get("Package", "")) in names
        ):
            origins[name] = Origin.local(path.parent)
    return origins
