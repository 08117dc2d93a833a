"""How likely each match of a number is, given all that stands around it in print.

Each value near a number gets a weight from the cues. Three accounts of the number then compete: it
is one of the values that it matches, it narrowly misses the value that the cues point to, or it
has nothing to do with the run.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import fmean

import numpy as np

from rbridge.reproducing.tracing import fitted
from rbridge.reproducing.tracing.cues import Cues
from rbridge.reproducing.tracing.evidence import Found, n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.matching import Matcher
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import INFERENTIAL, Role
from rbridge.reproducing.tracing.surroundings import Beliefs, Surroundings

# Half a unit of the last digit, with room for binary rounding.
HALF = 0.5001
# Time is saved on the numbers and the entries that are less likely than these.
HOPEFUL, _WORTH_KEEPING = 0.2, 0.004
# The probability that the cues must give a value, for a bound to stand for it.
_BOUNDED = 0.75


@dataclass(frozen=True)
class Weighed:
    """`found` has the probability of each match, and `n_better` counts decoys that fare better."""

    found: Found
    hope: float
    evidence: float
    n_better: float


class Weigher:
    """That of decoys takes its neighbours from the `real` one."""

    def __init__(self, matcher: Matcher, real: "Weigher | None" = None) -> None:
        self.matcher, self._values, self.real = matcher, matcher.values, real or self
        self.beliefs: Beliefs = Beliefs(matcher, real.beliefs if real else None)
        self._cues: Cues = real._cues if real else Cues(matcher.values)
        self._prior: np.ndarray = real._prior if real else self._prior_of_entries()
        self._used, self.cuts_off = np.zeros(0), 0.0
        self.take_stock()

    @cached_property
    def times_printed(self) -> Counter[str]:
        """A level of the design, such as the 22 of "22°C", comes again and again in the prose."""
        return Counter(one.text for one in self.matcher.numbers if not one.table)

    @cached_property
    def traced_in_tables(self) -> dict[int, float]:
        """The share of each table's numbers, once the rules have run."""
        cells = (one for one in self.matcher.matches if one.table)
        tables = groupby(cells, lambda one: one.table)
        return {n: fmean(one in self.matcher.traces for one in own) for n, own in tables}

    def within_bound(self, number: Printed) -> int | None:
        """The value that a cell's row and column point to, if it bears out a bound or a zero."""
        values, around = self._values, self.beliefs.around(number)
        mates, line = (around.neighbours[name] for name in ("group", "line"))
        if not number.column or min(mates.beliefs.sum(), line.beliefs.sum()) < _BOUNDED:
            return None
        tables = np.unique(values.holder("object", line.entries[line.beliefs > HOPEFUL]))
        entries = np.concatenate([line.entries[:0], *map(values.in_object, tables)])
        entries = entries[values.way.take(entries) == Way.NONE]
        by_kind = values.kind_weights(number, entries, fitted.OWN_POWER)
        if not (weights := by_kind * self._gain(number, around, entries)).any():
            return None
        best = int(entries[weights.argmax()])
        is_sure = weights[values.alike(best, entries)].sum() >= _BOUNDED * weights.sum()
        return best if is_sure and values.are_within(number, np.array(best)) else None

    def believe(self, numbers: Sequence[Printed]) -> None:
        for number, one in [(number, self.weighed(number)) for number in numbers]:
            self.beliefs.of[number], self.beliefs.hopes[number] = one.found, one.hope
        self.take_stock()

    def weighed(self, number: Printed) -> Weighed:
        values, around, n = self._values, self.beliefs.around(number), n_decoys(number)
        matches, near = self.matcher.matches[number].entries, values.near(number)
        prior = self._prior_for(number, near)
        own = prior[matches - near[0]] * self._fit(number, matches)
        weights = n * own * self._gain(number, around, matches)
        of_a_miss, of_no_tie = self._odds_against(number, around)
        unrelated = of_no_tie * self._background(number, prior.sum(), n * own.sum())
        total, nearby, n_better = weights.sum(), weights.sum() / n, math.inf
        if total > 2 * HOPEFUL * unrelated:
            near, prior = near[prior > 0], prior[prior > 0]
            every = prior * self._gain(number, around, near)
            steps = np.round(self.excess(number, near))
            decoys = np.cumsum(np.diff(steps, prepend=steps[0]) > 0)
            of_decoys = np.bincount(decoys, every * (abs(steps) > 1))
            nearby, n_better = every.sum(), (of_decoys > total / n).sum()
        weights /= total + unrelated + of_a_miss * nearby
        is_kept = weights >= min(_WORTH_KEEPING, weights.max())
        hope = total / (total + self._background(number, prior.sum(), 0) / 2)
        return Weighed(Found(matches[is_kept], weights[is_kept]), hope, total / nearby, n_better)

    def _fit(self, number: Printed, matches: np.ndarray) -> np.ndarray:
        """How likely this article is to print each as it does."""
        excess = self.excess(number, matches)
        cuts_off = self.real.cuts_off
        cases = [excess < -HALF, excess < -1e-6, excess <= HALF]
        fit = np.select(cases, [0.1, 1 - cuts_off, 1], cuts_off)
        if number.role is not Role.DF and abs(number.value) / number.unit >= 10:
            fit[self._values.is_round.take(matches)] *= 0.2
        return fit

    def _cues_of(
        self, number: Printed, around: Surroundings, entries: np.ndarray
    ) -> Iterator[Iterator[np.ndarray]]:
        """In the order of `fitted.CUES`."""
        origins = self._values.origin.take(entries)
        for name, (_, relations) in fitted.CUES.items():
            if name in around.neighbours:
                yield self._cues.of_neighbours(around.neighbours[name], relations, origins)
            else:
                yield self._cues.of_words(getattr(number, name), relations, origins)

    def _uses_of(self, number: Printed, around: Surroundings, entries: np.ndarray) -> np.ndarray:
        """Whether other numbers have each value already, in the order of `fitted.USED`."""
        origins = self._values.origin.take(entries)
        *close, by_own_group = (
            self._cues.taken(around.neighbours[name], origins)
            for name in ("group", "line", "passage", "real group")
        )
        anywhere = self.real._used.take(origins) - by_own_group
        uses = np.array([*close, anywhere, anywhere * (number.is_aside or not number.table)])
        return np.asarray(uses.clip(max=1) * (self._values.way.take(entries) < Way.WALD))

    def excess(self, number: Printed, entries: np.ndarray | int) -> np.ndarray:
        """How much larger each is, in units of its last digit."""
        return np.asarray((self._values.size.take(entries) - abs(number.value)) / number.unit)

    def _gain(self, number: Printed, around: Surroundings, entries: np.ndarray) -> np.ndarray:
        """One cue of a kind holds, so those add. The kinds overlap, so each has a power below 1."""
        logs = np.log(list(fitted.USED.values())) @ self._uses_of(number, around, entries)
        kinds = zip(fitted.CUES.values(), self._cues_of(number, around, entries), strict=True)
        for (power, relations), cues in kinds:
            shares = (pair[bool(number.table)] for pair in relations.values())
            logs += power * np.log1p(sum(a * b for a, b in zip(shares, cues, strict=True)))
        return np.asarray(np.exp(logs))

    def pointed_to(self, number: Printed, around: Surroundings, entries: np.ndarray) -> np.ndarray:
        """The weight of each, whatever the number's own digits are."""
        return np.asarray(self._prior_for(number, entries) * self._gain(number, around, entries))

    def each_cue(
        self, number: Printed, around: Surroundings, entries: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        kinds = zip(fitted.CUES.items(), self._cues_of(number, around, entries), strict=True)
        for (kind, (_, relations)), cues in kinds:
            yield from zip((f"{kind}: {name}" for name in relations), cues, strict=True)
        uses = self._uses_of(number, around, entries)
        yield from zip((f"used {name}" for name in fitted.USED), uses, strict=True)
        yield "prior", self._prior.take(entries)
        yield "gain", self._gain(number, around, entries)

    def _prior_of_entries(self) -> np.ndarray:
        values = self._values
        sizes = [values.n_together(scope) ** power for scope, power in fitted.SIZES.items()]
        return np.asarray(
            np.prod(sizes, axis=0).take(values.origin) * values.base**fitted.OWN_POWER
        )

    def _prior_for(self, number: Printed, entries: np.ndarray) -> np.ndarray:
        by_kind = self._values.kind_weights(number, entries, fitted.OWN_POWER)
        return np.asarray(by_kind * self._prior.take(entries))

    def _background(self, number: Printed, near: float, matching: float) -> float:
        """The weight that a number finds by chance. Some, such as 1 and 10, are common anywhere."""
        of_common, of_any = fitted.BACKGROUND[number.is_whole]
        return near + of_common * matching + of_any * self._cues.total

    def _odds_against(self, number: Printed, around: Surroundings) -> np.ndarray:
        signs = _signs_of(number) | around.signs
        factors = np.array([fitted.AGAINST[name] for name in signs])
        return np.asarray(np.exp(list(signs.values()) @ np.log(factors)))

    def take_stock(self) -> None:
        """The values that the article has used, and how often it cuts digits off."""
        if self.real is not self:
            return
        matcher, values, beliefs = self.matcher, self._values, self.beliefs
        traced = beliefs.joined((number, 1) for number in matcher.traces)
        self._used = self._cues.taken(traced, np.arange(len(values.table)))
        n_cut = n_raised = 0.0
        for number, found in beliefs.of.items():
            excess = self.excess(number, found.entries)
            hope = 1 if number in matcher.traces else beliefs.hopes[number]
            weights = found.weights * (hope * (not number.is_bound) / found.weights.sum())
            n_cut += weights[excess > HALF].sum()
            n_raised += weights[excess < -1e-6].sum()
        self.cuts_off = (n_cut + 0.4) / (n_cut + n_raised + 4)


def _signs_of(number: Printed) -> dict[str, float]:
    return {
        "always": 1,
        "whole": number.is_whole,
        "in a table": bool(number.table),
        "outside the results": number.is_aside,
        "labelled": bool(number.role),
        "inferential": number.role in INFERENTIAL,
        "percentage": number.is_percent,
        "short": is_short(number),
    }


def is_short(number: Printed) -> bool:
    return n_decoys(number) < 8
