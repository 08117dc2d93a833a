"""Trace the numbers that are too short or too lone for their own group to place.

Each value near a number gets a weight from the cues. Three accounts of the number then compete: it
is one of the values that it matches, it narrowly misses the value that the cues point to, or it
has nothing to do with the run.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rbridge.reproducing.tracing import fitted
from rbridge.reproducing.tracing.cues import Cues
from rbridge.reproducing.tracing.evidence import Found, n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.matching import Matcher, Trace
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import INFERENTIAL, Role
from rbridge.reproducing.tracing.surroundings import Beliefs, Surroundings

# A trace needs this probability, this share of it on one value, and this evidence.
_SURE, _ON_ONE_VALUE, _LEAST_EVIDENCE = 0.75, 0.7, 3.0
# With this evidence, it need only be likelier than not.
_AMPLE_EVIDENCE = 200.0
# At most this share of the number's own decoys may fare better than it does.
_BETTER_DECOYS = 0.02
# The probability of the value that a slip stands for, and the odds that move a trace elsewhere.
_MEANT, _TO_MOVE = 0.6, 3.0
# Time is saved on the numbers and the entries that are less likely than these.
_HOPEFUL, _WORTH_A_LOOK, _WORTH_KEEPING = 0.2, 0.03, 0.004
# The share of numbers with their digits cut off, up to which an article is taken to round.
_RARELY = 0.15
_HALF = 0.5001
_ROUNDS, _GROUPS_TOUCHED = 3, 6


@dataclass(frozen=True)
class _Weighed:
    """`found` has the probability of each match, and `n_better` counts decoys that fare better."""

    found: Found
    hope: float
    evidence: float
    n_better: float


class Context:
    """That of decoys takes its neighbours from the `real` one."""

    def __init__(self, matcher: Matcher, real: "Context | None" = None) -> None:
        self.matcher, self._values, self._real = matcher, matcher.values, real or self
        self.beliefs: Beliefs = Beliefs(matcher, real.beliefs if real else None)
        self.cues: Cues = real.cues if real else Cues(matcher.values)
        self._prior: np.ndarray = real._prior if real else self._prior_of_entries()
        self._used, self._cuts_off = np.zeros(0), 0.0
        self._take_stock()

    def match(self) -> None:
        """What one round traces helps the numbers around it in the next."""
        matcher, beliefs = self.matcher, self.beliefs
        left = matcher.open_among(matcher.numbers)
        for n_round in range(_ROUNDS):
            for number in left:
                # Else a belief would come back through the neighbours, as if it were theirs.
                beliefs.of.pop(number, None)
            self.believe(left)
            self.believe([one for one in left if beliefs.hopes[one] > _HOPEFUL])
            if self._real is self and not n_round:
                self._move_traces()
            left = [one for one in left if beliefs.of[one].weights.sum() > _WORTH_A_LOOK]
            weighed = {number: self.weighed(number) for number in left}
            groups = {one.group for one in left if self._trace(one, weighed[one])}
            self._take_stock()
            touched = {n + k for n in groups for k in range(-_GROUPS_TOUCHED, _GROUPS_TOUCHED + 1)}
            if not (left := [one for one in matcher.open_among(left) if one.group in touched]):
                break
        self._withdraw_unsupported()

    def withdraw_inexact(self) -> None:
        """In an article that rounds, a near miss beside another miss is a rival model's value."""
        matcher, traces = self.matcher, self.matcher.traces
        if self._real._cuts_off > _RARELY:
            return
        for group in matcher.groups:
            counted = [one for one in group if not one.is_bound]
            is_off = [
                one not in traces or abs(self._excess(one, traces[one].entry)) > _HALF
                for one in counted
            ]
            for at, number in enumerate(counted):
                if is_off[at] and sum(is_off[max(0, at - 2) : at + 3]) > 1:
                    traces.pop(number, None)

    def meant_by(self, number: Printed) -> int | None:
        """The entry that it misses, if the cues point to just one."""
        around, entries = self.beliefs.around(number), self._values.close_to(number)
        if not (prior := self._prior_for(number, entries)).any():
            return None
        of_a_miss, of_no_tie = self._odds_against(number, around)
        weights = of_a_miss * prior * self._gain(number, around, entries)
        best = int(entries[weights.argmax()])
        total = weights.sum() + of_no_tie * self._background(number, prior.sum(), 0)
        return best if weights[self._values.alike(best, entries)].sum() >= _MEANT * total else None

    def within_bound(self, number: Printed) -> int | None:
        """The value that a cell's row and column point to, if it bears out a bound or a zero."""
        values, around = self._values, self.beliefs.around(number)
        mates, line = (around.neighbours[name] for name in ("group", "line"))
        if not number.column or min(mates.beliefs.sum(), line.beliefs.sum()) < _SURE:
            return None
        tables = np.unique(values.holder("object", line.entries[line.beliefs > _HOPEFUL]))
        entries = np.concatenate([line.entries[:0], *map(values.in_object, tables)])
        entries = entries[values.way.take(entries) == Way.NONE]
        by_kind = values.kind_weights(number, entries, fitted.OWN_POWER)
        if not (weights := by_kind * self._gain(number, around, entries)).any():
            return None
        best = int(entries[weights.argmax()])
        is_sure = weights[values.alike(best, entries)].sum() >= _SURE * weights.sum()
        return best if is_sure and values.are_within(number, np.array(best)) else None

    def believe(self, numbers: Sequence[Printed]) -> None:
        for number, one in [(number, self.weighed(number)) for number in numbers]:
            self.beliefs.of[number], self.beliefs.hopes[number] = one.found, one.hope
        self._take_stock()

    def weighed(self, number: Printed) -> _Weighed:
        values, around, n = self._values, self.beliefs.around(number), n_decoys(number)
        matches, near = self.matcher.matches[number].entries, values.near(number)
        prior = self._prior_for(number, near)
        own = prior[matches - near[0]] * self.fit(number, matches)
        weights = n * own * self._gain(number, around, matches)
        of_a_miss, of_no_tie = self._odds_against(number, around)
        unrelated = of_no_tie * self._background(number, prior.sum(), n * own.sum())
        total, nearby, n_better = weights.sum(), weights.sum() / n, math.inf
        if total > 2 * _HOPEFUL * unrelated:
            near, prior = near[prior > 0], prior[prior > 0]
            every = prior * self._gain(number, around, near)
            steps = np.round(self._excess(number, near))
            of_decoys = np.bincount((steps - steps[0]).astype(np.intp), every * (abs(steps) > 1))
            nearby, n_better = every.sum(), (of_decoys > total / n).sum()
        weights /= total + unrelated + of_a_miss * nearby
        is_kept = weights >= min(_WORTH_KEEPING, weights.max())
        hope = total / (total + self._background(number, prior.sum(), 0) / 2)
        return _Weighed(Found(matches[is_kept], weights[is_kept]), hope, total / nearby, n_better)

    def fit(self, number: Printed, matches: np.ndarray) -> np.ndarray:
        """How likely this article is to print each as it does."""
        excess = self._excess(number, matches)
        cuts_off = self._real._cuts_off
        cases = [excess < -_HALF, excess < -1e-6, excess <= _HALF]
        fit = np.select(cases, [0.1, 1 - cuts_off, 1], cuts_off)
        if number.role is not Role.DF and abs(number.value) / number.unit >= 10:
            fit[self._values.is_round.take(matches)] *= 0.2
        return fit

    def cues_of(
        self, number: Printed, around: Surroundings, entries: np.ndarray
    ) -> Iterator[Iterator[np.ndarray]]:
        """In the order of `fitted.CUES`."""
        origins = self._values.origin.take(entries)
        for name, (_, relations) in fitted.CUES.items():
            if name in around.neighbours:
                yield self.cues.of_neighbours(around.neighbours[name], relations, origins)
            else:
                yield self.cues.of_words(getattr(number, name), relations, origins)

    def uses_of(self, number: Printed, around: Surroundings, entries: np.ndarray) -> np.ndarray:
        """Whether other numbers have each value already, in the order of `fitted.USED`."""
        origins = self._values.origin.take(entries)
        *close, by_own_group = (
            self.cues.taken(around.neighbours[name], origins)
            for name in ("group", "line", "passage", "real group")
        )
        anywhere = self._real._used.take(origins) - by_own_group
        uses = np.array([*close, anywhere, anywhere * (number.is_aside or not number.table)])
        return np.asarray(uses.clip(max=1) * (self._values.way.take(entries) < Way.WALD))

    def _excess(self, number: Printed, entries: np.ndarray | int) -> np.ndarray:
        """How much larger each is, in units of its last digit."""
        return np.asarray((self._values.size.take(entries) - abs(number.value)) / number.unit)

    def _gain(self, number: Printed, around: Surroundings, entries: np.ndarray) -> np.ndarray:
        """One cue of a kind holds, so those add. The kinds overlap, so each has a power below 1."""
        logs = np.log(list(fitted.USED.values())) @ self.uses_of(number, around, entries)
        kinds = zip(fitted.CUES.values(), self.cues_of(number, around, entries), strict=True)
        for (power, relations), cues in kinds:
            shares = (pair[bool(number.table)] for pair in relations.values())
            logs += power * np.log1p(sum(a * b for a, b in zip(shares, cues, strict=True)))
        return np.asarray(np.exp(logs))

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
        return near + of_common * matching + of_any * self.cues.total

    def _odds_against(self, number: Printed, around: Surroundings) -> np.ndarray:
        signs = signs_of(number) | around.signs
        factors = np.array([fitted.AGAINST[name] for name in signs])
        return np.asarray(np.exp(list(signs.values()) @ np.log(factors)))

    def _take_stock(self) -> None:
        """The values that the article has used, and how often it cuts digits off."""
        if self._real is not self:
            return
        matcher, values, beliefs = self.matcher, self._values, self.beliefs
        traced = beliefs.joined((number, 1) for number in matcher.traces)
        self._used = self.cues.taken(traced, np.arange(len(values.table)))
        n_cut = n_raised = 0.0
        for number, found in beliefs.of.items():
            excess = self._excess(number, found.entries)
            hope = 1 if number in matcher.traces else beliefs.hopes[number]
            weights = found.weights * (hope * (not number.is_bound) / found.weights.sum())
            n_cut += weights[excess > _HALF].sum()
            n_raised += weights[excess < -1e-6].sum()
        self._cuts_off = (n_cut + 0.4) / (n_cut + n_raised + 4)

    def _trace(self, number: Printed, weighed: _Weighed) -> bool:
        matcher, found = self.matcher, weighed.found
        entry, probability = int(found.entries[found.weights.argmax()]), found.weights.sum()
        on_it = found.weights[self._values.alike(entry, found.entries)].sum()
        needed = 0.5 if weighed.evidence >= _AMPLE_EVIDENCE else _SURE
        is_sure = probability >= needed and on_it >= _ON_ONE_VALUE * probability
        is_sure &= weighed.n_better <= _BETTER_DECOYS * n_decoys(number)
        if not is_sure or weighed.evidence < _LEAST_EVIDENCE:
            return False
        if number in matcher.places:
            return False
        if _is_short(number) and number.is_whole and not matcher.mates_in(number, "object", entry):
            # Every run is full of small counts.
            return False
        matcher.traces[number] = Trace(entry, weighed.evidence, "context")
        self.beliefs.settle(number, entry)
        return True

    def _withdraw_unsupported(self) -> None:
        """Only now is it known how the rest of each group has fared."""
        matcher, traces = self.matcher, self.matcher.traces
        for number in [one for one, trace in traces.items() if trace.scope == "context"]:
            trace = traces.pop(number)
            others = [n in traces for n in matcher.group_of[number] if not n.is_bound]
            is_alone = len(others) > 2 and 2 * (sum(others) + 1) <= len(others)
            is_alone &= trace.evidence < _AMPLE_EVIDENCE
            if not (is_alone or matcher.is_suspect(number)):
                traces[number] = trace

    def _move_traces(self) -> None:
        """Of several values that print alike, an earlier rule may have taken a less likely one."""
        matcher = self.matcher
        for number, trace in matcher.traces.items():
            if number.is_bound or len(matcher.mates_in(number, "row", trace.entry)) > 1:
                continue
            entries = matcher.matches[number].entries
            if (is_own := self._values.alike(trace.entry, entries)).all():
                continue
            weights = self._prior_for(number, entries) * self.fit(number, entries)
            weights *= self._gain(number, self.beliefs.around(number), entries)
            if weights.max() > _TO_MOVE * weights[is_own].max(initial=0):
                entry = int(entries[weights.argmax()])
                matcher.traces[number] = Trace(entry, trace.evidence, trace.scope)
                self.beliefs.settle(number, entry)


def signs_of(number: Printed) -> dict[str, float]:
    return {
        "always": 1,
        "whole": number.is_whole,
        "in a table": bool(number.table),
        "outside the results": number.is_aside,
        "labelled": bool(number.role),
        "inferential": number.role in INFERENTIAL,
        "percentage": number.is_percent,
        "short": _is_short(number),
    }


def _is_short(number: Printed) -> bool:
    return n_decoys(number) < 8
