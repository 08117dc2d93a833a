"""Survival curves of rbridge and of other libraries, side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbridge.convert.columns import level_label
from rbridge.results import Result


def paired_curves(reference: Any, candidate: Any) -> tuple[pd.Series, pd.Series] | None:
    """The heights of both at every time at which either steps. None unless both are curves."""
    if all(isinstance(side, Result) for side in (reference, candidate)):
        return None
    left, right = _curves_of(reference), _curves_of(candidate)
    if not left or not right:
        return None
    if len(left) == len(right) == 1:
        right = dict(zip(left, right.values(), strict=True))
    # R calls a group "sex=1", where the other side may say only 1.
    short = {name.rpartition("=")[2]: name for name in (*left, *right) if "=" in name}
    left, right = ({short.get(k, k): curve for k, curve in side.items()} for side in (left, right))

    def heights(own: dict[str, pd.Series], other: dict[str, pd.Series]) -> pd.Series:
        steps = {}
        for name, curve in own.items():
            times = curve.index.union(other.get(name, curve).index)
            steps[name] = curve.reindex(times, method="ffill").fillna(1.0)
        return pd.Series(pd.concat(steps))

    return heights(left, right), heights(right, left)


def _curves_of(value: Any) -> dict[str, pd.Series]:
    """By group, the survival from each time on."""
    if isinstance(value, Result):
        table = value.present_fields().get("curves")
        if not isinstance(table, pd.DataFrame) or list(table.index.names) != ["group", "time"]:
            return {}
        groups = table["estimate"].groupby(level="group", sort=False)
        return {str(name): _steps(one.index.get_level_values("time"), one) for name, one in groups}
    if isinstance(value, Mapping):
        found = {level_label(name): list(_curves_of(one).values()) for name, one in value.items()}
        are_single = all(len(one) == 1 for one in found.values())
        is_foreign = not any(isinstance(one, Result) for one in value.values())
        return {name: one[0] for name, one in found.items()} if are_single and is_foreign else {}
    if isinstance(value, pd.DataFrame | pd.Series):
        return {}
    if isinstance(table := getattr(value, "survival_function_", None), pd.DataFrame):
        return {"": _steps(table.index, table.iloc[:, 0])}
    if hasattr(value, "surv_prob"):
        return {"": _steps(value.surv_times, value.surv_prob)}
    return {}


def _steps(times: Any, heights: Any) -> pd.Series:
    curve = pd.Series(np.asarray(heights, float), pd.Index(np.asarray(times, float)))
    return curve[~curve.index.duplicated(keep="last")]
