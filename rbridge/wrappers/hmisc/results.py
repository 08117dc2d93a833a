"""The result of `areg_impute`."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.modeling import Model, as_names, pick_column
from rbridge.plots.imputation import plot_observed_and_imputed
from rbridge.results import PerRow, Stats, Summary
from rbridge.wrappers.hmisc.inputs import fill


class ImputationStats(Stats):
    n_impute: int

    def check_number(self, i: int) -> int:
        if not 0 <= operator.index(i) < self.n_impute:
            raise IndexError(f"The imputations are numbered 0 to {self.n_impute - 1}, not {i}.")
        return i


class AregImpute(Model):
    """Multiple imputations. Iterating gives each completed frame in turn.

    Attributes
    ----------
    variables
        Each variable's `type` in the model, `df`, `n_missing` and `r_squared`.
    imputed, missing_rows
        For each incomplete variable: its imputed values, with the caller's row labels and a
        column for each imputation, and the positions of those rows.
    far_recipients
        The cells for which weighted matching found no donor: `variable`, `row` (a position),
        `imputation`, and the values of the `first` donor (R's choice) and the `closest`.
    resampling
        With several values of `nk`, the accuracy of each, by variable.
    """

    formula: str
    match: str
    variables: pd.DataFrame
    resampling: dict[str, pd.DataFrame]
    stats: ImputationStats
    imputed: PerRow[dict[str, pd.DataFrame]]
    missing_rows: PerRow[dict[str, np.ndarray]]
    far_recipients: PerRow[pd.DataFrame]
    data: PerRow[pd.DataFrame | None]

    @property
    def r_squared(self) -> pd.Series:
        """How well the last model of each incomplete variable predicted its observed values."""
        return self.variables.loc[self.variables["n_missing"] > 0, "r_squared"]

    def incomplete(self) -> pd.DataFrame:
        """The frame as it was given."""
        if self.data is None:
            raise ValueError("R's object holds no data. Pass it too: rb.hmisc.from_r(fit, data).")
        return self.data.copy()

    def completed(self, i: int) -> pd.DataFrame:
        """The caller's frame with imputation `i`, counted from 0, in place of missing values."""
        self.stats.check_number(i)
        frame = self.incomplete()
        for name, values in self.imputed.items():
            fill(frame, name, self.missing_rows[name], values[i])
        return frame

    def __len__(self) -> int:
        return self.stats.n_impute

    def __iter__(self) -> Iterator[pd.DataFrame]:  # type: ignore[override]
        return map(self.completed, range(len(self)))

    def plot(self, variables: str | Sequence[str] | None = None, axes: Any = None) -> np.ndarray:
        """The distribution of the observed values and of each imputation, by variable."""
        names = as_names(variables) or tuple(self.imputed)
        if not names or not set(names) <= set(self.imputed):
            raise ValueError(f"Only imputed variables can be plotted: {list(self.imputed)}.")
        frame = self.data
        observed = {n: None if frame is None else pick_column(frame, n).dropna() for n in names}
        return plot_observed_and_imputed(observed, self.imputed, axes)

    def _summarise(self) -> Summary:
        accuracy = {f"Accuracy for {name}": table for name, table in self.resampling.items()}
        return Summary(
            f"Multiple imputation: {self.formula}",
            {"n": self.stats.n_obs, "imputations": self.stats.n_impute, "match": self.match},
            {"Variables": self.variables, **accuracy},
            next_steps=".completed(0), .imputed, .plot(), rb.methods.imputation.pool(fits)",
        )
