"""Whether a number may differ from our value, or a failure or chance may have moved ours."""

from rbridge.reproducing.statuses import FAILURE, UNSEEDED
from rbridge.reproducing.tracing.matching import Matcher
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.weighing import Weigher

_FEWEST_WITNESSES, _MOST_UNTRACED, _UNITS_BEYOND_CHANCE = 2, 0.25, 1.5


def is_firm(weigher: Weigher, number: Printed, entry: int) -> bool:
    values = weigher.matcher.values
    doubt = values.columns["rests_on"][values.origin[entry]]
    if doubt == FAILURE:
        return _withstood_failure(weigher.matcher, number)
    return doubt != UNSEEDED or _withstood_draws(weigher, number, entry)


def _withstood_failure(matcher: Matcher, number: Printed) -> bool:
    """Other fractions of its group rest on a failure too, and still match."""
    values, traces = matcher.values, matcher.traces
    mates = (one for one in matcher.group_of[number] if _is_fraction(one) and one is not number)
    firsts = (values.first_computed(traces[one].entry) for one in mates if one in traces)
    return sum(values.columns["rests_on"][at] == FAILURE for at in firsts) >= _FEWEST_WITNESSES


def _withstood_draws(weigher: Weigher, number: Printed, entry: int) -> bool:
    """Others of our column match in digits as fine. Its row says nothing, as in a bootstrap."""
    matcher, values = weigher.matcher, weigher.matcher.values
    like = [one for one, _ in weigher.beliefs.in_line_with(number) if _is_fraction(one)]
    traced = [one for one in like if one in matcher.traces]
    n_witnesses = sum(
        values.holder("column", entry) in values.holder("column", matcher.matches[one].entries)
        for one in traced
        if one.unit <= number.unit
    )
    is_far = _is_fraction(number) and abs(weigher.excess(number, entry)) > _UNITS_BEYOND_CHANCE
    is_steady = len(like) - len(traced) <= _MOST_UNTRACED * len(like)
    return bool(is_far and is_steady and n_witnesses >= _FEWEST_WITNESSES)


def _is_fraction(number: Printed) -> bool:
    return not (number.is_whole or number.is_bound)
