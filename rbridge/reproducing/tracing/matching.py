"""Tie each printed number to a computed value, where chance cannot explain the match."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from rbridge.reproducing.tracing.evidence import Found, Standing, Values, evidence, n_decoys
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import Role, stems_of

# The evidence for a match, and for one beside its traced neighbours.
_ENOUGH, _BESIDE_NEIGHBOURS = 50.0, 15.0
# That for a lone number: with a label that agrees, without one, and if it repeats a traced one.
_WITH_LABEL, _WITHOUT_LABEL, _REPEATED = 50.0, 1000.0, 20.0
# What is tried after the row costs some evidence, since it gives decoys another chance.
_WIDER = {"term": 2, "column": 2, "object": 2, "statement": 2, "stretch": 4, "next stretch": 4}
# Numbers that are too short alone may come from one table. Those with few decoys are left out
# there, since some value of a whole table would match them anyway.
_OF_A_PARAGRAPH, _TELLING = {"object": 4}, 15
# A number that joins a match must beat its own decoys there by this much.
_TO_JOIN_A_ROW, _TO_JOIN_MORE = 1.0, 5.0
# The most that whole degrees of freedom count for, and the gain where each label agrees.
_MOST_FROM_DEGREES, _FOR_ALL_ROLES = 10.0, 2.5
_OF_ONE_TERM = {Role.ESTIMATE, Role.ERROR, Role.LIMIT, Role.STATISTIC, Role.P}
_MOST_TOGETHER, _HOLDERS_TRIED = 24, 3


@dataclass(frozen=True)
class Trace:
    """`scope` is the way in which its match lies together, and is empty for a lone number."""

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
        for number in self._open(self.numbers):
            self._match_alone(number, None)
        for group in self.groups:
            self._join_rows(group)
        for alike in self._alike_in_paragraphs():
            self._match_together(alike, _OF_A_PARAGRAPH)

    def _alike_in_paragraphs(self) -> Iterable[list[Printed]]:
        """Those of one role, such as the p-values, that are left."""
        found = defaultdict[tuple[int, Role], list[Printed]](list)
        for one in self._open(self.numbers):
            if one.role and not (one.table or one.is_whole) and n_decoys(one) >= _TELLING:
                found[one.passage, one.role].append(one)
        return found.values()

    def match_beside(self, real: "Matcher") -> None:
        """Tries the rest where the real article's numbers around them were traced."""
        values, near = self.values, defaultdict[object, list[tuple[int, int]]](list)
        for number, trace in real.traces.items():
            for key in neighbourhoods(number):
                near[key].append((number.group, trace.entry))
        # The same value may stand in several tables.
        computed = values.table["value"].to_numpy()
        traced = computed[values.origin[[trace.entry for trace in real.traces.values()]]]
        is_traced = np.isin(computed, traced[(traced % 1 != 0) | (traced > 100)])[values.origin]
        for group in (group for group in self.groups if self._open(group)):
            keys = {key for number in group for key in neighbourhoods(number)}
            entries = [entry for key in keys for n, entry in near[key] if n != group[0].group]
            own = [self.traces[number].entry for number in group if number in self.traces]
            favour = _Favour(values, np.array(entries + own, np.intp), is_traced)
            self._match_together(group, {"row": 1, "object": 2}, favour)
            for number in self._open(group):
                self._match_alone(number, favour)
            self._join_rows(group)

    def is_in_stray_column(self, number: Printed) -> bool:
        """Whether the rest of its column is not borne out, as if by hand or from another model."""
        column = self.columns.get(number.column, ())
        others = [one in self.traces for one in column if one is not number and not one.is_bound]
        return len(others) > 1 and sum(others) < 0.6 * len(others)

    def _join_rows(self, group: list[Printed]) -> None:
        """A number may lie in the row to which the one beside it was traced in another way."""
        values = self.values
        for pair in (*pairwise(group), *pairwise(group[::-1])):
            if (trace := self.traces.get(pair[0])) is None or not self._open(pair[1:]):
                continue
            row, number = int(values.holder("row", trace.entry)), pair[1]
            taken = {self.traces[one].entry for one in group if one in self.traces}
            entry = self._assigned([number], "row", row).get(number)
            if entry is not None and entry not in taken:
                ratio = self._ratio(number, "row", row, None)
                if ratio >= (_ENOUGH if self.is_suspect(number) else _TO_JOIN_A_ROW):
                    self.traces[number] = Trace(entry, trace.evidence, "row")

    def _open(self, numbers: Iterable[Printed]) -> list[Printed]:
        return [one for one in numbers if one not in self.traces and self._has_match(one)]

    def _has_match(self, number: Printed) -> bool:
        return number in self.matches and bool(len(self.matches[number].entries))

    def _weighed(self, number: Printed, favour: "_Favour | None") -> tuple[Found, Found]:
        if number not in self._decoys:
            if len(self._decoys) > 2 * _MOST_TOGETHER:
                self._decoys.clear()
            self._decoys[number] = self.values.decoys(number)
        found, decoys = self.matches[number], self._decoys[number]
        return (favour.applied(found), favour.applied(decoys)) if favour else (found, decoys)

    def _ratio(self, number: Printed, scope: str, holder: int, favour: "_Favour | None") -> float:
        """Its evidence in one holder. Most matches fail here, before the whole run is weighed."""
        found, decoys = self.matches[number], self.values.decoys(number, (scope, holder))
        is_there = self.values.holder(scope, found.entries) == holder
        found = Found(found.entries[is_there], found.weights[is_there])
        if favour:
            found, decoys = favour.applied(found), favour.applied(decoys)
        return float(found.weights.sum() / max(decoys.weights.sum(), 1e-300))

    def _match_alone(self, number: Printed, favour: "_Favour | None") -> None:
        if n_decoys(number) < _REPEATED or is_shared(number):
            return
        found = favour.applied(self.matches[number]) if favour else self.matches[number]
        entry = self._best(found.entries, found.weights)
        is_labelled = self.values.has_label_of(number, entry) or (
            number.role not in (Role.UNKNOWN, Role.ESTIMATE)
            and number.role == self.values.role[entry]
        )
        needed = _WITH_LABEL if is_labelled else _WITHOUT_LABEL
        if favour and favour.is_near(entry):
            needed = _WITH_LABEL / (2 if is_labelled else 1)
        if favour and is_labelled and favour.is_traced[entry]:
            needed = _REPEATED
        if (
            self._ratio(number, "object", int(self.values.holder("object", entry)), favour)
            < needed / 2
        ):
            return
        strength = evidence([self.values.standing("object", *self._weighed(number, favour))])
        if strength >= needed * (10 if self.is_suspect(number) else 1) and self._fits_group(
            number, entry
        ):
            self.traces[number] = Trace(entry, strength, "")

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

    def _best(self, entries: np.ndarray, weights: np.ndarray) -> int:
        """Of equals, the one that the run computed first."""
        best = entries[weights >= weights.max() * 0.999]
        return int(best[np.argmin(self.values.origin[best])])

    def _match_together(
        self, bundle: Sequence[Printed], scopes: dict[str, int], favour: "_Favour | None" = None
    ) -> None:
        listed = [number for number in bundle if not number.is_bound]
        n_parts = -(-len(listed) // _MOST_TOGETHER)
        for k in range(n_parts):
            part = listed[k * len(listed) // n_parts : (k + 1) * len(listed) // n_parts]
            for scope, cost in scopes.items():
                while self._open(part) and self._match_in(part, scope, cost, favour):
                    pass

    def _match_in(
        self, bundle: list[Printed], scope: str, cost: int, favour: "_Favour | None"
    ) -> bool:
        """Traces the numbers that lie together in the best holder. Others may help them there."""
        members = [one for one in bundle if self._has_match(one)]
        members = self._open(members) if scope == "row" else members

        @cache
        def standing(number: Printed) -> Standing:
            return self.values.standing(scope, *self._weighed(number, favour))

        is_short_row = scope == "row" and len(bundle) < 7
        best: tuple[float, dict[Printed, int]] = (0.0, {})
        for holder in self._likeliest(members, scope, favour):
            chosen = self._assigned(members, scope, holder)
            chosen = {one: at for one, at in chosen.items() if self._fits_group(one, at)}
            if len(chosen) < 2 or chosen.keys() <= self.traces.keys():
                continue
            ratios = {one: self._ratio(one, scope, holder, favour) for one in chosen}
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
            needed = _BESIDE_NEIGHBOURS if favour and favour.are_near(chosen.values()) else _ENOUGH
            if factor * math.prod(ratios[one] for one in telling) >= needed:
                # Where the row has a value near a number that misses, its rivals need one too.
                missed = (standing(one) for one in bundle if is_short_row and one not in chosen)
                near = [one.weights for one in missed if one.weights[holder] > 0]
                strength = factor * evidence(list(map(standing, telling)), near[:1])
                if strength >= max(needed, best[0] * (1 + 1e-9)):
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

    def _likeliest(self, members: list[Printed], scope: str, favour: "_Favour | None") -> list[int]:
        """The holders in which several match, with one among them that is not yet traced."""
        if len(members) < 2:
            return []
        scores, counts, has_open = np.zeros((3, self.values.sizes[scope]))
        for number in members:
            found = favour.applied(self.matches[number]) if favour else self.matches[number]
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


class _Favour:
    """Values weigh more where their neighbours in print were traced, and once they are traced."""

    def __init__(self, values: Values, entries: np.ndarray, is_traced: np.ndarray) -> None:
        self._values, self.is_traced = values, is_traced
        self._of_object = np.ones(values.sizes["object"])
        for scope, factor in (("object", 8), ("stretch", 3), ("next stretch", 3)):
            is_marked = np.zeros(values.sizes[scope], bool)
            is_marked[values.holder(scope, entries)] = True
            self._of_object[is_marked[values.scopes[scope][values.first_of_object]]] *= factor

    def applied(self, found: Found) -> Found:
        weights = found.weights * self._of_object.take(self._values.holder("object", found.entries))
        weights[self.is_traced.take(found.entries)] *= 4
        return Found(found.entries, weights)

    def are_near(self, entries: Collection[int]) -> bool:
        return all(map(self.is_near, entries)) or bool(self.is_traced[list(entries)].all())

    def is_near(self, entry: int) -> bool:
        return bool(self._of_object[self._values.holder("object", entry)] > 1)


def is_shared(number: Printed) -> bool:
    """Many of a paper's tests have the same degrees of freedom, so those alone identify none."""
    return number.role is Role.DF and number.is_whole


def neighbourhoods(number: Printed) -> list[object]:
    """Its column of a table, and its paragraph or row with those on each side."""
    return [*[("column", number.column)] * bool(number.column), number.passage, number.passage + 1]


def _cost_of_choice(places: list[int], n_numbers: int) -> int:
    """Decoys have more chances where only some of a bundle's numbers need match."""
    span = max(places) - min(places) + 1
    n_inner, n_outer = span - len(places), n_numbers - span
    return max(math.comb(span - 2, n_inner), 2**n_inner) * (1 + min(n_outer, 2 * len(places)))
