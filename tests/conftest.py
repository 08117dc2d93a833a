import os
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session")
def paper_data():
    """The folder of the papers' data, for tests marked `paper`."""
    return Path(os.environ["RBRIDGE_DATA"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("paper") and not os.environ.get("RBRIDGE_DATA"):
        pytest.skip("set RBRIDGE_DATA to the folder of the papers' data files")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
