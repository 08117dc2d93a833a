"""When each build starts, and under which limits. A stand-in takes the compiler's place."""

from types import SimpleNamespace

import pytest

from rbridge.environments import build, sources
from rbridge.environments.compiling import BuildError
from rbridge.environments.lock import Package
from rbridge.environments.solution import RPackage
from tests.support.cran import write_package

R = [Package("r-base", "4.1.3", "0", "noarch", "r-base-4.1.3-0.conda", 1, "0" * 64)]


def source(name, kind="CRAN", needs=()):
    return RPackage(name, "1.0", kind, sha256="1" * 64, needs=list(needs))


@pytest.fixture
def started(tmp_path, monkeypatch):
    """For each build, the packages that were there when it started, and its limits."""
    seen = {}

    def compilation(package, prefix, is_old, built, limits):
        seen[package.name] = {one.name for one in prefix.glob("lib/R/site-library/*")}, limits
        error = BuildError(package.name)
        keep = (lambda: error) if package.name.startswith("broken") else built.mkdir
        return SimpleNamespace(has_ended=lambda: True, keep=keep, close=lambda: None)

    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(build, "Compilation", compilation)
    monkeypatch.setattr(build, "usable_cores", lambda: 4)
    monkeypatch.setattr(build, "current_confinement", lambda: "confined")
    monkeypatch.setattr(build, "require_working_r", lambda prefix: None)
    return seen


@pytest.mark.parametrize("kind, limits", [("CRAN", None), ("git", "confined")])
def test_a_build_depends_on_what_its_binaries_load(kind, limits, started, tmp_path):
    write_package(tmp_path / "lib/R/library", "Outer", "1.0", Depends="R (>= 3.0), inner")
    write_package(tmp_path / "lib/R/library", "inner", "1.0", Imports="first")
    new = [source("first", kind), source("last", needs=["r-outer"]), source("apart")]
    list(build.install_built(tmp_path, new, R))
    assert started["apart"] == (set(), None)
    assert "first" in started["last"][0] and started["last"][1] == limits


def test_every_build_that_failed_is_named(started, tmp_path):
    with pytest.raises(BuildError) as raised:
        list(build.install_built(tmp_path, [source("broken1"), source("broken2")], R))
    assert list(map(str, raised.value.all_failures)) == ["broken1", "broken2"]


@pytest.mark.parametrize(
    ("name", "language", "fields", "libraries"),
    [
        ("nloptr", "c", {}, ["nlopt", "pkg-config"]),
        ("gsloid", "r", {}, []),
        ("runner", "r", {"SystemRequirements": "JAGS 4"}, ["jags", "pkg-config"]),
    ],
)
def test_a_name_brings_a_library_only_for_compiled_code(
    name, language, fields, libraries, tmp_path, monkeypatch
):
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    archive = sources.pack(write_package(tmp_path, name, "1.0", language, **fields))
    assert sources.describe(archive, name).libraries == libraries
