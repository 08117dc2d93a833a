"""The row of a result that is too short to show it, such as "F(1, 56) = 4.4, p < .05".

Once the results around it are traced, few rows near theirs are left that the article has not used.
If just one of those fits each labelled part, or all but one that it comes close to, it is the row.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rbridge.reproducing.tracing.evidence import Values, n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.matching import Matcher, Trace, is_shared
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import Role

_PARTS = (Role.ESTIMATE, Role.ERROR, Role.DEVIATION, Role.STATISTIC, Role.P, Role.DF, Role.LIMIT)
_STATEMENTS_AWAY, _MOST_ROWS = 3, 40
# The odds against the matching parts, where no part differs and where the row is used.
_ENOUGH, _REPEATED = 20.0, 200.0

# The entry of each part, and the one part that does not match its entry.
_Fit = tuple[dict[Printed, int], Printed | None]


def match_by_elimination(matcher: Matcher, real: Matcher) -> None:
    values, near = matcher.values, defaultdict[object, set[int]](set)
    for number, trace in real.traces.items():
        for key in _neighbourhoods(number) if not is_shared(number) else ():
            near[key].add(int(values.holder("statement", trace.entry)))
    used = np.array([trace.entry for trace in matcher.traces.values()], np.intp)
    for group in matcher.groups:
        parts = [number for number in group if number.role in _PARTS]
        if len(parts) < 2 or parts[0].column or any(one in matcher.traces for one in parts):
            continue
        statements = {one for key in _neighbourhoods(parts[0]) for one in near[key]}
        fits = [_fit(matcher, parts, row, used) for row in _rows_near(matcher, parts, statements)]
        if (fit := _sole(values, [one for one in fits if one])) is None:
            continue
        entries, slip = fit
        matching = [one for one in parts if one is not slip and not one.is_bound]
        odds = math.prod(values.odds(one, np.array([entries[one]])) for one in matching)
        if slip or odds >= _ENOUGH:
            for number in matching:
                matcher.traces[number] = Trace(entries[number], odds, "elimination")
            matcher.places |= {one: (entries[one], True) for one in parts if one not in matching}


def _neighbourhoods(number: Printed) -> list[object]:
    """Its column of a table, and its paragraph or row with those on each side."""
    return [*[("column", number.column)] * bool(number.column), number.passage, number.passage + 1]


def _rows_near(matcher: Matcher, parts: Sequence[Printed], statements: set[int]) -> list[int]:
    """Those beside these statements that come close to each part, and match all but one."""
    values = matcher.values
    is_beside = np.zeros(values.sizes["statement"], bool)
    for one in statements:
        is_beside[max(0, one - _STATEMENTS_AWAY) : one + _STATEMENTS_AWAY + 1] = True

    def rows_with(number: Printed, entries: np.ndarray) -> np.ndarray:
        entries = entries[is_beside.take(values.holder("statement", entries))]
        rows = values.holder("row", entries[_are_like(values, number, entries)])
        return np.bincount(rows, minlength=values.sizes["row"]) > 0

    telling = [one for one in parts if not one.is_bound and not is_shared(one)]
    n_matching = sum(rows_with(one, matcher.matches[one].entries).astype(int) for one in telling)
    fits = np.asarray(bool(telling) & (n_matching >= len(telling) - 1))
    for number in telling:
        fits = fits & rows_with(number, values.close_to(number)) if fits.any() else fits
    return list(map(int, np.flatnonzero(fits))) if fits.sum() <= _MOST_ROWS else []


def _are_like(values: Values, number: Printed, entries: np.ndarray) -> np.ndarray:
    return np.asarray((values.role[entries] == number.role) & (values.way[entries] == Way.NONE))


def _fit(matcher: Matcher, parts: Sequence[Printed], row: int, used: np.ndarray) -> _Fit | None:
    values, entries, missed = matcher.values, dict[Printed, int](), []
    in_row = values.in_row(row)
    for number in parts:
        own = in_row[_are_like(values, number, in_row)]
        if number.is_bound:
            hits = own[values.are_within(number, own)]
        elif is_shared(number):
            # The degrees of freedom of the error have a row of their own.
            hits = matcher.matches[number].entries
            hits = hits[values.holder("object", hits) == values.holder("object", in_row[0])]
            hits = hits[_are_like(values, number, hits)]
            hits = hits if number is not parts[0] or not len(own) else np.intersect1d(hits, own)
        else:
            hits = np.intersect1d(own, matcher.matches[number].entries)
        if not len(hits):
            if number.is_bound or is_shared(number):
                return None
            missed.append(number)
            hits = own[np.argsort(np.abs(values.size[own] - abs(number.value)))]
        entries[number] = int(hits[0])
    telling = max((one for one in parts if not one.is_bound and not is_shared(one)), key=n_decoys)
    # The article may give a result twice, but more is needed to show that it does.
    shown = [one for one in parts if not (one.is_bound or is_shared(one) or one in missed)]
    is_used = len(values.copies(entries[telling], used)) > 0
    if len(missed) > (len(parts) > 2) or (is_used and math.prod(map(n_decoys, shown)) < _REPEATED):
        return None
    return entries, missed[0] if missed else None


def _is_tight(values: Values, number: Printed, entry: int) -> bool:
    is_near = abs(values.value[entry] - number.value) < number.unit
    return bool(number.relation and number.value > 1.5 * number.unit and is_near)


def _sole(values: Values, fits: list[_Fit]) -> _Fit | None:
    """The first, if the others are copies of it. One that fits in full has no rival in the rest."""
    fits = [fit for fit in fits if fit[1] is None] or fits
    # A bound such as "p > .12" is the value with its last digits dropped.
    fits = [fit for fit in fits if any(_is_tight(values, *one) for one in fit[0].items())] or fits
    sizes = np.array([values.size[list(entries.values())] for entries, _ in fits])
    return fits[0] if fits and np.allclose(sizes, sizes[0], rtol=0.01, atol=1e-4) else None
