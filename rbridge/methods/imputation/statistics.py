"""This module computes what the masking study compares between original and imputed values."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DISTRIBUTION = ("mean", "sd", "median", "between_person", "within_person", "range")
CORRELATIONS = ("corr_minute", "corr_person", "corr_within")
FASTEST_BAND = 120
Numbers = NDArray[np.float64]


def describe(values: Numbers, counts: Numbers, person: NDArray[np.intp]) -> dict[str, float]:
    """Compute the unweighted statistics of the paper's Tables 2 and 3. An undefined one is NaN.

    `between_person` is the variance of people's means, and `within_person` the pooled variance
    about them. The correlations with counts are over minutes, over people's means, and within
    each person on average.
    """
    person = pd.factorize(person)[0]
    sizes = np.bincount(person)
    means, count_means = (np.bincount(person, column) / sizes for column in (values, counts))
    about, counts_about = values - means[person], counts - count_means[person]
    squares, count_squares, products = (
        np.bincount(person, terms) for terms in (about**2, counts_about**2, about * counts_about)
    )
    varies = squares * count_squares > 0
    within = products[varies] / np.sqrt((squares * count_squares)[varies])
    return {
        "mean": float(values.mean()),
        "sd": float(np.sqrt(_covariance(values, values))),
        "median": float(np.median(values)),
        "between_person": _covariance(means, means),
        "within_person": _divide(squares.sum(), len(values) - len(sizes)),
        "range": float(np.ptp(values)),
        "corr_minute": _correlation(values, counts),
        "corr_person": _correlation(means, count_means),
        "corr_within": _divide(within.sum(), len(within)),
    }


def box(values: Numbers) -> dict[str, float]:
    """Return Tukey's box, with the extremes standing for all that lies beyond the whiskers."""
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    reach = 1.5 * (upper - lower)
    return {
        "minimum": values.min(),
        "whisker_low": values[values >= lower - reach].min(),
        "lower_quartile": lower,
        "median": median,
        "mean": values.mean(),
        "upper_quartile": upper,
        "whisker_high": values[values <= upper + reach].max(),
        "maximum": values.max(),
    }


def fast_walking(
    values: Numbers, person: NDArray[np.intp], day: NDArray[np.intp], weights: Numbers
) -> dict[str, float]:
    """Return people's mean minutes and steps a day in the fastest band, for Figure 5.

    `values` has a column for each imputation. `weight` is for averaging over groups.
    """
    person = pd.factorize(person)[0]
    n_days = pd.Series(day).groupby(person).nunique().to_numpy()
    own = np.bincount(person, weights) / np.bincount(person)
    each_row, is_fast = (own / n_days)[person], values >= FASTEST_BAND
    return {
        "minutes": _divide(float((each_row @ is_fast).mean()), own.sum()),
        "steps": _divide(float((each_row @ (values * is_fast)).mean()), own.sum()),
        "weight": float(own.sum()),
    }


def completed_means(observed: Numbers, imputed: Numbers) -> tuple[Numbers, Numbers]:
    """Return each imputation's mean and its standard error, with rows taken as independent."""
    means, errors = np.transpose(
        [
            (rows.mean(), rows.std(ddof=1) / np.sqrt(len(rows)))
            for rows in (np.r_[observed, column] for column in imputed.T)
        ]
    )
    return means, errors


def relative_bias(replicates: pd.DataFrame, levels: list[int]) -> pd.DataFrame:
    """Return the mean over repeats of 100 (imputed - original) / original, and its error."""
    original = replicates["original"]
    change = 100 * (replicates["imputed"] - original) / original.where(original != 0)
    repeats = replicates.assign(change=change).groupby(level=levels, sort=False, observed=True)
    return repeats.agg(
        original=("original", "mean"),
        imputed=("imputed", "mean"),
        relative_bias=("change", "mean"),
        monte_carlo_error=("change", "sem"),
        n_repeats=("change", "count"),
    )


def _divide(total: float, count: float) -> float:
    return float(total / count) if count > 0 else np.nan


def _covariance(x: Numbers, y: Numbers) -> float:
    return _divide(((x - x.mean()) * (y - y.mean())).sum(), len(x) - 1)


def _correlation(x: Numbers, y: Numbers) -> float:
    return _divide(_covariance(x, y), np.sqrt(_covariance(x, x) * _covariance(y, y)))
