"""The curves of a risk score, and of its simulation study."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, draw_curve, draw_rug, literal, panels


def plot_components(
    curves: pd.DataFrame,
    label: str,
    axes: Any = None,
    *,
    rugs: pd.DataFrame | None = None,
    ranges: pd.DataFrame | None = None,
) -> np.ndarray:
    """A panel for each component. Derivatives come with `ranges`, where they are stressed."""
    components = list(curves.index.unique())
    drawn = panels(len(components), axes)
    for ax, component in zip(drawn, components, strict=True):
        curve = curves.loc[[component]]
        x = curve["x"]
        draw_curve(ax, x, curve["estimate"], curve["conf_low"], curve["conf_high"])
        outer = curve[["simultaneous_low", "simultaneous_high"]].to_numpy()
        dotted = ax.plot(x, outer, color=COLOURS[0], linestyle=":", linewidth=1)
        if ax is drawn[0] and np.isfinite(outer).any():
            labels = ["95% pointwise", "95% simultaneous"]
            ax.legend([ax.collections[-1], dotted[0]], labels, frameon=False, fontsize="small")
        if rugs is not None:
            draw_rug(ax, rugs[component].clip(x.min(), x.max()))
        if ranges is not None:
            ax.axhline(0, color=GREY, linewidth=0.8)
            for start, end in ranges.loc[ranges.index == component, ["start", "end"]].to_numpy():
                part = curve[x.between(start, end)]
                ax.plot(part["x"], part["estimate"], color=COLOURS[1], linewidth=3)
        elif ax is not drawn[0] and axes is None:
            # Points add up across components, so their heights should compare by eye.
            ax.sharey(drawn[0])
            ax.autoscale(axis="y")
        ax.set(xlabel=literal(component), ylabel=label)
    return drawn


def plot_study(curves: pd.DataFrame, estimates: pd.DataFrame, axes: Any = None) -> np.ndarray:
    """The true and the mean curves, over the half of the estimates closest to the truth."""
    components = list(curves.index.unique())
    drawn = panels(len(components), axes)
    for ax, component in zip(drawn, components, strict=True):
        curve, fits = curves.loc[[component]], estimates.loc[[component]].to_numpy()
        errors = ((fits - curve[["truth"]].to_numpy()) ** 2).sum(axis=0)
        ax.plot(curve["x"], fits[:, errors <= np.median(errors)], color="0.8", linewidth=0.6)
        ax.plot(curve["x"], curve["truth"], color=COLOURS[1], label="Truth")
        ax.plot(curve["x"], curve["mean"], color="black", linestyle="--", label="Mean estimate")
        title = f"Mean coverage {curve['coverage'].mean():.2f}"
        ax.set(xlabel=literal(component), ylabel="Centred log-odds", title=title)
    drawn[0].legend(frameon=False, fontsize="small")
    return drawn
