import pytest

import rbridge as rb


@pytest.fixture(autouse=True)
def warm_r():
    """A run leaves the user's own R running, and so need not start one to read each paper."""
    rb.call("invisible")
