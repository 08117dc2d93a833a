"""Tie each printed number to a computed value, where chance cannot explain the match."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from rbridge.reproducing.tracing.evidence import Found, Standing, Values, evidence, n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import Role, stems_of

_ENOUGH = 50.0
# What is tried after the row costs some evidence, since it gives decoys another chance.
_WIDER = {"term": 2, "column": 2, "object": 2, "statement": 2, "stretch": 4, "next stretch": 4}
# A number that joins a match must beat its own decoys there by this much.
_TO_JOIN_A_ROW, _TO_JOIN_MORE = 1.0, 5.0
# The most that whole degrees of freedom count for, and the gain where each label agrees.
_MOST_FROM_DEGREES, _FOR_ALL_ROLES = 10.0, 2.5
_OF_ONE_TERM = {Role.ESTIMATE, Role.ERROR, Role.LIMIT, Role.STATISTIC, Role.P}
_MOST_TOGETHER, _HOLDERS_TRIED = 24, 3


@dataclass(frozen=True)
class Trace:
    """`scope` is the way in which its match lies together, or the rule that made it."""

    entry: int
    evidence: float
    scope: str


class Matcher:
    """`traces` has those that are settled. `is_suspect` says which have a likelier counterpart."""

    def __init__(self, values: Values, numbers: Sequence[Printed]) -> None:
        self.values, self.numbers = values, numbers
        self.traces: dict[Printed, Trace] = {}
        # The entry that a table's layout gives a number which does not match it, and if surely so.
        self.places: dict[Printed, tuple[int, bool]] = {}
        # The entry that a number stands for and does not match, as the review finds.
        self.missed: dict[Printed, int] = {}
        self.matches = {one: values.matches(one) for one in numbers if not one.is_bound}
        self.groups = [list(part) for _, part in groupby(numbers, lambda one: one.group)]
        self.group_of = {number: group for group in self.groups for number in group}
        self.columns = defaultdict[int, list[Printed]](list)
        for number in (one for one in numbers if one.column):
            self.columns[number.column].append(number)
        self.is_suspect: Callable[[Printed], bool] = lambda number: False
        self._decoys: dict[Printed, Found] = {}

    def match(self, advance: Callable[[], object] = lambda: None) -> None:
        """Rows come first, since they give the surest matches."""
        for group in self.groups:
            self._match_together(group, {"row": 1})
            advance()
        for bundle in (*self.groups, *self.columns.values()):
            self._match_together(bundle, _WIDER)
        for group in self.groups:
            self._join_rows(group)

    def mates_in(self, number: Printed, scope: str, entry: int) -> list[Printed]:
        """The others of its group that are traced to the holder of this entry."""
        holder, traces = self.values.holder(scope, entry), self.traces
        traced = (one for one in self.group_of[number] if one in traces and one is not number)
        return [one for one in traced if self.values.holder(scope, traces[one].entry) == holder]

    def is_in_stray_column(self, number: Printed, in_traced_rows: bool = False) -> bool:
        """Whether the rest of its column is not borne out, as if by hand or from another model."""
        column = self.columns.get(number.column, ())
        others = [one for one in column if one is not number and not one.is_bound]
        if in_traced_rows:
            # Rows that the run lacks altogether say nothing of a column.
            beside = [one for one in others if self.is_borne_out(one)]
            others = beside if beside and self.is_borne_out(number) else others
        return len(others) > 1 and sum(map(self.traces.__contains__, others)) < 0.6 * len(others)

    def is_borne_out(self, number: Printed) -> bool:
        """Whether most of the rest of its group is traced."""
        others = [one in self.traces for one in self.group_of[number] if one is not number]
        return sum(others) >= max(2, 0.6 * len(others))

    def withdraw_bare_degrees(self) -> None:
        """Where nothing else of a test is found, its degrees of freedom may be another test's."""
        for group in self.groups:
            traced = [one for one in group if one in self.traces]
            is_placed = any(one in self.places or one in self.missed for one in group)
            if len(traced) < len(group) and all(map(is_shared, traced)) and not is_placed:
                for number in traced:
                    del self.traces[number]

    def prefer_own_limits(self) -> None:
        """A limit that rbridge worked out gives way to one that the code has for the same term."""
        values = self.values
        for number, trace in self.traces.items():
            if number in self.matches and values.role[entry := trace.entry] == Role.LIMIT:
                own = self.matches[number].entries
                own = own[values.holder("term", own) == values.holder("term", entry)]
                own = own[
                    (values.role[own] == Role.LIMIT) & (values.value[own] * values.value[entry] > 0)
                ]
                later = values.holder("statement", own) - values.holder("statement", entry)
                ranks = np.array([_rank_of_limit(values, one) for one in own])
                is_better = (ranks < _rank_of_limit(values, entry)) & (later >= 0)
                is_better &= (ranks == 0) | (
                    values.holder("row", own) == values.holder("row", entry)
                )
                if is_better.any():
                    best = np.lexsort((later[is_better], ranks[is_better]))[0]
                    self.traces[number] = replace(trace, entry=int(own[is_better][best]))

    def _join_rows(self, group: list[Printed]) -> None:
        """A number may lie in the row to which the one beside it was traced in another way."""
        values = self.values
        for pair in (*pairwise(group), *pairwise(group[::-1])):
            if (trace := self.traces.get(pair[0])) is None or not self.open_among(pair[1:]):
                continue
            row, number = int(values.holder("row", trace.entry)), pair[1]
            taken = {self.traces[one].entry for one in group if one in self.traces}
            entry = self._assigned([number], "row", row).get(number)
            if entry is not None and entry not in taken:
                ratio = self._ratio(number, "row", row)
                if ratio >= (_ENOUGH if self.is_suspect(number) else _TO_JOIN_A_ROW):
                    self.traces[number] = Trace(entry, trace.evidence, "row")

    def open_among(self, numbers: Iterable[Printed]) -> list[Printed]:
        return [one for one in numbers if one not in self.traces and self.has_match(one)]

    def has_match(self, number: Printed) -> bool:
        return number in self.matches and bool(len(self.matches[number].entries))

    def _weighed(self, number: Printed) -> tuple[Found, Found]:
        if number not in self._decoys:
            if len(self._decoys) > 2 * _MOST_TOGETHER:
                self._decoys.clear()
            self._decoys[number] = self.values.decoys(number)
        return self.matches[number], self._decoys[number]

    def _ratio(self, number: Printed, scope: str, holder: int) -> float:
        """Its evidence in one holder. Most matches fail here, before the whole run is weighed."""
        found, decoys = self.matches[number], self.values.decoys(number, (scope, holder))
        is_there = self.values.holder(scope, found.entries) == holder
        return float(found.weights[is_there].sum() / max(decoys.weights.sum(), 1e-300))

    def _fits_group(self, number: Printed, entry: int) -> bool:
        """The parts of one result may come from several tables, but not from another term's row."""
        values = self.values
        if number in self.traces or number.role not in _OF_ONE_TERM or number.column:
            return True
        others = (one for one in self.group_of[number] if one.role in _OF_ONE_TERM)
        anchors = [self.traces[one].entry for one in others if one in self.traces]
        rows = [int(values.holder("row", one)) for one in anchors]
        if len(anchors) < 2 or len(set(rows)) > 1 or values.holder("row", entry) in rows:
            return True
        if number.role is Role.ESTIMATE and Role.ERROR in values.role[anchors]:
            return not self.is_suspect(number)
        if values.holder("column", entry) in values.holder("column", values.in_row(rows[0])):
            return False
        labels = (values.table["row"].iat[values.origin[at]] for at in (entry, anchors[0]))
        # A name such as "wt" is too short to have a stem.
        own, theirs = (stems_of(one) or set(filter(str.isalpha, [one.lower()])) for one in labels)
        return not (own and theirs and own.isdisjoint(theirs))

    def _match_together(self, bundle: Sequence[Printed], scopes: dict[str, int]) -> None:
        listed = [number for number in bundle if not number.is_bound]
        n_parts = -(-len(listed) // _MOST_TOGETHER)
        for k in range(n_parts):
            part = listed[k * len(listed) // n_parts : (k + 1) * len(listed) // n_parts]
            for scope, cost in scopes.items():
                while self.open_among(part) and self._match_in(part, scope, cost):
                    pass

    def _match_in(self, bundle: list[Printed], scope: str, cost: int) -> bool:
        """Traces the numbers that lie together in the best holder. Others may help them there."""
        members = [one for one in bundle if self.has_match(one)]
        members = self.open_among(members) if scope == "row" else members

        @cache
        def standing(number: Printed) -> Standing:
            return self.values.standing(scope, *self._weighed(number))

        is_short_row = scope == "row" and len(bundle) < 7
        best: tuple[float, dict[Printed, int]] = (0.0, {})
        for holder in self._likeliest(members, scope):
            chosen = self._assigned(members, scope, holder)
            chosen = {one: at for one, at in chosen.items() if self._fits_group(one, at)}
            if len(chosen) < 2 or chosen.keys() <= self.traces.keys():
                continue
            ratios = {one: self._ratio(one, scope, holder) for one in chosen}
            chosen = {one: at for one, at in chosen.items() if self._joins(one, scope, ratios[one])}
            # A number that is printed twice is evidence once.
            telling = list({abs(number.value): number for number in chosen}.values())
            is_identified = not all(map(is_shared, chosen))
            if len(telling) < 2 or not is_identified or chosen.keys() <= self.traces.keys():
                continue
            has_roles = all(
                one.role and one.role == self.values.role[at] for one, at in chosen.items()
            )
            factor = (_FOR_ALL_ROLES if has_roles else 1) / cost
            factor /= _cost_of_choice([bundle.index(one) for one in chosen], len(bundle))
            degrees = math.prod(ratios[one] for one in telling if is_shared(one))
            factor /= max(1, degrees / _MOST_FROM_DEGREES)
            if factor * math.prod(ratios[one] for one in telling) >= _ENOUGH:
                # Where the row has a value near a number that misses, its rivals need one too.
                missed = (standing(one) for one in bundle if is_short_row and one not in chosen)
                near = [one.weights for one in missed if one.weights[holder] > 0]
                strength = factor * evidence(list(map(standing, telling)), near[:1])
                if strength >= max(_ENOUGH, best[0] * (1 + 1e-9)):
                    best = strength, chosen
        strength, chosen = best
        for number, entry in chosen.items():
            self.traces.setdefault(number, Trace(entry, strength, scope))
        return bool(chosen)

    def _joins(self, number: Printed, scope: str, ratio: float) -> bool:
        if scope == "row":
            return ratio >= _TO_JOIN_A_ROW
        least = min(_TO_JOIN_MORE, n_decoys(number) / 5)
        return ratio >= 6 * least or (ratio >= least and not self.is_suspect(number))

    def _likeliest(self, members: list[Printed], scope: str) -> list[int]:
        """The holders in which several match, with one among them that is not yet traced."""
        if len(members) < 2:
            return []
        scores, counts, has_open = np.zeros((3, self.values.sizes[scope]))
        for number in members:
            found = self.matches[number]
            holders, weights = self.values.holder(scope, found.entries), np.zeros(len(scores))
            np.maximum.at(weights, holders, found.weights)
            # A holder that is listed twice is added to once.
            scores[holders] += np.log(
                1.5 + weights[holders] * (n_decoys(number) / found.weights.max())
            )
            counts[holders] += 1
            has_open[holders] += number not in self.traces
        tried = np.flatnonzero((counts > 1) & (has_open > 0))
        return list(
            map(int, tried[np.argsort(-scores[tried].round(6), kind="stable")[:_HOLDERS_TRIED]])
        )

    def _assigned(self, members: list[Printed], scope: str, holder: int) -> dict[Printed, int]:
        """The best entry of each in this holder. No two get the same."""
        offers = []
        for n, number in enumerate(members):
            found = self.matches[number]
            is_there = self.values.holder(scope, found.entries) == holder
            entries, costs = found.entries[is_there], found.weights[is_there] * -n_decoys(number)
            listed = zip(
                costs.tolist(), self.values.origin[entries].tolist(), entries.tolist(), strict=True
            )
            offers += [(cost, n, origin, entry) for cost, origin, entry in listed]
        chosen: dict[Printed, int] = {}
        for _, n, _, entry in sorted(offers):
            if members[n] not in chosen and entry not in chosen.values():
                chosen[members[n]] = int(entry)
        return chosen


def _rank_of_limit(values: Values, entry: int) -> int:
    """The code's own come first, then those of rbridge's table of a model, and then Wald's."""
    if values.way[entry] >= Way.WALD:
        return 2
    return int(values.columns["column"][values.origin[entry]] in ("conf_low", "conf_high"))


def is_shared(number: Printed) -> bool:
    """Many of a paper's tests have the same degrees of freedom, so those alone identify none."""
    return number.role is Role.DF and number.is_whole


def _cost_of_choice(places: list[int], n_numbers: int) -> int:
    """Decoys have more chances where only some of a bundle's numbers need match."""
    span = max(places) - min(places) + 1
    n_inner, n_outer = span - len(places), n_numbers - span
    return max(math.comb(span - 2, n_inner), 2**n_inner) * (1 + min(n_outer, 2 * len(places)))
