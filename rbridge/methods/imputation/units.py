"""This module treats people and clusters as random effects."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.methods.imputation import clusters
from rbridge.methods.imputation.source import Source
from rbridge.methods.imputation.timeline import NHANES
from rbridge.modeling.spelling import spellings
from rbridge.runtime.calls import run
from rbridge.wrappers.hmisc.inputs import Variable


@dataclass(frozen=True)
class Level:
    """This holds the people or the clusters of one group.

    `codes` are the rows' places in `keys`.
    """

    kind: str
    codes: NDArray[np.intp]
    keys: list[Hashable]


def prepared_column(source: Source, role: str) -> tuple[str, ...]:
    """Name the person or day column that `prepare` noted, or else NHANES's, if the data has it."""
    for name in (source.prepared.get(role), getattr(NHANES, role)):
        if name is not None and (found := spellings(name, source.layout.columns)):
            return (name if name in found else str(found[0]),)
    return ()


def read_levels(rows: pd.DataFrame, person: Sequence[str], cluster: Sequence[str]) -> list[Level]:
    """Read people, then clusters, or whichever of them is given."""
    levels = [
        Level(kind, *clusters.cluster_codes(rows[list(names)], kind))
        for kind, names in {"person": person, "cluster": cluster}.items()
        if names
    ]
    if len(levels) == 2:
        people, home = levels[0], np.zeros(len(levels[0].keys), np.intp)
        home[people.codes] = levels[1].codes
        if (moved := home[people.codes] != levels[1].codes).any():
            raise ValueError(
                f"The person {people.keys[people.codes[moved][0]]!r} occurs in two clusters. If "
                f"each cluster numbers its own, pass person={[*cluster, *person]}; if people "
                "cross clusters, leave out cluster= or pass person=()."
            )
    return levels


def check_level(
    level: Level,
    donors: NDArray[np.bool_],
    predictors: Sequence[Variable],
    degrees: Mapping[str, int],
    n_terms: int,
) -> None:
    """Refuse to impute a unit unless the units with donors outnumber their terms by two."""
    places, observed = clusters.places_among_observed(level.codes, donors)
    if len(observed) == len(level.keys) or len(observed) >= n_terms + 2:
        return
    n_constant = clusters.count_constant(predictors, degrees, np.where(donors, places, -1))
    if len(observed) < n_constant + 2:
        plural = "people" if level.kind == "person" else "clusters"
        raise ValueError(
            f"The variation between {plural} cannot be estimated from the {len(observed)} with "
            f"donors, beside {n_constant} terms that are constant within each. Use larger groups, "
            "or fewer such predictors."
        )


class SharedUnits:
    """This numbers the units of all groups, so that one in several groups gets related effects."""

    def __init__(self) -> None:
        self._places: dict[int, dict[Hashable, int]] = {}
        self._numbers: dict[int, list[NDArray[np.intp]]] = {}
        self._unseen: dict[int, set[int]] = {}

    def add_group(self, levels: Sequence[Level], donors: NDArray[np.bool_]) -> None:
        for k, level in enumerate(levels):
            places = self._places.setdefault(k, {})
            numbers = np.array([places.setdefault(key, len(places)) for key in level.keys])
            has_donors = np.bincount(level.codes[donors], minlength=len(numbers)) > 0
            self._numbers.setdefault(k, []).append(numbers)
            self._unseen.setdefault(k, set()).update(numbers[~has_donors])

    @property
    def levels(self) -> list[int]:
        """List the levels at which a unit lacks donors in one group, and occurs in another."""
        return [
            k
            for k, numbers in self._numbers.items()
            if (np.bincount(np.concatenate(numbers))[list(self._unseen[k])] > 1).any()
        ]

    def draw(
        self, effects: Sequence[Sequence[pd.DataFrame]], n_impute: int, seed: int
    ) -> list[list[dict[str, Any] | None]]:
        """Draw R's `common` for each group, from each one's `imputation_standard_effects`."""
        common: list[list[dict[str, Any] | None]] = [[None, None] for _ in effects]
        sent = [
            {
                "n_units": len(self._places[k]),
                "effects": pd.concat(
                    [
                        own[k].assign(number=numbers[own[k]["number"] - 1] + 1)
                        for own, numbers in zip(effects, self._numbers[k], strict=True)
                    ],
                    ignore_index=True,
                ),
            }
            for k in self.levels
        ]
        drawn = run("imputation_common", {"levels": sent, "n_impute": n_impute}, seed=seed)
        for k, level in zip(self.levels, drawn, strict=True):
            for own, numbers in zip(common, self._numbers[k], strict=True):
                own[k] = {"correlation": level["correlation"], "draws": level["draws"][numbers]}
        return common
