"""How a partial least squares fit changes with its number of components."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, colour, literal, panels


def plot_error_by_components(validation: pd.DataFrame, axes: Any = None) -> np.ndarray:
    """A panel for each response of a table indexed by response and number of components."""
    from matplotlib.ticker import MaxNLocator

    responses = list(validation.groupby(level=0, sort=False))
    drawn = panels(len(responses), axes, size=(4.8, 3.6))
    for ax, (response, table) in zip(drawn, responses, strict=True):
        measures = {"rmsep_train": "Training", "rmsep_cv": "Cross-validated"}
        for number, (column, label) in enumerate(measures.items()):
            if table[column].notna().any():
                ax.plot(table[column].droplevel(0), "o-", ms=4, color=colour(number), label=label)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(xlabel="Components", ylabel="Root mean squared error", title=literal(response))
        ax.legend(frameon=False)
    return drawn


def plot_scores(scores: pd.DataFrame, explained: pd.Series, ax: Any = None) -> Any:
    """The first of two columns against the second. `explained` holds their percentages."""
    ax = panels(1, ax, size=(4.8, 4.0))[0]
    ax.plot(scores.iloc[:, 0], scores.iloc[:, 1], ".", color=COLOURS[0], rasterized=True)
    labels = [f"{name} ({share:.1f}%)" for name, share in zip(scores, explained, strict=True)]
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax
