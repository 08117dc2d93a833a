"""This module finds each row's group, and what becomes of its target."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.methods.imputation.source import Source
from rbridge.modeling import as_names, row_values
from rbridge.wrappers.hmisc.inputs import Variable

STATUSES = ("observed", "logical", "imputed", "excluded")
OBSERVED, LOGICAL, IMPUTED, EXCLUDED = range(4)
ONLY_GROUP = "all"


def distinct_rows(frame: pd.DataFrame) -> tuple[NDArray[np.intp], list[Hashable]]:
    """Number the distinct rows as they first appear. A row with a gap gets -1."""
    columns = [column.reset_index(drop=True) for _, column in frame.items()]
    numbered = columns[0].groupby(columns, sort=False, observed=True).ngroup().fillna(-1)
    firsts = numbered[numbered >= 0].drop_duplicates().sort_values().index
    keys = zip(*(column.iloc[firsts].tolist() for column in columns), strict=True)
    return np.asarray(numbered, np.intp), [key if len(key) > 1 else key[0] for key in keys]


def group_index(keys: Sequence[Hashable], by: Sequence[str]) -> pd.Index:
    if len(by) > 1:
        return pd.MultiIndex.from_tuples(list(keys), names=list(by))  # type: ignore[arg-type]
    return pd.Index(list(keys), name=by[0] if by else "group")


@dataclass(frozen=True)
class Rows:
    """`group` is a place in `keys`, or -1; `modelled` rows are donors or recipients."""

    keys: list[Hashable]
    group: NDArray[np.int32]
    status: NDArray[np.int8]
    modelled: NDArray[np.bool_]

    def by_group(self) -> list[NDArray[np.intp]]:
        """Return the positions of each group's modelled rows."""
        positions = np.flatnonzero(self.modelled)
        groups = self.group[positions]
        ends = np.cumsum(np.bincount(groups, minlength=len(self.keys)))
        return np.split(positions[np.argsort(groups, kind="stable")], ends[:-1])


def classify(
    source: Source, target: str, by: Sequence[str], zero_when: str | None, exclude: Any
) -> Rows:
    names = [target, *by, *as_names(zero_when), *([exclude] if isinstance(exclude, str) else [])]
    source.check_whole(names)
    if exclude is not None and not isinstance(exclude, str):
        exclude = row_values(pd.DataFrame(index=source.index), exclude, "exclude")
    group = np.zeros(source.n_rows, np.int32)
    status = np.zeros(source.n_rows, np.int8)
    modelled = np.zeros(source.n_rows, bool)
    places: dict[Any, int] = {} if by else {ONLY_GROUP: 0}
    here = slice(0, 0)
    for chunk in source.chunks(names):
        here = slice(here.stop, here.stop + len(chunk))
        excluded = np.zeros(len(chunk), bool)
        if exclude is not None:
            excluded = _flags(chunk[exclude] if isinstance(exclude, str) else exclude.iloc[here])
        status[here], modelled[here] = _statuses(chunk, target, zero_when, excluded)
        if by:
            codes, keys = distinct_rows(chunk[list(by)])
            if (lost := (codes < 0) & ~excluded).any():
                name = next(name for name in by if chunk[name][lost].isna().any())
                raise ValueError(
                    f"The by column {name!r} has missing values, first at position "
                    f"{here.start + lost.argmax()}, so those rows belong to no group. "
                    "Fill them in, or leave them out with exclude=."
                )
            group[here] = np.array([*(places.setdefault(k, len(places)) for k in keys), -1])[codes]
    # Sorted by value, so that a group's seed depends neither on row order nor on dtype.
    try:
        ordered = sorted(places)
    except TypeError:
        raise TypeError(f"The by columns {list(by)} mix types. Give each one type.") from None
    rank = np.r_[np.argsort([places[key] for key in ordered]), -1].astype(np.int32)
    return Rows(ordered, rank[group], status, modelled)


def _flags(values: pd.Series) -> NDArray[np.bool_]:
    if values.dtype != bool and not (valid := values.astype(object).isin([True, False])).all():
        raise ValueError(f"exclude must be True or False, but holds {values[~valid].iloc[0]!r}.")
    return values.to_numpy(bool)


def _statuses(
    chunk: pd.DataFrame, target: str, zero_when: str | None, excluded: NDArray[np.bool_]
) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    values = Variable(target, chunk[target])
    status = np.where(values.missing, IMPUTED, OBSERVED).astype(np.int8)
    modelled = ~excluded
    if zero_when is not None:
        marker = Variable(zero_when, chunk[zero_when])
        for variable in (values, marker):
            if variable.vector.attributes:
                raise TypeError(f"With zero_when, column {variable.name!r} must hold numbers.")
        if (marker.missing & values.missing & ~excluded).any():
            raise ValueError(
                f"Some rows lack both {target!r} and {zero_when!r}, so it is unknown whether the "
                "target is zero. Leave them out with exclude=."
            )
        status[values.missing & (marker.numbers == 0)] = LOGICAL
        modelled &= (marker.numbers != 0) & ~marker.missing
    status[excluded] = EXCLUDED
    return status, modelled
