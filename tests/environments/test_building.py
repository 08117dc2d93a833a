"""Environments with packages from source. CRAN is a folder, or that folder on loopback."""

import errno
import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import asdict
from pathlib import Path

import pytest

import rbridge as rb
from rbridge.cli import main
from rbridge.environments import additions, build, discovery, lock, store
from rbridge.environments.best_effort import best_effort
from rbridge.environments.sources import described_versions
from rbridge.environments.stored import Stored, stored
from rbridge.environments.wishes import Wish, parse
from rbridge.runtime.pool import pool
from tests.support.conda_channel import Channel
from tests.support.cran import pack, serve, write_package, write_repository

pytestmark = pytest.mark.slow

R = "4.1.3"


@pytest.fixture(scope="module", autouse=True)
def channel(own_home, tmp_path_factory):
    """A local channel of one real R, with lattice 0.20-45 and no other R package."""
    real = rb.Environment(r=R, packages=["lattice==0.20-45", "toygsl"])
    folder = tmp_path_factory.mktemp("channel")
    real.download(folder / "all")
    prefix = store.create_from(folder / "all").prefix
    Channel(folder).publish("python", "1.0", "bin/python")
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        package = next(one for one in real.solution().conda if one.name == record["name"])
        index = folder / package.subdir / "repodata.json"
        index.parent.mkdir(exist_ok=True)
        listed = json.loads(index.read_text()) if index.exists() else {}
        entry = {key: record[key] for key in ("depends", "build_number")} | asdict(package)
        kind = "packages.conda" if package.file.endswith(".conda") else "packages"
        listed.setdefault(kind, {})[package.file] = entry
        index.write_text(json.dumps(listed))
        (folder / "all" / package.file).rename(index.parent / package.file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RBRIDGE_CHANNEL", str(folder))
        yield real
    shutil.rmtree(folder)


def value(environment, package):
    with rb.options(environment=environment):
        return rb.call(f"{package}::value")


def found(**wish):
    return rb.Environment(**{"r": R} | wish).plan()["found"].to_dict()


def test_a_system_library_comes_from_conda_forge(channel):
    assert value(channel, "toygsl") == pytest.approx(24)
    assert "pkg-config" in [package.name for package in channel.solution().conda]


def test_c_cpp_and_fortran_build_once_and_nothing_else_is_installed(cran, monkeypatch, capsys):
    server = serve(cran)
    monkeypatch.setenv("RBRIDGE_CRAN", f"http://127.0.0.1:{server.server_port}/")
    paper = rb.Environment(r="4.1", packages=["toycpp==0.1", "toyc==1.0-1", "toyf"])
    before = stored()
    assert paper.plan().drop(columns="substituted").T.to_dict("list") == {
        "R": ["4.1", R, "conda-forge"],
        "lattice": ["any", "0.20-45", "conda-forge"],
        "toyc": ["1.0-1", "1.0-1", "CRAN"],
        "toyCpp": ["0.1", "0.1", "CRAN"],
        "toyf": ["any", "1.10", "CRAN"],
    }
    assert stored() == before
    assert [value(paper, name) for name in ("toyc", "toyCpp", "toyf")] == [1, 11, 200]
    assert "building an environment of R 4.1.3 and 4 packages" in capsys.readouterr().err
    versions = described_versions(paper.build().parents[1])
    assert {name for name in versions if versions[name] != R} == set(paper.plan().index[1:])
    server.shutdown()
    server.server_close()

    monkeypatch.setenv("RBRIDGE_OFFLINE", "1")
    again = rb.Environment(r="4.1", packages=["toyf", "toyc==1.0-1", "toycpp==0.1"])
    assert value(again, "toyc") == 1 and capsys.readouterr().err == ""
    monkeypatch.delenv("RBRIDGE_OFFLINE")
    monkeypatch.setenv("RBRIDGE_CRAN", str(cran))
    assert main(["env", "remove", f"env-{paper.solution().id}"]) == 0
    # Fortran is cached, and works without the R that built it. C++ meets other headers.
    other = rb.Environment(r=R, packages=["toyCpp==0.1", "toyc==1.2", "toyf"])
    assert [value(other, name) for name in ("toyCpp", "toyf")] == [12, 200]
    assert re.findall(r"building (\w+) \S+ from", capsys.readouterr().err) == ["toyc", "toyCpp"]


@pytest.mark.parametrize(
    ("day", "r", "toyc"),
    [("2022-03-14", R, "1.0-1"), ("2022-03-15", R, "1.2"), ("2022-04-21", R, "1.2")],
)
def test_as_of_dates_r_and_the_dependencies(day, r, toyc):
    expected = {"R": r, "lattice": "0.20-45", "toyc": toyc, "toyCpp": "0.1", "toyf": "0.9"}
    assert found(r=None, as_of=day, packages=["toyCpp", "toyf"]) == expected


@pytest.mark.parametrize("wish", [{"packages": ["toyCpp", "toyc==1.2"]}, {"as_of": "2022-04-01"}])
def test_a_binary_is_built_anew_where_its_headers_are(wish, tmp_path, monkeypatch):
    binaries = {"r-base": (R, []), "r-toyc": ("2.0", []), "r-toycpp": ("0.1", ["r-toyc"])}
    common = {"build": "0", "build_number": 0, "subdir": lock.current_platform(), "size": 1}
    listed = {
        f"{name}-{version}-0.tar.bz2": common | {"name": name, "version": version, "depends": needs}
        for name, (version, needs) in binaries.items()
    }
    for subdir, packages in ((common["subdir"], listed), ("noarch", {})):
        (tmp_path / subdir).mkdir()
        (tmp_path / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(tmp_path))
    assert set(rb.Environment(r="4.1", packages="toyCpp").plan()["source"]) == {"conda-forge"}
    paper = rb.Environment(**{"r": "4.1", "packages": "toyCpp"} | wish)
    built = [(package.name, package.version) for package in paper.solution().built]
    assert built == [("toyc", "1.2"), ("toyCpp", "0.1")]
    assert [package.name for package in paper.solution().conda] == ["r-base"]


def test_without_a_version_it_is_the_newest_that_this_r_can_have():
    assert found(packages=["toyCpp"]) == {"R": R, "toyc": "2.0", "toyCpp": "0.2"}
    assert found(packages=["lattice>=0.21"])["lattice"] == "0.22-9"
    assert found(as_of="2022-03-15", packages=["toyCpp", "toyc==2.0"])["toyc"] == "2.0"


@pytest.mark.parametrize(
    ("wish", "message", "substitutions"),
    [
        ({"packages": ["toyc==1.5"]}, "nearest: 1.2 and 2.0", {"toyc": "1.2 (wanted: 1.5)"}),
        ({"packages": ["toyc==3.0"]}, "needs R 4.4.0.*nearest: 2.0", {"toyc": "2.0 (wanted: 3.0)"}),
        ({"r": "4.1.2"}, "R 4.1.2 cannot.*nearest: 4.1.3", {"R": "4.1.3 (wanted: 4.1.2)"}),
        ({"r": "3.2"}, "from 3.5 on", {"R": "4.1.3 (wanted: 3.2)"}),
        (
            {"packages": ["toyCpp==0.2", "toyc==1.2"]},
            "toyCpp 0.2 needs toyc 2.0 or later, and this has 1.2",
            {"toyc": "2.0 (wanted: 1.2)"},
        ),
        (
            {"r": None, "as_of": "2022-04-22", "packages": ["toylate"]},
            "toylate as of 2022-04-22 cannot.*nearest: 1.0",
            {"R": "4.1.3 (wanted: 4.2.0)", "toylate": "1.0 (wanted: as of 2022-04-22)"},
        ),
    ],
)
def test_no_version_is_substituted_unless_asked(wish, message, substitutions):
    with pytest.raises(rb.RPackageError, match=message):
        found(**wish)
    near = rb.Environment(**{"r": R} | wish, nearest=True)
    assert near.solution().substitutions == substitutions
    assert near.plan().query("substituted").index.tolist() == list(substitutions)


def test_a_result_names_the_substitutions():
    near = rb.Environment(r=R, packages=["toyCpp==0.1", "toyc==1.5", "toyf"], nearest=True)
    with rb.options(environment=near):
        fit = rb.stats.lm("dist ~ speed", rb.datasets.load("datasets", "cars"))
    assert fit.provenance.substitutions == {"toyc": "1.2 (wanted: 1.5)"}
    assert "toyc 1.2 (wanted: 1.5)" in str(fit)


@pytest.mark.parametrize(
    ("packages", "message"),
    [
        (["toyc>=3"], "toyc>=3 cannot be had.*needs R 4.4.0"),
        (["absent"], "absent cannot be had.*RBRIDGE_CRAN does not have it"),
    ],
)
def test_what_cannot_be_had_says_why(packages, message):
    with pytest.raises(rb.RPackageError, match=message):
        found(packages=packages, nearest=True)


def test_a_mirrors_password_is_in_no_error(monkeypatch, tmp_path):
    server = serve(tmp_path)
    monkeypatch.setenv("RBRIDGE_CRAN", f"http://me:sesame@127.0.0.1:{server.server_port}")
    with pytest.raises(rb.RPackageError, match="has no src/contrib/PACKAGES") as error:
        found(packages=["toyc"])
    server.shutdown()
    server.server_close()
    assert "sesame" not in str(error.value)
    assert found(packages=["lattice"]) == {"R": R, "lattice": "0.20-45"}


def test_a_failed_build_gives_the_package_the_cause_and_the_log():
    broken = rb.Environment(r=R, packages=["toybroken"])
    with pytest.raises(rb.RPackageError, match="toybroken 1.0.*no_such_header.h") as error:
        broken.build()
    with open(str(error.value).rpartition(" ")[2]) as log:  # noqa: PTH123
        assert "compilation failed" in log.read()
    assert not Stored.of(broken.solution()).is_complete()


def test_independent_packages_build_side_by_side(tmp_path, monkeypatch):
    """Each build waits for the other to have started."""
    monkeypatch.setattr(build, "usable_cores", lambda: 2)
    packages = {name: write_package(tmp_path, name, "1.0", number=3) for name in ("one", "two")}
    for (name, package), other in zip(packages.items(), ("two", "one"), strict=True):
        (package / "R/zzz.R").write_text(
            f'file.create("{tmp_path}/{name}.started"); for (i in 1:600) '
            f'if (!(met <- file.exists("{tmp_path}/{other}.started"))) Sys.sleep(0.05)\n'
            "stopifnot(met)"
        )
    assert value(rb.Environment(r=R, packages=packages.values()), "two") == 3


def test_an_r_that_does_not_start_is_blamed_and_not_the_package(tmp_path, monkeypatch):
    channel = Channel(tmp_path / "channel")
    channel.publish("r-base", R, "bin/Rscript")
    channel.close()
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(channel.folder))

    def link(packages, folder, prefix, *_):
        (prefix / "bin").mkdir(parents=True)
        for program in (prefix / "bin/R", prefix / "bin/Rscript"):
            program.write_text("#!/bin/sh\necho libgfortran.so.3: cannot open >&2; exit 127")
            program.chmod(0o755)

    monkeypatch.setattr("rbridge.environments.conda.link", link)
    with pytest.raises(rb.RPackageError, match="R itself does not start.*libgfortran.so.3"):
        best_effort(Wish(R, (parse("toyc==1.0-1"),)), build=True)


def test_best_effort_gets_past_failed_builds(tmp_path, monkeypatch, capsys):
    others = [
        ("lattice", "0.20-44", "2021-05-01", "broken", 0, {}),
        ("mended", "1.0", "2020-01-01", "broken", 0, {}),
        ("mended", "1.1", "2020-02-01", "r", 11, {}),
        ("user", "1.0", "2020-01-01", "r", 0, {"Imports": "toybroken"}),
    ]
    monkeypatch.setenv("RBRIDGE_CRAN", str(write_repository(tmp_path, others)))
    wish = Wish(R, tuple(map(parse, ["lattice==0.20-44", "mended==1.0", "user"])))
    before = set(stored())
    paper, left_out = best_effort(wish, build=True)
    assert set(stored()) - before == {Stored.of(paper.solution())}
    assert value(paper, "mended") == 11
    assert paper.solution().substitutions == {
        "lattice": "0.20-45 (wanted: 0.20-44)",
        "mended": "1.1 (wanted: 1.0)",
    }
    assert list(left_out) == ["user"]
    assert re.search("needs toybroken.*no_such_header.h", left_out["user"])
    capsys.readouterr()
    assert best_effort(wish, build=True) == (paper, left_out) and capsys.readouterr().err == ""


def test_best_effort_passes_over_a_binary_that_does_not_load(channel, tmp_path, monkeypatch):
    gsl = channel.build().parents[1] / "lib/R/site-library/toygsl"
    real = Path(os.environ["RBRIDGE_CHANNEL"]) / lock.current_platform()
    shutil.copytree(real.parent, folder := tmp_path / "channel", copy_function=os.link)
    index = {"name": "r-toygsl", "version": "2.0", "build": "0", "build_number": 0}
    index |= {"subdir": real.name, "depends": ["r-base"]}
    shutil.copytree(gsl, tmp_path / "binary/lib/R/library/toygsl")
    next((tmp_path / "binary").rglob("toygsl.so")).write_text("damaged")
    files = [path for path in (tmp_path / "binary").rglob("*") if path.is_file()]
    (info := tmp_path / "binary/info").mkdir()
    (info / "files").write_text("\n".join(str(path.relative_to(info.parent)) for path in files))
    (info / "index.json").write_text(json.dumps(index))
    archive = folder / real.name / "r-toygsl-2.0-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as members:
        for part in ("info", "lib"):
            members.add(info.parent / part, part)
    listed = json.loads((listing := archive.with_name("repodata.json")).read_text())
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    entry = index | {"size": archive.stat().st_size, "sha256": sha256}
    listed.setdefault("packages", {})[archive.name] = entry
    listing.unlink()
    listing.write_text(json.dumps(listed))
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(folder))
    wish = Wish(R, (parse("toygsl"), parse("lattice")))
    assert best_effort(wish, build=False)[0].plan()["found"]["toygsl"] == "2.0"
    paper, left_out = best_effort(wish, build=True)
    assert value(paper, "toygsl") == pytest.approx(24) and left_out == {}
    another = best_effort(Wish(R, (parse("toygsl"),)), build=False)[0]
    assert another.plan()["found"]["toygsl"] == "1.0"


def test_own_sources_travel_with_a_lock_that_has_no_address(tmp_path, monkeypatch, own_home):
    repository = tmp_path / "a repository"
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=a@b.invalid"]
    commits = []
    for number in (1, 2):
        write_package(repository, "fromgit", f"0.{number}", number=number, Imports="packed")
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Change"]):
            subprocess.run([*git, *arguments], check=True, capture_output=True)
        commits.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())
    archive = pack(write_package(tmp_path, "packed", "1.0", number=5), tmp_path / "any.tar.gz")
    folder = write_package(tmp_path, "loose", "1.0", number=6)
    packages = [f"git+{repository}@{commits[0]}#fromgit", str(archive), folder, "toylate"]
    paper = rb.Environment(r=R, packages=packages)
    assert sorted(paper.plan()["source"][1:]) == ["CRAN", "archive", "folder", "git"]
    paper.save(path := tmp_path / "out.lock")
    assert "/" not in path.read_text() and len(list((tmp_path / "out-sources").iterdir())) == 3
    sent = pickle.dumps(paper)
    write_package(tmp_path, "loose", "1.0", number=7)
    assert rb.Environment(r=R, packages=packages) != paper

    shutil.rmtree(repository)
    shutil.rmtree(own_home / "package-cache/sources")
    rebuilt = rb.Environment.from_file(path)
    assert [value(rebuilt, name) for name in ("fromgit", "packed", "loose")] == [1, 5, 6]
    shutil.rmtree(own_home / "package-cache/sources")
    store.remove([Stored.of(rebuilt.solution())])
    # As a Dask worker gets it.
    assert value(pickle.loads(sent), "loose") == 6

    monkeypatch.setattr("rbridge.environments.environment.current_platform", lambda: "osx-64")
    assert rb.Environment.from_file(path).plan()["found"].equals(paper.plan()["found"])


def test_a_lock_refuses_a_changed_source(tmp_path, own_home):
    rb.Environment(r=R, packages=["toyc==2.0"]).save(path := tmp_path / "a.lock")
    content = json.loads(path.read_text())
    content["packages"][1]["sha256"] = "0" * 64
    path.write_text(json.dumps(content))
    with pytest.raises(rb.RPackageError, match="another SHA-256 for toyc 2.0"):
        rb.Environment.from_file(path).build()


def test_an_interrupt_or_a_full_disk_leaves_nothing_that_is_used(monkeypatch):
    paper = rb.Environment(r=R, packages=["toyf==0.9"])

    def half_copied(failure):
        def copy(source, target, **options):
            target.mkdir()
            raise failure

        return copy

    for failure, raised in (
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left on device"), rb.RPackageError),
    ):
        with monkeypatch.context() as patch, pytest.raises(raised):
            patch.setattr(build.shutil, "copytree", half_copied(failure))
            paper.build()
        assert store.solution_for(paper.key) is None
    assert value(paper, "toyf") == 100


def test_two_processes_build_it_once_and_a_killed_one_does_no_harm(capsys):
    command = [sys.executable, "-m", "rbridge", "env", "create", "--r", R, "toyCpp"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as killed:
        assert any("from source\n" in line for line in killed.stderr)
        killed.kill()
    both = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    said = "".join(process.communicate()[1] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert said.count("building an environment") == 1
    assert value(rb.Environment(r=R, packages=["toyCpp"]), "toyCpp") == 23
    assert main(["env", "list"]) == 0 and "toyCpp 0.2" in capsys.readouterr().out


def test_download_then_create_without_a_network(tmp_path, monkeypatch, own_home):
    wish = ["--r", R, "toyc==1.2", "toylate"]
    assert main(["env", "create", *wish, "--download", str(tmp_path / "carried")]) == 0
    shutil.rmtree(own_home / "package-cache/sources")
    for name in ("RBRIDGE_CRAN", "RBRIDGE_CHANNEL"):
        monkeypatch.setenv(name, str(tmp_path / "nowhere"))
    monkeypatch.setenv("RBRIDGE_OFFLINE", "1")
    assert main(["env", "create", "--from", str(tmp_path / "carried")]) == 0
    assert value(rb.Environment(r=R, packages=wish[2:]), "toylate") == 7
    next((tmp_path / "carried").glob("r-base-*")).write_text("changed")
    assert main(["env", "create", "--from", str(tmp_path / "carried")]) == 1


def test_the_default_r_gains_and_loses_packages(tmp_path, monkeypatch, capsys):
    """Its lock pins toyc, of which the channel has no binary, and toylate for its first use."""
    pins = ["python", f"r-base =={R}", "r-toyc ==1.2"]
    (tmp_path / "lock.json").write_text(
        json.dumps(
            asdict(lock.Lock(pins, {"R": R, "toyc": "1.2"}, {}, {"toylate": ["toylate==1.0"]}))
        )
    )
    monkeypatch.setattr(lock, "LOCK_FILE", tmp_path / "lock.json")
    monkeypatch.setattr(
        discovery, "managed_runtime", lambda one: discovery.prefix_runtime(one.prefix)
    )
    monkeypatch.delenv("RBRIDGE_R")
    monkeypatch.delenv("RBRIDGE_PYTHON", raising=False)
    lock.read_lock.cache_clear()
    try:
        assert main(["install"]) == 0 and "built on first use" in capsys.readouterr().err
        assert rb.call("toyc::value") == 2
        with rb.Workspace() as r, pytest.raises(rb.RPackageError, match="--add toylate"):
            r.run("library(toylate)")
        assert rb.call("toylate::value") == 7
        assert main(["install", "--remove", "toylate"]) == 0
        capsys.readouterr()

        with rb.Workspace() as r, pytest.raises(rb.RPackageError) as error:
            r.run("install.packages('toyc'); utils::install.packages(c('toyf', 'toyCpp'))")
        assert str(error.value).endswith("rbridge install --add toyf toyCpp")
        assert main(["install", "--add", "toyCpp"]) == 1
        assert "needs toyc 2.0 or later" in capsys.readouterr().err
        assert main(["install", "--add", "toyc==2.0"]) == 1
        mine = write_package(tmp_path, "mine", "1.0", number=8, Imports="toyf")
        assert main(["install", "--add", str(mine), "toyCpp==0.1"]) == 0
        assert [rb.call(f"{name}::value") for name in ("mine", "toyf", "toyCpp")] == [8, 200, 12]
        for name, why in {
            "toyf": "needed by r-mine",
            "toyc": "comes with",
            "x": "not inst",
        }.items():
            with pytest.raises(rb.RPackageError, match=why):
                additions.remove([name])
        assert additions.remove(["mine"]) == ["r-lattice", "r-mine", "r-toyf"]
        versions = described_versions(Stored.default().prefix)
        assert {name for name in versions if versions[name] != R} == {"toyc", "toyCpp"}
    finally:
        pool.stop_idle()
        lock.read_lock.cache_clear()


def test_a_build_that_runs_itself_without_end_is_stopped(tmp_path):
    folder = write_package(tmp_path, "toyloop", "1.0")
    # It stops by itself after 300 turns, so that a failure of this test leaves nothing running.
    script = 'n=${1:-0}; [ "$n" -lt 300 ] && ./configure $((n + 1)) || sleep 30; exit 1'
    (folder / "configure").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "configure").chmod(0o755)
    with pytest.raises(rb.RPackageError, match="went on starting processes"):
        rb.Environment(r=R, packages=[folder]).build()
