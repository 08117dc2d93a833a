"""Reference values from plain Rscript, read without rbridge's converter."""

import json
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.environments.discovery import find_runtime
from rbridge.environments.lock import read_lock
from rbridge.runtime.calls import run

ROOT = Path(__file__).parents[2]
HOSTILE_NAMES = ("a b", "é'\"x", "`); stop('run') #\\", "<script>alert(1)</script>", "$x^$", "[1]")


def load_packages(*names):
    run("identity", {"x": 1}, packages=names)


def need_packages(*names):
    """Skip without packages that only the tests use. .ci/run installs them, and forbids skips."""
    if absent := [name for name in names if not rb.call("system.file", package=name)]:
        pytest.skip(f"needs `rbridge install --add {' '.join(absent)}`")


def rscript(*arguments, cwd=None):
    runtime = find_runtime()
    done = subprocess.run(
        [runtime.rscript, "--vanilla", *map(str, arguments)],
        env=runtime.environment(),
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    # A package that the lock pins for its first use may not have had one yet.
    absent = re.search(r"no package called .([\w.]+).", done.stderr) if done.returncode else None
    if absent and absent[1] in read_lock().on_demand:
        load_packages(absent[1])
        return rscript(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def reference(name, *arguments):
    """What `tests/reference/<name>.R` passes to `emit()`. It finds `arguments` in `inputs`."""
    return run_emitting(ROOT / "tests/reference" / f"{name}.R", *arguments)


def run_emitting(script, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "emitted.json")
        rscript(ROOT / "tests/support/emit.R", script, output, *arguments, cwd=folder)
        return _decode(json.loads(output.read_text(encoding="utf-8")))


def _decode(entry):
    if entry is None:
        return None
    names = entry["names"]
    if entry["kind"] != "vector":
        items = [_decode(item) for item in entry["values"]]
        if entry["kind"] == "frame":
            columns = {name: np.atleast_1d(item) for name, item in zip(names, items, strict=True)}
            return pd.DataFrame(columns, index=entry["rows"])
        return dict(zip(names, items, strict=True)) if names else items
    if entry["is_text"]:
        values = np.array(entry["values"], dtype=object)
    else:
        values = np.array([float.fromhex(text) for text in entry["values"]])
    if entry["dim"]:
        values = values.reshape(entry["dim"], order="F")
        if values.ndim == 2 and (entry["rows"] or entry["columns"]):
            return pd.DataFrame(values, entry["rows"] or None, entry["columns"] or None)
        return values
    if names:
        return pd.Series(values, names)
    return values.item() if len(values) == 1 else values


def assert_same_bits(ours, expected):
    """Equal shapes and equal doubles, NaN for NaN. Labels are for the caller to compare."""
    ours, expected = (np.atleast_1d(np.asarray(side, dtype=float)) for side in (ours, expected))
    assert expected.size, "nothing to compare"
    np.testing.assert_array_equal(ours, expected, strict=True)


@cache
def _dataset(package, name):
    return rb.datasets.load(package, name)


def dataset(package, name):
    return _dataset(package, name).copy()


def r_values(setup, expressions):
    """The value of each R expression under plain Rscript, after `setup`, by the same keys."""
    calls = ",\n".join(f"{{\n{code}\n}}" for code in expressions.values())
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "values.R")
        script.write_text(f"{setup}\nemit(list({calls}))\n", encoding="utf-8")
        return dict(zip(expressions, run_emitting(script), strict=True))
