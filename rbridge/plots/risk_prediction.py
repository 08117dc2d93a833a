"""Calibration, discrimination and optimism of predicted risks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rbridge.plots.canvas import GREY, colour, literal, one_panel

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def calibration(
    curve: pd.DataFrame, groups: pd.DataFrame | None, ici: float, ax: Axes | None = None
) -> Axes:
    ax = one_panel(ax)
    ax.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=0.8)
    ax.plot(curve["risk"], curve["observed"], color=colour(0), label="Lowess")
    if groups is not None:
        ax.plot(groups["risk"], groups["observed"], "o", color=colour(1), ms=4, label="Tenths")
    limits = (0, 1.05 * max(curve["risk"].max(), ax.dataLim.y1))
    ax.set(xlim=limits, ylim=limits, xlabel="Predicted risk", ylabel="Observed risk")
    ax.set_title(f"Calibration (ICI {ici:.2g})")
    ax.locator_params(nbins=5)
    ax.legend(frameon=False, loc="upper left")
    return ax


def emax(curve: pd.DataFrame, largest: float, ax: Axes | None = None) -> Axes:
    ax = one_panel(ax)
    # The default grid ends at 1, which would squeeze small risks against the axis.
    is_grid = len(curve) > 20 and curve["b"].iloc[-1] == 1
    b = curve["b"].clip(upper=1.01 * curve["b"].iloc[-2]) if is_grid else curve["b"]
    ax.plot(b, curve["emax"], color=colour(0), marker="" if is_grid else "o")
    ax.set(xlim=(0, None), ylim=(0, None), xlabel="Largest predicted risk, b", ylabel="Emax(0, b)")
    ax.set_title(f"Emax {largest:.2g}")
    ax.locator_params(nbins=5)
    return ax


def roc(points: pd.DataFrame, auc: float, ax: Axes | None = None) -> Axes:
    ax = one_panel(ax)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.8)
    ax.plot(points["false_positive_rate"], points["true_positive_rate"], color=colour(0))
    ax.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="1 - specificity", ylabel="Sensitivity")
    ax.set_title(f"ROC (AUC {auc:.3f})")
    return ax


def optimism(values: pd.Series[float], measure: str, ax: Axes | None = None) -> Axes:
    """The replicates' optimism, with its mean."""
    ax = one_panel(ax)
    ax.hist(np.asarray(values), bins="sturges", color=colour(0), alpha=0.6)
    ax.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    ax.axvline(values.mean(), color=colour(1))
    ax.set(xlabel=f"{literal(measure)} on the resample minus on the original", ylabel="Replicates")
    ax.set_title(f"Optimism {values.mean():.2g}")
    ax.locator_params(nbins=5)
    ax.locator_params("y", integer=True)
    return ax
