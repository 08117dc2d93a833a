"""The figures of the PLS-spline paper."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, colour, literal, one_panel, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {
    "concordance": "Held-out concordance (higher is better)",
    "brier": "Held-out Brier score (lower is better)",
    "aic": "AIC on the training rows",
    "bic": "BIC on the training rows",
}
_TALLEST_INCHES = 20
_DASHES = ("-", "--", "-.", ":")


def plot_importance(table: pd.DataFrame, xlabel: str, ax: Axes | None = None) -> Axes:
    """A bar for each `estimate`, coloured by its `p_value`. Whiskers would pass for limits."""
    ax = one_panel(ax, (5.6, min(1.6 + 0.25 * len(table), _TALLEST_INCHES)))
    lines, p_values = np.arange(len(table)), table["p_value"].to_numpy()
    kinds = {
        "adjusted p ≤ 0.05": (p_values <= 0.05, COLOURS[0]),
        "could be noise": (p_values > 0.05, "0.75"),
        "not tested": (np.isnan(p_values), "0.75"),
    }
    for label, (chosen, shade) in kinds.items():
        if chosen.any():
            ax.barh(lines[chosen], table["estimate"][chosen], color=shade, label=label)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(lines, [literal(name) for name in table.index])
    ax.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
    ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def plot_correlations(correlations: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Blue is negative and red positive. Predictors that go together are put side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    values = correlations.to_numpy()
    order = np.arange(len(values))
    if len(values) > 2:
        distances = (1 - values[np.triu_indices(len(values), 1)]).clip(0)
        order = leaves_list(linkage(distances, "average", optimal_ordering=True))
    ax = one_panel(ax, size=(6.6, 5.6))
    image = ax.imshow(values[np.ix_(order, order)], cmap="RdBu_r", vmin=-1, vmax=1)
    labels = [literal(name) for name in correlations.index[order]]
    size = float(np.clip(250 / len(labels), 3, 10))
    ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size)
    ax.set_yticks(range(len(labels)), labels, fontsize=size)
    ax.figure.colorbar(image, ax=ax, label="Correlation", shrink=0.8)
    return ax


def plot_baselines(
    curves: pd.DataFrame, follow_up: float, time: str, ax: Axes | None = None
) -> Axes:
    """A column for each model, named like "odds-1". Colour shows the scale, dashes the knots."""
    ax = one_panel(ax)
    parts = [str(name).partition("-") for name in curves.columns]
    scales, knots = (list(dict.fromkeys(part[i] for part in parts)) for i in (0, 2))
    for (scale, _, count), (name, curve) in zip(parts, curves.items(), strict=True):
        if curve.isna().all():
            continue
        if scale == "cox":
            ax.step(curve.index, curve, where="post", color="black", lw=0.9, label="cox")
        else:
            dashes = _DASHES[knots.index(count) % len(_DASHES)]
            ax.plot(curve, color=colour(scales.index(scale)), ls=dashes, label=name)
    ax.axvspan(follow_up, curves.index[-1], color=GREY, alpha=0.12, lw=0, label="beyond follow-up")
    ax.set(xlabel=literal(time), ylabel="Baseline cumulative hazard", xlim=(0, curves.index[-1]))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_comparison(splits: pd.DataFrame, null_brier: float, axes: Any = None) -> np.ndarray:
    """A box for each model, from a table indexed by split and model. Cox has no AIC or BIC."""
    drawn = panels(len(_MEASURES), axes, columns=2, size=(4.8, 3.2))
    for ax, (measure, title) in zip(drawn, _MEASURES.items(), strict=True):
        groups = splits[measure].groupby("model", sort=False)
        boxes = {name: values.dropna() for name, values in groups if values.notna().any()}
        if boxes:
            ax.boxplot(
                list(boxes.values()),
                medianprops={"color": COLOURS[1], "lw": 1.6},
                flierprops={"marker": ".", "mec": GREY, "mfc": GREY},
            )
        ax.set_xticks(range(1, len(boxes) + 1), list(boxes), rotation=30)
        ax.set_title(title, fontsize="medium")
    for ax, chance in zip(drawn, (0.5, null_brier), strict=False):
        ax.axhline(chance, color=COLOURS[0], lw=1, ls=":")
        ax.text(0.55, chance, "no predictors", color=COLOURS[0], fontsize="small", va="bottom")
        ax.margins(y=0.1)
    return drawn
