"""Odd folders, closed streams and full disks."""

import os
import resource
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rbridge as rb
from rbridge.runtime.pool import pool
from tests.support import dataset

pytestmark = pytest.mark.usefixtures("own_workers")
FIT = """
import os, sys, rbridge as rb
{prepare}
fit = rb.stats.lm("dist ~ speed", rb.datasets.load("datasets", "cars"))
assert round(fit.coefficients.loc["speed", "estimate"], 3) == 3.932
{check}
"""


def fit_in_new_process(prepare="", check="", **settings):
    program = FIT.format(prepare=prepare, check=check)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, **settings)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("streams", [[0], [0, 1, 2]])
def test_standard_streams_may_be_closed(streams):
    fit_in_new_process(f"for number in {streams}: os.close(number)")


@pytest.mark.parametrize("name", [b"my temp; $x", b"caf\xe9"])
def test_the_temporary_and_working_folders_may_have_any_name(name, tmp_path):
    (folder := tmp_path / os.fsdecode(name)).mkdir()
    check = """
rb.call("saveRDS", 1, "here.rds")
used = rb.call("tempdir")
assert os.path.realpath(used).startswith(os.environ["TMPDIR"])
"""
    before = set(Path("/tmp").glob("rbridge-*"))
    fit_in_new_process(check=check, cwd=folder, env=os.environ | {"TMPDIR": str(folder)})
    assert [path.name for path in folder.iterdir()] == ["here.rds"]
    links = filter(Path.is_symlink, set(Path("/tmp").glob("rbridge-*")) - before)
    assert not [link for link in links if not link.exists()]


def test_the_working_folder_may_be_gone(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    check = """
try:
    rb.call("saveRDS", 1, "lost.rds")
except rb.RError:
    sys.exit()
sys.exit("a file was written where nobody will find it")
"""
    fit_in_new_process("rb.stats, rb.datasets; os.rmdir(os.getcwd())", check, cwd=folder)


def test_a_cleaner_may_remove_an_idle_workers_folder():
    cars = dataset("datasets", "cars")
    expected = rb.stats.lm("dist ~ speed", cars, seed=1)
    shutil.rmtree(rb.call("Sys.getenv", "TMPDIR"))
    assert rb.stats.lm("dist ~ speed", cars, seed=1) == expected
    with rb.Workspace() as r:
        r.run("x <- 1:300; folder <- Sys.getenv('TMPDIR')")
        shutil.rmtree(r["folder"])
        r.run("saveRDS(x, path <- tempfile()); y <- readRDS(path)")
        assert r["y"].sum() == 45150


@pytest.mark.skipif(sys.platform != "linux", reason="uses prlimit")
@pytest.mark.parametrize(
    "value",
    [
        "structure(list(runif(30000)), class = 'model')",
        # These fit in R's buffer, and fail only when the file is closed.
        "paste('text', 1:300)",
        "structure(list(runif(300)), class = 'model')",
    ],
)
def test_a_short_write_is_an_error(value, monkeypatch):
    """A limit on the size of files fails a write just as a full disk does."""
    monkeypatch.setattr(subprocess, "Popen", partial(subprocess.Popen, restore_signals=False))
    pool.stop_idle()
    try:
        resource.prlimit(rb.call("Sys.getpid"), resource.RLIMIT_FSIZE, (2000, 2000))
        with pytest.raises(OSError, match="disk is probably full.*TMPDIR"):
            rb.call("identity", rb.RCode(value))
        assert rb.call("sum", [1, 2]) == 3
    finally:
        pool.stop_idle()


def test_a_script_may_close_all_connections():
    with rb.Workspace() as r:
        r.run("closeAllConnections(); x <- runif(200); n <- nrow(showConnections())")
        assert (len(r["x"]), r["n"]) == (200, 0)


def test_long_text_crosses_whole():
    texts = ["é" * 20_000, "", *map(str, np.arange(100_000))]
    assert rb.call("identity", texts).tolist() == texts
