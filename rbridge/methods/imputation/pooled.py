"""The results of `pool` and `analyse`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbridge.plots.imputation import plot_before_and_after
from rbridge.results import Result, Summary

_LIMITS = ["estimate", "conf_low", "conf_high"]
# Links, and the scales and families that stand in for one.
RATIOS = {
    "odds": {"logit", "PO", "odds", "Ordered Categorical", "multinom", "RiskScore", "Clogit"},
    "hazard": {"PH", "hazard", "Cox PH", "Coxph", "MultiStateCoxph", "SurveyCox"},
}
UNKNOWN = "unknown"


class Pooled(Result):
    """Estimates that carry the uncertainty of imputation.

    Attributes
    ----------
    variance
        By term: `within`, `between` and `total` variance, `between_share` (between over total),
        the fraction of `missing_information`, Barnard and Rubin's `df`, and `df_complete`.
    ratios
        For each term, the ratio that its exponential is: "odds", "hazard", "neither", or for a
        table, which does not say, "unknown".
    are_quantiles
        For each term, whether it is a survey quantile, which a file without rows leaves out.
    """

    n_impute: int
    coefficients: pd.DataFrame
    variance: pd.DataFrame
    ratios: tuple[str, ...] = ()
    are_quantiles: tuple[bool, ...] = ()

    def odds_ratios(self, per: float | Mapping[str, float] = 1.0) -> pd.DataFrame:
        """Exponentiated log odds and their limits, for `per` units: `per={"steps": 1000}`.

        A mapping also selects the terms. Of several analyses, only those of log odds are given.
        """
        return self._exponentiate(self.coefficients, per, "odds")

    def hazard_ratios(self, per: float | Mapping[str, float] = 1.0) -> pd.DataFrame:
        """As `odds_ratios`, for Cox and other proportional hazards models."""
        return self._exponentiate(self.coefficients, per, "hazard")

    def _exponentiate(
        self, table: pd.DataFrame, per: float | Mapping[str, float], ratio: str
    ) -> pd.DataFrame:
        terms = table.index.get_level_values(-1)
        kinds = np.array(self.ratios or [UNKNOWN] * len(terms))
        fitting = np.isin(kinds, [ratio, UNKNOWN])
        for term in per if isinstance(per, Mapping) else ():
            if term not in terms:
                raise ValueError(
                    f"There is no term {term!r}. The terms are {list(terms.unique())}."
                )
            if not fitting[terms == term].any():
                raise _not_a_ratio(ratio, kinds[terms == term])
        if not fitting.any():
            raise _not_a_ratio(ratio, kinds)
        units = np.array([per.get(t, np.nan) if isinstance(per, Mapping) else per for t in terms])
        if (units <= 0).any():
            raise ValueError(f"per must be above 0, not {per!r}.")
        chosen = fitting & ~np.isnan(units)
        ratios = np.exp(table[_LIMITS].to_numpy(float)[chosen] * units[chosen, None])
        return pd.DataFrame(ratios, table.index[chosen], [f"{ratio}_ratio", *_LIMITS[1:]])

    def _without_quantiles(self, table: pd.DataFrame) -> pd.DataFrame:
        hidden = np.array(self.are_quantiles or [False] * len(table))
        return table.mask(np.broadcast_to(hidden[:, None], table.shape))

    def _without_rows(self) -> dict[str, Any]:
        return {"coefficients": self._without_quantiles(self.coefficients)}

    def _ratio_steps(self) -> str:
        return "".join(f", .{kind}_ratios(per=)" for kind in RATIOS if kind in self.ratios)

    def _summarise(self) -> Summary:
        return Summary(
            "Pooled by Rubin's rules",
            {"imputations": self.n_impute},
            {"Coefficients": self.coefficients, "Variance": self.variance},
            next_steps=f".coefficients, .variance{self._ratio_steps()}",
        )


class BeforeAndAfter(Result):
    """An analysis of the complete cases, beside the same analysis pooled over imputations.

    If the analysis returned a mapping of results, the tables' first index level is its key.
    """

    pooled: Pooled
    complete_case: pd.DataFrame
    is_mapping: bool

    @property
    def table(self) -> pd.DataFrame:
        """Both estimates and standard errors, and the share of variance between imputations."""
        after = self.pooled.coefficients
        return pd.DataFrame(
            {
                "complete_case": self.complete_case["estimate"],
                "imputed": after["estimate"],
                "complete_case_se": self.complete_case["std_error"],
                "imputed_se": after["std_error"],
                "between_share": self.pooled.variance["between_share"],
            }
        )

    def odds_ratios(self, per: float | Mapping[str, float] = 1.0) -> pd.DataFrame:
        """As `Pooled.odds_ratios`, for both analyses."""
        return self._exponentiate(per, "odds")

    def hazard_ratios(self, per: float | Mapping[str, float] = 1.0) -> pd.DataFrame:
        """As `Pooled.hazard_ratios`, for both analyses."""
        return self._exponentiate(per, "hazard")

    def _exponentiate(self, per: float | Mapping[str, float], ratio: str) -> pd.DataFrame:
        both = {"complete_case": self.complete_case, "imputed": self.pooled.coefficients}
        ratios = {key: self.pooled._exponentiate(table, per, ratio) for key, table in both.items()}
        return pd.concat(ratios, axis=1)

    def plot(self, axes: Any = None) -> np.ndarray:
        """Estimates after imputation against those before, with a panel for each result."""
        if not self.is_mapping:
            return plot_before_and_after({"": self.table}, axes)
        parts = self.table.groupby(level=0, sort=False)
        return plot_before_and_after({str(key): part.droplevel(0) for key, part in parts}, axes)

    def _without_rows(self) -> dict[str, Any]:
        return {"complete_case": self.pooled._without_quantiles(self.complete_case)}

    def _summarise(self) -> Summary:
        return Summary(
            "Complete cases and multiple imputation",
            {"imputations": self.pooled.n_impute},
            {"Estimates": self.table},
            next_steps=f".table, .pooled{self.pooled._ratio_steps()}, .plot()",
        )


def _not_a_ratio(ratio: str, kinds: np.ndarray) -> ValueError:
    other = next((kind for kind in RATIOS if kind in kinds), None)
    way = (
        f"Use .{other}_ratios()."
        if other
        else "Read .coefficients; on a log link, np.exp of them gives ratios of means or rates."
    )
    return ValueError(f"These estimates are not log {ratio} ratios. {way}")
