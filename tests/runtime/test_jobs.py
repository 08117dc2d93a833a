"""The task runner: the same bits however and wherever the tasks run."""

import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import rbridge as rb
from rbridge.convert import wire
from rbridge.runtime import jobs as jobs_module
from rbridge.runtime import remote
from rbridge.runtime.exchange import intercept
from rbridge.runtime.jobs import Jobs, draw_seeds
from rbridge.runtime.pool import pool
from tests.support import ROOT, assert_same_bits, reference

pytestmark = pytest.mark.usefixtures("own_workers")
N_TASKS = 24


def evaluate(jobs, codes, *, ballast=1.0, seed=7, **settings):
    """Each task evaluates its R code. `package` carries nothing but large shared data."""
    tasks = [{"name": "[["} for _ in codes]
    shared = {"package": None, "arguments": [[rb.RCode(codes[0]), np.full(500, ballast)], 1]}
    if len(set(codes)) > 1:
        tasks = [{"name": "identity", "arguments": [rb.RCode(code)]} for code in codes]
        shared = {"package": None}
    seeds = draw_seeds(len(codes), seed)
    return jobs.run("call_function", tasks, label="Draws", shared=shared, seeds=seeds, **settings)


def draw(jobs, pause=0.0, **settings):
    return evaluate(jobs, [f"{{Sys.sleep({pause}); runif(1)}}"] * N_TASKS, **settings).values


@pytest.fixture(scope="module")
def expected():
    return reference("runtime")["tasks"]


@pytest.fixture
def asked():
    """The tasks that reached R."""
    requests = []

    def note(request, run_in_r):
        requests.extend([request] if request.shared else [])
        return run_in_r(request)

    with intercept(note):
        yield requests


@pytest.mark.parametrize("n_jobs", [1, 3, None])
def test_any_n_jobs_gives_rs_bits(n_jobs, expected):
    assert_same_bits(draw(Jobs(n_jobs)), expected)


def test_data_goes_to_each_worker_once(monkeypatch):
    sent, pack = [], wire.Parcel.pack

    def counting(parcel, values):
        sent.extend([os.path.split(parcel._prefix)[0]] if values["shared"] else [])
        return pack(parcel, values)

    monkeypatch.setattr(wire.Parcel, "pack", counting)
    draw(Jobs(2), ballast=2.0)
    assert 1 <= len(sent) == len(set(sent)) <= 2


class Counting(ProcessPoolExecutor):
    deliveries = 0

    def submit(self, function, *arguments):
        self.deliveries += function is remote._deliver or arguments[0].shared is not None
        return super().submit(function, *arguments)


def test_process_pool(expected):
    with Counting(2, multiprocessing.get_context("spawn")) as executor:
        assert_same_bits(draw(Jobs(executor=executor)), expected)
    assert 1 <= executor.deliveries <= N_TASKS // 4


def test_an_executor_that_takes_strict_turns_cannot_starve_a_task(expected):
    class InTurns(Executor):
        def submit(self, function, *arguments):
            return next(turns).submit(function, *arguments)

    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as first, ProcessPoolExecutor(1, context) as second:
        turns = itertools.cycle([first, second])
        assert_same_bits(draw(Jobs(1, InTurns())), expected)


def test_thread_pool(expected):
    with ThreadPoolExecutor(2) as executor:
        assert_same_bits(draw(Jobs(executor=executor)), expected)


def test_dask_cluster_of_two_processes(expected, tmp_path):
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        jobs = Jobs(executor=client.get_executor())
        assert_same_bits(draw(jobs), expected)
        workers = evaluate(jobs, ["{Sys.sleep(0.2); Sys.getpid()}"] * N_TASKS).values
        parents = {psutil.Process(pid).ppid() for pid in workers}
        assert parents == {nanny.pid for nanny in cluster.workers.values()}
        with pytest.raises(rb.RError, match="far away"):
            evaluate(jobs, ["stop('far away')"])


def test_killed_halfway_and_resumed(expected, asked, tmp_path):
    program = (
        "import sys; from tests.runtime.test_jobs import Jobs, draw;"
        "draw(Jobs(1, checkpoint=sys.argv[1]), pause=0.1)"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], cwd=ROOT) as run:
        while len(list(tmp_path.glob("*/task*.json"))) < N_TASKS / 2:
            assert run.poll() is None
            time.sleep(0.01)
        run.kill()
    n_done = len(list(tmp_path.glob("*/task*.json")))
    assert_same_bits(draw(Jobs(2, checkpoint=tmp_path), pause=0.1), expected)
    assert 0 < len(asked) == N_TASKS - n_done


def test_checkpoint_refuses_another_job(tmp_path):
    jobs = Jobs(checkpoint=tmp_path)
    draw(jobs)
    with pytest.raises(ValueError, match="another job: it differs in data or arguments"):
        draw(jobs, ballast=3.0)
    with pytest.raises(ValueError, match="another job: task 0 had other"):
        draw(jobs, seed=8)
    job = json.loads((tmp_path / "draws/job.json").read_text())
    job["versions"]["R"] = "4.0.0"
    (tmp_path / "draws/job.json").write_text(json.dumps(job))
    with pytest.raises(ValueError, match="differs in versions"):
        draw(jobs)


def test_damaged_tasks_run_again(expected, asked, tmp_path):
    draw(Jobs(checkpoint=tmp_path))
    (tmp_path / "draws/task0.json").write_text("{")
    changed = tmp_path / "draws/task1.json"
    changed.write_text(changed.read_text().replace("[0.", "[1."))
    asked.clear()
    assert_same_bits(draw(Jobs(checkpoint=tmp_path)), expected)
    assert len(asked) == 2


def test_a_drawn_seed_is_found_again(tmp_path):
    assert Jobs(checkpoint=tmp_path).seed(None) == Jobs(checkpoint=tmp_path).seed(None)
    assert Jobs().seed(None) != Jobs().seed(None)


def test_failures_are_counted_and_too_many_are_an_error():
    codes = ["1", "stop('singular')", "{warning('odd'); 3}", "4"]
    with pytest.warns(rb.RWarning):
        outcomes = evaluate(Jobs(), codes, max_failed_share=0.25)
    assert (outcomes.values, outcomes.failures) == ([1, None, 3, 4], {1: "singular"})
    assert outcomes.warnings[0] == "Draws: odd (in 1 of 4)"
    assert "1 of 4 failed" in outcomes.warnings[1]
    with pytest.raises(rb.TaskError, match="more than 10%.*singular"):
        evaluate(Jobs(), codes, max_failed_share=0.1)
    with pytest.raises(rb.RError, match="singular"):
        evaluate(Jobs(), codes)


def test_interrupt_stops_every_busy_worker(press_ctrl_c):
    pool.stop_idle()
    others = set(psutil.Process().children())
    rb.call("c")
    threading.Timer(1.5, press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        draw(Jobs(2), pause=20)
    assert set(psutil.Process().children()) <= others


def test_timeout_holds_for_each_task():
    with rb.options(timeout=1), pytest.raises(rb.RTimeoutError):
        draw(Jobs(1), pause=20)


def test_fewer_workers_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(jobs_module, "available_memory", lambda: 3 * 2**30)
    pids = evaluate(Jobs(), ["{Sys.sleep(0.05); Sys.getpid()}"] * 6, task_bytes=2 * 2**30).values
    assert len(set(pids)) == 1


def test_progress_bar(capsys):
    evaluate(Jobs(1), ["Sys.sleep(0.6)"] * 3)
    assert "Draws:" in capsys.readouterr().err


@pytest.mark.parametrize("settings", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"executor": "dask"}])
def test_bad_settings(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        Jobs(**settings)
