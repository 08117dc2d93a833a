"""`survdiff`."""

from typing import Any

import pandas as pd

from rbridge.modeling import Call, Formula, Inputs, Model, RArgs, public
from rbridge.results import Stats, Summary


class SurvdiffStats(Stats):
    statistic: float
    df: float
    p_value: float


class Survdiff(Model):
    """A chi-squared test of whether groups have the same survival.

    `groups` has each group's rows and its observed and expected events, which are weighted unless
    `rho` is zero. `covariance` is that of observed less expected.
    """

    formula: str
    rho: float
    groups: pd.DataFrame
    covariance: pd.DataFrame
    stats: SurvdiffStats

    @classmethod
    def _derived(cls, reply: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
        return {"groups": reply["groups"].rename_axis("group")}

    def _summarise(self) -> Summary:
        name = "Log-rank test" if self.rho == 0 else f"G-rho test (rho = {self.rho:g})"
        return Summary(
            f"{name}: {self.formula}",
            {
                "n": self.stats.n_obs,
                "chi-squared": self.stats.statistic,
                "df": self.stats.df,
                "p": self.stats.p_value,
            },
            {"Events": self.groups},
            next_steps=".stats.p_value, .groups",
        )


@public
def survdiff(
    formula: Formula,
    data: Any,
    *,
    rho: float | None = None,
    r_args: RArgs = None,
    seed: int | None = None,
) -> Survdiff:
    """Test whether groups differ in survival, with `survival::survdiff`.

    Parameters
    ----------
    formula
        R code, such as `"Surv(time, event) ~ arm"`. With `+ strata(centre)`, groups are compared
        within each centre.
    rho
        Each event is weighted by survival to this power. R's default, 0, is the log-rank test,
        and 1 is Peto and Peto's test.

    Examples
    --------
    >>> import rbridge as rb
    >>> lung = rb.datasets.load("survival", "lung")
    >>> round(rb.survival.survdiff("Surv(time, status) ~ sex", lung).stats.p_value, 4)
    0.0013
    """
    return Call(survdiff, locals()).fit()
