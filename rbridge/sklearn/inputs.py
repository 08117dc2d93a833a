"""scikit-learn's `X`, `sample_weight` and `random_state`, as the wrappers take them."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_random_state, get_tags
from sklearn.utils.validation import validate_data

from rbridge.convert import as_frame, is_sparse
from rbridge.modeling.columns import kind_of
from rbridge.modeling.frame import model_column

Seed = int | np.random.RandomState | None

N_SEEDS = 2**31


def feature_names(estimator: Any) -> list[str]:
    """Columns without names are x0, x1 and so on, as everywhere in scikit-learn."""
    numbered = (f"x{number}" for number in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def holds_numbers(frame: pd.DataFrame, name: str) -> bool:
    return kind_of(model_column(frame[name], name)) == "number"


def read_table(estimator: Any, X: Any, *, reset: bool, least_columns: int = 1) -> Any:
    """A sparse matrix, or else a frame under `feature_names`. A frame keeps its types."""
    takes = get_tags(estimator).input_tags
    table = validate_data(
        estimator,
        X,
        reset=reset,
        skip_check_array=is_frame(X),
        accept_sparse=takes.sparse and "csc",
        ensure_all_finite="allow-nan" if takes.allow_nan else True,
        ensure_min_samples=2 if reset else 1,
        ensure_min_features=least_columns if reset else 1,
    )
    if is_sparse(table):
        return table.astype(float)
    frame = as_frame(table, "X") if is_frame(X) else pd.DataFrame(table.astype(float))
    return frame.set_axis(feature_names(estimator), axis="columns")


def check_values(estimator: Any, frame: pd.DataFrame) -> None:
    """A wrapper would drop an incomplete row, which in a search nobody would see."""
    takes_missing = get_tags(estimator).input_tags.allow_nan
    for name, column in frame.infer_objects().items():
        if not takes_missing and column.isna().any():
            raise ValueError(
                f"Column {name!r} has missing values (NaN), which {type(estimator).__name__} "
                "cannot take. Put an AregImputer before it in a Pipeline, or drop those rows."
            )
        if column.dtype.kind == "f" and np.isinf(column.to_numpy(float, na_value=np.nan)).any():
            raise ValueError(f"Column {name!r} holds infinity. Replace it, with NaN if unknown.")


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights: np.ndarray = check_array(
        sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all zero.")
    return weights


def r_seed(random_state: Seed) -> int:
    """A whole number is the one for `set.seed`, whose range is half of scikit-learn's."""
    generator = check_random_state(random_state)
    if isinstance(random_state, Integral):
        return int(random_state) % N_SEEDS
    return int(generator.randint(N_SEEDS - 1))
