"""Whether an output has numbers of a source, more of them than chance would give."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rbridge.reproducing.comparing.pairs import as_float, digits_of, last_place

_CHANCE = 0.005
_FRACTION = re.compile(r"(?<![\w.])\d*\.\d\d+(?![\d.]*[A-Za-df-z_]|\.\d)(?:[eE][-+]?\d+)?")
_CONSTANT = re.compile(r"(?<![\w.])(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?")
TEXT_OR_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|#.*""")
# A statement with more of them types in data.
_MOST_TYPED = 40
_CONVENTIONS = {1.96, 1.645, 2.576, 365.25}


def typed_numbers(code: str) -> set[float]:
    """Without their signs."""
    return set(map(float, _CONSTANT.findall(re.sub(r"\\[nt]", " ", code))))


def uncommented(code: str) -> str:
    return TEXT_OR_COMMENT.sub(lambda found: found[1] or "", code)


def typed_estimates(code: str) -> list[float]:
    """The numbers in a statement that are too odd for a level, a threshold or a unit."""
    code = re.sub(r"\\[nt]", " ", code) if "\\" in code else code
    if not _FRACTION.search(code):
        return []
    typed = _FRACTION.findall(uncommented(code))
    return [float(text) for text in typed if _is_odd(text)] if len(typed) <= _MOST_TYPED else []


def _is_odd(text: str) -> bool:
    value = float(text)
    is_round = abs(value * 40 - round(value * 40)) < 1e-9 and value >= 0.025
    has_digits = len(digits_of(f"{value:.12g}")) >= (2 if value < 0.1 else 3)
    return has_digits and not is_round and value not in _CONVENTIONS


def as_arrays(numbers: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and what the last digit of each is worth."""
    texts = list(numbers)
    return np.array(list(map(as_float, texts))), np.array(list(map(last_place, texts)))


def are_among(source: np.ndarray, numbers: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Of numbers that are rounded to `units`, those that the sorted `source` has."""
    reach = np.maximum(units / 2 * (1 + 1e-6), np.abs(numbers) * 1e-12)
    return _count_within(source, numbers, reach) > 0


def are_rare_among(source: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the sorted `source` is too sparse to hold all these whole numbers by chance."""
    counts = np.unique(counts[counts > 0])
    shares = _count_within(source[source % 1 == 0], counts, counts / 2) / (counts + 1)
    return bool(shares.clip(max=1).prod() < _CHANCE)


class Rows:
    """A table's numbers, each with the row in which it stands."""

    def __init__(self, values: np.ndarray, rows: np.ndarray) -> None:
        order = np.argsort(values)
        self._values, self._rows = values[order], rows[order]
        self._n_rows = int(rows.max(initial=0)) + 1
        self._known: dict[float, set[int]] = {}

    def copied_columns(self, rows: Sequence[Mapping[int, float]]) -> set[int]:
        """Those whose values stand together in one of its rows each time, as chance would not."""
        columns = {column for row in rows for column in row}
        for row in rows:
            columns -= {one for one in columns & row.keys() if not self._holding(row[one])}
        n_held = len(columns)
        for row in rows:
            if len(columns) < 3:
                return set()
            holders = {column: self._holding(row[column]) for column in columns & row.keys()}
            shared: set[int] | None = None
            for column, own in sorted(holders.items(), key=lambda pair: len(pair[1])):
                if both := own if shared is None else shared & own:
                    shared = both
                else:
                    columns.remove(column)
        chance = 1.0
        for kept in {frozenset(row[column] for column in columns & row.keys()) for row in rows}:
            shares = sorted(len(self._holding(value)) / self._n_rows for value in kept)
            # A group's median stands in a row with the group's keys, so the rarest proves nothing.
            chance *= min(1, self._n_rows * math.prod(shares[1:]))
        # Of many columns, some would fit in any case.
        return columns if chance < 1 / math.comb(n_held, len(columns)) * _CHANCE else set()

    def _holding(self, value: float) -> set[int]:
        if value not in self._known:
            start, end = self._values.searchsorted(value), self._values.searchsorted(value, "right")
            if start == end:
                return set()
            self._known[value] = set(self._rows[start:end].tolist())
        return self._known[value]


def passed_on(source: np.ndarray, numbers: Sequence[str], is_alone: bool = False) -> set[str]:
    """The fractions that come from `source`: as they are, or as ratios, or in another unit.

    Where it `is_alone`, no data could have given them by chance.
    """
    texts = sorted({text for text in numbers if as_float(text) % 1 > 0})
    values, units = as_arrays(texts)
    values, source = np.abs(values), source[source % 1 != 0]
    if not len(values) or not len(source):
        return set()
    forms = [source, np.exp(source.clip(max=700)), *(source * 10**n for n in (1, 2, 3))]
    for n, form in enumerate(np.unique(np.abs(one)) for one in forms):
        hits = are_among(form, values, units)
        # Each number of the source that is of the same size could have met it by chance.
        expected = (_count_within(form, values, values / 2) * units / values).clip(max=1).sum()
        chance = 0 if is_alone and not n else _tail_of_poisson(int(hits.sum()), expected)
        if hits.sum() > (n > 0) and chance < _CHANCE:
            return {text for text, is_hit in zip(texts, hits, strict=True) if is_hit}
    return set()


def _count_within(source: np.ndarray, centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
    low, high = source.searchsorted(centres - reach), source.searchsorted(centres + reach, "right")
    return np.asarray(high - low)


def _tail_of_poisson(count: int, mean: float) -> float:
    """An upper bound on the chance of this many or more."""
    if count <= mean:
        return 1.0
    exact = math.exp(count * math.log(max(mean, 1e-300)) - mean - math.lgamma(count + 1))
    return exact / (1 - mean / (count + 1))
