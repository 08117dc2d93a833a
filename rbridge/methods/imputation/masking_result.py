"""The result of `masking_study`."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from rbridge.methods.imputation.rows import ONLY_GROUP
from rbridge.methods.imputation.statistics import CORRELATIONS, DISTRIBUTION
from rbridge.plots.imputation import plot_boxes
from rbridge.results import PerRow, Result, Stats, Summary


class MaskingStudy(Result):
    """How imputations of hidden clusters compare with what was hidden.

    Attributes
    ----------
    bias
        By method, group and statistic: the mean `original` and `imputed` value, the
        `relative_bias` in percent, its `monte_carlo_error`, and the `n_repeats` that define it.
    replicates
        The original and imputed statistics of every repeat.
    boxes
        By group and method, the box plot of the first repeat that hid some of the group.
    hidden
        The clusters that each repeat hid.
    seeds
        The seed of each repeat and group, which all methods share.
    failures
        By method, group and repeat, the cause for each imputation that failed.
    """

    target: str
    n_hidden: int
    n_clusters: int
    n_repeats: int
    stats: Stats
    bias: pd.DataFrame
    replicates: PerRow[pd.DataFrame]
    boxes: PerRow[pd.DataFrame]
    hidden: PerRow[tuple[tuple[Any, ...], ...]]
    seeds: dict[Any, int]
    failures: dict[Any, str] = Field(default_factory=dict)

    def distribution(self, method: str = "arbp") -> pd.DataFrame:
        """The paper's Table 2: percent relative bias and its Monte Carlo error, by group."""
        return self._wide(method, DISTRIBUTION, ["relative_bias", "monte_carlo_error"])

    def correlations(self, method: str = "arbp") -> pd.DataFrame:
        """The paper's Table 3: the three correlations with counts, and their bias, by group."""
        columns = ["original", "imputed", "relative_bias", "monte_carlo_error"]
        return self._wide(method, CORRELATIONS, columns)

    def rivals(self) -> pd.DataFrame:
        """Percent relative bias by method and statistic, averaged over the groups."""
        means = self.bias["relative_bias"].groupby(level=[0, -1], sort=False).mean()
        return means.unstack().reindex(self._methods(), columns=[*DISTRIBUTION, *CORRELATIONS])

    def plot(self, axes: Any = None) -> np.ndarray:
        """The paper's Figure A.2 for each group: the hidden values, and each method's."""
        levels: list[Any] = list(range(self.boxes.index.nlevels - 1))
        tables = {
            self._title(key): part.droplevel(levels)
            for key, part in self.boxes.groupby(level=levels[0] if len(levels) == 1 else levels)
        }
        return plot_boxes(tables, self.target, axes)

    def _title(self, key: Any) -> str:
        values = key if isinstance(key, tuple) else (key,)
        named = zip(self.boxes.index.names, values, strict=False)
        return "" if key == ONLY_GROUP else ", ".join(f"{name} = {value}" for name, value in named)

    def _methods(self) -> list[str]:
        return list(self.bias.index.unique(0))

    def _wide(self, method: str, statistics: tuple[str, ...], columns: list[str]) -> pd.DataFrame:
        if method not in self._methods():
            raise ValueError(f"The study ran {self._methods()}, not {method!r}.")
        table = self.bias.xs(method, level=0)[columns]
        return pd.concat({name: table.xs(name, level=-1) for name in statistics}, axis=1)

    def _without_rows(self) -> dict[str, Any]:
        # In each repeat a median is a row's value, and a range from zero the highest.
        bias = self.bias.copy()
        of_rows = bias.index.get_level_values(-1).isin(["median", "range"])
        bias.loc[of_rows, ["original", "imputed"]] = np.nan
        return {"bias": bias}

    def _summarise(self) -> Summary:
        return Summary(
            f"Masking study of {self.target}",
            {
                "n": self.stats.n_obs,
                "hidden clusters": f"{self.n_hidden} of {self.n_clusters}",
                "repeats": self.n_repeats,
            },
            {"Relative bias (%), averaged over groups": self.rivals()},
            next_steps=".distribution(), .correlations(), .rivals(), .bias, .plot()",
        )
