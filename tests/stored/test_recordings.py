"""Recordings made by earlier releases replay without R, and their checkpoints are left alone."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.runtime.process import WorkerProcess
from tests.stored.programs import PROGRAMS, checkpointed, numbers_by_label, shuffled_cars

HERE = Path(__file__).parent
ANSWERS = sorted(HERE.glob("v*/answers/*.json"))
# The first release's defaults that were wrong. With these arguments, its recordings replay.
FIRST_DEFAULTS = {
    ("imputation", "impute"): {"random_effects": False},
    ("pls_spline", "fit"): {"response": "time"},
    ("registry", "fit_boosting"): {"shrinkage": 0.1},
    ("risk_score", "fit"): {"intervals": "percentile"},
    ("two_part", "fit"): {"bands": "paper"},
}


# The first release numbered some of these rows from zero. They now replay with their own labels.
RENUMBERED = {("v1", "shuffled_rows"), ("v1", "workspace")}


def by_position(numbers):
    return dict(enumerate(numbers.values()))


def test_rows_that_the_first_release_numbered_replay_with_their_own_labels():
    with rb.validation.recording(HERE / "v1/recordings/shuffled_rows"):
        data = shuffled_cars()
        frame, residuals, transformed = PROGRAMS["shuffled_rows"]()
    assert frame["mpg"].equals(data["mpg"])
    assert transformed["twice"].equals(2 * data["mpg"])
    line = np.polynomial.Polynomial.fit(data["wt"], data["mpg"], 1)
    pd.testing.assert_series_equal(residuals, data["mpg"] - line(data["wt"]), check_names=False)


def test_every_program_is_recorded():
    assert {path.stem for path in ANSWERS} == set(PROGRAMS)


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_replays_with_the_answers_of_its_release(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "no R here"))
    monkeypatch.setattr(WorkerProcess, "__init__", lambda *_, **__: pytest.fail("R was started"))
    for (method, name), arguments in FIRST_DEFAULTS.items() if path.parts[-3] == "v1" else ():
        module = getattr(rb.methods, method)
        monkeypatch.setattr(module, name, partial(getattr(module, name), **arguments))
    with rb.validation.recording(path.parents[1] / "recordings" / path.stem):
        values = PROGRAMS[path.stem]()
    for value, released in zip(values, json.loads(path.read_text()), strict=True):
        now = numbers_by_label(value)
        assert released
        if (path.parts[-3], path.stem) in RENUMBERED:
            now, released = map(by_position, (now, released))
        # A later release may add columns. NumPy's last bit depends on the processor.
        assert {key: float(now[key]) for key in released} == pytest.approx(
            {key: float(text) for key, text in released.items()}, rel=1e-12, nan_ok=True
        )


def test_a_checkpoint_of_another_release_is_refused_and_left_as_it_was(tmp_path):
    folder = shutil.copytree(HERE / "v1/checkpoint", tmp_path / "checkpoint")
    before = {path: path.read_bytes() for path in folder.rglob("*.json")}
    with pytest.raises(ValueError, match=r"rbridge 0\.1\.0"):
        checkpointed(folder)
    assert {path: path.read_bytes() for path in folder.rglob("*.json")} == before


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize("name", [name for name in PROGRAMS if not name.endswith("_method")])
def test_r_still_gives_what_was_recorded(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder,) = HERE.glob(f"v*/recordings/{name}")
    with rb.validation.recording(folder, "verify") as recording:
        PROGRAMS[name]()
    assert recording.used
