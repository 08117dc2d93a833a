"""Of several equal values, such as the n of similar models, the one that a number stands for."""

from dataclasses import replace

import numpy as np

from rbridge.reproducing.tracing.matching import is_shared
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.weighing import Weigher

# Another copy needs so many cells of the column beside it, or to be so many times likelier.
_FEWEST_CELLS, _TO_MOVE = 2, 2.0


def choose_among_copies(weigher: Weigher) -> None:
    traces = weigher.matcher.traces
    found = {one: _best_copy(weigher, one) for one in traces if not one.is_bound}
    traces.update({number: replace(traces[number], entry=at) for number, at in found.items()})


def _best_copy(weigher: Weigher, number: Printed) -> int:
    """It stays where another telling number of its group holds it in its row."""
    matcher, values = weigher.matcher, weigher.matcher.values
    own, copies = matcher.traces[number].entry, matcher.matches[number].entries
    mates = [n for n in matcher.mates_in(number, "row", own) if not (n.is_bound or is_shared(n))]
    copies = copies[values.alike(own, copies) & (values.way[copies] == values.way[own])]
    if len(copies) < 2 or any(one.value != number.value for one in mates):
        return own
    counts = _in_its_column(weigher, number, copies)
    if counts[copies == own].sum() >= _FEWEST_CELLS:
        return own
    if counts.max() >= _FEWEST_CELLS:
        return int(copies[counts.argmax()])
    if mates:
        return own
    weights = weigher.pointed_to(number, weigher.beliefs.around(number), copies)
    is_likelier = weights.max() > _TO_MOVE * weights[copies == own].sum()
    return int(copies[weights.argmax()]) if is_likelier else own


def _in_its_column(weigher: Weigher, number: Printed, copies: np.ndarray) -> np.ndarray:
    """For each, how many other cells of its printed column come from the same statement."""
    values, traces = weigher.matcher.values, weigher.matcher.traces
    column = weigher.matcher.columns.get(number.column, ())
    cells = [traces[one].entry for one in column if one in traces and one is not number]
    statements = values.holder("statement", np.array(cells, np.intp))
    return np.asarray((values.holder("statement", copies)[:, None] == statements).sum(axis=1))
