"""Each file in `plans` has repositories, a wish, and the plan that each policy makes of them.

A line of [conda-forge], [CRAN] or [Bioconductor] is a name and a version, and fields after that.
Unless it lists an R, conda-forge has 4.1.3. [exact] and [nearest] are the plans of an Environment,
[both] stands for the two, and [most] is that of `rbridge reproduce`. A line that starts with
"error:" or "left out:" is a pattern.
"""

import json
import os
import re
from datetime import date, datetime
from pathlib import Path

import pytest

from rbridge.environments import conda, lock
from rbridge.environments.catalogue import Catalogue
from rbridge.environments.resolving import resolve, resolve_most
from rbridge.environments.versions import numbers
from rbridge.environments.wishes import Origin, Wanted, Wish, parse
from rbridge.errors import RPackageError
from tests.support.cran import pack, publish, write_indexes, write_package

FILES = sorted(Path(__file__).with_name("plans").glob("*.txt"))


def sections_of(file):
    parts = re.split(r"^\[(.+)\]\n", file.read_text(), flags=re.MULTILINE)[1:]
    found = {name: text.strip().splitlines() for name, text in zip(*[iter(parts)] * 2, strict=True)}
    return found | dict.fromkeys(["exact", "nearest"] * ("both" in found), found.pop("both", None))


def records(lines):
    for line in lines:
        head, *fields = line.split("; ")
        yield *head.split(), dict(field.split(": ") for field in fields)


def noon(day):
    return datetime.fromisoformat(f"{day}T12:00Z").timestamp()


def write_channel(folder, lines):
    listed, has_r = {}, any(line.startswith("R ") for line in lines)
    for name, version, fields in records([*lines, *["R 4.1.3"] * (not has_r)]):
        name, version = f"r-{'base' if name == 'R' else name.lower()}", version.replace("-", "_")
        needs = [f"r-{one}" for one in fields.get("needs", "").split(", ") if one]
        series = fields.get("R", "4.1")
        listed[f"{name}-{version}-{series}.tar.bz2"] = {
            "name": name,
            "version": version,
            "build": series,
            "build_number": 0,
            "size": 1,
            "depends": needs + [f"r-base {series}.*"] * (name != "r-base"),
            "timestamp": int(1000 * noon(fields.get("day", "2020-01-01"))),
        }
    for subdir, packages in ((lock.current_platform(), listed), ("noarch", {})):
        (folder / subdir).mkdir(parents=True)
        packages = {file: entry | {"subdir": subdir} for file, entry in packages.items()}
        (folder / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))


def write_source(folder, name, version, fields):
    described = {
        key: text for key, text in fields.items() if key not in ("day", "headers", "withdrawn")
    }
    package = write_package(folder / version, name, version, **described)
    if "headers" in fields:
        (package / "inst/include").mkdir(parents=True)
        (package / "inst/include/a.h").touch()
    return package


def write_cran(folder, lines):
    listed = sorted(
        records([*lines, "unrelated 1.0", "unrelated 2.0"]), key=lambda r: numbers(r[1])
    )
    current, contrib = {name: version for name, version, _ in listed}, folder / "src/contrib"
    for name, version, fields in listed:
        place = (
            contrib
            if version == current[name] and "withdrawn" not in fields
            else contrib / "Archive" / name
        )
        archive = pack(
            write_source(folder, name, version, fields), place / f"{name}_{version}.tar.gz"
        )
        os.utime(archive, (noon(fields.get("day", "2020-01-01")),) * 2)
    return contrib


def write_bioconductor(folder, lines):
    folder.mkdir(parents=True)
    for name, version, fields in records(lines):
        place = f"{fields.pop('release', '3.14')}/{fields.pop('repository', 'bioc')}"
        publish(folder / f"packages/{place}/src/contrib", name, version, **fields)


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    root, mirrors = tmp_path_factory.mktemp("plans"), []
    for file in FILES:
        sections = sections_of(file)
        write_channel(root / file.stem / "channel", sections.get("conda-forge", []))
        write_bioconductor(root / file.stem / "bioc", sections.get("Bioconductor", []))
        mirrors.append(write_cran(root / file.stem / "cran", sections.get("CRAN", [])))
    write_indexes(*mirrors)
    return root


@pytest.fixture(scope="module", autouse=True)
def _one_solver():
    """Starting its process takes longer than a plan."""
    with conda.one_index():
        yield


def wish_of(sections, folder, nearest):
    fields = dict(line.split(": ") for line in sections["wish"])
    wanted = [parse(spec) for spec in fields.get("packages", "").split()]
    for name, version, more in records(sections.get("folders", [])):
        origin = Origin.local(write_source(folder, name, version, more))
        wanted.append(Wanted(name, fields.get(name), origin=origin))
    for name in fields.get("from a lost repository", "").split():
        wanted.append(
            Wanted(name, "1.0", origin=Origin("git", str(folder / "gone.git"), "3f2a1bc"))
        )
    day = date.fromisoformat(fields["as_of"]) if "as_of" in fields else None
    locked = [
        Wanted(name, version, repository=more.get("repository", ""))
        for name, version, more in records(sections.get("lock", []))
    ]
    wish = Wish(fields.get("r", None if day else "4.1"), tuple(wanted), day, nearest, tuple(locked))
    return wish.needing(fields.get("used", "").split())


def planned(wish, policy):
    try:
        solution, left_out = (
            resolve_most(wish, Catalogue(), None) if policy == "most" else (resolve(wish), {})
        )
    except RPackageError as error:
        return [f"error: {error}"]
    return [
        f"{p.name} {p.version}"
        + f" from {p.source}" * p.is_built
        + f" for {p.wanted}" * p.is_substitute
        for p in solution.packages
    ] + [f"left out: {why}" for why in left_out.values()]


@pytest.mark.parametrize(
    ("file", "policy"),
    [
        pytest.param(file, policy, id=f"{file.stem}-{policy}")
        for file in FILES
        for policy in ("exact", "nearest", "most")
        if policy in sections_of(file)
    ],
)
def test_plan(file, policy, places, tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(places / file.stem / "channel"))
    monkeypatch.setenv("RBRIDGE_CRAN", str(places / file.stem / "cran"))
    monkeypatch.setenv("RBRIDGE_BIOC", str(places / file.stem / "bioc"))
    sections = sections_of(file)
    found = planned(wish_of(sections, tmp_path, policy == "nearest"), policy)
    expected = sections[policy]
    assert len(found) == len(expected), found
    for line, wanted in zip(found, expected, strict=True):
        assert re.match(wanted, line) if re.match("error:|left out:", wanted) else line == wanted
