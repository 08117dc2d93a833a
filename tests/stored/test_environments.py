"""Locks that earlier releases wrote rebuild, and their download folders install."""

import json
import shutil
from pathlib import Path

import pytest

import rbridge as rb
from rbridge.cli import main
from rbridge.environments import conda, lock, store
from rbridge.environments.discovery import find_runtime
from rbridge.environments.home import cache_folder
from rbridge.runtime.pool import pool

V1 = Path(__file__).parent / "v1"
pytestmark = pytest.mark.skipif(
    lock.current_platform() != "linux-64", reason="these files were written for linux-64"
)


@pytest.fixture
def home(tmp_path, monkeypatch, new_workers):
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    pool.stop_idle()
    shutil.rmtree(tmp_path / "home", ignore_errors=True)


def what_it_holds(environment):
    with rb.options(environment=environment):
        lattice = rb.call("utils::packageDescription", "lattice", fields="Version")
        return rb.call("get", "R.version.string")[:15], lattice, rb.call("mine::value")


def test_a_lock_rebuilds_and_an_environments_download_installs(home, tmp_path, monkeypatch):
    environment = rb.Environment.from_file(V1 / "environments/paper.lock")
    assert what_it_holds(environment) == ("R version 4.1.3", "0.20-45", 5)

    # conda-forge's archives are too large to keep, so they join the stored folder here.
    download = shutil.copytree(V1 / "environments/download", tmp_path / "download")
    for package in environment.solution().conda:
        (cache_folder("archives") / package.file).rename(download / package.file)
    pool.stop_idle()
    shutil.rmtree(home)
    monkeypatch.setenv("RBRIDGE_OFFLINE", "1")
    assert main(["env", "create", "--from", str(download)]) == 0
    carried = rb.Environment.from_file(download / store.LOCK_NAME)
    assert what_it_holds(carried) == ("R version 4.1.3", "0.20-45", 5)


def test_the_lock_of_a_paper_that_ran_in_the_default_r_is_read():
    environment = rb.Environment.from_file(V1 / "environments/reproduced.lock")
    assert repr(environment).startswith("Environment(r='4.5.3', packages=['MASS==7.3-")


def test_a_download_of_the_default_r_installs_with_its_additions(home, monkeypatch):
    monkeypatch.delenv("RBRIDGE_R", raising=False)
    monkeypatch.setenv("RBRIDGE_OFFLINE", "1")
    monkeypatch.setattr(lock, "LOCK_FILE", V1 / "downloads/toy-lock.json")
    lock.read_lock.cache_clear()
    try:
        assert main(["install", "--from", str(V1 / "downloads/toy")]) == 0
        prefix = find_runtime().rscript.parents[1]
    finally:
        lock.read_lock.cache_clear()
    assert (prefix / "lib/extra").read_text() == f"1.0 {prefix}"


def test_the_manifest_of_the_locked_r_is_accepted(home, tmp_path, monkeypatch):
    """Its archives are empty files here, so the test ends where they would be unpacked."""
    download = shutil.copytree(V1 / "downloads/locked-r", tmp_path / "download")
    listed = json.loads((download / "rbridge-packages.json").read_text())["packages"]
    for package in listed:
        (download / package["file"]).touch()
    linked = []
    monkeypatch.setattr(conda, "is_intact", lambda package, path: path.is_file())
    monkeypatch.setattr(conda, "link", lambda packages, *_, **__: linked.extend(packages))
    assert main(["install", "--from", str(download)]) == 0
    assert {package.sha256 for package in linked} == {package["sha256"] for package in listed}
