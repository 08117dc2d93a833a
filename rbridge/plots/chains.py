"""Markov chains. Each takes arrays of (chain, draw) by label."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rbridge.plots.canvas import GREY, colour, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Series = Mapping[str, np.ndarray]

_SIZE = (4.2, 2.0)
_MOST_BARS = 40
_MOST_LAGS = 40
_BINS = 256


def plot_chains(series: Series, iterations: np.ndarray, axes: Any = None) -> np.ndarray:
    """A row of two Axes for each label: its trace and its density."""
    grid = panels(2 * len(series), axes, columns=2, size=(4.2, 1.7)).reshape(-1, 2)
    plot_traces(series, iterations, grid[:, 0])
    plot_densities(series, grid[:, 1])
    return grid


def plot_traces(series: Series, iterations: np.ndarray, axes: Any = None) -> np.ndarray:
    made = panels(len(series), axes, size=_SIZE)
    for ax, (label, chains) in zip(made, series.items(), strict=True):
        for number, chain in enumerate(chains):
            ax.plot(iterations, chain, color=colour(number), linewidth=0.5, alpha=0.75)
        ax.set(xlabel="Iteration", ylabel=literal(label))
    return made


def plot_densities(series: Series, axes: Any = None) -> np.ndarray:
    made = panels(len(series), axes, size=_SIZE)
    for ax, (label, chains) in zip(made, series.items(), strict=True):
        values = np.unique(chains[np.isfinite(chains)])
        if len(values) <= 1 or (len(values) <= _MOST_BARS and (values % 1 == 0).all()):
            _draw_shares(ax, chains, values)
        else:
            _draw_densities(ax, chains, values[0], values[-1])
        ax.set(xlabel=literal(label), ylim=(0, None))
    return made


def plot_autocorrelations(series: Series, axes: Any = None) -> np.ndarray:
    made = panels(len(series), axes, size=_SIZE)
    for ax, (label, chains) in zip(made, series.items(), strict=True):
        for number, chain in enumerate(chains):
            centred, n = chain - chain.mean(), len(chain)
            products = np.array([centred[k:] @ centred[: n - k] for k in range(min(n, _MOST_LAGS))])
            ax.plot(products / (products[0] or np.nan), color=colour(number))
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.set(xlabel="Lag", ylabel="Autocorrelation", title=literal(label))
    return made


def _draw_shares(ax: Axes, chains: np.ndarray, values: np.ndarray) -> None:
    width = 0.8 / len(chains)
    for number, chain in enumerate(chains):
        shares = [np.mean(chain == value) for value in values]
        ax.bar(values - 0.4 + (number + 0.5) * width, shares, width, color=colour(number))
    ax.locator_params(axis="x", integer=True)
    ax.set_ylabel("Share")


def _draw_densities(ax: Axes, chains: np.ndarray, low: float, high: float) -> None:
    """A smoothed histogram, mirrored at the ends so that no mass leaves a bounded range."""
    for number, chain in enumerate(chains):
        finite = chain[np.isfinite(chain)]
        heights, edges = np.histogram(finite, _BINS, (low, high), density=True)
        spread = min(finite.std(), np.ptp(np.quantile(finite, [0.25, 0.75])) / 1.34)
        bandwidth = max(1.06 * spread * len(finite) ** -0.2 / (edges[1] - edges[0]), 0.5)
        kernel = np.exp(-0.5 * (np.arange(-_BINS, _BINS + 1) / bandwidth) ** 2)
        smooth = np.convolve(np.pad(heights, _BINS, "symmetric"), kernel / kernel.sum(), "valid")
        ax.plot((edges[1:] + edges[:-1]) / 2, smooth, color=colour(number))
    ax.set_ylabel("Density")
