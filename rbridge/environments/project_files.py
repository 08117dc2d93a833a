"""The versions that a project states: in renv.lock, packrat.lock, or the output of sessionInfo."""

import html
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rbridge.environments.cran import read_dcf
from rbridge.environments.versions import BASE_PACKAGES, NAME, VERSION
from rbridge.environments.wishes import Origin, Wanted, Wish

_GIT_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_HEADING = re.compile(r"other (attached )?packages:|loaded via a namespace", re.IGNORECASE)
# As printed, escaped in Markdown, from toLatex, and from pander.
_PACKAGE = re.compile(rf"(?<![A-Za-z0-9.])({NAME})(?:\\?_|~|\(v\.)({VERSION})(?![0-9A-Za-z])")
# A row of the table from `sessioninfo::session_info()` or devtools: the version, then its date.
_ROW = re.compile(rf"(?<!\S)({NAME}) (?:\* )?({VERSION}) \d{{4}}-\d\d-\d\d (?:\[[\d?]+\]|CRAN) ")
_NUMBERED = re.compile(r"\[\s*\d+\\?\]")


def read_project_file(text: str, folder: Path) -> Wish:
    """Paths in a lock start from the project's `folder`."""
    if text.lstrip().startswith("{") and "Packages" in (content := json.loads(text)):
        r, records = content["R"]["Version"], list(content["Packages"].values())
    elif text.lstrip().startswith("PackratFormat"):
        head, *records = read_dcf(text)
        r, folder = head["RVersion"], folder.parent
    else:
        return _session_info(text.replace("\\n", "\n"))
    wanted = (_locked(record, folder) for record in records)
    return Wish(r, tuple(one for one in wanted if one.name not in BASE_PACKAGES))


def _locked(record: Mapping[str, Any], folder: Path) -> Wanted:
    def first(*names: str) -> str:
        return str(next((record[name] for name in names if record.get(name)), ""))

    kind, origin = first("Source").lower(), None
    address = first("RemoteUrl", "Path", "SourcePath")
    if kind in _GIT_HOSTS:
        host = first("RemoteHost").removeprefix("https://").removeprefix("api.").partition("/")[0]
        owner, repository = (
            first("RemoteUsername", "GithubUsername"),
            first("RemoteRepo", "GithubRepo"),
        )
        address = f"https://{host or _GIT_HOSTS[kind]}/{owner}/{repository}.git"
    if kind in ("git", "git2r", "xgit", *_GIT_HOSTS):
        revision = first("RemoteSha", "GithubSha1", "GithubSHA1", "RemoteRef")
        origin = Origin("git", address, revision, first("RemoteSubdir", "GithubSubdir"))
    elif kind == "url":
        origin = Origin("archive", address)
    elif kind in ("local", "source") and address:
        origin = Origin.local(folder / Path(address).expanduser())
    return Wanted(record["Package"], record["Version"], origin=origin)


def _session_info(text: str) -> Wish:
    """A report can print it several times. `Wish` refuses those that disagree."""
    packages: dict[tuple[str, str], None] = {}
    r_versions, last_r, is_listing = set(), None, False
    for raw in html.unescape(text).splitlines():
        line = " ".join(raw.split())
        if found := re.search(r"\bR version (\d\.\d+\.\d+)", line):
            last_r, is_listing = found[1], False
        elif re.search(r"attached base packages|Base packages", line):
            r_versions.add(last_r)
        elif last_r and (found := _ROW.search(line)):
            r_versions.add(last_r)
            packages[found[1], found[2]] = None
        elif heading := _HEADING.search(line):
            r_versions.add(last_r)
            line, is_listing = line[heading.end() :], True
        elif is_listing and not _NUMBERED.search(line) and not _is_a_list(line):
            is_listing = False
        # A page's footer can stand in the middle of a list.
        if is_listing or (r_versions and _NUMBERED.search(line) and _is_a_list(line)):
            packages |= dict.fromkeys(_PACKAGE.findall(line))
    if not r_versions or None in r_versions:
        raise ValueError("it holds no renv.lock, packrat.lock or output of sessionInfo()")
    if len(r_versions) > 1:
        raise ValueError(f"it holds sessions of R {' and '.join(sorted(map(str, r_versions)))}")
    wanted = (Wanted(name, version) for name, version in packages if name not in BASE_PACKAGES)
    return Wish(r_versions.pop(), tuple(wanted))


def _is_a_list(line: str) -> bool:
    """A line that was wrapped, or a blank one, has nothing but packages and punctuation."""
    return not re.search(r"[A-Za-z]", re.sub(r"\band\b|<[^>]*>", "", _PACKAGE.sub("", line)))
