"""The value that a number stands for, where the rest of its group is traced and it is not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from rbridge.reproducing.tracing.evidence import n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.matching import Matcher
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import INFERENTIAL, Role, stems_of

_MOST_TWINS = 8
_SPREADS = (Role.ERROR, Role.LIMIT)
_WITH_WALD = {Way.NONE: Way.WALD, Way.EXP: Way.WALD_EXP, Way.PERCENT: Way.WALD_PERCENT}
_WITHOUT_WALD = {wald: way for way, wald in _WITH_WALD.items()}


def has_symbol(number: Printed) -> bool:
    """Such as BF or W, and not just a word before it."""
    last = number.symbol.rpartition(" ")[2]
    return bool(last and not number.column and (len(last) < 4 or last.isupper()))


class Counterparts:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._values, self._traces = matcher, matcher.values, matcher.traces
        self._groups = matcher.group_of

    def of(self, number: Printed) -> int | None:
        """The entry that it would be, if it were right."""
        if self.is_beyond_the_run(number):
            return None
        place, is_sure = self._place_of(number)
        if not is_sure and number.is_whole and abs(number.value) < 10 and not number.role:
            # Every row has some value that is close to it.
            return None
        entry = self._nearest(number, place, False) if is_sure else None
        entry = self._by_its_group(number) if entry is None else entry
        # A value that is far from the printed one needs others of its own row too.
        is_sure = is_sure and bool(
            self._in_row_of(number, int(self._values.holder("row", place[0])))
        )
        return self._nearest(number, place, is_sure) if entry is None else entry

    def is_beyond_the_run(self, number: Printed) -> bool:
        return self._matcher.is_in_stray_column(number, True) or self._is_left_out(number)

    def _is_left_out(self, number: Printed) -> bool:
        """Whether its row has a gap there. A value is left out if the code also types it in."""
        for row, anchors in islice(self._rows_beside(number), 1):
            column = self._column_by_order(number, anchors)
            held = self._values.holder("column number", self._values.in_row(row))
            return column is not None and held.min() < column < held.max() and column not in held
        return False

    def _place_of(self, number: Printed) -> tuple[np.ndarray, bool]:
        """The entry that its table gives it, unless that is another number's, and if surely so."""
        if number in self._matcher.places:
            entry, is_sure = self._matcher.places[number]
            taken = [self._traces[one].entry for one in self._groups[number] if one in self._traces]
            if not len(self._values.copies(entry, np.array(taken, np.intp))):
                return np.array([entry]), is_sure
        return np.array([], np.intp), False

    def _by_its_group(self, number: Printed) -> int | None:
        if not (rows := list(self._rows_beside(number))):
            return None
        row, anchors = rows[0]
        column = self._column_by_order(number, anchors)
        for own_row, own_anchors in rows:
            if (entry := self._in_row(number, own_row, own_anchors)) is not None:
                return entry
        for twin in self._twins(anchors) if number.role not in (Role.UNKNOWN, Role.LIMIT) else ():
            entry = self._in_row(number, twin, anchors)
            if entry is not None and self._values.role[entry] == number.role:
                return entry
        entry = None if column is None else self._in_column(number, row, anchors, column)
        return self._close_by(number, anchors) if entry is None else entry

    def is_another(self, number: Printed) -> bool:
        """Whether it stands for a value that it does not match."""
        entry = None if number in self._traces else self.of(number)
        return entry is not None and entry not in self._matcher.matches[number].entries

    def within_bound(self, number: Printed) -> int | None:
        """The value beside its group that bears out a bound such as "p < 0.001"."""
        values, place = self._values, self._matcher.places.get(number)
        if place and values.are_within(number, np.array(place[0])):
            return place[0]
        rows = list(self._rows_beside(number))
        rows += [(twin, anchors) for _, anchors in rows[:1] for twin in self._twins(anchors)]
        found = []
        for row, anchors in rows:
            entries = self._free_in(row, anchors)
            entries = entries[values.way[entries] == Way.NONE]
            roles = [number.role] if number.role else [Role.UNKNOWN, Role.P, Role.ESTIMATE]
            roles += [Role.UNKNOWN] * (not number.relation)
            entries = entries[np.isin(values.role[entries], roles)]
            if (are_within := values.are_within(number, entries)).any():
                last = max(values.origin[self._traces[one].entry] for one in anchors)
                entries = entries[are_within]
                found.append(int(entries[np.abs(values.origin[entries] - last).argmin()]))
        if found:
            # The value itself says more than a bound that R printed for it.
            return min(found, key=lambda one: values.are_bounds[values.origin[one]])
        entry = self.of(number) if number.relation == "<" else None
        holds = entry is not None and 0 <= values.value[entry] <= number.value
        return entry if holds else None

    def _in_row_of(self, number: Printed, row: int) -> list[Printed]:
        traced = (one for one in self._groups[number] if one in self._traces)
        return [one for one in traced if self._values.holder("row", self._traces[one].entry) == row]

    def _rows_beside(self, number: Printed) -> Iterator[tuple[int, list[Printed]]]:
        """The rows to which the numbers around it are traced, each with those numbers."""
        group = self._groups[number]
        # A table may set several models side by side, but a p-value's bound has no other clue.
        is_bounded_p = number.is_bound and number.role is Role.P
        at, reach = group.index(number), 1 if number.column and not is_bounded_p else 3
        # An estimate opens its part of a group, and anything else follows it.
        side = 1 if number.role in (Role.ESTIMATE, Role.DF) else -1
        places = [at + sign * k for k in range(1, reach + 1) for sign in (side, -side)]
        near = (group[k] for k in places if 0 <= k < len(group) and group[k] in self._traces)
        rows = dict.fromkeys(int(self._values.holder("row", self._traces[n].entry)) for n in near)
        for row in rows:
            anchors = [one for one in self._in_row_of(number, row) if one is not number]
            if any(self._shows_row(one, row) for one in anchors):
                yield row, anchors

    def _shows_row(self, anchor: Printed, row: int) -> bool:
        """A p-value that matches some other column, beside the row's own, does so by chance."""
        role, roles = self._values.role[self._traces[anchor].entry], self._values.role
        is_astray = anchor.role is Role.P and not role and Role.P in roles[self._values.in_row(row)]
        return bool(role != Role.DF and not is_astray)

    def _free_in(self, row: int, anchors: Sequence[Printed]) -> np.ndarray:
        entries, values = self._values.in_row(row), self._values
        taken = [self._traces[one].entry for one in anchors]
        is_wald = values.way[entries] >= Way.WALD
        origins = [values.origin[one] for one in taken if values.way[one] < Way.WALD]
        is_free = ~np.isin(entries, taken) & (is_wald | ~np.isin(values.origin[entries], origins))
        is_free &= ~np.isclose(values.value[entries, None], values.value[taken], 5e-4, 0).any(
            axis=1
        )
        for limit in (one for one in taken if values.role[one] == Role.LIMIT):
            # The same limit may be there both as the code gave it and as a Wald limit.
            is_free &= ~np.isclose(values.value[entries], values.value[limit], rtol=0.01)
        return np.asarray(entries[is_free])

    def _in_row(
        self, number: Printed, row: int, anchors: list[Printed], is_sure: bool = False
    ) -> int | None:
        values, entries = self._values, self._free_in(row, anchors)
        taken = np.array([self._traces[one].entry for one in anchors], np.intp)
        entries = entries[np.isin(values.way[entries], self._ways(number, taken))]
        alike = entries[values.role[entries] == number.role] if number.role else entries[:0]
        if number.role is Role.LIMIT and (values.way[alike] < Way.WALD).any():
            is_wald = (values.way[taken] >= Way.WALD).any()
            alike = alike[(values.way[alike] >= Way.WALD) == is_wald]
        if len(alike):
            # Only its error or its limits show that a row holds this very estimate.
            is_sure = is_sure or bool(
                len(anchors) > 1
                and (number.role in INFERENTIAL or np.isin(values.role[taken], _SPREADS).any())
                and number.role not in (Role.EFFECT_SIZE, Role.COUNT, Role.DF)
            )
            if number.role is Role.LIMIT and len(alike) == 2:
                group = self._groups[number]
                is_lower = (
                    sum(one.role is Role.LIMIT for one in group[: group.index(number)]) % 2 == 0
                )
                alike = alike[
                    [values.value[alike].argmin() if is_lower else values.value[alike].argmax()]
                ]
            entry = self._nearest(number, alike, is_sure)
            return None if self._may_be_by_other_method(number, entry, anchors) else entry
        limits = values.value[taken[values.role[taken] == Role.LIMIT]]
        if number.role is Role.ESTIMATE and len(limits) == 2:
            own = values.value[entries]
            is_inside = (limits.min() < own) & (own < limits.max())
            is_inside &= (values.role[entries] == Role.UNKNOWN) & (own % 1 != 0)
            return self._nearest(number, entries[is_inside], False)
        if len(anchors) < 2 and (number.column or not number.symbol) and len(entries) > 3:
            return None
        if number.role:
            entries = entries[values.role[entries] == Role.UNKNOWN]
        elif not number.is_whole:
            entries = entries[values.value[entries] % 1 != 0]
        if number.role or has_symbol(number) or len(entries) > 12:
            stems = stems_of(number.symbol)
            entries = entries[
                [values.has_label_of(stems, e) or self._is_unnamed(e) for e in entries]
            ]
        return self._nearest(number, entries[values.way[entries] < Way.WALD], False)

    def _may_be_by_other_method(
        self, number: Printed, entry: int | None, anchors: list[Printed]
    ) -> bool:
        """Profile limits lie close to Wald's. Only a precise other limit shows which were meant."""
        if entry is None or number.role is not Role.LIMIT:
            return False
        is_shown = any(one.role is Role.LIMIT and n_decoys(one) > 50 for one in anchors)
        return not is_shown and abs(self._values.size[entry] - abs(number.value)) < 0.025 * abs(
            number.value
        )

    def _is_unnamed(self, entry: int) -> bool:
        return not self._values.table["column"].iat[self._values.origin[entry]]

    def _ways(self, number: Printed, taken: np.ndarray) -> list[Way]:
        """An estimate and its limits have taken the same step."""
        if number.role not in (Role.UNKNOWN, Role.ESTIMATE, Role.LIMIT):
            return [Way.NONE, *[Way.PERCENT] * number.is_percent]
        values = self._values
        is_alike = np.isin(values.role[taken], [Role.UNKNOWN, Role.ESTIMATE, Role.LIMIT])
        ways = {_WITHOUT_WALD.get(Way(way), Way(way)) for way in values.way[taken[is_alike]]}
        ways = ways or {Way.NONE, *[Way.EXP] * number.is_ratio}
        ways = {Way.NONE, Way.PERCENT} if number.is_percent else ways - {Way.PERCENT} or ways
        return [*ways, *(_WITH_WALD[way] for way in ways if number.role is Role.LIMIT)]

    def _column_by_order(self, number: Printed, anchors: list[Printed]) -> int | None:
        """The one that falls to it, where the numbers around it follow their row's own order."""
        group = self._groups[number]
        at = group.index(number)
        columns = Counter(
            int(self._values.holder("column number", self._traces[one].entry)) + distance
            for one in anchors
            if abs(distance := at - group.index(one)) < 3
        )
        return next((column for column, n in columns.most_common(1) if n > 1), None)

    def _in_column(
        self, number: Printed, row: int, anchors: list[Printed], column: int
    ) -> int | None:
        values, entries = self._values, self._free_in(row, anchors)
        entries = entries[values.holder("column number", entries) == column]
        taken = np.array([self._traces[one].entry for one in anchors], np.intp)
        entries = entries[np.isin(values.way[entries], [Way.NONE, *values.way[taken]])]
        if number.role and not number.column:
            entries = entries[np.isin(values.role[entries], [number.role, Role.UNKNOWN])]
        return self._nearest(number, entries[values.way[entries] < Way.WALD], False)

    def _twins(self, anchors: list[Printed]) -> list[int]:
        """Other rows that hold the same value as these, as a model's several tables do."""
        values, matches = self._values, self._matcher.matches
        telling = (one for one in anchors if one in matches and one.role is not Role.DF)
        rows: dict[int, None] = {}
        for anchor in sorted(telling, key=n_decoys)[-2:]:
            copies, own = matches[anchor].entries, self._traces[anchor].entry
            is_copy = np.isclose(values.value[copies], values.value[own], rtol=2e-4, atol=0)
            is_alike = values.holder("term", copies) == values.holder("term", own)
            is_alike |= (values.role[copies] == anchor.role) & bool(anchor.role)
            rows |= dict.fromkeys(map(int, values.holder("row", copies[is_copy & is_alike])))
        return list(rows)[:_MOST_TWINS]

    def _close_by(self, number: Printed, anchors: list[Printed]) -> int | None:
        """One value of about its size, from a statement beside that of its group."""
        values = self._values
        if not number.role or number.is_bound or number.is_whole:
            return None
        entries, entry = values.decoys(number).entries, self._traces[anchors[0]].entry

        def shares(scope: str) -> np.ndarray:
            return np.asarray(values.holder(scope, entries) == values.holder(scope, entry))

        def has_its(label: str) -> np.ndarray:
            codes = values.table[label].cat.codes.to_numpy()
            return np.asarray(codes[values.origin[entries]] == codes[values.origin[entry]])

        is_near = (shares("stretch") | shares("next stretch")) & ~shares("object") & has_its("row")
        # Means and deviations may lie in two tables whose headings are the same.
        is_twin = (values.role[entries] == Role.UNKNOWN) & has_its("column")
        is_twin &= not self._is_unnamed(entry)
        is_alike = (values.role[entries] == number.role) | is_twin
        entries = entries[is_near & is_alike & (values.way[entries] == Way.NONE)]
        taken = [self._traces[one].entry for one in self._groups[number] if one in self._traces]
        is_taken = np.isclose(values.value[entries, None], values.value[taken], 5e-4, 0)
        entries = entries[~is_taken.any(axis=1)]
        if len(np.unique(np.round(values.size[entries] / number.unit))) > 2:
            return None
        return self._nearest(number, entries, False)

    def _nearest(self, number: Printed, entries: np.ndarray, is_sure: bool) -> int | None:
        if not len(entries):
            return None
        best = int(entries[np.argmin(np.abs(self._values.size[entries] - abs(number.value)))])
        close = self._values.close_to(number)
        return best if is_sure or (len(close) and close[0] <= best <= close[-1]) else None
