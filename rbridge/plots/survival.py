"""Survival curves, and hazard ratios."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rbridge.plots.canvas import GREY, colour, draw_curve, literal, one_panel
from rbridge.plots.intervals import plot_intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_IN_LEGEND = 12


def plot_over_kaplan_meier(
    groups: Mapping[str, pd.DataFrame], time: str, is_relative: bool, ax: Axes | None = None
) -> Axes:
    """Each table has `source` ("kaplan_meier" or "model"), `time` and `survival`."""
    ax = one_panel(ax)
    for number, (name, table) in enumerate(groups.items()):
        observed, fitted = (table[table["source"] == kind] for kind in ("kaplan_meier", "model"))
        shade = colour(number) if len(groups) > 1 else GREY
        ax.step(observed["time"], observed["survival"], where="post", color=shade, lw=1, alpha=0.7)
        label = f"{name} (relative survival)" if is_relative else name
        draw_curve(ax, fitted["time"], fitted["survival"], color=colour(number), label=label)
    ax.plot([], [], color=GREY, lw=1, label="Kaplan-Meier" + " (all causes)" * is_relative)
    ax.set(xlabel=literal(time), ylabel="Survival")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def plot_over_time(
    curves: list[tuple[object, pd.DataFrame]],
    xlabel: str,
    ylabel: str,
    ax: Axes | None = None,
    *,
    no_effect: float | None = None,
    steps: bool = False,
) -> Axes:
    """Labelled tables indexed by time, with `estimate` and perhaps `conf_low` and `conf_high`."""
    ax = one_panel(ax)
    for number, (label, table) in enumerate(curves):
        table = table.sort_index()
        times = table.index.to_numpy(float)
        if steps:
            times, table = np.repeat(times, 2)[1:], table.iloc[np.arange(2 * len(table) - 1) // 2]
        limits = table.get("conf_low"), table.get("conf_high")
        draw_curve(ax, times, table["estimate"], *limits, color=colour(number), label=label)
    if no_effect is not None:
        ax.axhline(no_effect, color=GREY, lw=0.8, ls=":")
    if 1 < len(curves) <= _MOST_IN_LEGEND:
        ax.legend(frameon=False)
    ax.set(xlabel=literal(xlabel), ylabel=ylabel)
    return ax


def curves_by_row(table: pd.DataFrame, n_times: int) -> list[tuple[object, pd.DataFrame]]:
    """Cut a table indexed by row and time into curves. By position, since labels may repeat."""
    parts = (table.iloc[start : start + n_times] for start in range(0, len(table), n_times))
    return [
        (_row_label(part.index[0]), part.set_axis(part.index.get_level_values(-1)))
        for part in parts
    ]


def _row_label(key: tuple[object, ...]) -> str:
    return ", ".join(map(str, key[:-1]))


def plot_hazard_ratios(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """`estimate`, `conf_low` and `conf_high`, on a log scale."""
    from matplotlib.ticker import LogLocator, NullFormatter

    ax = plot_intervals(table, "Hazard ratio", ax, reference=1)
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax
