"""What the words and the numbers around a printed number say of where its value lies.

A cue is how many times likelier a value is if it lies as the cue supposes, than if it lay anywhere.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from rbridge.reproducing.tracing.evidence import Values
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.surroundings import Neighbours

# In statements that leave values.
_REACHES = {"beside": 2.0, "near": 12.0, "in order": 3.0}
# No word counts as rarer than this, and the neighbours have as much doubt as this beside them.
_RAREST, _DOUBT = 0.002, 0.3


class Cues:
    """They take values by their rows in the table of `values`."""

    def __init__(self, values: Values) -> None:
        self._values = values
        prior = values.n_together("object") ** -0.5
        self.total = float(prior.sum())
        self._prior = prior / self.total
        self._shares = cache(lambda scope: np.bincount(values.ids[scope], self._prior))
        self._label_shares = cache(
            lambda labels: np.bincount(labels.codes, self._prior, labels.n_texts)
        )
        order = np.argsort(values.ids["column"], kind="stable")
        rows = np.arange(len(order))
        self._orders = {"row": (rows, rows), "column": (order, np.argsort(order))}
        # It has room for a holder of any scope, and is all zeros between uses.
        self._sums = np.zeros(
            max(int(ids.max(initial=0)) for ids in values.ids.values()) + len(rows)
        )

    def of_words(
        self, stems: frozenset[str], names: Iterable[str], origins: np.ndarray
    ) -> Iterator[np.ndarray]:
        """That each of these labels has one of the words. A rare word says more."""
        for labels in (self._values.labels[name] for name in names):
            ratios, shared = np.zeros(labels.n_texts), labels.having(stems)
            for codes in shared:
                ratios[codes] += 1 / (self._label_shares(labels)[codes].sum() + _RAREST)
            yield ratios.take(labels.codes.take(origins)) / (len(shared) + 1)

    def of_neighbours(
        self, near: Neighbours, relations: Iterable[str], origins: np.ndarray
    ) -> Iterator[np.ndarray]:
        """That it shares a holder with a neighbour, is the next to one, or is computed near it."""
        mass = near.beliefs / np.abs(near.away)
        mass /= mass.sum() + _DOUBT
        ids, theirs = self._values.ids, self._values.origin.take(near.entries)
        for relation in relations:
            if not len(mass):
                yield np.zeros(len(origins))
            elif relation in _REACHES:
                spread = self._spread(ids["statement"].take(theirs), mass, near.away, relation)
                yield spread.take(ids["statement"].take(origins))
            elif (scope := relation.removeprefix("next in ")) != relation:
                order, places = self._orders[scope]
                expected = order.take(places.take(theirs) - near.away, mode="clip")
                is_inside = ids[scope].take(expected) == ids[scope].take(theirs)
                yield self._summed(expected, mass * is_inside, origins) / self._prior.take(origins)
            else:
                own = ids[scope].take(origins)
                held = self._summed(ids[scope].take(theirs), mass, own)
                yield held / self._shares(scope).take(own)

    def taken(self, near: Neighbours, origins: np.ndarray) -> np.ndarray:
        """How many of these numbers have this very value. A Wald limit is not its estimate."""
        values = self._values
        beliefs = near.beliefs * (values.way.take(near.entries) < Way.WALD)
        theirs = values.holder("value", near.entries)
        return self._summed(theirs, beliefs, values.ids["value"].take(origins))

    def _summed(self, keys: np.ndarray, mass: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        np.add.at(self._sums, keys, mass)
        found = self._sums.take(wanted)
        self._sums[keys] = 0
        return found

    def _spread(
        self, statements: np.ndarray, mass: np.ndarray, away: np.ndarray, relation: str
    ) -> np.ndarray:
        n = self._values.sizes["statement"]
        spread = np.zeros(n)
        for side in (-1, 1) if relation == "in order" else (0,):
            kernel = _kernel(_REACHES[relation], side)
            weights = np.bincount(statements, mass * (side * away <= 0), n)
            spread += np.convolve(weights, kernel)[len(kernel) // 2 :][:n]
        return spread * n


@cache
def _kernel(reach: float, side: int) -> np.ndarray:
    steps = np.arange(-int(4 * reach), int(4 * reach) + 1)
    kernel = np.exp(-np.abs(steps) / reach) * (side * steps > 0 if side else 1)
    return np.asarray(kernel / kernel.sum())
