"""Survival curves, numbers at risk, and hazard ratios."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import GREY, colour, draw_curve, literal, one_panel
from rbridge.plots.intervals import plot_intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_IN_LEGEND = 12
_DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
_LINE_POINTS = 13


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


def plot_step_curves(
    groups: Sequence[tuple[object, Mapping[str, pd.DataFrame]]],
    ylabel: str,
    at_risk: pd.DataFrame | None = None,
    ax: Axes | None = None,
    *,
    has_every_step: bool = True,
) -> Axes:
    """By group and state, tables over time, with `estimate` and perhaps limits and `n_censor`.

    Groups differ in colour and states in dashes, or in colour if there is one group. `at_risk` has
    a row for each group and a column for each time.
    """
    n_lines = 0 if at_risk is None else len(at_risk) + 1
    ax = one_panel(ax, (6.2, 4.0 + n_lines * _LINE_POINTS / 72))
    is_grouped = len(groups) > 1
    # A curve that is known only on a grid does not stay flat from one point to the next.
    step: Any = "post" if has_every_step else None
    for number, (_, curves) in enumerate(groups):
        for place, table in enumerate(curves.values()):
            shade, dashes = _look(number, place, is_grouped)
            style = "steps-post" if step else "default"
            ax.plot(table.index, table["estimate"], drawstyle=style, color=shade, ls=dashes)
            if "conf_low" in table:
                band = table.index, table["conf_low"], table["conf_high"]
                ax.fill_between(*band, step=step, color=shade, alpha=0.18, linewidth=0)
            if "n_censor" in table:
                marked = table["estimate"][table["n_censor"] > 0]
                ax.plot(marked.index, marked, "|", color=shade, markersize=6)
    for number, (group, _) in enumerate(groups if 1 < len(groups) <= _MOST_IN_LEGEND else ()):
        ax.plot([], [], color=colour(number), label=literal(group))
    for place, state in enumerate(filter(None, groups[0][1])):
        shade, dashes = _look(0, place, is_grouped)
        ax.plot([], [], color=GREY if is_grouped else shade, ls=dashes, label=literal(state))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    ax.set(xlabel="Time", ylabel=ylabel)
    ax.set_ylim(bottom=0)
    if at_risk is not None:
        _draw_at_risk(ax, at_risk)
    return ax


def _look(group: int, state: int, is_grouped: bool) -> tuple[str, Any]:
    return (colour(group), _DASHES[state % len(_DASHES)]) if is_grouped else (colour(state), "-")


def _draw_at_risk(ax: Axes, at_risk: pd.DataFrame) -> None:
    """As text that hangs from the axes, so that the plot stays one panel of a caller's figure."""

    def write(text: str, x: float, line: int, coordinates: Any, shift: float, **style: Any) -> None:
        offset = shift, -42 - line * _LINE_POINTS
        place = {"xycoords": coordinates, "textcoords": "offset points", "annotation_clip": False}
        ax.annotate(text, (x, 0), offset, fontsize=9, va="top", **place, **style)

    ax.set_xticks(at_risk.columns.to_numpy(float))
    write("Number at risk", 0, 0, "axes fraction", 0, fontweight="bold")
    for number, (group, counts) in enumerate(at_risk.iterrows()):
        shade = colour(number) if len(at_risk) > 1 else "black"
        if len(at_risk) > 1:
            write(literal(group), 0, number + 1, "axes fraction", -12, ha="right", color=shade)
        for time, count in zip(at_risk.columns.to_numpy(float), counts, strict=True):
            write(
                f"{round(count):,}",
                time,
                number + 1,
                ax.get_xaxis_transform(),
                0,
                ha="center",
                color=shade,
            )


def curves_by_row(table: pd.DataFrame, n_times: int) -> list[tuple[object, pd.DataFrame]]:
    """Cut a table indexed by row and time into curves. By position, since labels may repeat."""
    parts = (table.iloc[start : start + n_times] for start in range(0, len(table), n_times))
    return [
        (_row_label(part.index[0]), part.set_axis(part.index.get_level_values(-1)))
        for part in parts
    ]


def _row_label(key: tuple[object, ...]) -> str:
    return ", ".join(map(str, key[:-1]))


def plot_hazard_ratios(
    table: pd.DataFrame, ax: Axes | None = None, *, xlabel: str = "Hazard ratio"
) -> Axes:
    """`estimate`, `conf_low` and `conf_high`, on a log scale."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    ax = plot_intervals(table, xlabel, ax, reference=1)
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 4 * low:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax
