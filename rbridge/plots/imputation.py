"""Plots of multiple imputations."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTILES = np.linspace(0, 1, 501)
_MOST_LABELLED_POINTS = 13


def plot_observed_and_imputed(
    observed: Mapping[str, pd.Series | None], imputed: Mapping[str, pd.DataFrame], axes: Any = None
) -> np.ndarray:
    """For each variable, the cumulative distributions, or the shares of its categories."""
    made = panels(len(observed), axes)
    for ax, (name, seen) in zip(made, observed.items(), strict=True):
        draws = [column for _, column in imputed[name].items()]
        is_amount = draws[0].dtype.kind in "iufmM" or (draws[0].dtype == object and _numbers(draws))
        (_draw_distributions if is_amount else _draw_shares)(ax, seen, draws)
        ax.set_xlabel(literal(name))
    made[0].legend(frameon=False)
    return made


def _numbers(draws: list[pd.Series]) -> bool:
    return pd.api.types.infer_dtype(draws[0]) not in ("string", "boolean")


def _draw_distributions(ax: "Axes", seen: pd.Series | None, draws: list[pd.Series]) -> None:
    def draw(values: pd.Series, **style: Any) -> None:
        if values.dtype.kind == "m":
            values = values.dt.total_seconds()
        ordered = np.sort(values.to_numpy())
        places = np.unique(np.round(_QUANTILES * (len(ordered) - 1)).astype(int))
        shares = np.r_[0, (places + 1) / len(ordered)]
        ax.step(ordered[np.r_[0, places]], shares, where="post", **style)

    for number, values in enumerate(draws):
        draw(values, color=COLOURS[1], lw=0.9, alpha=0.7, label=None if number else "Imputed")
    if seen is not None:
        draw(seen, color=COLOURS[0], lw=2, label="Observed")
    ax.set_ylabel("Cumulative share")


def _draw_shares(ax: "Axes", seen: pd.Series | None, draws: list[pd.Series]) -> None:
    levels = pd.concat(draws if seen is None else [seen, *draws]).drop_duplicates().sort_values()
    places = np.arange(len(levels))

    def shares(values: pd.Series) -> np.ndarray:
        return values.value_counts(normalize=True).reindex(levels, fill_value=0).to_numpy(float)

    if seen is not None:
        ax.bar(places, shares(seen), color=COLOURS[0], alpha=0.6, label="Observed")
    for number, values in enumerate(draws):
        shift = 0.5 * ((number + 0.5) / len(draws) - 0.5)
        label = None if number else "Imputed"
        ax.plot(places + shift, shares(values), "o", color=COLOURS[1], ms=4, label=label)
    ax.set_xticks(places, [literal(level) for level in levels])
    ax.set_ylabel("Share")


def plot_before_and_after(tables: Mapping[str, pd.DataFrame], axes: Any = None) -> np.ndarray:
    """For each table, its `imputed` column against its `complete_case` column."""
    return _against_diagonal(tables, "complete_case", "Complete cases", axes)


def plot_fast_walking(tables: Mapping[str, pd.DataFrame], axes: Any = None) -> np.ndarray:
    """For each table, its `imputed` column against its `original` column."""
    return _against_diagonal(tables, "original", "Before hiding", axes)


def _against_diagonal(
    tables: Mapping[str, pd.DataFrame], before: str, xlabel: str, axes: Any
) -> np.ndarray:
    made = panels(len(tables), axes, columns=4, size=(3.3, 3.2))
    for ax, (title, table) in zip(made, tables.items(), strict=True):
        table = table[[before, "imputed"]].dropna()
        ax.plot(table[before], table["imputed"], "o", color=COLOURS[0], ms=5)
        if len(table) <= _MOST_LABELLED_POINTS:
            for term, point in zip(table.index, table.to_numpy(), strict=True):
                offset: dict[str, Any] = {"xytext": (4, -8), "textcoords": "offset points"}
                ax.annotate(literal(term), point, fontsize=7, in_layout=False, **offset)
        ax.margins(0.2)
        limits = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
        ax.plot(limits, limits, color=GREY, lw=0.8, zorder=0)
        ax.set(xlim=limits, ylim=limits, xlabel=xlabel, ylabel="After imputation")
        ax.set_title(literal(title), fontsize=10)
    return made


def plot_boxes(tables: Mapping[str, pd.DataFrame], ylabel: str, axes: Any = None) -> np.ndarray:
    """For each table, a box for each row. The first row is the one to compare with."""
    made = panels(len(tables), axes, columns=2, size=(5.6, 3.8))
    for ax, (title, table) in zip(made, tables.items(), strict=True):
        boxes = [
            {
                "label": literal(name),
                "whislo": row["whisker_low"],
                "q1": row["lower_quartile"],
                "med": row["median"],
                "q3": row["upper_quartile"],
                "whishi": row["whisker_high"],
                "mean": row["mean"],
                "fliers": [row["minimum"], row["maximum"]],
            }
            for name, row in table.iterrows()
        ]
        ax.bxp(
            boxes,
            showmeans=True,
            medianprops={"color": COLOURS[1], "lw": 1.8},
            meanprops={"marker": "D", "ms": 4, "mfc": COLOURS[0], "mec": COLOURS[0]},
            flierprops={"marker": ".", "mfc": GREY, "mec": GREY},
        )
        ax.axhline(table["median"].iloc[0], color=GREY, lw=0.7, ls=":", zorder=0)
        for label in ax.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
        ax.set(title=literal(title), ylabel=literal(ylabel))
    return made
