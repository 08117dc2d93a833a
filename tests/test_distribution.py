"""What `pip install` gives works away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


def run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def from_git(tmp_path):
    """The package as `pip install git+file://...` builds its wheel from the working tree."""
    source, target = tmp_path / "source", tmp_path / "installed"
    for name in ("rbridge", "r_scripts"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *arguments)
    options = [
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--no-build-isolation",
        "--target",
        target,
    ]
    run(sys.executable, "-m", "pip", "install", *options, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    return target


def test_the_demo_runs_from_an_installed_wheel(from_git, tmp_path):
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(from_git)}}
    where = "from rbridge.runtime.process import scripts_folder; print(scripts_folder())"
    assert run(sys.executable, "-c", where, **elsewhere).strip() == str(
        from_git / "rbridge/_r_scripts"
    )
    assert "1,575 people" in run(from_git / "bin/rbridge", "demo", **elsewhere)
    assert (tmp_path / "rbridge-demo.png").read_bytes().startswith(b"\x89PNG")
