"""What wrappers and methods share. docs/architecture.md shows how the parts fit."""

from rbridge.convert.formula import backtick
from rbridge.wrappers._shared.columns import NO_COLUMNS, ModelColumns, as_names, pick_column
from rbridge.wrappers._shared.fitting import (
    Answer,
    Fitted,
    adopt_model,
    ask_r,
    check_choice,
    check_count,
    check_level,
    fit_model,
    make_provenance,
    r_arguments,
    r_code,
)
from rbridge.wrappers._shared.frame import ModelFrame, row_values, spread_rows, with_offset
from rbridge.wrappers._shared.model import Model

__all__ = [
    "NO_COLUMNS",
    "Answer",
    "Fitted",
    "Model",
    "ModelColumns",
    "ModelFrame",
    "adopt_model",
    "as_names",
    "ask_r",
    "backtick",
    "check_choice",
    "check_count",
    "check_level",
    "fit_model",
    "make_provenance",
    "pick_column",
    "r_arguments",
    "r_code",
    "row_values",
    "spread_rows",
    "with_offset",
]
