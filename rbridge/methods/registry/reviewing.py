"""This module reviews the predictors, and never sees an outcome."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rbridge.methods.registry.cohort import LISTED_KINDS, PERSONAL, Cohort
from rbridge.methods.registry.model import check_cohort
from rbridge.modeling import ask_r, public
from rbridge.results import Result, Stats, Summary

# The correlation matrix is dense in the predictors: 0.2 GB at this many.
_MOST_PREDICTORS = 5000


class RegistryReview(Result):
    """This says which predictors are dropped, and why.

    Attributes
    ----------
    dropped
        For each predictor, this has `kind`, `n_exposed`, `prevalence` and `reason` (`rare`,
        `constant` or `collinear`), and for a collinear one its `r_squared` and its main `partner`.
    kept
        These exposures stay, beside age, sex and the look-back flag.
    """

    dropped: pd.DataFrame
    kept: tuple[str, ...]
    min_prevalence: float
    max_r_squared: float
    stats: Stats

    def apply(self, cohort: Cohort) -> Cohort:
        """Return the cohort without the dropped predictors."""
        check_cohort(cohort)
        return cohort.drop(self.dropped.index.intersection(cohort.predictors.index))

    def _summarise(self) -> Summary:
        facts = {"people": self.stats.n_obs, "predictors kept": len(self.kept) + len(PERSONAL)}
        return Summary(
            "Outcome-blind review",
            facts | {str(k): int(n) for k, n in self.dropped["reason"].value_counts().items()},
            {"Dropped": self.dropped},
            next_steps=".apply(cohort), then registry.rehearse or registry.fit_lasso",
        )


@public
def review(
    cohort: Cohort, *, min_prevalence: float = 0.001, max_r_squared: float = 0.9
) -> RegistryReview:
    """Find the rare and the collinear predictors, without looking at any outcome.

    Parameters
    ----------
    min_prevalence
        Diagnoses and proxies with a smaller share of exposed people are dropped. The drugs that you
        listed are exempt.
    max_r_squared
        A predictor is dropped if those before it explain this much of its variance (0.9 is a
        variance inflation factor of 10). The order is age, sex and the look-back flag, the listed
        drugs, the diagnoses, the proxies; within each, the commonest first.

    Examples
    --------
    >>> from rbridge.methods import registry
    >>> cohort = registry.simulate(2000, seed=1).cohort()
    >>> found = registry.review(cohort)
    >>> found.dropped.loc["proxy:H02A", "partner"]
    'osteoporosis:H02AB'
    >>> cohort = found.apply(cohort)
    """
    check_cohort(cohort)
    if not 0 <= min_prevalence < 1 or not 0 < max_r_squared <= 1:
        raise ValueError("min_prevalence and max_r_squared are shares, such as 0.001 and 0.9.")
    table = cohort.predictors.assign(reason="", r_squared=np.nan, partner="")
    listed = table["kind"].isin(LISTED_KINDS)
    table.loc[~listed & (table["prevalence"] < min_prevalence), "reason"] = "rare"
    constant = ~_varies(cohort.x)
    table.loc[~listed & constant & (table["reason"] == ""), "reason"] = "constant"

    order = np.lexsort((-table["n_exposed"], table["kind"] == "proxy", ~listed))
    order = order[((table["reason"] == "") & ~constant).to_numpy()[order]]
    if len(order) > _MOST_PREDICTORS:
        raise ValueError(
            f"{len(order):,} predictors pass min_prevalence={min_prevalence:g}, and the search for "
            f"collinear ones takes at most {_MOST_PREDICTORS:,}. Raise min_prevalence."
        )
    personal, names = _personal_columns(cohort)
    names += list(table.index[order])
    correlation = _correlation(sparse.hstack([personal, cohort.x[:, order]], format="csc"))
    sent = {"correlation": correlation, "n_fixed": personal.shape[1]}
    answer = ask_r("registry_collinear", sent | {"max_r_squared": max_r_squared})
    for column, partner, r_squared in answer["collinear"].itertuples(index=False):
        verdict = ["collinear", r_squared, names[partner - 1]]
        table.loc[names[column - 1], ["reason", "r_squared", "partner"]] = verdict
    return RegistryReview(
        dropped=table[table["reason"] != ""].sort_values("reason", kind="stable"),
        kept=tuple(table.index[table["reason"] == ""]),
        min_prevalence=min_prevalence,
        max_r_squared=max_r_squared,
        stats=Stats(n_obs=len(cohort), n_dropped=0),
        **answer.result_fields(cohort.x),
    )


def sex_columns(cohort: Cohort) -> pd.DataFrame:
    """Make an indicator for each sex but the first."""
    sex = cohort.people["sex"].cat.remove_unused_categories()
    return pd.get_dummies(sex, prefix="sex", prefix_sep=":", drop_first=True, dtype=float)


def _personal_columns(cohort: Cohort) -> tuple[sparse.csc_array, list[str]]:
    frame = pd.concat([cohort.people[["age", "incomplete_lookback"]], sex_columns(cohort)], axis=1)
    matrix = sparse.csc_array(frame.to_numpy(float))
    varies = np.flatnonzero(_varies(matrix))
    return matrix[:, varies], list(frame.columns[varies])


def _varies(x: Any) -> np.ndarray:
    return np.asarray((x.max(axis=0) != x.min(axis=0)).toarray()).ravel()


def _correlation(x: Any) -> np.ndarray:
    sums = x.sum(axis=0)
    by_person = x.tocsr()
    products = np.zeros((x.shape[1], x.shape[1]))
    # A block of people stays in the processor's cache, which the whole cohort does not.
    for start in range(0, x.shape[0], 20_000):
        block = by_person[start : start + 20_000]
        products += (block.T @ block).toarray()
    covariance = products - np.outer(sums, sums) / x.shape[0]
    spread = np.sqrt(np.diag(covariance))
    return np.asarray(covariance / np.outer(spread, spread))
