"""Boosted trees: their losses, their predictors' influence, and partial dependence."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import GREY, colour, literal, one_panel, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOSSES = {
    "train": ("Training", GREY),
    "cv": ("Cross-validation", colour(0)),
    "test": ("Test", colour(1)),
}


def plot_overview(
    losses: pd.DataFrame, best: Mapping[str, int], importance: pd.Series, axes: Any = None
) -> np.ndarray:
    both = panels(2, axes, size=(4.6, 3.6))
    plot_losses(losses, best, both[0])
    plot_importance(importance.head(12), both[1])
    return both


def plot_losses(losses: pd.DataFrame, best: Mapping[str, int], ax: Axes | None = None) -> Axes:
    """`losses` is indexed by the number of trees. `best` marks a number for some of its columns."""
    ax = one_panel(ax)
    for name, (label, color) in _LOSSES.items():
        if name in best:
            ax.axvline(best[name], color=color, linestyle=":")
            label = f"{label} (best: {best[name]})"
        if losses[name].notna().any():
            ax.plot(losses.index, losses[name], color=color, label=label)
    ax.legend(fontsize="small", edgecolor="none")
    ax.set(xlabel="Trees", ylabel="Loss")
    return ax


def plot_oob(improvement: pd.Series, total: pd.Series, ax: Axes | None = None) -> Axes:
    """Each tree's improvement. `total` is the smoothed running sum, which peaks at the best."""
    ax = one_panel(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(improvement.index, improvement, ".", color=GREY, markersize=3, alpha=0.5)
    ax.plot(total.index, np.diff(total, prepend=0), color=colour(0), label="Smoothed")
    best = total.index[int(total.argmax())]
    ax.axvline(best, color=colour(1), linestyle=":", label=f"Best: {best}")
    ax.legend(fontsize="small", edgecolor="none")
    ax.set(xlabel="Trees", ylabel="Out-of-bag improvement")
    return ax


def plot_importance(importance: pd.Series, ax: Axes | None = None) -> Axes:
    ax = one_panel(ax)
    places = -np.arange(len(importance))
    ax.barh(places, importance.fillna(0), color=colour(0))
    ax.set_yticks(places, [literal(name) for name in importance.index])
    ax.set_xlabel("Relative influence (%)")
    return ax


def plot_partial(table: pd.DataFrame, label: str, ax: Axes | None = None) -> Axes:
    """`table` is indexed by a grid of one or two variables, and has a column for each curve."""
    ax = one_panel(ax)
    legend = None
    if table.index.nlevels == 2:
        table = table.iloc[:, 0].unstack()
        if not isinstance(table.columns, pd.CategoricalIndex):
            if not isinstance(table.index, pd.CategoricalIndex):
                return _plot_surface(table, label, ax)
            table = table.T
        legend = literal(table.columns.name)
    is_categorical = isinstance(table.index, pd.CategoricalIndex)
    x = np.arange(len(table)) if is_categorical else table.index
    for number, (name, values) in enumerate(table.items()):
        style = "o" if is_categorical else "-"
        ax.plot(x, values.to_numpy(), style, color=colour(number), label=literal(name))
    if is_categorical:
        names = [literal(level) for level in table.index]
        ax.set_xticks(x, names, rotation=90 if len("".join(names)) > 50 else 0)
        ax.set_xlim(-0.5, len(table) - 0.5)
    if table.shape[1] > 1:
        ax.legend(title=legend, fontsize="small", edgecolor="none")
    ax.set(xlabel=literal(table.index.name), ylabel=label)
    return ax


def _plot_surface(table: pd.DataFrame, label: str, ax: Axes) -> Axes:
    mesh = ax.pcolormesh(table.index, table.columns, table.to_numpy().T, shading="nearest")
    ax.figure.colorbar(mesh, ax=ax, label=label)
    ax.set(xlabel=literal(table.index.name), ylabel=literal(table.columns.name))
    return ax
