"""Which computed values print as a number does, and how far that is beyond chance.

A decoy is the number moved by up to a quarter. Each value has a weight, which is greater where
its label agrees and smaller where a step leads to it. In one holder, such as a row, the evidence is
the weight that the printed numbers find over the mean of what their decoys find. That of a match
is the weighted mean over all holders. Its mean among decoys is 1, so they reach 100 at most once
in 100 times, whatever the weights are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from rbridge.reproducing.passed_on import typed_numbers, uncommented
from rbridge.reproducing.tracing.forms import KINDS, STEPS, Way, forms_of, ways_for, weights_by_kind
from rbridge.reproducing.tracing.holders import (
    Labels,
    are_bounds,
    are_levels,
    are_serial,
    digits_in,
    names_of,
    scopes_of,
)
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import SAYS_ORDER, Role, words_of

_SLACK = 1 + 1e-6
_CLOSE = 0.35
# A table's values weigh less once it has more rows than this.
_ROWS_OF_A_RESULT = 16
_MOST_CODE = 400
# What a label multiplies its value's weight by, if it has a word of the number's.
_AGREEING = {"row": 8, "column": 4, "source": 3}


@dataclass(frozen=True)
class Found:
    """Some of the `Values`' entries, with the weight of each for one printed number."""

    entries: np.ndarray
    weights: np.ndarray


class Values:
    """A run's computed values, and each form that they may take in print, sorted by size.

    An entry is one such form. `origin` has its row in `table`. A scope is a way in which values
    lie together, and `scopes` has the number of each value's holder. `ids` has those of its names
    too. `code` is that of each statement.
    """

    def __init__(self, table: pd.DataFrame, code: pd.Series) -> None:
        self.table = table
        self.columns = {name: table[name].array for name in table}
        self.labels = {name: Labels(table[name]) for name in _AGREEING}
        self.typed = typed_numbers(uncommented("\n".join(code)))
        starts = code.str[:_MOST_CODE].astype("category").rename("code")
        self.labels["code"] = Labels(starts.take(table["statement"].to_numpy()))
        column, row = self.labels["column"].roles, self.labels["row"].roles
        self.roles = np.where(column > 0, column, row)
        self.scopes = scopes_of(table, self.labels["row"])
        self.ids = self.scopes | names_of(table, self.labels, self.scopes)
        self.units, self.ids["value"] = digits_in(table, self.scopes["term"])
        self.sizes = {name: int(ids.max(initial=-1)) + 1 for name, ids in self.scopes.items()}
        self.origin, self.way, self.value = forms_of(table, self.roles, self.scopes["row"])
        self.size = np.abs(self.value)
        self.role = np.where(self.way >= Way.WALD, Role.LIMIT, self.roles[self.origin])
        traits = (self.way, self.role, self.value % 1 == 0, np.sign(self.value).astype(int) + 1)
        self._kind = np.ravel_multi_index(traits, KINDS)
        leading = self.size / 10 ** np.floor(np.log10(self.size.clip(min=1e-300)))
        self.is_round = np.abs(leading * 2 - np.round(leading * 2)) < 1e-9
        rows, objects = self.scopes["row"], self.scopes["object"]
        n_rows = np.bincount(objects[np.unique(rows, return_index=True)[1]], minlength=1)[objects]
        is_vector = self.labels["column"].is_blank & self.labels["row"].is_blank
        base = np.minimum(
            1, _ROWS_OF_A_RESULT / np.where(is_vector, self.n_together("object"), n_rows)
        )
        # Only a bound in the article may stand for these.
        self.are_bounds = are_bounds(table)
        base[self.are_bounds | (table["value"] == 0).to_numpy()] = 0
        lines = np.where(is_vector, self.sizes["column"] + rows, self.scopes["column"])
        are_keys = are_serial(table, lines) | are_levels(table, self.scopes)
        base[are_keys & (self.roles == Role.UNKNOWN)] = 0
        # In the entries' order, so that the many near a number are read from one stretch of memory.
        self.base = base[self.origin]
        self._holders = {name: ids.astype(np.int32)[self.origin] for name, ids in self.ids.items()}
        self._codes = {
            name: self.labels[name].codes.astype(np.int32)[self.origin] for name in _AGREEING
        }
        self._by_row = np.argsort(rows[self.origin], kind="stable")
        self._row_starts = np.searchsorted(
            rows[self.origin][self._by_row], np.arange(self.sizes["row"] + 1)
        )

    def in_row(self, row: int) -> np.ndarray:
        return self._by_row[self._row_starts[row] : self._row_starts[row + 1]]

    def in_object(self, number: int) -> np.ndarray:
        """An object's values lie side by side in the table, and so do its rows."""
        start, end = self.scopes["object"].searchsorted([number, number + 1])
        first, last = self.scopes["row"][[start, end - 1]]
        return self._by_row[self._row_starts[first] : self._row_starts[last + 1]]

    def holder(self, scope: str, entries: np.ndarray | int) -> np.ndarray:
        return np.asarray(self._holders[scope].take(entries), np.intp)

    def n_together(self, scope: str) -> np.ndarray:
        """For each value, how many its holder has."""
        return np.asarray(np.bincount(self.ids[scope]).take(self.ids[scope]))

    def held_by(self, scope: str, holder: int) -> np.ndarray:
        return np.flatnonzero(self._holders[scope] == holder)

    def names_like(self, label: str) -> np.ndarray:
        """The names of the rows whose words are most like these."""
        return self.labels["row"].most_like(words_of(label))

    def copies(self, entry: int, among: np.ndarray) -> np.ndarray:
        """Those with the same value. A short one may have it by chance, and needs its name too."""
        value = self.value[entry]
        is_same = np.abs(self.value.take(among) - value) <= 2e-4 * abs(value)
        if float(f"{value:.3g}") == value:
            is_same &= self.holder("term", among) == self.holder("term", entry)
        return np.asarray(among[is_same])

    def alike(self, entry: int, among: np.ndarray) -> np.ndarray:
        """Whether each agrees with it, in as many digits as the shorter of the two has."""
        units = np.maximum(self.units[self.origin[among]], self.units[self.origin[entry]])
        units *= np.where(self.way[among] == Way.PERCENT, 100, 1)
        size = self.size[entry]
        return np.asarray(
            np.abs(self.size[among] - size) <= np.maximum(units * 0.5001, 2e-4 * size)
        )

    def rounds(self, entry: int, among: np.ndarray, number: Printed) -> bool:
        """Whether it is one of these, with fewer digits than the number has."""
        is_coarse = self.units[self.origin[entry]] > 1.5 * number.unit
        return bool(is_coarse and self.alike(entry, among).any())

    def near(
        self, number: Printed, within: tuple[str, np.ndarray | int] | None = None
    ) -> np.ndarray:
        """The entries that it or one of its decoys would match, in these holders of a scope."""
        size, reach = abs(number.value), n_decoys(number) * number.unit / 2
        start, end = self._span(size - reach, size + reach)
        if within is None:
            return np.arange(start, end)
        holders, wanted = self._holders[within[0]][start:end], np.ravel(within[1]).tolist()
        return start + np.flatnonzero(reduce(np.logical_or, (holders == one for one in wanted)))

    def close_to(self, number: Printed) -> np.ndarray:
        """The entries that it may be a slip for, without surer signs."""
        size, reach = abs(number.value), 3.5 * number.unit
        return self._between(
            min(size * (1 - _CLOSE), size - reach), max(size / (1 - _CLOSE), size + reach)
        )

    def are_within(self, bound: Printed, entries: np.ndarray) -> np.ndarray:
        limit = bound.value or bound.unit / 2
        limit += bound.unit / 2 * {"≤": 1, "≥": -1}.get(bound.relation, 0)
        own = self.value[entries] if bound.relation else self.size[entries]
        if bound.relation in (">", "≥"):
            return np.asarray(own >= limit * (1 - 1e-9))
        return np.asarray(own <= limit * (1 + 1e-9))

    def odds(self, number: Printed, entries: np.ndarray) -> float:
        """Against one of these matching by chance, given that it is near."""
        size = abs(number.value)
        is_exact = np.abs(self.size[entries] - size).min() <= 0.5 * _SLACK * number.unit
        # Small counts and round values are commoner than their neighbours.
        most = 1 + size / number.unit if number.is_whole else math.inf
        odds = min(n_decoys(number), most, 7 if self.is_round[entries].all() else math.inf)
        return odds * (1 if is_exact else 0.2)

    def matches(self, number: Printed) -> Found:
        """The entries that print so, once rounded or cut off."""
        size, unit = abs(number.value), number.unit
        may_be_cut = not (number.is_verbatim or (number.is_whole and size < 10))
        below, above = (0.55, 0.999) if may_be_cut else (0.5 * _SLACK, 0.5 * _SLACK)
        entries = self._between(size - below * unit, size + above * unit)
        weights = self.weights(number, entries)
        weights[np.abs(self.size[entries] - size) > 0.5 * _SLACK * unit] *= 0.2
        # A step that nothing calls for is less evidence, even where it has no rival.
        weights[ways_for(number)[self.way[entries]] < 0.1] *= 0.2
        if number.role is not Role.DF and size / unit >= 10:
            # Settings and thresholds are round, in print and in R, far more often than decoys are.
            weights[self.is_round[entries]] *= 0.1
        return Found(entries[weights > 0], weights[weights > 0])

    def decoys(self, number: Printed, within: tuple[str, int] | None = None) -> Found:
        """The entries that its decoys match, each with its weight for the mean decoy."""
        entries = self.near(number, within)
        weights = self.weights(number, entries) * (1.11 / n_decoys(number))
        # Many weigh nothing, since no step leads from them to such a number.
        kept = np.flatnonzero(weights)
        return Found(entries.take(kept), weights.take(kept))

    def standing(self, scope: str, found: Found, decoys: Found) -> "Standing":
        size, holders = self.sizes[scope], self.holder(scope, decoys.entries)
        own = np.bincount(self.holder(scope, found.entries), found.weights, size)
        means = np.bincount(holders, decoys.weights, size).clip(min=1e-300)
        return Standing(own / means, np.bincount(holders, decoys.weights**2, size) / means)

    def weights(self, number: Printed, entries: np.ndarray) -> np.ndarray:
        weights = self.base.take(entries) * self.kind_weights(number, entries)
        for name, factor in _AGREEING.items():
            if (agrees := self.labels[name].agreeing(number.stems)) is not None:
                weights[agrees.take(self._codes[name].take(entries))] *= factor
        return np.asarray(weights)

    def kind_weights(self, number: Printed, entries: np.ndarray, power: float = 1) -> np.ndarray:
        return np.asarray((weights_by_kind(number) ** power).take(self._kind.take(entries)))

    def has_label_of(self, stems: frozenset[str], entry: int) -> bool:
        found = ((self.labels[name].agreeing(stems), own) for name, own in self._codes.items())
        return any(one is not None and one[own[entry]] for one, own in found)

    def first_computed(self, entry: int) -> int:
        """Its row in `table`, or that of an earlier statement which gave the very same value."""
        at = int(self.origin[entry])
        value, unit = self.columns["value"][at], self.columns["unit"][at]
        if abs(value) < 2000 * unit or (not unit and float(f"{value:.6g}") == value):
            return at
        if SAYS_ORDER.search(self.columns["column"][at]):
            # Another group may have the same observation for its minimum or its median.
            return at
        near = self._between(abs(value) - unit / 2, abs(value) + unit / 2)
        first = int(self.origin[near[self.way[near] == Way.NONE]].min())
        return first if self.scopes["statement"][first] < self.scopes["statement"][at] else at

    def steps_to(self, number: Printed, entry: int) -> str:
        excess = (self.size[entry] - abs(number.value)) / number.unit
        is_off = not number.is_bound and abs(excess) > 0.5 * _SLACK and -0.56 < excess < 1
        steps = [
            STEPS[self.way[entry]],
            "sign" * bool(self.value[entry] * number.value < 0),
            ("cut off" if excess > 0 else "rounded twice") * bool(is_off),
        ]
        return ", ".join(filter(None, steps))

    def _between(self, low: float, high: float) -> np.ndarray:
        return np.arange(*self._span(low, high))

    def _span(self, low: float, high: float) -> tuple[int, int]:
        return int(self.size.searchsorted(low)), int(self.size.searchsorted(high, "right"))


def n_decoys(number: Printed) -> float:
    """The numbers of its precision within a quarter of it. A short one has three on each side."""
    return max(7.0, abs(number.value) / number.unit / 2)


@dataclass(frozen=True)
class Standing:
    """For each holder, one number's evidence in it, and the usual weight of what lies near it."""

    ratios: np.ndarray
    weights: np.ndarray


def evidence(standings: Sequence[Standing], more_weights: Sequence[np.ndarray] = ()) -> float:
    """That these numbers come from one holder."""
    weights = [*(one.weights for one in standings), *more_weights]
    at = np.flatnonzero(np.logical_and.reduce([one > 0 for one in weights]))
    shares = np.sum([np.log(one[at]) for one in weights], axis=0)
    ratios = np.prod([one.ratios[at] for one in standings], axis=0)
    return float(np.average(ratios, weights=np.exp(shares - shares.max()))) if len(at) else 0.0
