"""What happens around every wrapper, method, and method of a result."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import pandas as pd

from rbridge.checks import check_arguments
from rbridge.departures import collecting_departures, departures_so_far

P = ParamSpec("P")
T = TypeVar("T")


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Check the arguments against their annotations, and collect the departures from R.

    A result finds these in `make_provenance`. A table has no provenance, and gets them in `attrs`.
    """

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        check_arguments(function, args, kwargs)
        with collecting_departures():
            value = function(*args, **kwargs)
            if (departures := departures_so_far()) and isinstance(value, pd.Series | pd.DataFrame):
                value.attrs["departures"] = departures
        return value

    return checked
