"""An `offset=` argument as a term of the formula."""

import re
from typing import Any

from rbridge.convert import as_frame
from rbridge.convert.formula import backtick, rename_variables, split_sides, uses, without_comments
from rbridge.modeling.columns import OFFSET_COLUMN
from rbridge.modeling.rows import row_values


def with_offset(formula: str, data: Any, offset: Any) -> tuple[str, Any]:
    """The formula and the data, in which an array becomes the column "(offset)"."""
    if not isinstance(formula, str):
        return formula, data
    formula = without_comments(formula)
    right = split_sides(formula)[1]
    left = formula.removesuffix(right)
    if not isinstance(offset, str):
        frame = as_frame(data)
        data = frame.assign(**{OFFSET_COLUMN: row_values(frame, offset, "offset").array})
        offset = OFFSET_COLUMN
        dots = [use for use in uses(right) if use.name == "."]
        if any(use.before not in "+" or use.after not in "+-" for use in dots):
            right = rename_variables(right, {".": f"(. - {backtick(offset)})"})
        elif dots:
            right = f"{right} - {backtick(offset)}"
    # In `y ~ x > 3`, the offset would be added to the 3.
    if _has_loose_operator(right):
        right = f"({right})"
    term = backtick(offset)
    # R counts a repeated term once.
    while f"offset({term})".replace(" ", "") in right.replace(" ", ""):
        term = f"({term})"
    return f"{left}{right} + offset({term})", data


def _has_loose_operator(code: str) -> bool:
    """Whether an operator that binds less tightly than + stands outside all brackets."""
    code = re.sub(r"""([`'"%])(?:\\.|(?!\1).)*\1""", "", code)
    removed = 1
    while removed:
        code, removed = re.subn(r"[([{][^][(){}]*[])}]", "", code)
    return bool(re.search(r"[<>=!&|]", code))
