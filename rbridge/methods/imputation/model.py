"""This module settles and checks one group's imputation model before any long work."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.base.departures import is_original
from rbridge.methods.imputation import clusters
from rbridge.methods.imputation.rows import ONLY_GROUP
from rbridge.methods.imputation.units import Level, check_level, read_levels
from rbridge.modeling import ModelFrame, as_names, r_arguments
from rbridge.results import PerRow, Record
from rbridge.wrappers.hmisc.fitting import check_settings
from rbridge.wrappers.hmisc.inputs import Variable, check_estimable, write_formula

Predictors = Sequence[str] | Mapping[Any, Sequence[str]] | Callable[[Any], Sequence[str]]
Item = TypeVar("Item")

_DEFAULT_KNOTS = 3
_R_BYTES_PER_CELL = 95
# Only aregImpute reads any others.
_OWN_SETTINGS = {
    *("n.impute", "match", "pmmtype", "tlinear", "nk", "kclosest", "fweighted", "burnin")
}


class ImputationModel(Record):
    """This records what was fitted in one group.

    `clusters` are those with donors. Without random effects they are in the order of R's
    `contr.sum`, whose columns are named in `contrasts`. `dropped` says why a predictor was left
    out.
    """

    formula: str
    seed: int | None = None
    predictors: tuple[str, ...]
    dropped: dict[str, str]
    contrasts: tuple[str, ...]
    clusters: PerRow[tuple[Any, ...]]
    n_terms: int


@dataclass(frozen=True)
class Specification:
    target: str
    predictors: Predictors
    cluster: tuple[str, ...]
    linear: tuple[str, ...]
    settings: Mapping[str, Any]
    person: tuple[str, ...] = ()
    random_effects: bool = False
    resamples_donors: bool = False

    def __post_init__(self) -> None:
        if self.random_effects and (unread := self.settings.keys() - _OWN_SETTINGS):
            raise ValueError(
                f"{min(unread)!r} in r_args has no effect with random effects. Leave it out, or "
                "pass random_effects=False."
            )

    @property
    def function(self) -> str:
        if self.random_effects:
            return "imputation_multilevel"
        return "imputation_independent" if self.resamples_donors else "imputation_group"

    def levels(self, rows: pd.DataFrame) -> list[Level]:
        is_cluster = set(self.person) == set(self.cluster)
        return read_levels(rows, () if is_cluster else self.person, self.cluster)

    def predictors_of(self, key: Hashable) -> tuple[str, ...]:
        given = self.predictors
        if isinstance(given, Mapping) and key not in given:
            raise ValueError(f"predictors has no entry for the group {key!r}.")
        chosen = (
            given(key) if callable(given) else given[key] if isinstance(given, Mapping) else given
        )
        names = tuple(dict.fromkeys(as_names(chosen)))
        for name in names:
            if name == self.target or name in self.cluster:
                role = "the target" if name == self.target else "a cluster column"
                raise ValueError(f"{name!r} is {role}, so it cannot be a predictor too.")
            if self.random_effects and name in self.person:
                raise ValueError(f"{name!r} names the person, so it cannot be a predictor too.")
        return names

    def columns_of(self, key: Hashable) -> list[str]:
        names = [self.target, *self.predictors_of(key), *self.cluster, *self.person]
        return list(dict.fromkeys(names))

    def all_columns(self, keys: Sequence[Hashable]) -> list[str]:
        """List the columns that any of these groups needs, which `linear` must be among."""
        named = {name for key in keys for name in self.columns_of(key)}
        modelled = {self.target, *(name for key in keys for name in self.predictors_of(key))}
        if strays := set(self.linear) - modelled:
            raise ValueError(f"linear names {min(strays)!r}, which is no predictor.")
        return sorted(named)

    def plan(self, key: Hashable, rows: pd.DataFrame) -> ImputationModel:
        """Plan the model for a group's rows, some of which lack the target."""
        try:
            return self._plan(self.predictors_of(key), rows)
        except ValueError as error:
            raise ValueError(f"{in_group(key)}{error}") from None

    def _plan(self, names: Sequence[str], rows: pd.DataFrame) -> ImputationModel:
        target = Variable(self.target, rows[self.target])
        donors = ~target.missing
        if len(target.distinct) < 2:
            found = "only one value" if donors.any() else "no donors"
            raise ValueError(
                f"{self.target!r} has {found} to impute {target.missing.sum():,} rows from. "
                "If it is a group of by=, merge it with another, or leave it out with exclude=."
            )
        candidates = [Variable(name, rows[name]) for name in names]
        dropped = {v.name: reason for v in candidates if (reason := v.why_useless())}
        kept = [variable for variable in candidates if variable.name not in dropped]
        if not kept:
            raise ValueError(f"No predictor is left to impute from: {dropped}.")

        knots = int(np.min(self.settings.get("nk", _DEFAULT_KNOTS)))
        splined = {
            variable.name: knots - 1
            for variable in (target, *kept)
            if variable.name not in self.linear and _takes_spline(variable, donors, knots)
        }
        places, observed = np.zeros(0, np.intp), list[Hashable]()
        if self.cluster:
            places, observed = clusters.observed_clusters(rows[list(self.cluster)], donors)
        contrasts = clusters.contrast_names(
            0 if self.random_effects else len(observed), rows.columns
        )
        n_terms = len(contrasts) + sum(
            len(v.distinct) - 1 if v.is_categorical else splined.get(v.name, 1) for v in kept
        )
        if donors.sum() < n_terms + 2:
            raise ValueError(
                f"{donors.sum()} donors are too few, since the model needs {n_terms + 2}. "
                "Use fewer predictors, or merge groups of by=."
            )
        for variable in kept:
            # With clusters given, whole numbers among the predictors are not their codes.
            check_estimable(target, variable, names if self.cluster else self.linear)
        for variable in (target, *kept):
            _check_donors(variable, donors)
        if contrasts:
            clusters.check_separable(kept, splined, np.where(donors, places, -1))
        for level in self.levels(rows) if self.random_effects else ():
            check_level(level, donors, kept, splined, n_terms)

        terms = {v.name: not (v.is_categorical or v.name in splined) for v in (target, *kept)}
        return ImputationModel(
            formula=write_formula(terms | dict.fromkeys(contrasts, True)),
            predictors=tuple(variable.name for variable in kept),
            dropped=dropped,
            contrasts=contrasts,
            clusters=tuple(observed),
            n_terms=n_terms,
        )

    def model_data(self, model: ImputationModel, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of the model's formula, contrasts included."""
        data = rows[[self.target, *model.predictors]]
        if not model.contrasts:
            return data
        donors = ~Variable(self.target, rows[self.target]).missing
        places, _ = clusters.observed_clusters(rows[list(self.cluster)], donors)
        return data.assign(**clusters.contrasts(places, model.contrasts))

    def model_frame(self, model: ImputationModel, rows: pd.DataFrame) -> ModelFrame:
        data = self.model_data(model, rows)
        return ModelFrame(data, data.columns)

    def task(self, key: Hashable, model: ImputationModel, rows: pd.DataFrame) -> dict[str, Any]:
        """Return the arguments of R's `function`."""
        frame = self.model_frame(model, rows)
        given = {"formula": frame.columns.code(model.formula), "data": frame.data}
        aliases = {alias: name for name, alias in frame.columns.aliases().items()}
        task: dict[str, Any] = {
            "arguments": r_arguments(given, self.settings),
            "where": in_group(key),
            "aliases": aliases,
        }
        if self.resamples_donors and self.target not in self.linear:
            task["may_rank"] = True
        if not self.random_effects:
            return task
        if self.resamples_donors:
            task["resample"] = True
        return task | {"units": [level.codes.astype(np.int32) + 1 for level in self.levels(rows)]}


def uses_random_effects(wanted: bool | None, has_units: bool) -> bool:
    """By default there are random effects wherever there are people or clusters."""
    if wanted and not has_units:
        raise ValueError("random_effects needs person= or cluster=.")
    return has_units and not is_original() if wanted is None else bool(wanted)


def needs_areg_impute(r_args: Mapping[str, Any] | None) -> bool:
    return not _OWN_SETTINGS.issuperset(r_args or {})


def areg_settings(given: Mapping[str, Any], r_args: Mapping[str, Any] | None) -> dict[str, Any]:
    """Check aregImpute's arguments, and return them by their R names."""
    r_arguments(given, r_args)
    settings = {name: value for name, value in given.items() if value is not None}
    settings |= r_args or {}
    check_settings(settings)
    if settings.get("type") == "regression":
        raise ValueError("This method imputes from donors. For regression, use rb.hmisc.")
    if "group" in settings:
        # Its values would be matched by position to other rows, and saved among the settings.
        raise ValueError("r_args cannot set 'group', which has a value for each row. Use by=.")
    return settings


def in_group(key: Hashable) -> str:
    return "" if key == ONLY_GROUP else f"In group {key!r}: "


def task_bytes(model: ImputationModel, n_rows: int) -> int:
    return _R_BYTES_PER_CELL * n_rows * (model.n_terms + 2)


class LazyTasks(Sequence[Mapping[str, Any]]):
    """These tasks read their data only when each is about to run."""

    def __init__(self, items: Sequence[Item], make: Callable[[Item], Mapping[str, Any]]) -> None:
        self._items: Sequence[Any] = items
        self._make: Callable[[Any], Mapping[str, Any]] = make

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: Any) -> Any:
        return self._make(self._items[number])


def _takes_spline(variable: Variable, donors: NDArray[np.bool_], knots: int) -> bool:
    """Say whether Hmisc will find knots. Where it finds none, it stops without a message."""
    values = variable.numbers[donors & ~variable.missing]
    if not knots or variable.is_categorical or len(pd.unique(values)) < knots + 2:
        return False
    return len(np.unique(np.quantile(values, np.linspace(0.1, 0.9, 2 * knots)))) >= 3


def _check_donors(variable: Variable, donors: NDArray[np.bool_]) -> None:
    counts = variable.rows_per_value(donors)
    if np.count_nonzero(counts) < 2:
        raise ValueError(
            f"{variable.name!r} varies only where the target is missing, so its effect cannot be "
            "estimated. Leave it out."
        )
    if variable.levels and not counts.all():
        raise ValueError(
            f"The level {variable.label(variable.distinct[counts.argmin()])} of {variable.name!r} "
            "has no donors, so its effect cannot be estimated. Merge it with another."
        )
