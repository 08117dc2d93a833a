"""Estimates and standard errors, read from the fits and tables of rbridge and other libraries.

The others are told by their shape, so that none of them need be installed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from rbridge.results import Result

# As rbridge and broom, R's summaries, statsmodels and lifelines head their columns.
_ESTIMATE = ("estimate", "Estimate", "coef", "Coef.", "log HR")
_STD_ERROR = (
    *("std_error", "std.error", "Std. Error", "se(coef)"),
    *("std err", "Std.Err.", "log HR SE", "se", "SE"),
)
_REST_OF_A_FIT = "the rest of the fit, such as its tests, intervals and predictions"


@dataclass(frozen=True)
class Estimates:
    """`std_error` is shaped like `estimate`, if there is one.

    Attributes
    ----------
    unread
        What else the source holds.
    names
        What a model calls the cells of an array, which may be mere stand-ins such as "x1".
    heading
        The estimates' column, if the source is a frame or mapping that can be compared as it is.
    is_rounded
        The cells are `Decimal`s that were read from text.
    """

    estimate: Any
    std_error: Any = None
    unread: tuple[str, ...] = (_REST_OF_A_FIT,)
    names: tuple[str, ...] = ()
    heading: str | None = None
    is_rounded: bool = False

    def table(self) -> pd.DataFrame:
        parts = {"estimate": self.estimate, "std_error": self.std_error}
        return pd.DataFrame({name: _as_column(part) for name, part in parts.items()})

    def labelled(self, labels: Any) -> "Estimates":
        def relabel(part: Any) -> Any:
            if isinstance(part, pd.Series) and isinstance(self.estimate, pd.Series):
                part = part if part.index.equals(self.estimate.index) else part[self.estimate.index]
            return None if part is None else pd.Series(np.asarray(part), labels)

        return replace(self, estimate=relabel(self.estimate), std_error=relabel(self.std_error))


def read_estimates(value: Any) -> Estimates | None:
    """None for anything but a fit or a table of coefficients."""
    if isinstance(value, Estimates):
        return value
    if isinstance(value, Result):
        return _of_result(value)
    if isinstance(value, pd.DataFrame):
        return _of_table(value)
    if isinstance(value, Mapping):
        is_pair = value.keys() == {"estimate", "std_error"} and np.ndim(value["estimate"]) == 1
        return Estimates(**value, unread=(), heading="estimate") if is_pair else None
    if isinstance(value, pd.Series | np.ndarray) or pd.api.types.is_scalar(value):
        return None
    if hasattr(value, "params"):
        return _of_statsmodels(value)
    if hasattr(value, "params_"):
        return _of_lifelines(value)
    if hasattr(value, "as_latex_tabular") or hasattr(value, "tables"):
        return _of_summary(value)
    return _of_scikit_learn(value)


def has_monte_carlo_error(model: Any) -> bool:
    table = getattr(model, "parameters", None) if isinstance(model, Result) else None
    return isinstance(table, pd.DataFrame) and "mcse" in table


def main_table(model: Result) -> pd.DataFrame | pd.Series:
    table = getattr(model, "parameters" if has_monte_carlo_error(model) else "coefficients", None)
    if isinstance(table, pd.Series):
        return table
    if isinstance(table, pd.DataFrame) and ("estimate" in table or has_monte_carlo_error(model)):
        return table
    raise TypeError(
        f"A {type(model).__name__} has no one table of estimates. Compare a part of it, such as "
        "its predictions."
    )


def _of_result(result: Result) -> Estimates:
    table = main_table(result)
    if isinstance(table, pd.Series):
        return Estimates(table)
    if has_monte_carlo_error(result):
        return Estimates(table["mean"], unread=("the posterior's spread and quantiles",))
    smooths = ("the smooth terms",) if len(result.present_fields().get("smooths", ())) else ()
    errors = table.get("std_error")
    # Every table has the column, also where the method gives no standard errors.
    has_errors = errors is not None and errors.notna().any()
    return Estimates(table["estimate"], errors if has_errors else None, (*smooths, _REST_OF_A_FIT))


def _of_table(table: pd.DataFrame) -> Estimates | None:
    if table.columns.nlevels > 1 or not table.columns.is_unique:
        return None
    estimate, error = (
        next((name for name in names if name in table), None) for names in (_ESTIMATE, _STD_ERROR)
    )
    if estimate is None:
        return None
    # A Cox table has the model-based errors beside the robust ones that its tests use.
    error = "robust se" if "robust se" in table else error
    others = [repr(name) for name in table if name not in (estimate, error)]
    cells = table[[estimate] if error is None else [estimate, error]]
    is_text = any(isinstance(cell, str) for cell in cells[estimate])
    cells = cells.map(_printed_number) if is_text else cells
    unread = (f"the columns {', '.join(others)}",) if others else ()
    return Estimates(cells[estimate], cells.get(error), unread, (), estimate, is_text)


def _printed_number(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        number = Decimal(cell.strip() or "nan")
    except InvalidOperation:
        return cell
    return number if number.is_finite() else float(number)


def _of_summary(summary: Any) -> Estimates | None:
    """statsmodels' summary, or one of its tables, which are frames or lists of rows of text."""
    tables = getattr(summary, "tables", [summary])
    for table in tables if isinstance(tables, list) else ():
        if hasattr(table, "as_latex_tabular"):
            (_, *header), *rows = table.data
            table = pd.DataFrame([row[1:] for row in rows], [row[0] for row in rows], header)
        if isinstance(table, pd.DataFrame) and (found := _of_table(table)):
            return replace(found, heading=None)
    return None


def _of_statsmodels(fit: Any) -> Estimates:
    try:
        errors = fit.bse
    except (AttributeError, NotImplementedError, ValueError):
        # Penalised fits have none, and say so in each of these ways.
        errors = None
    names = getattr(getattr(fit, "model", None), "exog_names", None) or ()
    is_unnamed = isinstance(fit.params, np.ndarray) and fit.params.shape == (len(names),)
    return Estimates(fit.params, errors, names=tuple(names) if is_unnamed else ())


def _of_lifelines(fit: Any) -> Estimates:
    table = getattr(fit, "summary", None)
    errors = table.get("se(coef)") if isinstance(table, pd.DataFrame) else None
    return Estimates(fit.params_, errors)


def _of_scikit_learn(fit: Any) -> Estimates | None:
    fit = getattr(fit, "best_estimator_", fit)
    last = fit[-1] if hasattr(fit, "named_steps") else fit
    if not hasattr(last, "coef_"):
        return None
    names = getattr(last, "feature_names_in_", None)
    if last is not fit and len(fit) > 1 and hasattr(fit, "feature_names_in_"):
        try:
            names = fit[:-1].get_feature_names_out()
        except AttributeError:
            names = None
    # A row for each term, and a column for each class or outcome.
    values = np.atleast_2d(last.coef_).T
    first = []
    if hasattr(last, "intercept_") and getattr(last, "fit_intercept", True):
        values, first = np.vstack([np.ravel(last.intercept_), values]), ["(Intercept)"]
    if names is None:
        return Estimates(values[:, 0] if values.shape[1] == 1 else values)
    if values.shape[1] == 1:
        return Estimates(pd.Series(values[:, 0], [*first, *names]))
    return Estimates(pd.DataFrame(values, [*first, *names], getattr(last, "classes_", None)))


def _as_column(part: Any) -> pd.Series:
    if isinstance(part, pd.DataFrame):
        labels = pd.MultiIndex.from_product([part.index, part.columns])
        return pd.Series(part.to_numpy().ravel(), labels)
    return pd.Series(part if isinstance(part, pd.Series | Mapping) else np.ravel(part))
