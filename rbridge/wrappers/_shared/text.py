"""Text columns in a model: factors, unless they look like a mistake."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rbridge.convert.nodes import Vector, strings

_NUMBER = r"\s*[-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?\s*%?\s*"


def text_as_factor(text: pa.Array, name: str) -> Vector:
    """R sorts the levels on arrival, since only R knows its collation order."""
    # Sorted here too, so that hashes and stored levels do not depend on the order of the rows.
    levels = pc.unique(text).drop_null().sort()
    codes = pc.index_in(text, levels).cast(pa.int32())
    _refuse_ambiguous(pd.Series(levels.to_pylist(), dtype=object), codes, name)
    one_based = pc.add(codes, pa.scalar(1, pa.int32()))
    return Vector(one_based, {"levels": Vector(levels), "class": strings("rbridge_text")})


def _refuse_ambiguous(levels: pd.Series, codes: pa.Array, name: str) -> None:
    if levels.empty:
        return
    as_meant = "or use .astype('category') if they really are categories"
    is_number = levels.str.fullmatch(_NUMBER).to_numpy(dtype=bool)
    if is_number.any() and is_number[codes.drop_null().to_numpy()].mean() > 0.5:
        examples = ", ".join(map(repr, [*levels[is_number][:2], *levels[~is_number][:2]]))
        raise ValueError(
            f"Column {name!r} is text but mostly numbers ({examples}), and R would make each "
            f"value a level. Convert it with pd.to_numeric, {as_meant}."
        )
    folded = levels.str.strip().str.casefold()
    if (repeated := folded.duplicated()).any():
        first, second = levels[folded == folded[repeated].iloc[0]][:2]
        raise ValueError(
            f"Column {name!r} holds {first!r} and {second!r}, which differ only in case or "
            f"spaces. Unify them with .str.strip().str.lower(), {as_meant}."
        )
