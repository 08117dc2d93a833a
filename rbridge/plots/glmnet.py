"""Penalised paths and their cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import GREY, colour, literal, one_panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_LABELS = {"lambda": "lambda", "norm": "L1 norm", "dev": "Share of deviance explained"}
_COUNT_TICKS = 8


def plot_path(
    coefficients: pd.DataFrame,
    path: pd.DataFrame,
    xvar: str,
    label: str,
    n_named: int,
    ax: Axes | None = None,
) -> Axes:
    """`coefficients` has a row for each term, and a column for each row of `path`."""
    from matplotlib.collections import LineCollection

    ax = one_panel(ax, size=(6.4, 4.0))
    values = coefficients.to_numpy()
    across = {
        "lambda": path["lambda"],
        "dev": path["dev_ratio"],
        "norm": np.abs(values).sum(axis=0),
    }
    x = np.asarray(across[xvar])
    if xvar == "lambda":
        _lambda_axis(ax, x)
    order = np.argsort(-np.abs(values).max(axis=1), kind="stable")
    rest = [np.column_stack([x, values[row]]) for row in order[n_named:]]
    ax.add_collection(LineCollection(rest, colors=GREY, alpha=0.4, linewidths=0.7))
    for number, row in enumerate(order[:n_named]):
        style = ("." if len(x) == 1 else "") + ("-" if number < 7 else "--")
        ax.plot(x, values[row], style, color=colour(number), label=literal(coefficients.index[row]))
    ax.autoscale_view()
    if len(order[:n_named]):
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xlabel=_AXIS_LABELS[xvar], ylabel=label)
    _count_axis(ax, x, path["df"].to_numpy())
    return ax


def plot_cv(
    cv: pd.DataFrame, lambda_min: float, lambda_1se: float, measure: str, ax: Axes | None = None
) -> Axes:
    """`cv` has `lambda`, `cvm`, `cvsd` and `nzero`, and `gamma` if the fit is relaxed."""
    ax = one_panel(ax)
    _lambda_axis(ax, cv["lambda"].to_numpy())
    curves = list(cv.groupby("gamma")) if "gamma" in cv else [(None, cv)]
    for number, (gamma, curve) in enumerate(curves):
        x, mean, error = curve["lambda"], curve["cvm"], curve["cvsd"]
        ax.fill_between(x, mean - error, mean + error, color=colour(number), alpha=0.15, lw=0)
        name = None if gamma is None else f"gamma = {gamma!s}"
        ax.plot(x, mean, ".-", color=colour(number), markersize=4, linewidth=1, label=name)
    ax.axvline(lambda_min, color=GREY, linestyle="--", label=f"lambda.min = {lambda_min:.3g}")
    ax.axvline(lambda_1se, color=GREY, linestyle=":", label=f"lambda.1se = {lambda_1se:.3g}")
    ax.legend(fontsize="small", edgecolor="none")
    ax.set(xlabel="lambda", ylabel=literal(measure))
    _count_axis(ax, curve["lambda"].to_numpy(), curve["nzero"].to_numpy())
    return ax


def _lambda_axis(ax: Axes, values: np.ndarray) -> None:
    """Logarithmic, with the penalty falling to the right, so that models grow along the axis."""
    if values.all():
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(values[values > 0], default=1))
    ax.xaxis.set_inverted(True)


def _count_axis(ax: Axes, x: np.ndarray, counts: np.ndarray) -> None:
    places = ax.xaxis.get_transform().transform(x)
    targets = np.linspace(places.min(), places.max(), _COUNT_TICKS)
    marked = np.unique(np.abs(places[:, None] - targets).argmin(axis=0))
    # A secondary axis would misplace its ticks on the scale that holds a lambda of 0.
    above: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "bottom"}
    for place, count in zip(x[marked], counts[marked], strict=True):
        ax.annotate(f"{count:.0f}", (place, 1), (0, 2), ax.get_xaxis_transform(), **above)
    ax.annotate("Non-zero terms", (0.5, 1), (0, 15), "axes fraction", **above)
