"""This module checks the caller's rows, and makes them ready for R."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.convert import as_frame
from rbridge.convert.columns import level_label
from rbridge.methods.risk_score.settings import RiskScoreSettings
from rbridge.modeling import ModelFrame, make_provenance, pick_column, spread_rows
from rbridge.modeling.rows import zeros_and_ones
from rbridge.results import Provenance
from rbridge.runtime.messages import Session

ONE_POPULATION = "All"
# Each level costs a column in every population, and more are nearly always identifiers.
_MOST_LEVELS = 100


def plain_columns(data: Any, names: Iterable[str], numeric: Iterable[str] = ()) -> pd.DataFrame:
    """Return the predictors as floats, text or categoricals. Those in `numeric` must be numbers."""
    frame, numeric = ModelFrame(data, names), set(numeric)
    plain = {}
    for column in frame.columns.columns:
        values, name = pick_column(frame.source, column.name), column.name
        if column.kind in ("number", "logical"):
            plain[name] = values.to_numpy(dtype=float, na_value=np.nan)
            if np.isinf(plain[name]).any():
                raise ValueError(f"Column {name!r} holds an infinite value. Drop or replace it.")
        elif name in numeric or column.kind not in ("text", "factor", "ordered"):
            raise TypeError(f"Column {name!r} is of kind {column.kind!r}. Convert it to numbers.")
        elif (n_levels := values.nunique()) > _MOST_LEVELS:
            raise ValueError(
                f"Column {name!r} has {n_levels:,} levels, and at most {_MOST_LEVELS} are "
                "allowed. Group them, or leave the column out."
            )
        else:
            plain[name] = values.array
    return pd.DataFrame(plain, frame.index)


def complete_rows(table: pd.DataFrame) -> np.ndarray:
    missing = table.isna()
    complete = ~missing.any(axis="columns").to_numpy()
    if not complete.any():
        raise ValueError(
            f"data has no rows without missing values. Column {missing.sum().idxmax()!r} is "
            f"missing in {missing.sum().max()} of {len(table)}."
        )
    return complete


def model_rows(table: pd.DataFrame, names: Sequence[str]) -> ModelFrame:
    """Drop unused categories, which would pass in new data as if the fit had seen them."""
    used = {
        name: values.cat.remove_unused_categories() if values.dtype == "category" else values
        for name, values in table[list(names)].reset_index(drop=True).items()
    }
    return ModelFrame(pd.DataFrame(used, pd.RangeIndex(len(table))), names)


def population_numbers(values: pd.Series, populations: Sequence[Any]) -> np.ndarray:
    """Return each row's place among `populations`, from 1, and NaN where it is missing."""
    codes, seen = values.factorize()
    places = {level_label(label): place for place, label in enumerate(populations, 1)}
    if unknown := [label for label in seen if level_label(label) not in places]:
        raise ValueError(
            f"Column {values.name!r} holds the population {unknown[0]!r}, which the model never "
            f"saw. It knows {', '.join(map(repr, populations))}."
        )
    numbers: np.ndarray = np.array([*(places[level_label(x)] for x in seen), np.nan])[codes]
    return numbers


class Sample:
    """`table` has the used columns of every row; R gets the `complete` ones as `inputs`."""

    def __init__(self, data: Any, settings: RiskScoreSettings, keep: Any = True) -> None:
        source = as_frame(data)
        self.settings = settings
        predictors = [*settings.components, *settings.covariates]
        self.table = plain_columns(source, predictors, settings.components)
        for name in settings.outcomes:
            self.table[name] = zeros_and_ones(pick_column(source, name), f"The outcome {name!r}")
        if settings.population is not None:
            # Refuses "male" beside "Male".
            ModelFrame(source, [settings.population])
            self.table[settings.population] = pick_column(source, settings.population).array
        self.complete = complete_rows(self.table) & keep
        rows = self.table[self.complete]

        self.populations, numbers = _number_populations(rows, settings)
        _check_events(rows[list(settings.outcomes)], numbers, self.populations)
        frame = model_rows(rows, [*settings.outcomes, *predictors])
        self.columns = frame.columns.model_copy(update={"predictors": tuple(predictors)})
        self.inputs = {
            "data": frame.data,
            "population": numbers,
            "spec": settings.for_r(self.columns.aliases()),
        }

    def counts(self) -> dict[str, Any]:
        return {"n_obs": int(self.complete.sum()), "n_dropped": int((~self.complete).sum())}

    def n_responses(self) -> int:
        """This counts the terms of the log-likelihood."""
        return int(self.complete.sum()) * len(self.settings.outcomes)

    def criteria(self, log_likelihood: Any, n_parameters: Any) -> dict[str, Any]:
        penalties = {"aic": 2, "bic": math.log(self.n_responses())}
        return {name: each * n_parameters - 2 * log_likelihood for name, each in penalties.items()}

    def task_bytes(self) -> int:
        """Estimate what one fit needs: some copies of its design, as R's collector lags."""
        settings = self.settings
        width = len(settings.components) * (settings.basis_size + 1) + len(settings.covariates)
        copies = 12 if (settings.method, settings.engine) == ("profile", "fast") else 60
        return 8 * copies * width * self.n_responses()

    def spread(self, values: Any) -> np.ndarray:
        return spread_rows(values, self.complete)

    def provenance(
        self, session: Session, function: str, seed: int | None, *more_data: Any
    ) -> Provenance:
        return make_provenance(
            session,
            call=f"{function}: {self.settings.describe()}",
            seed=seed,
            data=[self.inputs["data"], self.inputs["population"], *more_data],
            approximations=self.settings.approximations(),
        )


def _number_populations(
    rows: pd.DataFrame, settings: RiskScoreSettings
) -> tuple[tuple[Any, ...], np.ndarray]:
    """The reference comes first, then the other categories in order, or the other values sorted."""
    if settings.population is None:
        return (ONE_POPULATION,), np.ones(len(rows), dtype=np.int32)
    values = rows[settings.population]
    labels = values.drop_duplicates().sort_values().tolist()
    if len(labels) > _MOST_LEVELS:
        raise ValueError(
            f"Column {settings.population!r} has {len(labels):,} populations, and at most "
            f"{_MOST_LEVELS} are allowed. Group them."
        )
    if values.dtype != "category" and isinstance(labels[0], str):
        labels.sort(key=str.casefold)
    if settings.reference is not None:
        if settings.reference not in labels:
            raise ValueError(
                f"reference={settings.reference!r} is not among the complete rows of "
                f"{settings.population!r}, which holds {', '.join(map(repr, labels))}."
            )
        labels.insert(0, labels.pop(labels.index(settings.reference)))
    return tuple(labels), population_numbers(values, labels).astype(np.int32)


def _check_events(outcomes: pd.DataFrame, numbers: np.ndarray, populations: Sequence[Any]) -> None:
    for name, shares in outcomes.groupby(numbers).mean().items():
        for population, share in zip(populations, shares, strict=True):
            if share in (0, 1):
                raise ValueError(
                    f"The outcome {name!r} is {share:.0f} for everyone in the population "
                    f"{population!r}. Each population needs events and non-events, so "
                    "merge it with another or leave its rows out."
                )
