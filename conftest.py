"""Settings for the tests and for the docstring examples, which run as tests too."""

import gc
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"
# No test reaches CRAN or Bioconductor. Those that need a mirror make one.
os.environ["RBRIDGE_CRAN"] = os.environ["RBRIDGE_BIOC"] = str(Path(__file__).with_name("no-cran"))
# Each full collection goes through all the libraries and tests that are loaded.
gc.set_threshold(50_000)


# `pytest -m quick` runs these. They go through every layer once, and build no environment.
QUICK = (
    "tests/convert/test_round_trip.py",
    "tests/runtime/test_workspace.py",
    "tests/results/test_archive.py",
    "tests/wrappers/test_stats.py",
    "tests/wrappers/test_mgcv.py",
    "tests/any_model/test_ratios.py",
    "tests/environments/test_plans.py",
    "tests/validation/test_compare.py",
    "tests/reproducing/test_numbers.py",
    "tests/reproducing/test_article.py",
    "tests/stored/test_recordings.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(QUICK):
            item.add_marker("quick")


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="count a skipped test as failed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--forbid-skips"):
        report.outcome = "failed"
    return report


def pytest_runtest_setup(item):
    if item.get_closest_marker("paper") and not os.environ.get("RBRIDGE_DATA"):
        pytest.skip("set RBRIDGE_DATA to the folder of the papers' data files")


@pytest.fixture(scope="session")
def paper_data():
    """The folder of the papers' data, for tests marked `paper`."""
    return Path(os.environ["RBRIDGE_DATA"])


@pytest.fixture(scope="module", params=["as configured", "Rscript"])
def each_host(request):
    """The configured R under its own host, and under Rscript if that is another."""
    from rbridge.environments.discovery import find_runtime

    with pytest.MonkeyPatch.context() as patch:
        if request.param == "Rscript":
            patch.setenv("RBRIDGE_R", str(find_runtime().rscript))
        yield


def _apart_from_warm_workers():
    """For tests that end R. The next ones would otherwise have to load their packages again."""
    from rbridge.runtime.pool import pool

    warm, pool._idle = pool._idle, []
    yield
    pool.stop_idle()
    pool._idle = warm


new_workers = pytest.fixture(_apart_from_warm_workers, name="new_workers")
own_workers = pytest.fixture(_apart_from_warm_workers, name="own_workers", scope="module")


@pytest.fixture
def press_ctrl_c():
    """A background job starts with SIGINT ignored, so Python's handler has to be put in place."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True)
def tidy(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
