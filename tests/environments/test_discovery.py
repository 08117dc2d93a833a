import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import rbridge as rb
from rbridge.environments import lock
from rbridge.environments.discovery import Runtime, find_runtime
from rbridge.errors import RNotFoundError

ROOT = Path(__file__).parents[2]


def rscript(runtime, code):
    done = subprocess.run(
        [runtime.rscript, "-e", code], env=runtime.environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def managed():
    runtime = find_runtime()
    if not runtime.managed:
        pytest.skip("RBRIDGE_PYTHON names another R")
    return runtime


def test_runtime_lock_and_renv_lock_agree():
    renv = json.loads((ROOT / "renv.lock").read_text())
    listed = {entry["Package"]: entry["Version"] for entry in renv["Packages"].values()}
    assert listed | {"R": renv["R"]["Version"]} == lock.locked_r_versions()
    as_conda = {
        "r-base" if name == "R" else f"r-{name.lower()}": version.replace("-", "_")
        for name, version in lock.locked_r_versions().items()
    }
    for packages in lock.read_lock().platforms.values():
        versions = {package.name: package.version for package in packages}
        assert {key: value for key, value in versions.items() if key[:2] == "r-"} == as_conda
        exact = dict(pin.split(" ==") for pin in lock.read_lock().pins if " ==" in pin)
        assert exact.items() <= versions.items()
        assert all(len(package.sha256) == 64 for package in packages)


@pytest.mark.parametrize("path", [lock.LOCK_FILE, ROOT / "renv.lock"], ids=["runtime", "renv"])
def test_locks_hold_no_address(path):
    assert "://" not in path.read_text()


def test_installed_r_is_the_locked_one(managed):
    lines = rscript(managed, "p <- installed.packages(); writeLines(paste(p[, 1], p[, 'Version']))")
    found = dict(line.split() for line in lines)
    assert lock.locked_r_versions().items() <= (found | {"R": found["base"]}).items()


def test_users_settings_do_not_reach_the_managed_r(managed, tmp_path, monkeypatch):
    (tmp_path / ".Rprofile").write_text("cat('profile\\n')\n")
    (tmp_path / ".Renviron").write_text("LEAK=environ\n")
    (tmp_path / "R/x86_64-conda-linux-gnu-library/4.5").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "R_HOME", "R_LIBS", "R_LIBS_USER", "PYTHONHOME", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    for name, value in {"LC_ALL": "C", "LANGUAGE": "de", "TZ": "Asia/Tokyo"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    code = """writeLines(c(
        Sys.getenv(c("LEAK", "PYTHONHOME", "OPENBLAS_NUM_THREADS"), "unset"), .libPaths(),
        sort(c("Treated", "control")), format(.POSIXct(0), "%H %Z %B"), l10n_info()$codeset,
        tryCatch(log(-1), warning = conditionMessage), rjags::list.modules()))"""
    library = str(managed.r_home / "library")
    assert rscript(managed, " ".join(code.split())) == [
        *["unset", "unset", "1", library, "control", "Treated", "00 UTC January", "UTF-8"],
        *["NaNs produced", "basemod", "bugs"],
    ]
    assert "LD_LIBRARY_PATH" not in managed.environment()


def test_rbridge_python_uses_its_own_r_and_the_users_libraries(managed, tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_PYTHON", str(managed.python))
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("R_LIBS", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    own = find_runtime()
    assert (own.managed, own.r_home) == (False, managed.r_home)
    assert rscript(own, "writeLines(.libPaths()[1])") == [str(tmp_path)]
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "is not a program"),
        ("echo \"No module named 'rpy2'\" >&2; exit 1", "No module named 'rpy2'"),
        ("echo", "finds no R"),
    ],
)
def test_unusable_rbridge_python_names_the_cause(tmp_path, monkeypatch, script, cause):
    python = tmp_path / "python"
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o700)
    monkeypatch.setenv("RBRIDGE_PYTHON", str(python))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(RNotFoundError, match=f"{cause}.*unset"):
        find_runtime()


def test_rbridge_python_hosts_its_own_r(managed, monkeypatch):
    monkeypatch.setenv("RBRIDGE_PYTHON", str(managed.python))
    assert rb.call("R.home") == str(managed.r_home)
    assert "python" in psutil.Process(rb.call("Sys.getpid")).name()


@pytest.mark.parametrize("program", ["Rscript", "R"])
def test_rbridge_r_needs_no_python_and_installs_nothing(
    program, tmp_path, monkeypatch, new_workers
):
    expected = find_runtime()
    monkeypatch.setenv("RBRIDGE_R", str(expected.rscript.with_name(program)))
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("R_HOME", str(tmp_path))
    monkeypatch.setenv("R_LIBS", str(tmp_path))
    assert rb.call(".libPaths")[0] == str(tmp_path)
    assert psutil.Process(rb.call("Sys.getpid")).name() == "R"
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "is not a program"),
        ("echo 'libR.so is missing' >&2; exit 1", "libR.so is missing"),
        ("echo R 3.4.4 /usr/lib/R", "is R 3.4, and rbridge needs 3.5"),
    ],
)
def test_unusable_rbridge_r_names_the_cause(tmp_path, monkeypatch, script, cause):
    program = tmp_path / "Rscript"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)
    monkeypatch.setenv("RBRIDGE_R", str(program))
    with pytest.raises(RNotFoundError, match=cause):
        rb.call("sum", 1)


def test_finding_an_installed_r_does_not_load_the_installer(managed):
    code = (
        "import sys; from rbridge.environments.discovery import find_runtime; find_runtime();"
        "sys.exit('rattler' in sys.modules)"
    )
    offline = os.environ | {"RBRIDGE_OFFLINE": "1"}
    assert subprocess.run([sys.executable, "-c", code], env=offline).returncode == 0


def test_map_libraries_get_their_own_data_and_not_the_callers(tmp_path, monkeypatch):
    monkeypatch.setenv("PROJ_DATA", "/another/version")
    monkeypatch.delenv("GDAL_DATA", raising=False)
    (tmp_path / "share/proj").mkdir(parents=True)
    variables = Runtime(None, tmp_path / "lib/R", True, tmp_path / "bin/Rscript").environment()
    assert variables["PROJ_DATA"] == variables["PROJ_LIB"] == str(tmp_path / "share/proj")
    assert "GDAL_DATA" not in variables
