"""This module has what both risk models share: a fit for each sex, and matching new cohorts."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from rbridge.convert import digest, to_node
from rbridge.methods.registry.cohort import PERSONAL, Cohort
from rbridge.methods.registry.protocol import RegistryProtocol
from rbridge.results import PerRow, Result, Stats
from rbridge.runtime.jobs import Jobs

# With fewer, a training fold is often left with one event, which glmnet refuses.
_FEWEST_EVENTS = 5
_DEFINE_PREDICTORS = ("lookback_years", "osteoporosis_drugs", "fall_drugs", "exclude_codes")


class RegistryStats(Stats):
    """`n_events` of the `n_obs` people had the outcome."""

    n_events: int


class RegistryModel(Result):
    """This is a risk model with a separate fit for each sex.

    Attributes
    ----------
    strata
        For each sex, this has `n`, `events`, and what tuning chose.
    fitted
        These are the predicted risks of the training cohort.
    """

    method: ClassVar[str]
    outcome: str
    predictors: tuple[str, ...]
    protocol: RegistryProtocol | None
    settings: dict[str, Any]
    strata: pd.DataFrame
    stats: RegistryStats
    fitted: PerRow[pd.Series]

    @abstractmethod
    def _risk(self, sex: str, data: dict[str, Any]) -> NDArray[np.float64]:
        """Predict the risks of people of one sex."""

    @abstractmethod
    def plan_refits(self, training: "Training", jobs: Jobs, n: int) -> tuple[Jobs, int]:
        """Say where `n` bootstrap replicates can run, and the bytes that each needs."""

    def _facts(self) -> dict[str, object]:
        return {"people": self.stats.n_obs, "predictors": len(self.predictors) + len(PERSONAL)}

    def predict(self, cohort: Cohort) -> "pd.Series[float]":
        """Predict each person's risk, from the training columns and knots.

        Predictors are matched by name. A code that nobody in `cohort` has is zero, and one that
        the model does not know is ignored.
        """
        x = self.training_columns(cohort)
        strata = rows_by_sex(cohort)
        if unseen := [sex for sex in strata if sex not in self.strata.index]:
            raise ValueError(
                f"There is no model for sex {unseen[0]!r}, only for {list(self.strata.index)}."
            )
        risk = np.empty(len(cohort))
        for sex, rows in strata.items():
            risk[rows] = self._risk(sex, r_data(cohort, rows, x=x))
        return pd.Series(risk, index=cohort.people.index, name="risk")

    def training_columns(self, cohort: Cohort) -> sparse.csc_array:
        """Return the exposures of `cohort` in the columns that the model was fitted to."""
        check_cohort(cohort)
        from_records = self.protocol is not None and cohort.protocol is not None
        for setting in _DEFINE_PREDICTORS if from_records else ():
            ours, theirs = getattr(self.protocol, setting), getattr(cohort.protocol, setting)
            if ours != theirs:
                raise ValueError(
                    f"The model was fitted with {setting}={ours!r} and this cohort was built with "
                    f"{theirs!r}, so its predictors mean something else. Build it the same way."
                )
        found = cohort.predictors.index.get_indexer(pd.Index(self.predictors, dtype=object))
        absent = [name for name, at in zip(self.predictors, found, strict=True) if at < 0]
        # Only records can show that nobody has a code.
        if unknown := [name for name in absent if not from_records or name in cohort.dropped]:
            raise ValueError(
                f"The cohort lacks {len(unknown)} of the model's predictors, such as "
                f"{unknown[0]!r}. Pass one that has them all, without reviewing it again."
            )
        if not absent:
            unchanged = np.array_equal(found, np.arange(cohort.x.shape[1]))
            return cohort.x if unchanged else cohort.x[:, found]
        nobody = sparse.csc_array((len(cohort), 1))
        return sparse.hstack([cohort.x, nobody], format="csc")[:, found]


class Training:
    """This holds a cohort and an outcome that have been checked for fitting."""

    def __init__(self, cohort: Cohort, outcome: str | None) -> None:
        check_cohort(cohort)
        names = list(cohort.outcomes.columns)
        if outcome is None and len(names) == 1:
            outcome = names[0]
        if outcome is None or outcome not in names:
            raise ValueError(f"outcome must be one of the cohort's, {names}, not {outcome!r}.")
        self.cohort, self.outcome = cohort, outcome
        self.y = cohort.outcomes[outcome].to_numpy(np.int32)
        self.rows = rows_by_sex(cohort)
        self.strata = pd.DataFrame(
            [(len(rows), int(self.y[rows].sum())) for rows in self.rows.values()],
            index=pd.Index(list(self.rows), name="sex"),
            columns=["n", "events"],
        )
        for sex, n, events in self.strata.itertuples():
            if min(events, n - events) < _FEWEST_EVENTS:
                raise ValueError(
                    f"Sex {sex!r} has {events:,} event(s) of {outcome!r} among {n:,} people, and a "
                    f"model needs at least {_FEWEST_EVENTS} with and {_FEWEST_EVENTS} without. "
                    "Leave that stratum out with cohort.subset, or widen the outcome."
                )

    def data(self, sex: str) -> dict[str, Any]:
        """Return what R needs to fit one sex."""
        return r_data(self.cohort, self.rows[sex]) | {"y": self.y[self.rows[sex]]}

    def everybody(self) -> dict[str, Any]:
        """Return all the data that a fit depends on."""
        stratum = np.empty(len(self.y), np.int32)
        for number, rows in enumerate(self.rows.values(), 1):
            stratum[rows] = number
        return {"data": r_data(self.cohort) | {"y": self.y}, "stratum": stratum}

    def data_hash(self) -> str:
        """Return what a model's provenance holds, by which its cohort is known again."""
        return digest(to_node(self.everybody()))

    def model_fields(self, risks: Sequence[Any]) -> dict[str, Any]:
        """Return a `RegistryModel`'s fields that follow from the data and the fitted risks."""
        fitted = np.empty(len(self.y))
        for rows, risk in zip(self.rows.values(), risks, strict=True):
            fitted[rows] = risk
        return {
            "outcome": self.outcome,
            "predictors": tuple(self.cohort.predictors.index),
            "protocol": self.cohort.protocol,
            "stats": RegistryStats(n_obs=len(self.y), n_dropped=0, n_events=int(self.y.sum())),
            "fitted": pd.Series(fitted, index=self.cohort.people.index, name="risk"),
        }


def rows_by_sex(cohort: Cohort) -> dict[str, NDArray[np.intp]]:
    """Return the rows of each sex that occurs."""
    sex = cohort.people["sex"].cat
    found = {name: np.flatnonzero(sex.codes == code) for code, name in enumerate(sex.categories)}
    return {name: rows for name, rows in found.items() if len(rows)}


def r_data(cohort: Cohort, rows: NDArray[np.intp] | None = None, x: Any = None) -> dict[str, Any]:
    """Return the predictors of some people, as the R functions take them."""
    data = {name: cohort.people[name].to_numpy() for name in ("age", "incomplete_lookback")}
    data["x"] = cohort.x if x is None else x
    return data if rows is None else {name: values[rows] for name, values in data.items()}


def check_cohort(cohort: object) -> None:
    if not isinstance(cohort, Cohort):
        raise TypeError(
            f"Expected a Cohort, from build_cohort or Cohort.from_matrix, not a "
            f"{type(cohort).__name__}."
        )
