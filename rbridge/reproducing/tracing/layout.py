"""The shape that a printed table shares with computed ones, which gives each cell one place.

A line is a printed column or row, or the like parts of a paragraph's results. A frame is a guess at
how a line's values lie. It gives each number a home, such as the computed row of the cell beside
it, and the whole line then has one key, such as the heading "Std. Error".
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from rbridge.reproducing.tracing.evidence import Values, n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.matching import Matcher, Trace
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import stems_of

# What a number shares with the one beside it, and what it shares with the rest of its line.
_HOMES_AND_KEYS = (
    ("row", "heading"),
    ("column", "name"),
    ("name", "column"),
    ("heading", "row"),
    ("statement", "cell name"),
)
_ORDERS = (("row number", "column"), ("column number", "row"))
_ENOUGH, _ENOUGH_BY_ORDER, _FOR_A_MISS = 50.0, 200.0, 2
_LINES_BESIDE, _MOST_TIED, _FAR = 4, 30, 2**20
# A number with more decoys than this keeps a match that lies out of its place.
_PRECISE = 500

# Each number, by the number of the line that crosses there.
Line = dict[int, Printed]


@dataclass(frozen=True)
class _Frame:
    """Each number has its `homes`, or else the values follow one another as their `places` do."""

    home: str
    key: str
    homes: dict[Printed, np.ndarray]
    places: dict[Printed, int]

    def within(self, number: Printed) -> tuple[str, np.ndarray] | None:
        return (self.home, self.homes[number]) if self.homes else None

    def keyed(
        self, values: Values, number: Printed, entries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The entries that could be this number's, and the key of each."""
        homes = values.holder(self.home, entries)
        if self.homes:
            entries = entries[(homes == self.homes[number][:, None]).any(axis=0)]
        shift = 0 if self.homes else (homes - self.places[number]) % _FAR
        keys = values.holder(self.key, entries) * _FAR + shift
        return entries, keys * len(Way) + values.way.take(entries)


def follow_layout(matcher: Matcher, real: Matcher) -> None:
    """Traces each cell that matches in its place, and notes the place of each that does not."""
    layout = _Layout(matcher, real)
    sets = list(_parallel_lines(matcher))
    n_traced = -1
    # A cell that is traced gives homes to the cells beside it.
    for is_first in (True, False, False):
        if n_traced == (n_traced := len(matcher.traces)):
            break
        for lines in sets:
            for at, line in enumerate(lines):
                if len(line) > 1 and (is_first or not all(map(layout.is_settled, line.values()))):
                    nearest = sorted(range(len(lines)), key=lambda k: abs(k - at))[1:]
                    layout.follow(line, [lines[k] for k in nearest[: 3 * _LINES_BESIDE]])
    layout.withdraw_misplaced()
    layout.withdraw_strays()


def _parallel_lines(matcher: Matcher) -> Iterator[list[Line]]:
    sets = defaultdict[object, dict[object, Line]](lambda: defaultdict(dict))
    for group in matcher.groups:
        form = (group[0].passage, *(number.role for number in group))
        for at, number in enumerate(group):
            if number.column:
                part = number.table, number.group // 60
                sets["down", number.table][number.column][number.group] = number
                sets["across", part][number.group, number.place][number.cell] = number
            elif len(group) > 1:
                line = sets[form][at]
                line[len(line)] = number
    return (list(lines.values()) for lines in sets.values())


class _Layout:
    def __init__(self, matcher: Matcher, real: Matcher) -> None:
        self._matcher, self._values, self._real = matcher, matcher.values, real
        printed = {(one.passage, one.start): one for one in real.numbers}
        self._real_of = {one: printed[one.passage, one.start] for one in matcher.numbers}
        self._in_place: set[Printed] = set()
        self._homes = cache(self._homes_of)

    def is_settled(self, number: Printed) -> bool:
        return number in self._matcher.traces or number in self._matcher.places

    def follow(self, line: Line, beside: Sequence[Line]) -> None:
        left = set(line.values())
        for frame in self._frames(line, beside):
            if not left.isdisjoint(frame.homes or frame.places):
                left -= self._follow(frame)
            if not left:
                return

    def withdraw_misplaced(self) -> None:
        """A short number may match some value by chance, while its own place holds another."""
        matcher, values = self._matcher, self._values
        for number, (entry, is_sure) in list(matcher.places.items()):
            if (trace := matcher.traces.get(number)) is None:
                continue
            is_kept = number in self._in_place or self._has_its_row(number)
            is_kept |= n_decoys(number) > _PRECISE
            is_doubted = is_sure or (trace.scope != "row" and entry in values.close_to(number))
            del (matcher.traces if is_doubted and not is_kept else matcher.places)[number]

    def _has_its_row(self, number: Printed) -> bool:
        """Whether two others of its group are traced to the row that it is."""
        matcher = self._matcher
        return len(matcher.mates_in(number, "row", matcher.traces[number].entry)) > 1

    def withdraw_strays(self) -> None:
        """A cell that only lies near its table's values needs the rest of its column too."""
        matcher = self._matcher
        loose = [
            number
            for number, trace in matcher.traces.items()
            if number.column
            and trace.scope != "row"
            and not (number in self._in_place or self._has_its_row(number))
        ]
        while strays := list(filter(matcher.is_in_stray_column, loose)):
            loose = [number for number in loose if number not in strays]
            for number in strays:
                del matcher.traces[number]

    def _frames(self, line: Line, beside: Sequence[Line]) -> Iterator[_Frame]:
        traces, n_tried = self._real.traces, 0
        for other in beside:
            mates = {one: self._real_of[other[k]] for k, one in line.items() if k in other}
            mates = {one: mate for one, mate in mates.items() if mate in traces}
            if len(mates) > 1 and (n_tried := n_tried + 1) <= _LINES_BESIDE:
                for home, key in _HOMES_AND_KEYS:
                    homes = {n: self._homes(m, traces[m].entry, home) for n, m in mates.items()}
                    yield _Frame(home, key, homes, {})
        if len({number.label for number in line.values()}) > 1:
            homes = {one: self._values.names_like(one.label) for one in line.values()}
            if homes := {one: own for one, own in homes.items() if len(own)}:
                yield from (_Frame("name", key, homes, {}) for key in ("column", "heading"))
        for home, key in _ORDERS if len(line) > 2 else ():
            yield _Frame(home, key, {}, {number: k for k, number in line.items()})

    def _homes_of(self, mate: Printed, entry: int, scope: str) -> np.ndarray:
        found = self._real.matches.get(mate)
        copies = self._values.copies(entry, found.entries) if found else entry
        return np.unique(self._values.holder(scope, copies))

    def _follow(self, frame: _Frame) -> set[Printed]:
        """The numbers that have a place in this frame, if the line bears it out."""
        values, matches = self._values, self._matcher.matches
        numbers = list(frame.homes or frame.places)
        listed: list[np.ndarray] = []
        found, counted = {}, [one for one in numbers if one in matches]
        least = max(2 if frame.homes else 3, 0.4 * len(counted))
        for n_left, number in zip(range(len(counted), 0, -1), counted, strict=True):
            if len(listed) + n_left < least:
                break
            found[number] = frame.keyed(values, number, matches[number].entries)
            listed += [np.unique(found[number][1])] if len(found[number][1]) else []
        if len(listed) < least:
            return set()
        distinct, counts = np.unique(np.concatenate(listed), return_counts=True)
        if counts.max() < least:
            return set()
        key = self._best_of(distinct[counts == counts.max()].tolist(), found)
        hits = {n: entries[keys == key] for n, (entries, keys) in found.items() if key in keys}
        hits = {n: entries for n, entries in hits.items() if not self._is_anothers(n, entries[0])}
        needed = _ENOUGH if frame.homes else _ENOUGH_BY_ORDER
        if len(hits) < 4 and math.prod(map(n_decoys, hits)) < needed:
            return set()
        missed = self._in_places(frame, key, [one for one in numbers if one not in hits])
        n_tried = len(hits) + sum(not one.is_bound for one in missed)
        if len(hits) < 0.6 * n_tried:
            return set()
        cost = math.comb(n_tried, len(hits)) * _FOR_A_MISS ** min(3, n_tried - len(hits))
        strength = self._evidence(frame, key, hits) / cost
        if strength < needed:
            return set()
        for number, entries in hits.items():
            self._trace(number, entries, strength)
        span = [frame.places.get(one, 0) for one in hits]
        for number, entries in missed.items():
            is_inside = min(span) <= frame.places.get(number, 0) <= max(span)
            entry = int(entries[np.argmin(np.abs(values.size[entries] - abs(number.value)))])
            is_sure = is_inside and len(hits) >= max(3, 0.75 * n_tried)
            is_sure &= len(values.copies(entry, entries)) == len(entries)
            self._matcher.places.setdefault(number, (entry, is_sure))
        return {*hits, *missed}

    def _best_of(self, keys: list[int], found: dict[Printed, tuple[np.ndarray, np.ndarray]]) -> int:
        """Of equals, one with no step, and with the labels that are most like the printed ones."""

        def unlikeness(key: int) -> tuple[int, float]:
            number, entries = next(
                (n, e[own == key]) for n, (e, own) in found.items() if key in own
            )
            at, columns = self._values.origin[entries[0]], self._values.columns
            stems = stems_of(columns["row"][at]) | stems_of(columns["column"][at])
            return key % len(Way), -len(stems & number.stems) / max(1, len(stems | number.stems))

        return min(keys[:_MOST_TIED], key=unlikeness) if len(keys) > 1 else keys[0]

    def _is_anothers(self, number: Printed, entry: int) -> bool:
        """One row does not print one value in two ways."""
        traces = self._matcher.traces
        others = (one for one in self._matcher.group_of[number] if one.value != number.value)
        taken = np.array([traces[one].entry for one in others if one in traces], np.intp)
        return number not in traces and len(self._values.copies(entry, taken)) > 0

    def _trace(self, number: Printed, entries: np.ndarray, strength: float) -> None:
        traces = self._matcher.traces
        if number not in self._in_place:
            own = traces.get(number)
            if not own or not (
                len(self._values.copies(own.entry, entries)) or self._has_its_row(number)
            ):
                traces[number] = Trace(int(entries[0]), strength, "layout")
        self._in_place.add(number)

    def _in_places(
        self, frame: _Frame, key: int, numbers: list[Printed]
    ) -> dict[Printed, np.ndarray]:
        if not numbers:
            return {}
        having = self._values.held_by(frame.key, key // len(Way) // _FAR)
        keyed = {number: frame.keyed(self._values, number, having) for number in numbers}
        return {n: entries[keys == key] for n, (entries, keys) in keyed.items() if key in keys}

    def _evidence(self, frame: _Frame, key: int, hits: dict[Printed, np.ndarray]) -> float:
        """What these find under this key over what their decoys do, shared among rival keys."""
        values, rivals = self._values, None
        # A few of the longest are enough.
        telling = sorted({abs(one.value): one for one in hits}.values(), key=n_decoys)[-8:]
        sizes = [abs(one.value) for one in hits][:20]
        if len(telling) > 2 and np.ptp(np.diff(sizes)) == 0:
            # Even steps only number the rows.
            return 0.0
        # A number that is printed again counts only as far as it is rare in its line.
        ratio = math.prod((len(sizes) / n) ** (n - 1) for n in Counter(sizes).values())
        for number in telling:
            keys = frame.keyed(values, number, values.near(number, frame.within(number)))[1]
            rivals = keys if rivals is None else keys[np.isin(keys, rivals)]
            ratio *= values.odds(number, hits[number]) / max(1, (keys == key).sum())
        assert rivals is not None
        is_stepped = key % len(Way) != Way.NONE
        return ratio / max(1, len(np.unique(rivals))) / (3 if is_stepped else 1)
