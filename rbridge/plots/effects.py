"""Estimates under an index of several levels, such as a model's effects or pooled ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import GREY, colour, draw_curve, literal, panels
from rbridge.plots.intervals import plot_intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIMITS = ["estimate", "conf_low", "conf_high"]
_FEWEST_FOR_A_CURVE = 4


def plot_effects(
    table: pd.DataFrame,
    label: str,
    axes: Any = None,
    reference: float | None = None,
    *,
    is_sorted: bool = False,
) -> np.ndarray:
    """Terms have their own units, so each gets a panel unless it has only one estimate."""
    parts = {"": table}
    if table.index.names[:2] == ["term", "contrast"] and table.index.nlevels > 2:
        groups = table.groupby(level=[0, 1], sort=False)
        parts = {_text(key): part.droplevel([0, 1]) for key, part in groups}
    along = None if is_sorted else _curve_level(next(iter(parts.values())).index)
    is_listed = along is None and not is_sorted
    height = min(1.5 + 0.3 * max(map(len, parts.values())), 20) if is_listed else 3.8
    made = panels(len(parts), axes, columns=2, size=(5.6, height))
    for ax, (title, part) in zip(made, parts.items(), strict=True):
        if is_listed:
            plot_intervals(part, label, ax, reference=reference)
            ax.set_ylabel(literal(_text(tuple(filter(None, part.index.names)))))
        else:
            _draw_sorted(ax, part) if along is None else _draw_curves(ax, part, along)
            ax.set_ylabel(literal(label))
            if reference is not None:
                ax.axhline(reference, color=GREY, linewidth=0.8, linestyle="--")
        ax.set_title(literal(title))
    return made


def _text(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _curve_level(index: pd.Index) -> int | None:
    """The level of numbers or times that has the most values, if they make a curve."""
    levels = [index.get_level_values(number) for number in range(index.nlevels)]
    counts = [level.nunique() if level.dtype.kind in "iufM" else 0 for level in levels]
    return int(np.argmax(counts)) if max(counts) >= _FEWEST_FOR_A_CURVE else None


def _draw_curves(ax: Axes, table: pd.DataFrame, along: int) -> None:
    names = table.index.names
    others = [number for number in range(len(names)) if number != along]
    keys = [_text(tuple(key[number] for number in others)) for key in table.index]
    for number, (key, part) in enumerate(table.groupby(np.array(keys), sort=False)):
        x = part.index.get_level_values(along)
        order = x.argsort()
        estimate, low, high = part[_LIMITS].to_numpy(float)[order].T
        draw_curve(ax, x[order], estimate, low, high, color=colour(number), label=key)
    ax.set_xlabel(literal(names[along] or ""))
    if others:
        ax.legend(title=literal(_text(tuple(names[number] for number in others))), frameon=False)


def _draw_sorted(ax: Axes, table: pd.DataFrame) -> None:
    ordered = table.dropna(subset="estimate").sort_values("estimate")
    estimate, low, high = ordered[_LIMITS].to_numpy(float).T
    ranks = np.arange(1, len(ordered) + 1)
    ax.vlines(ranks, low, high, color=colour(0), alpha=0.3)
    ax.plot(ranks, estimate, ".", color=colour(0))
    ax.set_xlabel("Estimates for single rows, in order of size")
