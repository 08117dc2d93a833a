"""The numbers that stand around each printed one, and where their values are thought to lie."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rbridge.reproducing.tracing.evidence import Found
from rbridge.reproducing.tracing.matching import Matcher
from rbridge.reproducing.tracing.numbers import Printed

_IN_GROUP, _IN_LINE, _AROUND = 6, 4, 25
# In prose, like numbers that are more groups apart say nothing of one another.
_MOST_APART = 14
_FOR_ANOTHER_PASSAGE = 3

# A number, and how far away it is in print: negative if it comes first.
_Near = tuple[Printed, int]


@dataclass(frozen=True)
class Neighbours:
    """The entries that some numbers may have, with the probability of each and its distance."""

    entries: np.ndarray
    beliefs: np.ndarray
    away: np.ndarray


@dataclass(frozen=True)
class Surroundings:
    """`signs` says how many of each kind of neighbour there are, and how they fare."""

    neighbours: dict[str, Neighbours]
    signs: dict[str, float]


class Beliefs:
    """Decoys have the beliefs of their own group, and the `real` ones of all other numbers.

    `of` has each number's likely entries, and `hopes` the probability that a number which is not
    traced was computed, by its matches alone.
    """

    def __init__(self, matcher: Matcher, real: "Beliefs | None") -> None:
        self._matcher, self._real = matcher, real or self
        self.of: dict[Printed, Found] = {}
        self.hopes: dict[Printed, float] = {}
        for number, trace in matcher.traces.items():
            self.settle(number, trace.entry)
        self._places = {(one.passage, one.start): k for k, one in enumerate(matcher.numbers)}
        self._lines = defaultdict[object, list[Printed]](list)
        for number in matcher.numbers:
            self._lines[_line_of(number)].append(number)
        self._in_line = {one: k for line in self._lines.values() for k, one in enumerate(line)}

    def settle(self, number: Printed, entry: int) -> None:
        """Copies of its value have half of the belief."""
        found = self._matcher.matches.get(number)
        copies = self._matcher.values.copies(entry, found.entries) if found else entry
        entries = np.union1d(copies, entry)
        weights = np.where(entries == entry, 1.0, 1 / len(entries))
        self.of[number] = Found(entries, weights / weights.sum())

    def joined(self, listed: Iterable[_Near]) -> Neighbours:
        known = [(self.of[one], away) for one, away in listed if one in self.of]
        return Neighbours(
            np.concatenate([np.zeros(0, np.intp), *(found.entries for found, _ in known)]),
            np.concatenate([np.zeros(0), *(found.weights for found, _ in known)]),
            np.array([away for found, away in known for _ in found.entries], np.intp),
        )

    def in_line_with(self, number: Printed) -> list[_Near]:
        """The real numbers above and below it, or those of its kind in the text around it."""
        real = self._real
        own = real._matcher.numbers[real._places[number.passage, number.start]]
        return [
            (one, away)
            for one, away in beside(real._lines[_line_of(own)], real._in_line[own], _IN_LINE)
            if one.group != own.group and (own.column or abs(one.group - own.group) <= _MOST_APART)
        ]

    def around(self, number: Printed) -> Surroundings:
        real, numbers = self._real, self._real._matcher.numbers
        at = real._places[number.passage, number.start]
        own, group = numbers[at], self._matcher.group_of[number]

        def is_close(one: Printed) -> bool:
            return one.table == own.table if own.table else one.passage == own.passage

        line = self.in_line_with(number)
        around = [
            (one, (one.group - own.group) * (1 if is_close(one) else _FOR_ANOTHER_PASSAGE))
            for one, _ in beside(numbers, at, _AROUND)
            if one.group != own.group and not (own.column and one.column == own.column)
        ]
        mates = beside(group, group.index(number), _IN_GROUP)
        kinds = {"group": (self, mates), "line": (real, line), "around": (real, around)}
        neighbours = {name: source.joined(listed) for name, (source, listed) in kinds.items()}
        signs = {
            f"{name}, {sign}": share
            for name, (source, listed) in kinds.items()
            for sign, share in source._shares(listed, neighbours[name]).items()
        }
        neighbours["passage"] = real.joined(one for one in around if is_close(one[0]))
        traced = (one for one in real._matcher.group_of[own] if one in real._matcher.traces)
        neighbours["real group"] = real.joined((one, 1) for one in traced)
        return Surroundings(neighbours, signs)

    def _shares(self, listed: Sequence[_Near], neighbours: Neighbours) -> dict[str, float]:
        matcher = self._matcher
        counted = [(one, 1 / abs(k)) for one, k in listed if one in self.of or not one.is_bound]
        lost = sum(
            weight * (1 - self.hopes.get(one, matcher.has_match(one)))
            for one, weight in counted
            if one not in matcher.traces
        )
        known = float(neighbours.beliefs @ (1 / np.abs(neighbours.away)))
        total = sum(weight for _, weight in counted)
        sums = {"found": known, "lost": lost, "any": total}
        return {name: one / (total + 0.5) for name, one in sums.items()}


def _line_of(number: Printed) -> object:
    """Its column of a table, or else all numbers of its kind."""
    return number.column or (number.role, not number.role and (number.is_percent, number.is_whole))


def beside(numbers: Sequence[Printed], at: int, reach: int) -> list[_Near]:
    places = range(max(0, at - reach), min(len(numbers), at + reach + 1))
    return [(numbers[k], k - at) for k in places if k != at]
