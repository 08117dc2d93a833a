"""Trace the numbers that are too short or too lone for their own group to place."""

from rbridge.reproducing.tracing.evidence import n_decoys
from rbridge.reproducing.tracing.matching import Trace
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.weighing import HALF, HOPEFUL, Weighed, Weigher, is_short

# A trace needs this probability, this share of it on one value, and this evidence.
_SURE, _ON_ONE_VALUE, _LEAST_EVIDENCE = 0.75, 0.7, 3.0
# With this evidence, it need only be likelier than not.
_AMPLE_EVIDENCE = 200.0
# At most this share of the number's own decoys may fare better than it does.
_BETTER_DECOYS = 0.02
# The odds that move a trace to another value.
_TO_MOVE = 3.0
# An article that cuts off the digits of fewer numbers than this is taken to round.
_RARELY = 0.15
_ROUNDS, _GROUPS_TOUCHED, _WORTH_A_LOOK = 3, 6, 0.03


def match_in_context(weigher: Weigher) -> None:
    """What one round traces helps the numbers around it in the next."""
    matcher, beliefs = weigher.matcher, weigher.beliefs
    left = matcher.open_among(matcher.numbers)
    for n_round in range(_ROUNDS):
        for number in left:
            # Else a belief would come back through the neighbours, as if it were theirs.
            beliefs.of.pop(number, None)
        weigher.believe(left)
        weigher.believe([one for one in left if beliefs.hopes[one] > HOPEFUL])
        if weigher.real is weigher and not n_round:
            _move_traces(weigher)
        left = [one for one in left if beliefs.of[one].weights.sum() > _WORTH_A_LOOK]
        weighed = {number: weigher.weighed(number) for number in left}
        groups = {one.group for one in left if _trace(weigher, one, weighed[one])}
        weigher.take_stock()
        touched = {n + k for n in groups for k in range(-_GROUPS_TOUCHED, _GROUPS_TOUCHED + 1)}
        if not (left := [one for one in matcher.open_among(left) if one.group in touched]):
            break
    _withdraw_unsupported(weigher)
    if weigher.real.cuts_off <= _RARELY:
        _withdraw_inexact(weigher)


def _trace(weigher: Weigher, number: Printed, weighed: Weighed) -> bool:
    matcher, found = weigher.matcher, weighed.found
    entry, probability = int(found.entries[found.weights.argmax()]), found.weights.sum()
    on_it = found.weights[matcher.values.alike(entry, found.entries)].sum()
    needed = 0.5 if weighed.evidence >= _AMPLE_EVIDENCE else _SURE
    is_sure = probability >= needed and on_it >= _ON_ONE_VALUE * probability
    is_sure &= weighed.n_better <= _BETTER_DECOYS * n_decoys(number)
    if not is_sure or weighed.evidence < _LEAST_EVIDENCE or number in matcher.places:
        return False
    if is_short(number) and number.is_whole and not matcher.mates_in(number, "object", entry):
        # Every run is full of small counts.
        return False
    matcher.traces[number] = Trace(entry, weighed.evidence, "context")
    weigher.beliefs.settle(number, entry)
    return True


def _move_traces(weigher: Weigher) -> None:
    """Of several values that print alike, an earlier rule may have taken a less likely one."""
    matcher = weigher.matcher
    for number, trace in matcher.traces.items():
        if number.is_bound or len(matcher.mates_in(number, "row", trace.entry)) > 1:
            continue
        entries = matcher.matches[number].entries
        if (is_own := matcher.values.alike(trace.entry, entries)).all():
            continue
        weights = weigher.weights_of_matches(number)
        if weights.max() > _TO_MOVE * weights[is_own].max(initial=0):
            entry = int(entries[weights.argmax()])
            matcher.traces[number] = Trace(entry, trace.evidence, trace.scope)
            weigher.beliefs.settle(number, entry)


def _withdraw_unsupported(weigher: Weigher) -> None:
    """Only now is it known how the rest of each group has fared."""
    matcher, traces = weigher.matcher, weigher.matcher.traces

    def misses(number: Printed) -> bool:
        meant = weigher.meant_by(number)
        return meant is not None and meant not in matcher.matches[number].entries

    for number, trace in list(traces.items()):
        is_own = trace.scope == "context"
        if number.is_bound or (not is_own and matcher.mates_in(number, "row", trace.entry)):
            continue
        del traces[number]
        others = [one in traces for one in matcher.group_of[number] if not one.is_bound]
        is_alone = is_own and len(others) > 2 and 2 * (sum(others) + 1) <= len(others)
        is_alone &= trace.evidence < _AMPLE_EVIDENCE
        if not (is_alone or (matcher.is_suspect(number) and (is_own or misses(number)))):
            traces[number] = trace


def _withdraw_inexact(weigher: Weigher) -> None:
    """In an article that rounds, a near miss beside another miss is a rival model's value."""
    traces = weigher.matcher.traces
    for group in weigher.matcher.groups:
        counted = [one for one in group if not one.is_bound]
        is_off = [
            one not in traces or abs(weigher.excess(one, traces[one].entry)) > HALF
            for one in counted
        ]
        for at, number in enumerate(counted):
            if is_off[at] and sum(is_off[max(0, at - 2) : at + 3]) > 1:
                traces.pop(number, None)
