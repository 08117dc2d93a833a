"""The reference levels of a fit's categorical predictors."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

# By the name that a reference level's term would have, the terms that are measured from it.
References = dict[str, tuple[str, ...]]


def read_references(entry: Mapping[str, Sequence[str]], coefficients: Any) -> References:
    """Only where the table bears R's coding out: it estimates all levels but that one.

    If no row is of the first level, coxph gives NA for another, and measures from that.
    """
    if not isinstance(coefficients, pd.DataFrame) or "estimate" not in coefficients:
        return {}
    terms = dict(zip(coefficients.index.tolist(), coefficients["estimate"].tolist(), strict=True))
    estimated = {term for term, estimate in terms.items() if not pd.isna(estimate)}
    parts = dict.fromkeys(coefficients.get("part", ()))
    return {
        prefix + reference: tuple(prefix + other for other in others)
        for prefix in ("", *(f"{part}_" for part in parts))
        for reference, others in entry.items()
        if prefix + reference not in terms and estimated >= {prefix + other for other in others}
    }
