"""Python functions as arguments of R's."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.base.resources import usable_cores
from rbridge.runtime import callbacks
from tests.support import assert_same_bits, dataset, r_values

pytestmark = pytest.mark.usefixtures("own_workers")


def test_optim_integrate_and_boot_give_the_bits_of_r_functions():
    expected = r_values(
        "valley <- function(p, depth) depth * (p[2] - p[1] * p[1])^2 + (1 - p[1])^2",
        {
            "par": "optim(c(-1.2, 1), valley, depth = 100)$par",
            "area": "integrate(function(x) 1 / (1 + x * x), 0, Inf)$value",
            "t": "set.seed(1); boot::boot(cars, function(d, i) max(d$dist[i]), 20)$t[, 1]",
        },
    )

    def valley(p, depth):
        return depth * np.square(p[1] - p[0] * p[0]) + np.square(1 - p[0])

    assert_same_bits(rb.call("optim", [-1.2, 1.0], valley, depth=100)["par"], expected["par"])
    area = rb.call("integrate", lambda x: 1 / (1 + x * x), 0, np.inf)
    assert_same_bits(area["value"], expected["area"])
    cars = dataset("datasets", "cars")
    drawn = rb.call("boot::boot", cars, lambda d, i: d["dist"].iloc[i - 1].max(), 20, seed=1)
    assert_same_bits(drawn["t"][:, 0], expected["t"])


def test_values_of_any_size_and_kind_cross_both_ways():
    n = 6000
    frame = pd.DataFrame({"x": np.arange(n) / 7, "word": ["a", "é"] * (n // 2)}, np.arange(n)[::-1])
    seen = {}

    def look(rows, model, na_rm, lambda_):
        seen.update(rows=rows, flags=(na_rm, lambda_))
        return {"model": model, "total": rows["x"] * 2}

    use = "function(f, d) { v <- f(d, lm(dist ~ 1, cars), na.rm = TRUE, lambda = NULL)"
    use += "; c(coef(v$model)[[1]], max(v$total)) }"
    assert rb.call("do.call", rb.RCode(use), [look, frame]) == pytest.approx([42.98, 2 * 5999 / 7])
    pd.testing.assert_frame_equal(seen["rows"], frame)
    assert seen["flags"] == (True, None)


@pytest.mark.parametrize("catcher", ["f()", "try(f())", "tryCatch(f(), condition = identity)"])
def test_an_exception_comes_back_as_itself_whatever_r_catches(catcher):
    problem, calls, pid = KeyError("mine"), [], rb.call("Sys.getpid")

    def fail():
        calls.append(1)
        raise problem

    with pytest.raises(KeyError) as caught:
        rb.call("do.call", rb.RCode(f"function(f) for (i in 1:3) {catcher}"), [fail])
    assert caught.value is problem
    assert (len(calls), rb.call("Sys.getpid")) == (1, pid)


def test_a_value_without_an_r_form_is_named():
    with pytest.raises(TypeError, match="The function's value is a set"):
        rb.call("sapply", [1, 2], lambda x: {x})


def test_a_callback_may_call_rbridge_also_when_every_core_is_taken():
    def outer(k):
        return rb.call("sapply", [1, 2], lambda x: rb.call("sum", [x, k])).tolist()

    n = min(usable_cores(), 2)
    with ThreadPoolExecutor(n) as threads:
        assert list(threads.map(outer, range(n), timeout=120)) == [[1, 2], [2, 3]][:n]


def test_in_a_workspace_it_stays_may_use_the_workspace_and_can_be_interrupted(
    press_ctrl_c, monkeypatch
):
    def wait():
        press_ctrl_c()
        time.sleep(60)

    monkeypatch.setattr(callbacks, "_DEEPEST", 3)
    with rb.Workspace() as r:
        r["scaled"], r["wait"] = lambda x: x * r["k"], wait
        r["again"] = lambda: r.eval("again()")
        assert r.eval("k <- 3; scaled(2) + { k <- 4; scaled(2) }") == 14
        with pytest.raises(KeyboardInterrupt):
            r.run("k <- 5; wait(); k <- 6")
        with pytest.raises(RecursionError, match="3 levels"):
            r.run("again()")
        r["crash"] = lambda: rb.call("quit")
        with pytest.raises(rb.RCrashError, match="next call starts a new R"):
            r.run("crash()")
        assert r.eval("closeAllConnections(); scaled(1)") == 5


def test_time_in_a_callback_counts_towards_the_timeout():
    with pytest.raises(rb.RTimeoutError), rb.options(timeout=0.2):
        rb.call("sapply", [0.3, 0.3], time.sleep)


def test_a_function_that_cannot_be_reached_says_why():
    stale = rb.call("identity", abs)
    with pytest.raises(ValueError, match="given to an earlier call"):
        rb.call("sapply", [1, 2], stale)
    forked = "function(f) as.character(parallel::mccollect(parallel::mcparallel(f(1)))[[1]])"
    with pytest.raises(ValueError, match="forked copy of R"):
        rb.call("do.call", rb.RCode(forked), [abs])
    assert rb.call("sapply", [-2], abs) == 2


@pytest.mark.parametrize("mode", ["record", "replay", "verify"])
def test_recording_is_refused(mode, tmp_path):
    refused = pytest.raises(rb.validation.RecordingError, match="sapply is given a Python function")
    with rb.validation.recording(tmp_path, mode), refused:
        rb.call("sapply", [1, 2], abs)
    assert not list(tmp_path.iterdir())
