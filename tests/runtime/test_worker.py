"""Every way a call can go wrong gives the right error, and leaves nothing behind."""

import copy
import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import rbridge as rb
from rbridge.runtime.pool import pool
from tests.support import dataset, reference

pytestmark = pytest.mark.usefixtures("each_host", "own_workers")


def worker():
    """The process that will answer the next call, and its private folder."""
    pid, folder = rb.call("list", rb.RCode("Sys.getpid()"), rb.RCode("Sys.getenv('TMPDIR')"))
    return psutil.Process(pid), Path(folder)


def slow_fit():
    data = pd.DataFrame({"y": np.arange(500.0), "x": np.arange(500.0)})
    start = "file.create(file.path(Sys.getenv('TMPDIR'), 'started'))"
    return rb.stats.lm(f"y ~ I(c({start}, Sys.sleep(60), x))", data)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def losing_the_worker(during_the_fit=None):
    process, folder = worker()

    def act():
        eventually((folder / "started").exists)
        during_the_fit(process)

    if during_the_fit:
        threading.Thread(target=act, daemon=True).start()
    yield
    assert not process.is_running()
    assert not folder.exists()
    assert rb.call("sum", [1, 2]) == 3


def test_killed_during_a_fit():
    with losing_the_worker(psutil.Process.kill), pytest.raises(rb.RCrashError, match="killed"):
        slow_fit()


def test_interrupted_during_a_fit(press_ctrl_c):
    with (
        losing_the_worker(lambda _: press_ctrl_c()),
        pytest.raises(KeyboardInterrupt),
    ):
        slow_fit()


def test_timed_out():
    with (
        losing_the_worker(),
        pytest.raises(rb.RTimeoutError, match="0.3 s"),
        rb.options(timeout=0.3),
    ):
        slow_fit()


def test_quit_is_a_crash_even_with_status_zero():
    with losing_the_worker(), pytest.raises(rb.RCrashError, match="status 0") as caught:
        rb.call("identity", rb.RCode("{cat('last words'); quit()}"))
    assert caught.value.output == "last words"
    assert pickle.loads(pickle.dumps(caught.value)).exit_status == 0


def test_segfault():
    with losing_the_worker(), pytest.raises(rb.RCrashError):
        rb.call("tools::pskill", rb.RCode("Sys.getpid()"), int(signal.SIGSEGV))


def test_a_result_outlives_its_worker_and_an_idle_death_goes_unnoticed():
    cars = dataset("datasets", "cars")
    fit = rb.stats.lm("dist ~ speed", cars)
    before = fit.predict(cars)
    process, folder = worker()
    process.kill()
    pd.testing.assert_series_equal(fit.predict(cars), before)
    assert not folder.exists()


def test_eight_threads_each_get_their_own_stream():
    with ThreadPoolExecutor(8) as threads:
        draws = list(threads.map(lambda seed: rb.call("runif", 300, seed=seed), range(32)))
    np.testing.assert_array_equal(draws, reference("runtime")["uniform"])


def test_transfers_are_private_and_removed():
    _, folder = worker()
    rb.call("identity", np.arange(1000.0))
    with pytest.raises(rb.RError):
        rb.call("stop", np.arange(1000.0))
    assert folder.stat().st_mode & 0o777 == 0o700
    assert not list(folder.glob("transfer*"))


def test_worker_has_no_socket():
    assert worker()[0].net_connections("all") == []


@pytest.mark.parametrize("ending", ["sys.exit()", "rb.call('Sys.sleep', 60)"])
def test_worker_goes_with_its_parent(ending, tmp_path):
    program = (
        f"import sys, rbridge as rb; print(rb.call('Sys.getpid'), flush=True); input(); {ending}"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as parent:
        process = psutil.Process(int(parent.stdout.readline()))
        os.write(parent.stdin.fileno(), b"\n")
        if "sleep" in ending:
            time.sleep(0.3)
            parent.kill()
    eventually(lambda: is_gone(process) and not list(tmp_path.iterdir()))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_worker_of_its_own():
    process, folder = worker()
    with multiprocessing.get_context("fork").Pool(1) as forked:
        assert forked.apply(rb.call, ["Sys.getpid"]) != process.pid
    assert worker() == (process, folder)


def test_importing_starts_nothing(tmp_path):
    program = "import psutil, rbridge, rbridge.stats; assert not psutil.Process().children()"
    subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"RBRIDGE_HOME": str(tmp_path)},
        check=True,
    )
    assert not list(tmp_path.iterdir())


def test_error_carries_rs_message_call_and_traceback():
    with pytest.raises(rb.RError) as caught:
        rb.call("solve", np.zeros((2, 2)))
    error = pickle.loads(pickle.dumps(caught.value))
    assert "exactly singular" in error.message
    assert error.call.startswith("solve.default(")
    assert error.traceback[-2:] == ("solve(x1)", "solve.default(x1)")


def test_missing_package_says_how_to_add_it():
    with pytest.raises(rb.RPackageError, match="rbridge install --add NoSuchPackage"):
        rb.call("NoSuchPackage::f")


def test_a_functions_name_is_not_code():
    with pytest.raises(rb.RError, match="could not find function"):
        rb.call("quit(); identity", 1)


def test_warnings_point_at_the_caller_and_chatter_is_logged(caplog, capfd):
    with pytest.warns(rb.RWarning, match="NaNs produced") as warned:
        rb.call("log", -1)
    assert warned[0].filename == __file__
    with caplog.at_level(logging.INFO, "rbridge"):
        rb.call("identity", rb.RCode("{message('chatter'); system('echo noise'); 1}"))
    assert "chatter" in caplog.text and "noise" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_no_call_changes_the_next(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state = rb.RCode("list(getOption('contrasts'), search(), RNGkind(), ls(globalenv()))")
    before = rb.call("toString", state)
    meddling = """{
        options(contrasts = c('contr.sum', 'contr.sum')); library(splines); plot(1)
        RNGkind('Wichmann-Hill'); leftover <<- 1
    }"""
    rb.call("identity", rb.RCode(meddling))
    assert rb.call("toString", state) == before
    assert rb.call("sort", ["Treated", "control"]).tolist() == ["control", "Treated"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "meddling",
    [
        "Sys.setlocale('LC_CTYPE', 'C')",
        "icuSetCollate(locale = 'ASCII')",
        "{library(parallel); options(mine = 1); sink(nullfile())}",
    ],
)
def test_what_cannot_be_put_back_costs_the_worker(meddling):
    state = rb.RCode("list(Sys.getlocale(), sort(c('B', 'a')), getOption('mine'), sink.number())")
    before = rb.call("toString", state)
    rb.call("is.null", rb.RCode(meddling))
    assert rb.call("toString", state) == before


def test_the_bridge_loads_no_package_beyond_rs_own():
    pool.stop_idle()
    frame = pd.DataFrame({"x": np.arange(500.0), "g": ["a", "b"] * 250})
    rb.stats.lm("x ~ g", frame).predict(frame)
    with rb.Workspace() as r:
        r["frame"] = frame
        r.run("plot(frame$x); loaded <- loadedNamespaces()")
        loaded = {*r["loaded"], *rb.call("loadedNamespaces")}
    with_r = rb.call("rownames", rb.RCode("installed.packages(priority = 'base')"))
    assert loaded <= set(with_r)


def test_r_follows_pythons_working_folder(tmp_path, monkeypatch):
    worker()
    monkeypatch.chdir(tmp_path)
    assert rb.call("getwd") == str(tmp_path)


def test_long_calls_show_progress_unless_told_not_to(capsys):
    work = rb.RCode("""for (i in 1:2) {
        progress <- list(done = i, total = 2, label = 'Sampling')
        signalCondition(structure(progress, class = c('rbridge_progress', 'condition')))
        Sys.sleep(1.1 * (i == 1))
    }""")
    rb.call("identity", work)
    assert "Sampling: 100%" in capsys.readouterr().err
    with rb.options(progress=False):
        rb.call("identity", work)
    assert not capsys.readouterr().err


def test_stopping_idle_workers_leaves_nothing():
    with losing_the_worker():
        pool.stop_idle()


@pytest.mark.parametrize("seed", [1.5, True, "1", 2**31])
def test_bad_seed_is_refused(seed):
    with pytest.raises((TypeError, ValueError), match="seed must"):
        rb.call("runif", 1, seed=seed)


def test_unknown_data_set_names_the_nearest():
    with pytest.raises(ValueError, match="no data set 'gbsq'.*'gbsg'"):
        rb.datasets.load("survival", "gbsq")
    with pytest.raises(rb.RPackageError):
        rb.datasets.load("nosuchpackage", "x")


def test_a_large_object_holds_no_descriptor_and_outlives_its_file():
    worker()
    n_open = psutil.Process().num_fds()
    large = rb.call("structure", rb.RCode("list(seq_len(3e6) + 0)"), **{"class": "large"})
    assert psutil.Process().num_fds() == n_open
    pool.stop_idle()
    for held in (large, copy.deepcopy(large), pickle.loads(pickle.dumps(large))):
        assert held == large
        assert rb.call("vapply", held, "sum", 0.0) == 3e6 * (3e6 + 1) / 2


def test_a_worker_goes_with_its_parent_while_a_forked_child_lives_on(tmp_path):
    program = """
import os, time, rbridge as rb
worker = rb.call("Sys.getpid")
if not (child := os.fork()):
    time.sleep(60)
print(worker, child, flush=True)
os._exit(0)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        worker_id, child_id = map(int, parent.stdout.readline().split())
    try:
        eventually(lambda: not psutil.pid_exists(worker_id) or is_gone(psutil.Process(worker_id)))
    finally:
        os.kill(child_id, signal.SIGKILL)


def test_endless_recursion_is_an_error_and_not_a_crash():
    before = worker()
    deep = "{options(expressions = 5e5); f <- function(n) f(n + 1); f(1)}"
    with pytest.raises(rb.RError, match="stack|recursion"):
        rb.call("identity", rb.RCode(deep))
    assert worker() == before
