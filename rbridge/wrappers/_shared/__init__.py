"""What wrappers and methods share. docs/architecture.md shows how the parts fit."""

from rbridge.convert.formula import backtick
from rbridge.wrappers._shared.columns import ModelColumns, pick_column
from rbridge.wrappers._shared.fitting import (
    Answer,
    Fitted,
    adopt_model,
    ask_r,
    check_choice,
    check_level,
    fit_model,
    make_provenance,
    r_arguments,
    r_code,
)
from rbridge.wrappers._shared.frame import ModelFrame, row_values, with_offset
from rbridge.wrappers._shared.model import Model

__all__ = [
    "Answer",
    "Fitted",
    "Model",
    "ModelColumns",
    "ModelFrame",
    "adopt_model",
    "ask_r",
    "backtick",
    "check_choice",
    "check_level",
    "fit_model",
    "make_provenance",
    "pick_column",
    "r_arguments",
    "r_code",
    "row_values",
    "with_offset",
]
