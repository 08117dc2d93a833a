"""Whether a number is a slip for the value that it stands for."""

from collections.abc import Iterator, Sequence

import numpy as np

from rbridge.reproducing.tracing.counterparts import Counterparts, has_symbol
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import INFERENTIAL, Role, stems_of

_SIGNED = (Role.ESTIMATE, Role.LIMIT, Role.STATISTIC)
_SAYS_LESS = stems_of("lower less fewer decrease reduced reduction fell smaller shorter drop loss")
_SAYS_SHARE = stems_of("percent rate")


def _lies_between(value: float, low: Printed, high: Printed) -> bool:
    """With either sign."""
    least, most = sorted([low.value, high.value])
    return any(least - low.unit <= one <= most + low.unit for one in (value, -value))


class Slips(Counterparts):
    def missed_by(self, number: Printed) -> int | None:
        """The review's choice comes first, unless its place or its label speaks for another."""
        entry = self._matcher.missed.get(number)
        if entry is None or not self._may_be(number, entry):
            entry = self.of(number)
        checks = (self._is_t_for_f, self._is_outside, self._is_no_share)
        return None if entry is None or any(one(number, entry) for one in checks) else entry

    def _may_be(self, number: Printed, entry: int) -> bool:
        values, (place, is_sure) = self._values, self._place_of(number)
        role = values.role[entry]
        # A gap in its row is some other value's, if the row has one with its label or its place.
        is_known = is_sure or (bool(number.role) and role == number.role)
        is_known &= bool(self._in_row_of(number, int(values.holder("row", entry))))
        is_left_out = not is_known and self._is_left_out(number)
        if is_left_out or self._traces.keys().isdisjoint(self._groups[number]):
            return False
        if is_sure:
            return bool(values.alike(entry, place).all())
        if number.role:
            is_astray = number.role in INFERENTIAL and role != number.role
            is_astray &= number.role in self._roles_beside(entry)
        else:
            # A number with a name of its own, such as BF, is no limit or error.
            is_astray = has_symbol(number) and role in INFERENTIAL
        return not (is_astray or self._matcher.is_in_stray_column(number, True))

    def _is_t_for_f(self, number: Printed, entry: int) -> bool:
        """The statistic beside a standard error is a coefficient's."""
        is_f = number.role is Role.STATISTIC and number.symbol.split()[-1:] == ["F"]
        return is_f and Role.ERROR in self._roles_beside(entry)

    def _is_outside(self, number: Printed, entry: int) -> bool:
        """Our estimate lies within the traced limits that follow, as one group's mean need not."""
        group = self._groups[number]
        after = group[group.index(number) + 1 :][:2]
        limits = [one for one in after if one.role is Role.LIMIT and one in self._traces]
        if number.role is not Role.ESTIMATE or len(limits) < 2:
            return False
        return not _lies_between(self._values.value[entry], *limits)

    def _is_no_share(self, number: Printed, entry: int) -> bool:
        """In "(M = 34.4, SD = 11.2), 38% were men", the share is not the row's next value."""
        if not number.is_percent or number.column or number.role:
            return False
        values, mates = self._values, self._groups[number]
        is_share = values.way[entry] == Way.PERCENT or values.has_label_of(_SAYS_SHARE, entry)
        is_share |= "%" in values.columns["column"][values.origin[entry]]
        return not (is_share or any(one.is_percent and one in self._traces for one in mates))

    def _roles_beside(self, entry: int) -> np.ndarray:
        values = self._values
        return np.asarray(values.role[values.in_row(int(values.holder("row", entry)))])

    def is_surrounded(self, number: Printed) -> bool:
        """Whether the numbers around it are borne out. If not, its row may be another model's."""
        group, matcher = self._groups[number], self._matcher
        at = group.index(number)
        around = [
            one
            for one in group[max(0, at - 2) : at + 3]
            if not (one is number or one.is_bound)
            and (one in self._traces or not matcher.is_in_stray_column(one, True))
        ]
        if not number.column:
            return all(one in self._traces for one in around if not one.is_whole)
        n_traced = sum(one in self._traces for one in around)
        return len(group) == 1 or (n_traced > 0 and n_traced >= 0.6 * len(around))

    def mislabelled(self, number: Printed) -> int | None:
        """The value that its label calls for, if it is traced to another kind in that row."""
        trace, values = self._traces[number], self._values
        role = values.role[trace.entry]
        is_at_odds = role in INFERENTIAL and number.role in INFERENTIAL and role != number.role
        if not is_at_odds or number.column or trace.scope != "row":
            return None
        row = int(values.holder("row", trace.entry))
        anchors = [one for one in self._in_row_of(number, row) if one is not number]
        return self._in_row(number, row, anchors, is_sure=True)

    def contrary_signs(self, group: Sequence[Printed]) -> list[Printed]:
        """A sign may be turned, but not against the numbers that show it."""
        values = self._values

        def is_turned(one: Printed) -> bool:
            return bool(values.value[self._traces[one].entry] * one.value < 0)

        def signed(numbers: Sequence[Printed]) -> list[Printed]:
            traced = (one for one in numbers if one in self._traces and not one.is_bound)
            return [one for one in traced if values.role[self._traces[one].entry] in _SIGNED]

        found = []
        for number in filter(is_turned, signed(group)):
            row = int(values.holder("row", self._traces[number].entry))
            others = [one for one in signed(self._in_row_of(number, row)) if one is not number]
            is_in_words = number.value > 0 and not number.stems.isdisjoint(_SAYS_LESS)
            is_in_words |= number.follows_dash
            if number.role is Role.STATISTIC or is_in_words or any(map(is_turned, others)):
                continue
            column = signed(self._matcher.columns.get(number.column, ()))
            # A statistic is often given without its sign.
            shown = [one for one in others if one.value < 0 or one.role is Role.LIMIT]
            found += [number] * bool(
                shown or (len(column) > 2 and sum(map(is_turned, column)) == 1)
            )
        return found

    def outside_limits(self, group: Sequence[Printed]) -> Iterator[tuple[Printed, int]]:
        """An estimate that lies outside its own traced limits is not theirs."""
        for number, low, high in zip(group, group[1:], group[2:], strict=False):
            is_triple = number.role is Role.ESTIMATE and low.role is high.role is Role.LIMIT
            is_traced = is_triple and {number, low, high} <= self._traces.keys()
            if is_traced and not _lies_between(number.value, low, high):
                row = int(self._values.holder("row", self._traces[low].entry))
                entries = self._free_in(row, [low, high])
                own, (least, most) = self._values.value[entries], sorted([low.value, high.value])
                is_inside = (least < own) & (own < most)
                is_inside &= self._values.role[entries] == Role.ESTIMATE
                yield from ((number, int(one)) for one in entries[is_inside][:1])
