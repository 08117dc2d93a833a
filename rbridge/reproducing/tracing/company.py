"""How well a value suits the numbers that are printed beside the one that may stand for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from rbridge.reproducing.tracing.evidence import Values, n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.matching import Matcher, is_shared
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import Role
from rbridge.reproducing.tracing.surroundings import beside
from rbridge.reproducing.tracing.weighing import Weigher

_MATES_EACH_SIDE, _FAR = 4, 999


def mates_of(matcher: Matcher, number: Printed) -> list[tuple[Printed, int]]:
    group = matcher.group_of[number]
    return beside(group, group.index(number), _MATES_EACH_SIDE)


def fit_in_rows(weigher: Weigher, number: Printed, entries: np.ndarray) -> dict[str, np.ndarray]:
    """How the rest of its group fares in the row of each entry, whether it is traced or not."""
    values = weigher.matcher.values
    rows = [values.in_row(row) for row in values.holder("row", entries)]
    sizes = np.array(list(map(len, rows)))
    held, own, starts = np.concatenate(rows), entries.repeat(sizes), np.cumsum(sizes) - sizes
    is_wald = (values.way[held] >= Way.WALD) | (values.way[own] >= Way.WALD)
    is_other = (values.origin[held] != values.origin[own]) | (is_wald & (held != own))
    is_plain = is_other & (values.way[held] == Way.NONE)
    sums = {name: np.zeros(len(entries)) for name in ("fit", "left", "contrary", "tight", "near")}
    for mate, _ in mates_of(weigher.matcher, number):
        is_alike = is_plain & (values.role[held] == mate.role) & bool(mate.role)
        if mate.is_bound:
            is_within = is_alike & values.are_within(mate, held)
            gain = fits = np.logical_or.reduceat(is_within, starts)
            is_tight = is_within & (values.size[held] > abs(mate.value) / 10)
            sums["tight"] += np.logical_or.reduceat(is_tight, starts)
        elif is_shared(mate):
            tables = values.holder("object", _degrees_like(weigher.matcher, mate))
            gain = fits = np.isin(values.holder("object", entries), tables)
        else:
            kinds, excess = values.kind_weights(mate, held) * is_other, weigher.excess(mate, held)
            best = np.maximum.reduceat(kinds * (excess > -0.55) * (excess < 1), starts)
            gain, fits = np.log1p(best.clip(max=2) * n_decoys(mate) / np.sqrt(sizes)), best >= 0.1
            is_near = (np.abs(excess) < n_decoys(mate) / 2) & (kinds >= 0.5)
            sums["near"] += np.logical_or.reduceat(is_near, starts) & ~fits
        is_contrary = np.logical_or.reduceat(is_alike, starts) & ~fits
        sums["fit"] += gain - 2.0 * is_contrary
        sums["left"] += ~fits
        sums["contrary"] += is_contrary
    return {f"row: {name}": one for name, one in (sums | {"size": sizes}).items()}


def has_twin(matcher: Matcher, number: Printed) -> bool:
    """Whether another value's row, as of a similar model, matches all that its own row does."""
    values, entry = matcher.values, matcher.traces[number].entry
    rivals = matcher.matches[number].entries
    rivals = rivals[~values.alike(entry, rivals)]
    rows = values.holder("row", rivals)
    mates = [one for one in matcher.mates_in(number, "row", entry) if one in matcher.matches]
    for mate in mates:
        rows = np.intersect1d(rows, values.holder("row", matcher.matches[mate].entries))
    return bool(mates and len(rows))


def entry_beside(matcher: Matcher, mate: Printed, entry: int) -> int | None:
    """The one that a mate has under its own label, if `entry` is of the same result."""
    values = matcher.values
    if is_shared(mate):
        # The degrees of freedom of the error have a row of their own.
        own = _degrees_like(matcher, mate)
        own = own[values.holder("object", own) == values.holder("object", entry)]
        own = own[np.argsort(np.abs(values.origin[own] - values.origin[entry]), kind="stable")]
    else:
        own = values.in_row(int(values.holder("row", entry)))
        own = own[(values.role[own] == mate.role) & (own != entry) & bool(mate.role)]
        if mate.is_bound:
            own = own[values.are_within(mate, own) & (values.way[own] == Way.NONE)]
        else:
            own = np.intersect1d(own, matcher.matches[mate].entries)
    return int(own[0]) if len(own) else None


def _degrees_like(matcher: Matcher, number: Printed) -> np.ndarray:
    entries = matcher.matches[number].entries
    return np.asarray(entries[matcher.values.role[entries] == Role.DF])


def likeness_to_neighbours(
    weigher: Weigher, number: Printed, entries: np.ndarray
) -> Iterator[tuple[str, np.ndarray | float]]:
    """Across are the others of its group. Down are those of its column, or of its kind."""
    matcher, real, values = weigher.matcher, weigher.real.matcher, weigher.matcher.values
    line = weigher.beliefs.in_line_with(number)
    across, down = _traced(matcher, mates_of(matcher, number)), _traced(real, line)
    for way, traced in (("across", across), ("down", down)):
        for name, trait in _likeness(values, entries, traced):
            yield f"{way}: {name}", trait
    # Like results lie alike: it is as far from its mate as its like is from that one's mate.
    agreeing = defaultdict[int, int](int)
    for other, away in line:
        theirs = _traced(real, mates_of(real, other)) if away in down else {}
        for k in theirs.keys() & across.keys():
            corners = values.origin[[across[k], down[away], theirs[k]]]
            agreeing[int(corners @ [1, 1, -1])] += 1
    n_agreeing = sum(agreeing.values())
    yield "parallel", np.array([agreeing[at] for at in values.origin[entries]]) / (n_agreeing + 1)


def _traced(matcher: Matcher, near: Sequence[tuple[Printed, int]]) -> dict[int, int]:
    """Their entries, by how far away they are in print."""
    return {away: matcher.traces[one].entry for one, away in near if one in matcher.traces}


def _likeness(
    values: Values, entries: np.ndarray, traced: dict[int, int]
) -> Iterator[tuple[str, np.ndarray | float]]:
    theirs, own = np.array([*traced.values()], np.intp), entries[:, None]
    weights = 1 / np.abs([*traced])
    weights /= weights.sum() + 0.3
    yield "traced", len(theirs)
    for scope in ("row", "column", "object", "statement", "name", "heading"):
        yield scope, (values.holder(scope, own) == values.holder(scope, theirs)) @ weights
    yield "role", (values.role[own] == values.role[theirs]) @ weights
    yield "step", (values.way[own] == values.way[theirs]) @ weights
    apart = np.abs(values.holder("statement", own) - values.holder("statement", theirs))
    yield "statements apart", apart.min(axis=1, initial=_FAR)
    ahead = values.origin[theirs] - values.origin[own]
    yield "in order", (np.sign(ahead) == np.sign([*traced])) @ weights
    yield "values apart", np.abs(ahead).min(axis=1, initial=_FAR)
    strides = ahead / np.array([*traced])
    is_even = (strides[:, :, None] == strides[:, None, :]) & (strides != 0)[:, None]
    yield "even steps", is_even.sum(axis=2).max(axis=1, initial=0)
