"""Trace the numbers that are too short or too lone for their own group to place."""

from rbridge.reproducing.tracing.evidence import n_decoys
from rbridge.reproducing.tracing.matching import Trace
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.weighing import HOPEFUL, Weighed, Weigher, is_short

# A trace needs this probability, this share of it on one value, and this evidence.
_SURE, _ON_ONE_VALUE, _LEAST_EVIDENCE = 0.75, 0.7, 3.0
# With this evidence, it need only be likelier than not.
_AMPLE_EVIDENCE = 200.0
# At most this share of the number's own decoys may fare better than it does.
_BETTER_DECOYS = 0.02
_ROUNDS, _GROUPS_TOUCHED, _WORTH_A_LOOK = 3, 6, 0.03


def match_in_context(weigher: Weigher) -> None:
    """What one round traces helps the numbers around it in the next."""
    matcher, beliefs = weigher.matcher, weigher.beliefs
    left = matcher.open_among(matcher.numbers)
    for _ in range(_ROUNDS):
        for number in left:
            # Else a belief would come back through the neighbours, as if it were theirs.
            beliefs.of.pop(number, None)
        weigher.believe(left)
        weigher.believe([one for one in left if beliefs.hopes[one] > HOPEFUL])
        left = [one for one in left if beliefs.of[one].weights.sum() > _WORTH_A_LOOK]
        weighed = {number: weigher.weighed(number) for number in left}
        groups = {one.group for one in left if _trace(weigher, one, weighed[one])}
        weigher.take_stock()
        touched = {n + k for n in groups for k in range(-_GROUPS_TOUCHED, _GROUPS_TOUCHED + 1)}
        if not (left := [one for one in matcher.open_among(left) if one.group in touched]):
            break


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
