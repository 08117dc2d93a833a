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
from enum import IntEnum
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from rbridge.reproducing.tracing.holders import Labels, names_of, scopes_of
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import Role, words_of

_Z = 1.959964
_SLACK = 1 + 1e-6
_CLOSE = 0.35
# A table's values weigh less once it has more rows than this.
_ROWS_OF_A_RESULT = 16


class Way(IntEnum):
    """The steps from a computed value to a printed one."""

    NONE = 0
    PERCENT = 1
    EXP = 2
    HALF = 3
    WALD = 4
    WALD_EXP = 5
    WALD_PERCENT = 6


_STEPS = ("", "percent", "exp", "one-sided", "Wald limit", "Wald limit, exp", "Wald limit, percent")

# An entry's kind is its way, its role, whether it is whole, and its sign.
_KINDS = (len(Way), len(Role), 2, 3)


@dataclass(frozen=True)
class Found:
    """Some of the `Values`' entries, with the weight of each for one printed number."""

    entries: np.ndarray
    weights: np.ndarray


class Values:
    """A run's computed values, and each form that they may take in print, sorted by size.

    An entry is one such form. `origin` has its row in `table`. A scope is a way in which values
    lie together, and `scopes` has the number of each value's holder.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.columns = {name: table[name].array for name in table}
        self._labels = {name: Labels(table[name]) for name in ("column", "row", "source")}
        column, row = self._labels["column"].roles, self._labels["row"].roles
        self.roles = np.where(column > 0, column, row)
        self.scopes = scopes_of(table, self._labels["row"])
        self.sizes = {name: int(ids.max(initial=-1)) + 1 for name, ids in self.scopes.items()}
        self.origin, self.way, self.value = _entries(table, self.roles, self.scopes["row"])
        self.size = np.abs(self.value)
        self.role = np.where(self.way >= Way.WALD, Role.LIMIT, self.roles[self.origin])
        traits = (self.way, self.role, self.value % 1 == 0, np.sign(self.value).astype(int) + 1)
        self._kind = np.ravel_multi_index(traits, _KINDS)
        leading = self.size / 10 ** np.floor(np.log10(self.size.clip(min=1e-300)))
        self._is_round = np.abs(leading * 2 - np.round(leading * 2)) < 1e-9
        rows, objects = self.scopes["row"], self.scopes["object"]
        n_rows = np.bincount(objects[np.unique(rows, return_index=True)[1]], minlength=1)[objects]
        self.first_of_object = np.unique(objects, return_index=True)[1]
        n_cells = np.bincount(objects, minlength=1)[objects]
        is_vector = self._labels["column"].is_blank & self._labels["row"].is_blank
        base = np.minimum(1, _ROWS_OF_A_RESULT / np.where(is_vector, n_cells, n_rows))
        # Half of a bound that R printed stands for the value, which only another bound may match.
        base[(table["unit"] == 2 * table["value"]).to_numpy()] = 0
        # In the entries' order, so that the many near a number are read from one stretch of memory.
        self._base = base[self.origin]
        self._holders = {
            name: ids.astype(np.int32)[self.origin]
            for name, ids in (self.scopes | names_of(table, self._labels, self.scopes)).items()
        }
        self._codes = {
            name: one.codes.astype(np.int32)[self.origin] for name, one in self._labels.items()
        }
        self._by_row = np.argsort(rows[self.origin], kind="stable")
        self._row_starts = np.searchsorted(
            rows[self.origin][self._by_row], np.arange(self.sizes["row"] + 1)
        )

    def in_row(self, row: int) -> np.ndarray:
        return self._by_row[self._row_starts[row] : self._row_starts[row + 1]]

    def holder(self, scope: str, entries: np.ndarray | int) -> np.ndarray:
        return np.asarray(self._holders[scope].take(entries), np.intp)

    def held_by(self, scope: str, holder: int) -> np.ndarray:
        return np.flatnonzero(self._holders[scope] == holder)

    def names_like(self, label: str) -> np.ndarray:
        """The names of the rows whose words are most like these."""
        return self._labels["row"].most_like(words_of(label))

    def copies(self, entry: int, among: np.ndarray) -> np.ndarray:
        """Those with the same value. A short one may have it by chance, and needs its name too."""
        value = self.value[entry]
        is_same = np.abs(self.value.take(among) - value) <= 2e-4 * abs(value)
        if float(f"{value:.3g}") == value:
            is_same &= self.holder("term", among) == self.holder("term", entry)
        return np.asarray(among[is_same])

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
        odds = min(n_decoys(number), most, 7 if self._is_round[entries].all() else math.inf)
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
        weights[_ways_for(number)[self.way[entries]] < 0.1] *= 0.2
        if number.role is not Role.DF and size / unit >= 10:
            # Settings and thresholds are round, in print and in R, far more often than decoys are.
            weights[self._is_round[entries]] *= 0.1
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
        weights = self._base.take(entries) * _weights_by_kind(number).take(self._kind.take(entries))
        for name, factor in (("row", 8), ("column", 4), ("source", 3)):
            if (agrees := self._labels[name].agreeing(number.stems)) is not None:
                weights[agrees.take(self._codes[name].take(entries))] *= factor
        return np.asarray(weights)

    def has_label_of(
        self, number: Printed, entry: int, stems: frozenset[str] | None = None
    ) -> bool:
        """Whether a word of the value's labels is among these, or else among the number's."""
        stems = number.stems if stems is None else stems
        found = ((labels.agreeing(stems), name) for name, labels in self._labels.items())
        return any(one is not None and one[self._codes[name][entry]] for one, name in found)

    def first_computed(self, entry: int) -> int:
        """Its row in `table`, or that of an earlier statement which gave the very same value."""
        at = int(self.origin[entry])
        value, unit = self.columns["value"][at], self.columns["unit"][at]
        if abs(value) < 2000 * unit or (not unit and float(f"{value:.6g}") == value):
            return at
        near = self._between(abs(value) - unit / 2, abs(value) + unit / 2)
        first = int(self.origin[near[self.way[near] == Way.NONE]].min())
        return first if self.scopes["statement"][first] < self.scopes["statement"][at] else at

    def steps_to(self, number: Printed, entry: int) -> str:
        excess = (self.size[entry] - abs(number.value)) / number.unit
        is_off = not number.is_bound and abs(excess) > 0.5 * _SLACK and -0.56 < excess < 1
        steps = [
            _STEPS[self.way[entry]],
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


def _entries(
    table: pd.DataFrame, roles: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = table["value"].to_numpy(float)
    # A row's values lie side by side, and an error follows its estimate.
    errors = np.flatnonzero((roles[1:] == Role.ERROR) & (rows[1:] == rows[:-1])) + 1
    errors = errors[np.isin(roles[errors - 1], [Role.ESTIMATE, Role.UNKNOWN])]
    centres = np.tile(errors - 1, 2)
    limits = values[centres] + np.repeat([-_Z, _Z], len(errors)) * np.tile(values[errors], 2)
    is_on_a_scale = np.isin(roles, [Role.UNKNOWN, Role.ESTIMATE, Role.LIMIT]) & (values % 1 != 0)
    may_be_share = ~np.isin(roles, [Role.P, Role.DF, Role.STATISTIC]) & (values % 1 != 0)
    may_be_share |= (values == 1) & np.isin(roles, [Role.ESTIMATE, Role.LIMIT])
    every = np.arange(len(values))
    forms = [
        (Way.NONE, every, values, np.ones(len(values), bool)),
        (Way.PERCENT, every, values * 100, may_be_share & (np.abs(values) <= 1)),
        (Way.EXP, every, np.exp(values.clip(max=9)), is_on_a_scale & (np.abs(values) < 9)),
        (Way.HALF, every, values / 2, roles == Role.P),
        (Way.WALD, centres, limits, np.ones(len(limits), bool)),
        (Way.WALD_EXP, centres, np.exp(limits.clip(max=9)), np.abs(limits) < 9),
        (Way.WALD_PERCENT, centres, limits * 100, np.abs(limits) < 1),
    ]
    origin = np.concatenate([own[is_kept] for _, own, _, is_kept in forms])
    value = np.concatenate([own[is_kept] for _, _, own, is_kept in forms])
    way = np.concatenate([np.full(is_kept.sum(), way) for way, _, _, is_kept in forms])
    order = np.argsort(np.abs(value), kind="stable")
    return origin[order], way[order], value[order]


@lru_cache(2**8)
def _weights_by_kind(number: Printed) -> np.ndarray:
    of_fraction = {Role.COUNT: 0, Role.DF: 0.3}.get(number.role, 0.05) if number.is_whole else 1
    of_whole = 0.2 if number.unit < 1 and not number.is_whole else 1
    signs = [_of_other_sign(number) if sign * number.value < 0 else 1 for sign in (-1, 0, 1)]
    factors = (_ways_for(number), _roles_for(number.role), [of_fraction, of_whole], signs)
    return np.asarray(np.einsum("a,b,c,d", *map(np.asarray, factors)))


def _ways_for(number: Printed) -> np.ndarray:
    if number.is_verbatim:
        return np.array([way is Way.NONE for way in Way], float)
    is_unlabelled = bool(number.column) and not number.role
    percent = 1.0 if number.is_percent else 0.1 if is_unlabelled else 0.02
    percent *= number.role not in (Role.P, Role.DF, Role.STATISTIC)
    is_on_a_scale = number.role in (Role.UNKNOWN, Role.ESTIMATE, Role.LIMIT) and not number.is_whole
    exp = (0.7 if number.is_ratio else 0.04) * (is_on_a_scale and not number.is_percent)
    wald = 0.5 if number.role is Role.LIMIT else 0.04 * (is_unlabelled and not number.is_whole)
    return np.array(
        [1, percent, exp, 0.05 * (number.role is Role.P), wald, wald * exp, wald * percent]
    )


def _roles_for(role: Role) -> np.ndarray:
    """By the role of the value."""
    if not role:
        return np.array([0.3 if one in (Role.P, Role.DF, Role.ERROR) else 1.0 for one in Role])
    return np.array([6.0 if one is role else 0.1 if one else 1.0 for one in Role])


def _of_other_sign(number: Printed) -> float:
    if number.is_verbatim or number.role in (
        Role.P,
        Role.ERROR,
        Role.DEVIATION,
        Role.DF,
        Role.COUNT,
    ):
        return 0.0
    return 0.5 if number.role in (Role.STATISTIC, Role.EFFECT_SIZE) else 0.1
