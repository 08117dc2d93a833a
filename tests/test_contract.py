"""What every result class promises."""

import copy
import inspect
import json
import pickle
import re
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pydantic
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rbridge as rb
from rbridge.modeling import Model
from rbridge.records.encoding import WITHHELD
from rbridge.records.record import LeftOutError, import_result_classes
from rbridge.results import Record, Result
from rbridge.runtime.exchange import intercept
from tests.results.leaks import leaks
from tests.specimens import PLANTED, ROW_MARK, all_specimens
from tests.support import assert_same_bits, run_emitting

SPECIMENS = all_specimens()
BROOM_COLUMNS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]


@pytest.fixture(scope="module", params=SPECIMENS)
def result(request):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rb.RWarning)
        made = SPECIMENS[request.param]()
    assert type(made).__name__ == request.param.split("-")[0]
    return made


def refuse(request, run_in_r):
    raise AssertionError(f"{request.function} was asked of R")


@pytest.fixture
def without_r(result):
    with intercept(refuse):
        yield


@pytest.fixture(scope="module")
def files(result, tmp_path_factory):
    """Where it is saved, by `include_rows`."""
    folder = tmp_path_factory.mktemp("saved")
    paths = {True: folder / "whole.rbridge", False: folder / "without rows.rbridge"}
    with intercept(refuse):
        for include_rows, path in paths.items():
            result.save(path, include_rows=include_rows)
    return paths


def test_every_result_class_has_a_specimen():
    import_result_classes()
    concrete = {
        name
        for name, cls in Record.classes.items()
        if issubclass(cls, Result) and not cls.__abstractmethods__ and not cls.__subclasses__()
    }
    assert concrete <= {name.split("-")[0] for name in SPECIMENS}


def test_is_frozen_and_says_where_it_came_from(result):
    with pytest.raises(pydantic.ValidationError):
        result.warnings = ()
    provenance = result.provenance
    assert re.fullmatch(r"\d+\.\d+\.\d+", provenance.r_version)
    assert re.fullmatch(r"[0-9a-f]{64}", provenance.data_hash)
    assert provenance.rng_kind.startswith("Mersenne-Twister")
    assert 0 < len(provenance.call) < 2000


def test_coefficients_have_brooms_columns(result):
    table = result.present_fields().get("coefficients", pd.DataFrame(columns=BROOM_COLUMNS))
    # A penalised estimate has no standard error.
    allowed = [BROOM_COLUMNS, ["estimate"]]
    if {"spread_low", "spread_high"} <= set(table):
        # A shrunken one has no limits that cover, and gives its spread in their place.
        allowed = [BROOM_COLUMNS[:4]]
    assert [name for name in table if name in BROOM_COLUMNS] in allowed
    assert table.index.is_unique


def test_a_plot_takes_ax_if_it_has_one_panel_and_else_axes(result):
    for name, plot in inspect.getmembers(type(result), inspect.isfunction):
        if name.startswith("plot"):
            signature = inspect.signature(plot)
            panels = "ax" if signature.return_annotation == "Axes" else "axes"
            assert {"ax", "axes"} & signature.parameters.keys() == {panels}, name


def test_a_plot_draws_in_the_panels_that_it_is_given(result):
    for plot in filter(None, [getattr(result, "plot", None)]):
        own = plot()
        given = Figure().subplots(np.size(own), squeeze=False).ravel()
        drawn = plot(ax=given[0]) if isinstance(own, Axes) else plot(axes=given)
        assert list(np.ravel(drawn)) == list(given)


def test_what_was_resampled_lists_its_failures(result):
    fields = result.present_fields()
    names = {*fields, *getattr(type(fields.get("stats")), "model_fields", ())}
    is_resampled = any(re.search("bootstrap|replicates|splits", name) for name in names)
    assert is_resampled <= ("failures" in fields)


def test_shows_itself_without_r(result, without_r):
    assert str(result) == repr(result)
    assert 1 < len(repr(result).splitlines()) < 80
    assert len(str(result.summary())) >= len(repr(result)) - 200
    assert "<script" not in result._repr_html_() + result.summary()._repr_html_()
    if hasattr(type(result), "plot"):
        axes = np.ravel(result.plot())
        assert len(axes) and all(isinstance(ax, Axes) for ax in axes)
        axes[0].figure.canvas.draw()


def test_compares_copies_and_pickles(result, without_r):
    assert copy.copy(result) == copy.deepcopy(result) == result
    assert pickle.loads(pickle.dumps(result)) == result
    assert json.loads(result.model_dump_json())["provenance"]["seed"] == result.provenance.seed
    assert result != result.model_copy(update={"warnings": ("another",)})


def test_saves_and_loads_without_r(result, files, without_r):
    loaded = rb.load(files[True])
    assert loaded == result
    assert repr(loaded) == repr(result)
    assert not any(isinstance(value, rb.RObject) for value in loaded.present_fields().values())
    trusted = rb.load(files[True], trusted=True)
    assert trusted.present_fields().keys() == result.present_fields().keys()


def test_loading_and_saving_again_keeps_everything(files, without_r, tmp_path):
    def models_in(path):
        with zipfile.ZipFile(path) as archive:
            return [archive.read(name) for name in archive.namelist() if name.endswith(".rds")]

    second = tmp_path / "second"
    for include_rows, first in files.items():
        loaded = rb.load(first)
        pickle.loads(pickle.dumps(loaded)).save(second, include_rows=include_rows)
        assert rb.load(second) == loaded and models_in(second) == models_in(first)


def test_a_file_without_rows_holds_none_of_their_values(files, without_r):
    assert not leaks(files[False], PLANTED or [np.ones(1)], ROW_MARK)


def test_a_file_without_rows_still_shows_itself(result, files, without_r):
    loaded = rb.load(files[False], trusted=True)
    assert loaded.summary().tables.keys() == result.summary().tables.keys()
    assert loaded.warnings == (WITHHELD,) * len(result.warnings)
    reduced = {**result._without_rows(), "warnings": loaded.warnings}
    assert repr(loaded) == repr(result.model_copy(update=reduced))
    n_rows = np.sum(getattr(loaded.present_fields().get("stats"), "n_obs", -1))
    for name, value in loaded.present_fields().items():
        assert not (hasattr(value, "shape") and value.shape[:1] == (n_rows,)), name
    if hasattr(type(result), "plot"):
        # A plot of rows may say that they are gone, but none may fail in another way.
        with suppress(LeftOutError):
            np.ravel(loaded.plot())[0].figure.canvas.draw()


@pytest.mark.slow
def test_exported_script_repeats_the_fit(result, tmp_path):
    if not isinstance(result, Model):
        assert ".wrappers." not in type(result).__module__ or hasattr(result, "export_script")
        return
    script = result.export_script(tmp_path / "for a 'colleague'")
    assert "rbridge" not in script.read_text()
    assert len(script.read_text().splitlines()) < 60
    rb.call("saveRDS", result.r_model, tmp_path / "ours.rds")
    numbers = run_emitting(Path(__file__).parent / "reference/exported.R", script, tmp_path)
    assert_same_bits(numbers["script"], numbers["ours"])
