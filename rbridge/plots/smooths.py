"""The smooths of an additive model: curves, surfaces, curves by group and random effects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import (
    COLOURS,
    GREY,
    colour,
    draw_curve,
    draw_rug,
    literal,
    normal_quantiles,
    panels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_smooths(
    effects: Mapping[str, pd.DataFrame],
    edf: pd.Series,
    *,
    rugs: Mapping[str, np.ndarray],
    points: Mapping[str, np.ndarray],
    axes: Any = None,
) -> np.ndarray:
    """A panel for each table, which is indexed by its smooth's variables.

    `rugs` and `points` hold, by label, where the data are and the partial residuals.
    """
    drawn = panels(len(effects), axes, columns=2 if len(effects) == 4 else 3)
    for ax, (label, table) in zip(drawn, effects.items(), strict=True):
        grid = table.index.to_frame(index=False)
        numbers = [name for name in grid if pd.api.types.is_float_dtype(grid[name])]
        groups = [name for name in grid if name not in numbers]
        title = f"{label}, edf {edf[label]:.2f}"
        if not numbers:
            _draw_quantiles(ax, table["estimate"].to_numpy())
        elif groups:
            _draw_by_group(ax, table, numbers[0], groups)
        elif len(numbers) == 1:
            _draw_single(ax, table, points.get(label))
        else:
            _draw_surface(ax, table, rugs.get(label))
        if label in rugs and (groups or len(numbers) == 1):
            draw_rug(ax, rugs[label][:, 0])
        for name in numbers[1:] if groups else numbers[2:]:
            value = grid[name].iloc[0]
            title += f"\nat the median {name}" if np.isnan(value) else f"\nat {name} = {value:.3g}"
        ax.set_title(literal(title), fontsize="medium")
    return drawn


def _draw_single(ax: Axes, table: pd.DataFrame, points: np.ndarray | None) -> None:
    if points is not None:
        ax.plot(*points.T, ".", color=GREY, alpha=0.4, markersize=3, rasterized=True)
    ax.axhline(0, color=GREY, linewidth=0.6)
    draw_curve(ax, table.index, table["estimate"], table["conf_low"], table["conf_high"])
    ax.set(xlabel=literal(table.index.name), ylabel="Effect")


def _draw_surface(ax: Axes, table: pd.DataFrame, rug: np.ndarray | None) -> None:
    x, y = (table.index.get_level_values(level).unique() for level in (0, 1))
    estimate, std_error = (
        table[name].to_numpy().reshape(len(x), len(y)).T for name in ("estimate", "std_error")
    )
    limit = float(np.nanmax(np.abs(estimate))) or 1.0
    filled = ax.contourf(x, y, estimate, levels=12, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(filled, ax=ax, label="Effect (dashes: standard error)")
    if np.nanmax(std_error) > np.nanmin(std_error):
        errors = ax.contour(x, y, std_error, levels=3, colors="k", linewidths=0.5, linestyles="--")
        ax.clabel(errors, fontsize="x-small")
    if rug is not None:
        ax.plot(*rug.T, ".", color="k", alpha=0.3, markersize=2, rasterized=True)
    ax.set(xlabel=literal(x.name), ylabel=literal(y.name))


def _draw_by_group(ax: Axes, table: pd.DataFrame, variable: Any, groups: list[Any]) -> None:
    curves = table.groupby(level=groups[0] if len(groups) == 1 else groups, sort=False)
    few = curves.ngroups <= len(COLOURS)
    for number, (level, curve) in enumerate(curves):
        x = curve.index.get_level_values(variable)
        if few:
            band = (curve["conf_low"], curve["conf_high"]) if curves.ngroups <= 3 else ()
            draw_curve(ax, x, curve["estimate"], *band, color=colour(number), label=level)
        else:
            ax.plot(x, curve["estimate"], color=COLOURS[0], alpha=0.5, linewidth=0.8)
    if few:
        ax.legend(frameon=False, fontsize="small")
    ax.set(xlabel=literal(variable), ylabel="Effect")


def _draw_quantiles(ax: Axes, effects: np.ndarray) -> None:
    normal = normal_quantiles(len(effects))
    ax.plot(normal, np.sort(effects), "o", color=COLOURS[0], markersize=4)
    ax.plot(normal, effects.mean() + effects.std() * normal, color=GREY, linewidth=0.8)
    ax.set(xlabel="Normal quantile", ylabel="Effect")
