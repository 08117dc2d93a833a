"""The differences that a comparison found."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, literal, one_panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_differences(table: pd.DataFrame, title: str, ax: Axes | None = None) -> Axes:
    """A row for each of `part`, `label`, `difference`, `allowed` and `passed`, on a log scale."""
    ax = one_panel(ax, size=(6.6, 1.7 + 0.24 * max(len(table), 3)))
    size, allowed = np.abs(table["difference"].to_numpy(float)), table["allowed"].to_numpy(float)
    passed, rows = table["passed"].to_numpy(bool), np.arange(len(table))
    on_scale = np.isfinite(size) & (size > 0)
    for chosen, color, label in ((~passed, COLOURS[1], "outside"), (passed, COLOURS[0], "within")):
        if (drawn := chosen & on_scale).any():
            ax.plot(size[drawn], rows[drawn], "o", color=color, label=label, zorder=3)
    if (limited := allowed > 0).any():
        ax.plot(allowed[limited], rows[limited], "|", color="black", ms=11, label="allowed")
    both = on_scale & limited
    ax.hlines(rows[both], size[both], allowed[both], color=GREY, linewidth=0.6)
    for row in rows[~on_scale]:
        note, color = ("equal", COLOURS[0]) if passed[row] else ("not comparable", COLOURS[1])
        ax.text(0.01, row, note, color=color, va="center", transform=ax.get_yaxis_transform())
    if on_scale.any() or limited.any():
        ax.set_xscale("log")
        ax.margins(x=0.08 if on_scale.all() else 0.4)
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        ax.set_xticks([])
    names = [": ".join(filter(None, pair)) for pair in zip(table.part, table.label, strict=True)]
    ax.set_yticks(rows, [literal(name[:40]) for name in names])
    ax.set(xlabel="Absolute difference", ylim=(max(len(table), 1) - 0.4, -0.6))
    ax.set_title(literal(title), fontsize="medium")
    return ax
