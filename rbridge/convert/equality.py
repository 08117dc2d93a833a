"""Comparing the values that conversion gives."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def is_sparse(value: object) -> bool:
    # scipy is slow to import, and no sparse matrix can exist until someone has.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def same(left: Any, right: Any) -> bool:
    """Exact equality in which a missing value equals a missing value."""
    if isinstance(left, pd.Series) and isinstance(right, pd.Series) and left.dtype == object:
        # pandas cannot compare cells that are themselves arrays or tables.
        return left.index.equals(right.index) and same(left.tolist(), right.tolist())
    are_frames = isinstance(left, pd.DataFrame) and isinstance(right, pd.DataFrame)
    if are_frames and np.dtype(object) in set(left.dtypes):
        return left.columns.equals(right.columns) and same(
            [column for _, column in left.items()], [column for _, column in right.items()]
        )
    if isinstance(left, pd.DataFrame | pd.Series | pd.Index):
        return bool(left.equals(right)) and type(right) is type(left)
    if isinstance(left, np.ndarray) and left.dtype == object:
        return isinstance(right, np.ndarray) and same(left.tolist(), right.tolist())
    if isinstance(left, np.ndarray):
        return isinstance(right, np.ndarray) and np.array_equal(
            left, right, equal_nan=left.dtype.kind == right.dtype.kind == "f"
        )
    if is_sparse(left):
        return is_sparse(right) and left.shape == right.shape and not (left != right).nnz
    if isinstance(left, Mapping):
        return (
            isinstance(right, Mapping)
            and left.keys() == right.keys()
            and all(same(value, right[key]) for key, value in left.items())
        )
    if isinstance(left, list | tuple):
        return type(right) is type(left) and len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, float) and isinstance(right, float) and math.isnan(left):
        return math.isnan(right)
    if left is pd.NA or right is pd.NA:
        return left is right
    equal = left == right
    return isinstance(equal, bool | np.bool_) and bool(equal)
