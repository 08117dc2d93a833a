"""A risk factor's curves in a two-part model, and broken lines with their thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, draw_curve, draw_rug, literal, panels

_PART_LABELS = {
    "probability": "Effect on the link scale of the probability",
    "positive": "Effect on the transformed positives",
    "outcome": "Effect on the outcome",
    "combined": "Mean outcome, zeros included",
}


@dataclass(frozen=True)
class Curve:
    """`table` has `estimate` and its limits by value. Data are sparse outside `dense`."""

    table: pd.DataFrame
    label: str
    rug: np.ndarray
    dense: tuple[float, float]


def plot_curves(curves: Sequence[Curve], thresholds: Sequence[float], axes: Any) -> np.ndarray:
    drawn = panels(len(curves), axes, columns=2, size=(4.4, 3.2) if curves[1:] else (5.6, 4.0))
    for letter, ax, curve in zip("abcd", drawn, curves, strict=False):
        table, x = curve.table, curve.table.index
        draw_curve(ax, x, table["estimate"], table["conf_low"], table["conf_high"])
        draw_rug(ax, curve.rug)
        for low, high in ((x.min(), curve.dense[0]), (curve.dense[1], x.max())):
            if low < high:
                ax.axvspan(low, high, color=GREY, alpha=0.15, linewidth=0, label="Sparse data")
        for threshold in thresholds:
            ax.axvline(threshold, color=COLOURS[1], linestyle="--", linewidth=1, label="Threshold")
        ax.set(xlabel=literal(x.name), ylabel=literal(curve.label))
        if curves[1:]:
            ax.set_title(letter, loc="left", fontweight="bold")
    keys = {
        label: handle
        for ax in drawn
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if keys:
        drawn[0].legend(keys.values(), keys, fontsize="small")
    return drawn


def plot_broken_lines(
    lines: Mapping[str, pd.DataFrame],
    bins: Mapping[str, pd.DataFrame],
    thresholds: pd.DataFrame,
    risk_factor: str,
    axes: Any,
) -> np.ndarray:
    drawn = panels(len(lines), axes, size=(4.4, 3.4))
    for ax, (part, line) in zip(drawn, lines.items(), strict=True):
        ax.plot(bins[part]["value"], bins[part]["effect"], "o", color=GREY, markersize=3)
        draw_curve(ax, line["value"], line["effect"])
        for estimate, low, high in thresholds[["estimate", "conf_low", "conf_high"]].to_numpy():
            ax.axvline(estimate, color=COLOURS[1], linestyle="--", linewidth=1)
            if low < high:
                ax.axvspan(low, high, color=COLOURS[1], alpha=0.12, linewidth=0)
        ax.set(xlabel=literal(risk_factor), ylabel=_PART_LABELS[part])
    return drawn
