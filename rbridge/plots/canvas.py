"""What every plot shares: axes, colours, bands, rugs and labels that stay text."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
_MOST_RUG_MARKS = 2000


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def literal(label: object) -> str:
    """A user's name as a label: dollar signs would start mathtext, and a legend hides `_name`."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def panels(
    n: int, axes: Any = None, *, columns: int = 3, size: tuple[float, float] = (4.2, 3.4)
) -> np.ndarray:
    """A flat array of `n` Axes: the caller's, or those of a new figure."""
    if axes is not None:
        given = np.asarray(axes, dtype=object).ravel()
        if len(given) < n:
            raise ValueError(f"This plot has {n} panels, but only {len(given)} axes were given.")
        return given[:n]
    from matplotlib import pyplot

    columns = min(n, columns)
    rows = math.ceil(n / columns)
    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    made = np.array([figure.add_subplot(rows, columns, i + 1) for i in range(n)], dtype=object)
    for ax in made:
        ax.spines[["top", "right"]].set_visible(False)
    return made


def one_panel(ax: Axes | None = None, size: tuple[float, float] = (5.6, 4.0)) -> Axes:
    made: Axes = panels(1, ax, size=size)[0]
    return made


def draw_curve(
    ax: Axes,
    x: ArrayLike,
    estimate: ArrayLike,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    *,
    color: str = COLOURS[0],
    label: object = None,
) -> None:
    """A line, over its band if there is one."""
    if low is not None and high is not None:
        ax.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0)
    ax.plot(x, estimate, color=color, label=None if label is None else literal(label))


def normal_quantiles(n: int) -> np.ndarray:
    """Where `n` sorted values stand in a normal quantile plot."""
    from scipy.special import ndtri

    return np.asarray(ndtri((np.arange(n) + 0.5) / n))


def draw_rug(ax: Axes, values: ArrayLike) -> None:
    """Marks along the bottom edge; evenly spaced order statistics when there are many."""
    marks = np.sort(np.asarray(values, dtype=float))
    marks = marks[np.isfinite(marks)]
    if len(marks) > _MOST_RUG_MARKS:
        marks = marks[np.linspace(0, len(marks) - 1, _MOST_RUG_MARKS).astype(int)]
    ax.vlines(marks, 0, 0.025, transform=ax.get_xaxis_transform(), color=GREY, alpha=0.4, lw=0.6)
