"""Where R tells 100000 from 100000.0, new rows get the type of number that the fit had.

JSON has one type of number, and one missing value turns a pandas column of integers into floats.
A class without a wrapper may take its groups from any column, so R's `with_own_types` checks those.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from rbridge.convert.formula import Use, split_at, variables
from rbridge.convert.nodes import ARROW_TYPES, Vector
from rbridge.modeling.text import MAKE_LEVELS

# R labels the double "1e+05" and the integer "100000". Only its multiples are spelt in two ways.
_ROUND = 100_000
# The product of two smaller integers cannot overflow.
_LARGE = 46_341


def groups_in(code: Iterable[str]) -> set[str]:
    """The names after a bar, as in `(1 | school/class)`. A later term among them does no harm."""
    return {name for text in code for name in variables(split_at(text, "|", in_brackets=True)[1])}


def storage_of(values: Vector, uses: Sequence[Use], is_group: bool) -> dict[str, Any]:
    """The fields of a `Column` that `stored_alike` needs."""
    if values.attributes or values.r_type not in ("integer", "double"):
        return {}
    is_label = is_group or any(use.function in MAKE_LEVELS for use in uses)
    is_multiplied = any(use.function and "*" in (use.before, use.after) for use in uses)
    return {
        "label_type": values.r_type if is_label else None,
        "needs_doubles": is_multiplied and values.r_type == "double",
    }


def stored_alike(values: Vector, label_type: str | None, needs_doubles: bool) -> Vector:
    """Values that give the same either way stay as they are, since recordings are keyed by them."""
    wanted = "double" if needs_doubles else label_type
    if wanted is None or wanted == values.r_type:
        return values
    sizes = np.abs(values.values.drop_null().to_numpy())
    large = sizes[np.isfinite(sizes) & (sizes >= _LARGE)]
    if len(large) and (needs_doubles or (large % _ROUND == 0).any()):
        # A fraction, or a number beyond R's integers, was no label in the fit.
        with suppress(pa.ArrowInvalid):
            return Vector(values.values.cast(ARROW_TYPES[wanted]), values.attributes)
    return values
