"""The numbers that stand for a fitted model when the other side has only numbers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from rbridge.results import Result


def comparable(reference: Any, candidate: Any, *, estimates_only: bool) -> tuple[Any, Any]:
    """Two results are compared whole; otherwise a model is cut down to what the other side has."""
    if isinstance(reference, Result) and isinstance(candidate, Result) and not estimates_only:
        return reference, candidate
    return _facing(reference, candidate), _facing(candidate, reference)


def estimates_of(model: Any) -> Any:
    """A model's coefficients or posterior means. Anything else is returned as it is."""
    if (table := _main_table(model)) is not None:
        if isinstance(table, pd.Series):
            return table
        return table["mean" if has_monte_carlo_error(model) else "estimate"]
    # statsmodels' results, told by their shape so that it need not be installed.
    if not isinstance(model, pd.DataFrame | pd.Series) and hasattr(model, "params"):
        return model.params
    return model


def has_monte_carlo_error(model: Any) -> bool:
    table = getattr(model, "parameters", None) if isinstance(model, Result) else None
    return isinstance(table, pd.DataFrame) and "mcse" in table


def monte_carlo_error_of(model: Any) -> Any:
    return model.parameters["mcse"] if has_monte_carlo_error(model) else model


def _facing(side: Any, other: Any) -> Any:
    if isinstance(side, Result) and isinstance(other, pd.DataFrame):
        return _main_table(side)
    if isinstance(side, Result) and isinstance(other, Mapping):
        nested = not all(map(pd.api.types.is_scalar, other.values()))
        return side if nested else estimates_of(side)
    return estimates_of(side)


def _main_table(model: Any) -> pd.DataFrame | pd.Series | None:
    if not isinstance(model, Result):
        return None
    table = getattr(model, "parameters" if has_monte_carlo_error(model) else "coefficients", None)
    if isinstance(table, pd.Series) or has_monte_carlo_error(model):
        return table
    if isinstance(table, pd.DataFrame) and "estimate" in table:
        return table
    raise TypeError(
        f"A {type(model).__name__} has no one table of estimates. Compare a part of it, such as "
        "its predictions."
    )
