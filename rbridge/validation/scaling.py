"""A scikit-learn pipeline's coefficients in the units of its input."""

from typing import Any

import numpy as np

_UNSCALED = "the pipeline scales its columns, so its coefficients were taken back to their units"


def in_original_units(
    values: np.ndarray, has_intercept: bool, steps: list[Any]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """`values` has a row for each term. The notes say what was done, or could not be."""
    notes = {}
    for step in reversed(steps):
        slopes = values[has_intercept:]
        line = _line_of(step, len(slopes))
        if line is None or (line[1].any() and not has_intercept):
            notes[f"the coefficients are those of the columns that {type(step).__name__} makes"] = 1
            break
        factor, shift = line
        if (factor != 1).any() or shift.any():
            intercept = values[:has_intercept] + shift @ slopes
            values = np.vstack([intercept, slopes * factor[:, None]])
            notes[_UNSCALED] = 1
    return values, tuple(notes)


def _line_of(step: Any, n_columns: int) -> tuple[np.ndarray, np.ndarray] | None:
    """What the step multiplies each column by, and then adds. None if it does anything else."""
    factor, shift = np.ones(n_columns), np.zeros(n_columns)
    name = type(step).__name__
    is_identity = name == "FunctionTransformer" and step.func is None
    if (
        step is None
        or isinstance(step, str)
        or is_identity
        or name in ("OneHotEncoder", "SimpleImputer")
    ):
        return factor, shift
    if hasattr(step, "output_indices_"):
        for key, part, _ in step.transformers_:
            place = step.output_indices_[key]
            if (line := _line_of(part, len(factor[place]))) is None:
                return None
            factor[place], shift[place] = line
        return factor, shift
    if hasattr(step, "steps"):
        for _, part in step.steps:
            if (line := _line_of(part, n_columns)) is None:
                return None
            factor, shift = factor * line[0], shift * line[0] + line[1]
        return factor, shift
    if name == "MinMaxScaler":
        return step.scale_, step.min_
    if name in ("StandardScaler", "RobustScaler", "MaxAbsScaler"):
        factor = factor if step.scale_ is None else 1 / step.scale_
        centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
        return factor, shift if centre is None else -centre * factor
    return None
