"""This module finds the recipients for whom the model extrapolates."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from rbridge.methods.imputation.rows import group_index
from rbridge.wrappers.hmisc.inputs import Variable

# How far beyond the donors' range is far, as a share of its width.
_MARGIN = 0.25
_COLUMNS = {"predictor": str, "value": float, "donor_min": float, "donor_max": float, "n_rows": int}


def find_far(
    rows: pd.DataFrame, target: str, predictors: Sequence[str], unit: Sequence[str]
) -> pd.DataFrame:
    """Find each unit's farthest value of each predictor. Without `unit`, each row is one."""
    recipients, parts = Variable(target, rows[target]).missing, []
    for name in predictors:
        variable = Variable(name, rows[name])
        if variable.is_categorical:
            continue
        values, seen = variable.numbers, variable.numbers[~recipients]
        low, high = np.nanmin(seen), np.nanmax(seen)
        beyond = np.maximum(low - values, values - high)
        if len(far := np.flatnonzero(recipients & (beyond > _MARGIN * (high - low)))):
            far = far[np.argsort(-beyond[far], kind="stable")]
            part = pd.DataFrame({"value": values[far], "n_rows": 1}, _labels(rows.iloc[far], unit))
            if unit:
                units = part.groupby(level=list(unit), sort=False, observed=True, dropna=False)
                part = units.agg({"value": "first", "n_rows": "sum"})
            parts.append(part.assign(predictor=name, donor_min=low, donor_max=high))
    empty = pd.DataFrame(index=_labels(rows.iloc[:0], unit), columns=list(_COLUMNS))
    return pd.concat(parts or [empty])[list(_COLUMNS)].astype(_COLUMNS)


def stack_far(tables: Mapping[Hashable, pd.DataFrame], by: Sequence[str]) -> pd.DataFrame:
    """Stack the groups' tables, with the levels of `by` in front."""
    if not tables:
        return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)
    keys = group_index(list(tables), by)
    return pd.concat(tables.values(), keys=keys if by else None)


def far_notes(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    return [
        f"Some recipients lie far outside the donors' range of {table['predictor'].iloc[0]!r}, so "
        "their imputations rest on extrapolation. See .far_recipients."
    ]


def _labels(rows: pd.DataFrame, unit: Sequence[str]) -> pd.Index:
    return rows.set_index(list(unit)).index if unit else rows.index
