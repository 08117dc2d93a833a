"""What the trees learn from: a paper's labelled numbers, their decoys, and planted slips."""

import math
import random
from collections.abc import Iterator

import pandas as pd
from papers import Paper
from planting import mistyped, moved, with_slips
from scoring import are_alike, judged

from rbridge.reproducing.tracing.candidates import candidates_of
from rbridge.reproducing.tracing.claims import claims_of, decoy_of, matched_by_rules
from rbridge.reproducing.tracing.company import mates_of
from rbridge.reproducing.tracing.groups import printed_numbers
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.review import in_doubt
from rbridge.reproducing.tracing.weighing import Weigher

# No paper may outweigh the others, or take long.
_MOST_SLIPS, _MOST_DECOYS, _NUMBERS_IN_ALL_ROUNDS, _GROUPS_APART = 150, 400, 3000, 4

_Place = tuple[int, int]
# The kind of each example, and the value that it stands for, if any.
_Meant = dict[_Place, tuple[str, float]]


def examples_of(paper: Paper) -> pd.DataFrame:
    """A row for each candidate of each number that the rules leave in doubt."""
    numbers, generator = printed_numbers(paper.passages), random.Random(1)
    real = matched_by_rules(paper.values, numbers)
    table = judged(claims_of(real, paper.passages), paper.passages, paper.labels)
    table = table[table["truth"] != "lost"].dropna(subset="passage")
    meant = {(row.passage, row.start): (row.truth, row.value) for row in table.itertuples()}
    found = list(_described(real, meant))
    for _ in range(1 + (len(numbers) < _MOST_DECOYS / 2)):
        start = generator.randrange(max(1, len(numbers) - _MOST_DECOYS))
        decoys = [decoy_of(one, generator) for one in numbers[start : start + _MOST_DECOYS]]
        none = dict.fromkeys(map(_place, decoys), ("decoy", math.nan))
        found += _described(matched_by_rules(paper.values, decoys, real), none)
    traced = {one: paper.values.value[trace.entry] for one, trace in real.matcher.traces.items()}
    right = {
        one: value
        for one, value in traced.items()
        if are_alike(value, meant.get(_place(one), ("", value))[1])
    }
    n_rounds = min(25, max(3, _NUMBERS_IN_ALL_ROUNDS // len(numbers)))
    found += _of_slips(paper, real, right, n_rounds, generator)
    return pd.concat(found, keys=range(len(found)), names=["number"]) if found else pd.DataFrame()


def _of_slips(
    paper: Paper,
    real: Weigher,
    right: dict[Printed, float],
    n_rounds: int,
    generator: random.Random,
) -> Iterator[pd.DataFrame]:
    left, n_slips = {one for one in right if len(real.matcher.group_of[one]) > 1}, 0
    for n_round in range(n_rounds):
        slip = mistyped if n_round % 3 == 2 else moved
        edited, chosen = with_slips(paper.passages, left, slip, generator, _GROUPS_APART)
        if not chosen or n_slips > _MOST_SLIPS:
            return
        left, n_slips = left - set(chosen), n_slips + len(chosen)
        mates = (mate for one in chosen for mate, _ in mates_of(real.matcher, one))
        meant = {_place(one): ("beside a slip", right[one]) for one in mates if one in right}
        meant |= {_place(one): (slip.__name__, right[one]) for one in chosen}
        yield from _described(matched_by_rules(paper.values, printed_numbers(edited)), meant)


def _described(weigher: Weigher, meant: _Meant) -> Iterator[pd.DataFrame]:
    for number in [one for one in in_doubt(weigher) if _place(one) in meant]:
        if found := candidates_of(weigher, number):
            kind, value = meant[_place(number)]
            ours = weigher.matcher.values.value[found.entries]
            are_meant = [bool(are_alike(one, value)) for one in ours]
            traits = pd.DataFrame(found.traits, columns=found.names)
            yield traits.assign(example=kind, is_match=found.are_matches, is_meant=are_meant)


def _place(number: Printed) -> _Place:
    return number.passage, number.start
