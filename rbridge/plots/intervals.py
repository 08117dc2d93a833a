"""Estimates with their intervals, one to a line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, literal, one_panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TALLEST_INCHES = 20


def plot_intervals(
    table: pd.DataFrame, xlabel: str, ax: Axes | None = None, *, reference: float | None = None
) -> Axes:
    """`table` has `estimate`, `conf_low` and `conf_high`; its index labels the lines."""
    ax = one_panel(ax, (5.6, min(1.1 + 0.3 * len(table), _TALLEST_INCHES)))
    lines = np.arange(len(table))
    if reference is not None:
        ax.axvline(reference, color=GREY, linewidth=0.8, linestyle="--")
    ax.hlines(lines, table["conf_low"], table["conf_high"], color=COLOURS[0])
    ax.plot(table["estimate"], lines, "o", color=COLOURS[0], markersize=5)
    labels = (", ".join(map(str, key)) if isinstance(key, tuple) else key for key in table.index)
    ax.set_yticks(lines, [literal(label) for label in labels])
    ax.set(xlabel=literal(xlabel), ylim=(len(table) - 0.5, -0.5))
    if any(table.index.names):
        ax.set_ylabel(literal(", ".join(map(str, table.index.names))))
    return ax
