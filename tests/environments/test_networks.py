"""Mirrors that fail, stall, redirect and rewrite. Nothing here is compiled."""

import json
import ssl
import time
from datetime import date

import pytest
import trustme

import rbridge as rb
from rbridge.environments import build, conda, network, sources
from rbridge.environments.best_effort import best_effort
from rbridge.environments.wishes import Wish, parse
from tests.environments.test_plans import write_channel, write_cran
from tests.support.cran import pack, publish, serve, write_indexes, write_package


@pytest.fixture(autouse=True)
def _places(tmp_path, monkeypatch):
    write_channel(tmp_path / "channel", ["lattice 0.20-45"])
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(tmp_path / "channel"))


@pytest.fixture
def mirror(monkeypatch):
    """Serves a folder, and names it in a variable."""
    servers = []

    def start(folder, faults=None, variable="RBRIDGE_CRAN", path="", tls=None):
        servers.append(serve(folder, faults, tls))
        monkeypatch.setenv(variable, servers[-1].url + path)
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def found(*packages, **more):
    return rb.Environment(r="4.1", packages=packages, **more).plan()["found"].to_dict()


def test_passing_faults_are_tried_again(cran, mirror, monkeypatch):
    monkeypatch.setattr(network, "STALL_SECONDS", 0.3)
    faults = {"PACKAGES.gz": [503, 502], "archive.rds": ["stall"], "current.rds": ["cut"]}
    mirror(cran, faults | {"Archive/toyc/toyc_1.2.tar.gz": [429]})
    started = time.monotonic()
    assert found("toyc", as_of="2022-04-01")["toyc"] == "1.2"
    assert not any(faults.values()) and time.monotonic() - started > 1


def test_a_fault_that_outlasts_the_tries_is_not_remembered(cran, mirror):
    faults = {"toylate_1.0.tar.gz": [503] * 99}
    mirror(cran, faults)
    wish = Wish("4.1", (parse("toylate"), parse("toyf")), date(2024, 6, 1))
    paper, left_out = best_effort(wish, build=False)
    assert list(left_out) == ["toylate"] and "503" in left_out["toylate"]
    assert "toyf" in paper.plan().index
    faults.clear()
    assert best_effort(wish, build=False)[1] == {}


def test_indexes_are_kept_and_revalidated_and_a_source_comes_once(tmp_path, mirror):
    contrib = tmp_path / "cran/src/contrib"
    publish(contrib, "a", "1.0")
    server = mirror(tmp_path / "cran")
    assert found("a")["a"] == "1.0"
    server.requests.clear()
    assert found("a", "lattice")["a"] == "1.0"
    assert [request for request in server.requests if request[1] != 404] == [
        ("/src/contrib/PACKAGES", 304)
    ]
    # The server tells time in whole seconds.
    time.sleep(1.1)
    publish(contrib, "a", "2.0")
    assert found("a")["a"] == "2.0"


def test_a_page_in_place_of_an_index_is_not_an_empty_repository(tmp_path, mirror):
    (contrib := tmp_path / "cran/src/contrib").mkdir(parents=True)
    (contrib / "PACKAGES.gz").write_text("<html>Sign in</html>")
    mirror(tmp_path / "cran")
    with pytest.raises(rb.RPackageError, match="sent a damaged src/contrib/PACKAGES.gz"):
        found("a")


@pytest.mark.parametrize("path", ["", "/latest", "/__linux__/jammy/latest", "/2023-01-01"])
def test_a_dated_mirror_answers_as_of(path, tmp_path, mirror):
    for folder, version in {
        "2021-06-04": "1.0",
        "2023-01-01": "2.0",
        "latest": "3.0",
        "": "3.0",
    }.items():
        publish(tmp_path / "posit/cran" / folder / "src/contrib", "a", version)
    mirror(tmp_path / "posit", path=f"/cran{path}")
    # That was a Sunday.
    assert found("a", as_of="2021-06-06")["a"] == "1.0"
    with pytest.raises(rb.RPackageError, match="a dated one that has 2016-01-01"):
        found("a", as_of="2016-01-01")


@pytest.mark.parametrize("path, as_of", [("latest", "2021-06-06"), ("2021-06-04", None)])
def test_a_lock_finds_its_source_in_the_folder_of_its_day(path, as_of, tmp_path, mirror):
    archive = publish(tmp_path / "posit/cran/2021-06-04/src/contrib", "a", "1.0")
    publish(tmp_path / "posit/cran/latest/src/contrib", "a", "2.0")
    mirror(tmp_path / "posit", path=f"/cran/{path}")
    rb.Environment(r="4.1", packages="a", as_of=as_of).save(lock := tmp_path / "a.lock")
    (built,) = rb.Environment.from_file(lock).solution().built

    def gather():
        sources.cached(built.sha256).unlink()
        build.gather([built])
        return sources.cached(built.sha256).read_bytes()

    mirror(tmp_path / "posit", path="/cran/latest")
    assert gather() == archive.read_bytes()
    lock.write_text(lock.read_text().replace('"platform": "linux-64"', '"platform": "osx-arm64"'))
    assert rb.Environment.from_file(lock).plan()["found"]["a"] == "1.0"
    # A plain mirror may refuse what it lacks.
    refusals = {
        "04/src/contrib/a_1.0.tar.gz": [403],
        "04/src/contrib/Archive/a/a_1.0.tar.gz": [403],
    }
    mirror(archive.parents[2], refusals)
    assert gather() == archive.read_bytes() and not any(refusals.values())


def test_a_lock_takes_a_rewritten_description_but_no_other_code(tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_CRAN", str(tmp_path / "cran"))
    archive = publish(tmp_path / "cran/src/contrib", "a", "1.0", Repository="CRAN")
    rb.Environment(r="4.1", packages="a").save(tmp_path / "a.lock")
    (built,) = rb.Environment.from_file(tmp_path / "a.lock").solution().built

    def gather(**changes):
        sources.cached(built.sha256).unlink(missing_ok=True)
        pack(write_package(tmp_path, "a", "1.0", **changes), archive)
        build.gather([built])

    gather(Repository="RSPM", Encoding="UTF-8")
    assert sources.cached(built.sha256).read_bytes() == archive.read_bytes()
    for change in ({"number": 1}, {"Imports": "other"}, {"Authors@R": "system('x')"}):
        with pytest.raises(rb.RPackageError, match="another SHA-256 for a 1.0"):
            gather(**change)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_one_file_of_authorities_serves_conda_forge_and_cran(
    variable, cran, tmp_path, mirror, monkeypatch
):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    mirror(cran, tls=tls)
    with pytest.raises(rb.RPackageError, match="not trusted.*SSL_CERT_FILE"):
        found("toylate")
    mirror(tmp_path / "channel", variable="RBRIDGE_CHANNEL", tls=tls)
    monkeypatch.setenv(variable, str(tmp_path / "company.pem"))
    assert found("toylate", "lattice") == {"R": "4.1.3", "lattice": "0.20-45", "toylate": "1.0"}


def test_one_proxy_serves_conda_forge_and_cran(tmp_path, mirror, monkeypatch):
    publish(tmp_path / "cran/src/contrib", "a", "1.0")
    for name in ("no_proxy", "NO_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    proxy = mirror(tmp_path, variable="HTTP_PROXY")
    # This server has nothing, so only the proxy can have answered.
    empty = mirror(tmp_path / "empty", path="/cran")
    monkeypatch.setenv("RBRIDGE_CHANNEL", f"{empty.url}/channel")
    assert found("a", "lattice") == {"R": "4.1.3", "lattice": "0.20-45", "a": "1.0"}
    assert proxy.requests and not empty.requests


def test_conda_forge_is_tried_again_and_its_index_kept(tmp_path, mirror):
    faults = {"noarch/repodata.json": [503]}
    server = mirror(tmp_path / "channel", faults, "RBRIDGE_CHANNEL")
    assert found("lattice")["lattice"] == "0.20-45" and not any(faults.values())
    server.requests.clear()
    conda.solve(["r-lattice"])
    assert {status for path, status in server.requests if path.endswith(".json")} == {304}


def test_bioconductor_redirects_and_names_its_own_releases(tmp_path, mirror, cran, monkeypatch):
    folder = tmp_path / "bioc"
    publish(folder / "old/src/contrib", "limma", "3.1")
    (folder / "config.yaml").write_text(
        'r_ver_for_bioc_ver:\n  "3.1": "3.2"\n  3.40: 4.1\n  "3.41": "4.1"\n'
        'release_dates:\n  "3.1": "4/17/2015"\n  3.40: "11/30/2021"\n'
    )
    moved = ("PACKAGES", "limma_3.1.tar.gz")
    faults = {f"3.40/bioc/src/contrib/{name}": [f"/old/src/contrib/{name}"] * 9 for name in moved}
    mirror(folder, faults, "RBRIDGE_BIOC")
    monkeypatch.setenv("RBRIDGE_CRAN", str(cran))
    paper = rb.Environment(r="4.1", packages="limma")
    assert paper.plan().loc["limma", "source"] == "Bioconductor 3.40"
    paper.save(tmp_path / "paper.lock")
    assert "127.0.0.1" not in (tmp_path / "paper.lock").read_text()
    (built,) = rb.Environment.from_file(tmp_path / "paper.lock").solution().built
    sources.cached(built.sha256).unlink()
    build.gather([built])
    assert sources.cached(built.sha256).is_file()


@pytest.fixture(scope="module")
def cran_with_a_namesake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namesake")
    write_indexes(write_cran(folder, ["limma 2.10.7; withdrawn: yes", "a 1.0"]))
    return folder


def test_without_bioconductor_no_namesake_is_guessed(cran_with_a_namesake, tmp_path, mirror):
    mirror(cran_with_a_namesake)
    mirror(tmp_path, {"": [503] * 999}, "RBRIDGE_BIOC")
    with pytest.raises(rb.RPackageError, match="may be Bioconductor's.*503"):
        found("limma", nearest=True)
    mirror(tmp_path, variable="RBRIDGE_BIOC")
    with pytest.raises(rb.RPackageError, match="may be Bioconductor's.*no release for R 4.1"):
        found("limma")
    assert found("a", "limma==2.10.7") == {"R": "4.1.3", "a": "1.0", "limma": "2.10.7"}


def test_a_refusal_in_place_of_absence_and_a_locks_own_repository(cran, tmp_path, mirror):
    publish(tmp_path / "drat/src/contrib", "mine", "0.1")
    own = mirror(tmp_path / "drat", variable="OWN")
    mirror(cran, {"contrib/toyc_1.2.tar.gz": [403]})
    records = {"mine": ("0.1", "ours"), "toyc": ("1.2", "CRAN")}
    packages = {n: {"Package": n, "Version": v, "Repository": r} for n, (v, r) in records.items()}
    r = {"Version": "4.1.3", "Repositories": [{"Name": "ours", "URL": own.url}]}
    (tmp_path / "renv.lock").write_text(json.dumps({"R": r, "Packages": packages}))
    plan = rb.Environment.from_file(tmp_path / "renv.lock").plan()
    assert plan["source"].to_dict() == {"R": "conda-forge", "mine": "archive", "toyc": "CRAN"}


def test_the_early_build_of_r_that_cannot_start_is_never_taken(tmp_path):
    index = next((tmp_path / "channel").glob("*-*/repodata.json"))
    common = {"version": "3.5.1", "size": 1, "subdir": index.parent.name}
    builds = {
        "r-base-3.5.1-a.tar.bz2": ("r-base", "a", 5, ["libgfortran >=3.0"]),
        "r-base-3.5.1-b.tar.bz2": ("r-base", "b", 1012, ["icu <3"]),
        "r-old-3.5.1-a.tar.bz2": ("r-old", "a", 0, ["icu >=3"]),
        "icu-3.5.1-a.tar.bz2": ("icu", "a", 0, []),
        "libgfortran-3.5.1-a.tar.bz2": ("libgfortran", "a", 0, []),
    }
    fields = ("name", "build", "build_number", "depends")
    listed = {file: common | dict(zip(fields, one, strict=True)) for file, one in builds.items()}
    listed["icu-2-a.tar.bz2"] = listed["icu-3.5.1-a.tar.bz2"] | {"version": "2"}
    index.write_text(json.dumps({"packages": listed}))
    solved = conda.solve_most(["r-base 3.5.1.*"], ["r-old"])
    assert solved.dropped == ["r-old"]
    assert [one.build for one in solved.packages if one.name == "r-base"] == ["b"]
