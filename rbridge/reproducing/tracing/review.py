"""The last word on each number that the rules leave in doubt, from trees fitted to real papers."""

from collections.abc import Iterator

import numpy as np

from rbridge.reproducing.tracing.candidates import Candidates, candidates_of
from rbridge.reproducing.tracing.company import entry_beside, has_twin, mates_of
from rbridge.reproducing.tracing.matching import Trace
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.trees import forests
from rbridge.reproducing.tracing.weighing import HALF, Weigher

# The probabilities that a trace needs, in a group and alone, and that a slip needs.
_TO_TRACE, _TO_TRACE_ALONE, _TO_DIFFER = 0.55, 0.85, 0.5
# A match that is this likely bars a slip.
_TO_SPARE = 0.3
_BEYOND_DOUBT, _WORTH_A_LOOK = 1000.0, 0.1


def in_doubt(weigher: Weigher) -> Iterator[Printed]:
    """A decoy matters only if it may be traced, while a real number may also be a slip."""
    matcher, is_real = weigher.matcher, weigher.real is weigher
    for number in matcher.matches:
        if trace := matcher.traces.get(number):
            is_placed = trace.scope == "layout" or matcher.mates_in(number, "row", trace.entry)
            is_exact = abs(weigher.excess(number, trace.entry)) <= HALF
            is_sure = is_placed and is_exact and trace.evidence > _BEYOND_DOUBT
            if not is_sure or has_twin(matcher, number):
                yield number
        elif _may_be_traced(weigher, number) or (is_real and _may_be_a_slip(weigher, number)):
            yield number


def _may_be_traced(weigher: Weigher, number: Printed) -> bool:
    found = weigher.beliefs.of.get(number)
    return found is not None and bool(found.weights.sum() > _WORTH_A_LOOK)


def _may_be_a_slip(weigher: Weigher, number: Printed) -> bool:
    if len(weigher.matcher.group_of[number]) < 2:
        return False
    signs = weigher.beliefs.around(number).signs
    return signs["group, found"] > _WORTH_A_LOOK / 3 or signs["around, found"] > _WORTH_A_LOOK


def review(weigher: Weigher) -> None:
    """All are described before any is changed, so their order does not matter."""
    matcher = weigher.matcher
    listed = {n: one for n in list(in_doubt(weigher)) if (one := candidates_of(weigher, n))}
    for (number, one), chances in zip(listed.items(), _chances([*listed.values()]), strict=True):
        best, old = int(chances.argmax()), matcher.traces.pop(number, None)
        entry, is_alone = int(one.entries[best]), len(matcher.group_of[number]) == 1
        # Such as 72 hours, which is more often a level of the design than a result.
        is_alone |= number.is_whole and number.has_unit
        if not one.are_matches[best]:
            is_spared = (chances[one.are_matches] >= _TO_SPARE).any()
            if chances[best] >= _TO_DIFFER and not is_spared and weigher.real is weigher:
                matcher.missed[number] = entry
        elif chances[best] >= (_TO_TRACE_ALONE if is_alone else _TO_TRACE):
            if old and matcher.values.alike(old.entry, np.array(entry)):
                matcher.traces[number] = old
            elif _may_be_traced(weigher, number):
                _trace(weigher, number, entry)
    for number, entry in matcher.missed.items():
        _trace_the_rest(weigher, number, entry)


def _trace(weigher: Weigher, number: Printed, entry: int) -> None:
    weigher.matcher.traces[number] = Trace(entry, weigher.weighed(number).evidence, "review")
    weigher.beliefs.settle(number, entry)


def _chances(listed: list[Candidates]) -> list[np.ndarray]:
    if not listed:
        return []
    traits = np.concatenate([one.traits for one in listed])
    are_matches = np.concatenate([one.are_matches for one in listed])
    chances = np.zeros(len(traits))
    for name, is_own in (("match", are_matches), ("miss", ~are_matches)):
        chances[is_own] = forests()[name].probabilities(listed[0].names, traits[is_own])
    return np.split(chances, np.cumsum([len(one.entries) for one in listed])[:-1])


def _trace_the_rest(weigher: Weigher, number: Printed, entry: int) -> None:
    """Without the number that misses, the rest of a short result could not show its row."""
    matcher = weigher.matcher
    for mate, _ in mates_of(matcher, number):
        is_open = not (mate in matcher.traces or mate in matcher.missed or mate in matcher.places)
        if is_open and (own := entry_beside(matcher, mate, entry)) is not None:
            if mate.is_bound:
                matcher.places[mate] = own, True
            else:
                _trace(weigher, mate, own)
