"""This module codes clusters as sum-to-zero contrasts."""

from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.methods.imputation.rows import distinct_rows
from rbridge.wrappers.hmisc.inputs import Variable

_CELLS_PER_BLOCK = 2_000_000
_NEGLIGIBLE = 1e-9


def cluster_codes(
    columns: pd.DataFrame, kind: str = "cluster"
) -> tuple[NDArray[np.intp], list[Hashable]]:
    for name, column in columns.items():
        if column.isna().any():
            raise ValueError(
                f"The {kind} column {name!r} has missing values. Fill them in, or leave those "
                "rows out with exclude=."
            )
    return distinct_rows(columns)


def observed_clusters(
    columns: pd.DataFrame, donors: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], list[Hashable]]:
    """Return the clusters that have donors, and each row's place among them, or -1.

    They are taken as their donors first appear, so that their labels cannot move even a last bit.
    """
    codes, keys = cluster_codes(columns)
    places, observed = places_among_observed(codes, donors)
    return places, [keys[code] for code in observed]


def places_among_observed(
    codes: NDArray[np.intp], donors: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    observed = pd.unique(codes[donors])
    places = np.full(codes.max() + 1, -1)
    places[observed] = np.arange(len(observed))
    return places[codes], observed


def contrast_names(n_clusters: int, taken: Collection[str]) -> tuple[str, ...]:
    stem = "cluster_"
    while any(name.startswith(stem) for name in taken):
        stem += "_"
    return tuple(f"{stem}{number}" for number in range(1, n_clusters))


def contrasts(places: NDArray[np.intp], names: Sequence[str]) -> dict[str, NDArray[np.int8]]:
    """Return R's `contr.sum`. A cluster without donors is all zeros, which is the average one.

    With dummies, all zeros would be the reference cluster.
    """
    is_last = (places == len(names)).astype(np.int8)
    return {name: (places == k).astype(np.int8) - is_last for k, name in enumerate(names)}


def count_constant(
    predictors: Sequence[Variable], degrees: Mapping[str, int], places: NDArray[np.intp]
) -> int:
    """Count the combinations of the terms that are constant within every cluster of donors.

    `places` is -1 for all but donors. Powers stand in for splines of the same `degrees`.
    """
    donors = np.flatnonzero(places >= 0)
    terms = [(v, term) for v in predictors for term in _terms(v, degrees.get(v.name, 1))]
    width, sizes = len(terms), np.bincount(places[donors])
    products, sums = np.zeros((width, width)), np.zeros((len(sizes), width))
    for rows in np.array_split(donors, 1 + len(donors) * width // _CELLS_PER_BLOCK):
        block = np.array([_evaluate(variable.numbers[rows], *term) for variable, term in terms])
        products += block @ block.T
        sums += np.transpose([np.bincount(places[rows], row, len(sizes)) for row in block])
    overall = sums.sum(axis=0)
    total = products - np.outer(overall, overall) / len(donors)
    within = products - sums.T @ (sums / sizes[:, None])

    scale = np.sqrt(np.diag(products)) + _NEGLIGIBLE
    spread, directions = np.linalg.eigh(total / np.outer(scale, scale))
    whiten = (directions / scale[:, None])[:, spread > 1e-7] / np.sqrt(spread[spread > 1e-7])
    return int((np.linalg.eigvalsh(whiten.T @ within @ whiten) < 1e-7).sum())


def check_separable(
    predictors: Sequence[Variable], degrees: Mapping[str, int], places: NDArray[np.intp]
) -> None:
    """Refuse terms that repeat the clusters, since R would drop a contrast to fit them."""
    if not count_constant(predictors, degrees, places):
        return
    donors = np.flatnonzero(places >= 0)
    for variable in predictors:
        if (pd.Series(variable.numbers[donors]).groupby(places[donors]).nunique() <= 1).all():
            raise ValueError(
                f"{variable.name!r} is constant within each cluster, so its effect cannot be told "
                "from the clusters'. Leave it out; the clusters account for it."
            )
    raise ValueError(
        "The predictors together determine the cluster, as when person-level predictors "
        "outnumber the people. Use fewer predictors or larger groups."
    )


def _terms(variable: Variable, degree: int) -> list[tuple[float, float, int]]:
    """Return each column's centre, scale and power. Power 0 is the dummy of that centre."""
    if variable.is_categorical:
        return [(level, 1.0, 0) for level in variable.distinct[1:]]
    centre, scale = float(np.nanmean(variable.numbers)), float(np.nanstd(variable.numbers))
    return [(centre, scale, power) for power in range(1, degree + 1)]


def _evaluate(
    values: NDArray[np.float64], centre: float, scale: float, power: int
) -> NDArray[np.float64]:
    column = ((values - centre) / scale) ** power if power else values == centre
    return np.nan_to_num(column.astype(np.float64))
