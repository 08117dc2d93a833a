"""Two values as they were printed, and whether they agree."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

NUMBER = r"[-\u2212]?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
IS_NUMBER = re.compile(NUMBER)
# Beyond these, equal values are only counted.
MOST_SPELT_OUT = 200
# Later digits depend on the processor and the order of summing, and so does a zero's sign.
_DIGITS_COMPARED, _ROUNDING_NOISE = 10, 1e-13
Places = list[tuple[int | None, int | None]]


class Pair(NamedTuple):
    """One side is None if only the other has the value. It stands for `n` pairs that agree."""

    where: str
    authors: str | None
    ours: str | None
    agrees: bool
    n: int = 1


@dataclass(frozen=True)
class Printing:
    """R drops zeros at the end, so only a whole column shows how far its numbers were printed."""

    decimals: float
    digits: int

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Printing":
        shapes = [_shape(text) for text in set(texts) if IS_NUMBER.fullmatch(text)] or [(0, 1)]
        return cls(max(shape[0] for shape in shapes), max(shape[1] for shape in shapes))

    def agree(self, authors: str, ours: str) -> bool:
        if authors == ours or not (IS_NUMBER.fullmatch(authors) and IS_NUMBER.fullmatch(ours)):
            return authors == ours
        theirs, own = as_float(authors), as_float(ours)
        if theirs * own <= 0 and abs(theirs - own) < _ROUNDING_NOISE:
            return True
        first = math.floor(math.log10(abs(theirs))) + 1 if 0 < abs(theirs) < math.inf else -math.inf
        decimals = max(_shape(authors)[0], min(self.decimals, self.digits - first))
        # R prints a whole number such as 0 or 1e+05 only if it is one.
        decimals = math.inf if self.decimals <= 0 else decimals
        unit = 10.0 ** -max(-300, min(decimals, _DIGITS_COMPARED - first, 300))
        return abs(theirs - own) <= unit / 2 * (1 + 1e-9)


def as_float(text: str | None) -> float:
    is_number = text is not None and IS_NUMBER.fullmatch(text)
    return float(str(text).replace(",", "").replace("\u2212", "-")) if is_number else math.nan


def _shape(number: str) -> tuple[int, int]:
    """Its decimals and its significant digits."""
    mantissa, _, exponent = number.lower().partition("e")
    decimals = len(mantissa.partition(".")[2]) - int(exponent[:5] or 0)
    return decimals, len(re.sub(r"\D", "", mantissa).lstrip("0"))


def matched(*keys: tuple[Sequence[Hashable], Sequence[Hashable]]) -> Places:
    """Places on two sides that share the first key, then the next, and then the rest in order."""
    left, right = (list(range(len(side))) for side in keys[0])
    partners: dict[int, int] = {}
    for theirs, own in keys:
        free = _numbered(own, right)
        partners |= {i: free[key] for key, i in _numbered(theirs, left).items() if key in free}
        taken = set(partners.values())
        left, right = [i for i in left if i not in partners], [j for j in right if j not in taken]
    partners |= dict(zip(left, right, strict=False))
    places: Places = [(i, partners.get(i)) for i in range(len(keys[0][0]))]
    return [*places, *((None, j) for j in right[len(left) :])]


def _numbered(labels: Sequence[Hashable], places: list[int]) -> dict[tuple[Hashable, int], int]:
    seen, found = Counter[Hashable](), {}
    for place in places:
        found[labels[place], seen[labels[place]]] = place
        seen[labels[place]] += 1
    return found
