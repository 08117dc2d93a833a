"""Getting near a wish. The channel's R and packages are stand-ins, so nothing here is compiled."""

import hashlib
import io
import json
import shutil
import tarfile
from datetime import UTC, date, datetime

import pytest

import rbridge as rb
from rbridge.environments.best_effort import best_effort
from rbridge.environments.sources import described_versions
from rbridge.environments.stored import stored
from rbridge.environments.wishes import Origin, Wanted, Wish, parse
from tests.support.cran import publish, serve

# Name, version, series of R, year of upload, needs in the index, and Imports in the DESCRIPTION.
BINARIES = [
    *[("base", r, None, 2020, [], "") for r in ("3.5.1", "3.6.1", "3.6.3", "4.0.5", "4.1.3")],
    *[("core", f"{n}.0", "4.1", 2019 + n, [], "") for n in (1, 2, 3)],
    ("honest", "2.0", "4.1", 2021, ["r-core >=2.0"], "core (>= 2.0)"),
    ("modest", "1.0", "4.1", 2020, ["r-core"], "core (>= 2.0)"),
    ("modest", "2.0", "4.1", 2022, ["r-core"], "core (>= 9.0)"),
    ("eager", "1.1.0", "4.1", 2020, ["r-a"], "a"),
    ("eager", "1.1.2", "4.1", 2021, ["r-a"], "a (>= 2.0)"),
    (
        "linked",
        "1.0",
        "4.1",
        2022,
        ["r-core"],
        "core\nLinkingTo: core\nBuilt: R 4.1.3; ; 2022-01-05",
    ),
    ("loose", "1.0", "4.1", 2020, ["r-core"], "core (>= 2.0)"),
    ("a", "2.0", "4.1", 2021, [], ""),
    *[(name, "1.0", series, 2020, [], "") for name in "abcd" for series in ("3.6", "4.0", "4.1")],
    ("rare", "1.0", "4.1", 2020, [], ""),
]


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    folder, listed = tmp_path_factory.mktemp("channel") / "noarch", {}
    folder.mkdir()
    for name, version, series, year, needs, imports in BINARIES:
        index = {"name": f"r-{name}", "version": version, "build": f"r{series}", "build_number": 0}
        index |= {"subdir": "noarch", "depends": needs + [f"r-base {series}.*"] * bool(series)}
        index["timestamp"] = int(datetime(year, 6, 1, tzinfo=UTC).timestamp() * 1000)
        path = f"lib/R/library/{name}/DESCRIPTION" if series else "bin/Rscript"
        paths = {"paths_version": 1, "paths": [{"_path": path, "path_type": "hardlink"}]}
        members = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths)}
        members[path] = f"Package: {name}\nVersion: {version}\nImports: {imports}\n"
        if series:
            namespace = f"lib/R/library/{name}/NAMESPACE"
            members[namespace] = "#" * (name == "loose") + 'importFrom(\n"core", value)'
            paths["paths"].append({"_path": namespace, "path_type": "hardlink"})
            members["info/paths.json"] = json.dumps(paths)
        file = folder / f"r-{name}-{version}-r{series}.tar.bz2"
        with tarfile.open(file, "w:bz2") as archive:
            for member, text in members.items():
                header = tarfile.TarInfo(member)
                header.size = len(text)
                archive.addfile(header, io.BytesIO(text.encode()))
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        listed[file.name] = index | {"size": file.stat().st_size, "sha256": sha256}
    (folder / "repodata.json").write_text(json.dumps({"packages": listed}))
    return folder.parent


@pytest.fixture(autouse=True)
def _places(channel, cran, tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(channel))
    monkeypatch.setenv("RBRIDGE_CRAN", str(cran))


def near(*packages, r="4.1.3", as_of=None, build=False):
    wanted = tuple(parse(one) if isinstance(one, str) else one for one in packages)
    return best_effort(Wish(r, wanted, as_of), build=build)


def found(environment):
    return environment.plan()["found"].to_dict()


def test_a_plan_goes_on_past_each_gap_and_lists_each_change(tmp_path):
    gone = Origin("git", str(tmp_path / "gone.git"), "3f2a1bc")
    remotes = [Wanted(name, "1.0", origin=gone) for name in ("toylate", "private")]
    paper, left_out = near(
        "absent", "toyCpp==0.2", "toyc==1.2", "core==1.0", "honest==1.0", *remotes
    )
    assert paper.solution().substitutions == {
        "core": "2.0 (wanted: 1.0)",
        "honest": "2.0 (wanted: 1.0)",
        "toyc": "2.0 (wanted: 1.2)",
        "toylate": "1.0 (wanted: 1.0 from git 3f2a1bc)",
    }
    assert found(paper)["toyCpp"] == "0.2" and sorted(left_out) == ["absent", "private"]
    assert "RBRIDGE_CRAN does not have it" in left_out["absent"]
    assert "'gone.git' cannot be cloned" in left_out["private"]
    assert stored() == []
    paper.save(tmp_path / "paper.lock")
    assert rb.Environment.from_file(tmp_path / "paper.lock").plan().equals(paper.plan())


def test_it_is_remembered_until_cran_has_what_was_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_CRAN", str(mirror := tmp_path / "mirror"))
    publish(mirror / "src/contrib", "outer", "1.0", Imports="inner")
    wish = {"as_of": date(2022, 1, 1)}
    first, left_out = near("outer", "core", **wish)
    assert first.solution().substitutions == {"core": "2.0 (wanted: as of 2022-01-01)"}
    assert list(left_out) == ["outer"] and "It needs inner" in left_out["outer"]
    with monkeypatch.context() as patch:
        patch.setattr("rbridge.environments.conda._run", lambda *_, **__: pytest.fail("It asked."))
        assert near("core", "outer", **wish) == (first, left_out)
    publish(mirror / "src/contrib", "inner", "1.0")
    with monkeypatch.context() as patch:
        patch.setenv("RBRIDGE_OFFLINE", "1")
        assert near("outer", "core", **wish) == (first, left_out)
    paper, left_out = near("outer", "core", **wish)
    assert found(paper) == {"R": "4.1.3", "core": "2.0", "inner": "1.0", "outer": "1.0"}
    assert left_out == {}


def test_without_cran_the_binaries_still_come(cran, monkeypatch):
    server = serve(cran)
    monkeypatch.setenv("RBRIDGE_CRAN", f"http://127.0.0.1:{server.server_port}")
    server.shutdown()
    server.server_close()
    paper, left_out = near("core", "toyc", as_of=date(2019, 1, 1))
    assert found(paper) == {"R": "4.1.3", "core": "1.0"}
    assert "RBRIDGE_CRAN cannot be reached" in left_out["toyc"]


@pytest.mark.parametrize(
    ("r", "packages", "taken", "gaps"),
    [("3.2.3", "a b", "3.6.3", []), ("3.6.0", "a b c d rare", "3.6.1", ["rare"])],
)
def test_r_leaves_its_series_only_for_many_packages(r, packages, taken, gaps):
    paper, left_out = near(*packages.split(), r=r)
    assert paper.solution().substitutions == {"R": f"{taken} (wanted: {r})"}
    assert list(left_out) == gaps


def test_a_substitute_gives_way_to_a_version_that_can_be_had():
    assert found(near("eager==1.1.1", "a==1.0")[0])["eager"] == "1.1.2"
    paper, _ = near("eager==1.1.1", "a==1.0", build=True)
    assert paper.solution().substitutions == {"eager": "1.1.0 (wanted: 1.1.1)"}


def test_a_binary_gets_the_version_that_it_was_compiled_against():
    paper, _ = near("linked", "core==1.0", build=True)
    assert paper.solution().substitutions == {"core": "2.0 (wanted: 1.0)"}


def test_binaries_get_the_versions_that_their_own_descriptions_need(channel, monkeypatch):
    paper, left_out = near("modest==2.0", "core==1.0", build=True)
    (built,) = stored()
    assert built.is_complete() and left_out == {}
    assert described_versions(built.prefix) == {"core": "2.0", "modest": "1.0"}
    assert paper.solution().substitutions.keys() == {"core", "modest"}
    monkeypatch.setenv("RBRIDGE_OFFLINE", "1")
    assert near("modest==2.0", "core==1.0", build=True) == (paper, {})
    shutil.rmtree(built.folder)
    with pytest.raises(rb.RPackageError, match="RBRIDGE_OFFLINE"):
        near("modest==2.0", "core==1.0")


def test_a_plain_environment_refuses_binaries_that_r_would_not_load_together():
    refusal = "modest 1.0 needs core 2.0 or later, and this has 1.0"
    with pytest.raises(rb.RPackageError, match=refusal):
        rb.Environment(r="4.1.3", packages=["modest==1.0", "core==1.0"]).build()
    assert not any(one.is_complete() for one in stored())
    # R checks no version of a package that is only used through `::`.
    assert rb.Environment(r="4.1.3", packages=["loose==1.0", "core==1.0"]).build().is_file()
