"""The few values that a number may stand for, and the traits that speak for or against each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rbridge.reproducing.passed_on import typed_numbers
from rbridge.reproducing.tracing.company import fit_in_rows, likeness_to_neighbours
from rbridge.reproducing.tracing.counterparts import Counterparts
from rbridge.reproducing.tracing.evidence import n_decoys
from rbridge.reproducing.tracing.forms import Way
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import INFERENTIAL, Role, stems_of
from rbridge.reproducing.tracing.surroundings import Surroundings
from rbridge.reproducing.tracing.weighing import Weigher

# Of its matches, and again of the values that it misses.
_SHORTLISTED, _KEPT = 32, 3
_TINY, _NO_RIVAL = 1e-30, -99.0

Trait = tuple[str, np.ndarray | float]


@dataclass(frozen=True)
class Candidates:
    """`traits` has a row for each entry, and a column for each of the `names`."""

    entries: np.ndarray
    are_matches: np.ndarray
    names: list[str]
    traits: np.ndarray


def candidates_of(weigher: Weigher, number: Printed) -> Candidates | None:
    matcher, values, around = (
        weigher.matcher,
        weigher.matcher.values,
        weigher.beliefs.around(number),
    )
    named = _named_by_rules(weigher, number)
    pool = values.close_to(number)
    pool = np.union1d(pool[values.kind_weights(number, pool) > 0], np.array([*named.values()], int))
    if not len(pool):
        return None
    weights = weigher.pointed_to(number, around, pool) + _TINY
    is_match = np.isin(pool, matcher.matches[number].entries)
    chosen = list(dict.fromkeys(pool.searchsorted([*named.values()]).tolist()))
    for among in map(np.flatnonzero, (is_match, ~is_match)):
        among = among[np.argsort(-weights[among], kind="stable")[:_SHORTLISTED]]
        fit = fit_in_rows(weigher, number, pool[among])["row: fit"] if len(among) else 0
        for at in among[np.argsort(-np.log(weights[among]) - fit, kind="stable")]:
            if len(own := [k for k in chosen if is_match[k] == is_match[at]]) >= _KEPT:
                break
            chosen += [at] * (not values.alike(pool[at], pool[own]).any())
    # A match that the code has rounded further is no value of its own.
    matching = pool[[at for at in chosen if is_match[at]]]
    chosen = [at for at in chosen if is_match[at] or not values.rounds(pool[at], matching, number)]
    entries, are_matches = pool[chosen], is_match[chosen]
    masses = np.array([weights[values.alike(one, pool)].sum() for one in entries])
    in_rows, of_matches = fit_in_rows(weigher, number, entries), weights[is_match].sum()
    of_kind = np.where(are_matches, of_matches, weights[~is_match].sum())
    traits: list[Trait] = [
        *_of_number(weigher, number, around),
        *_of_entries(weigher, number, entries),
        *in_rows.items(),
        *likeness_to_neighbours(weigher, number, entries),
        *weigher.each_cue(number, around, entries),
        *_leads("weight", np.log(masses), are_matches),
        *_leads("row", in_rows["row: fit"], are_matches),
        *_leads("both", np.log(masses) + in_rows["row: fit"], are_matches),
        ("weight", masses),
        ("share", masses / weights.sum()),
        ("share of its kind", masses / of_kind),
        ("share of matches", of_matches / weights.sum()),
        ("lift of matches", of_matches / weights.sum() * n_decoys(number)),
        ("values close by", len(pool)),
        ("matches", is_match.sum()),
    ]
    for name in ("trace", "place", "counterpart"):
        traits.append((f"is its {name}", name in named and values.alike(named[name], entries)))
        traits.append((f"has a {name}", name in named))
    table = np.empty((len(entries), len(traits)), np.float32)
    for k, (_, trait) in enumerate(traits):
        table[:, k] = trait
    return Candidates(entries, are_matches, [name for name, _ in traits], table)


def _named_by_rules(weigher: Weigher, number: Printed) -> dict[str, int]:
    """Its counterpart is sought as if it were not traced."""
    matcher = weigher.matcher
    trace, place = matcher.traces.pop(number, None), matcher.places.get(number)
    named = {"counterpart": Counterparts(matcher).of(number), "place": place and place[0]}
    if trace:
        matcher.traces[number], named["trace"] = trace, trace.entry
    return {name: entry for name, entry in named.items() if entry is not None}


def _leads(name: str, scores: np.ndarray, are_matches: np.ndarray) -> Iterator[Trait]:
    are_rivals = {"any": ~np.eye(len(scores), dtype=bool)}
    are_rivals["the other kind"] = are_matches[:, None] != are_matches
    for whom, is_rival in are_rivals.items():
        yield f"lead in {name} over {whom}", scores - np.where(is_rival, scores, _NO_RIVAL).max(1)


def _of_number(weigher: Weigher, number: Printed, around: Surroundings) -> Iterator[Trait]:
    matcher, traces = weigher.matcher, weigher.matcher.traces
    mates = [one for one in matcher.group_of[number] if one is not number]
    column = matcher.columns.get(number.column, ())
    in_column = [one in traces for one in column if one is not number and not one.is_bound]
    n_traced = sum(one in traces for one in mates)
    yield from around.signs.items()
    yield "decoys", n_decoys(number)
    yield "whole", number.is_whole
    yield "percentage", number.is_percent
    yield "in a table", bool(number.table)
    yield "outside the results", number.is_aside
    yield "labelled", bool(number.role)
    yield "inferential", number.role in INFERENTIAL
    yield "unit", number.unit
    yield "limit", number.role is Role.LIMIT
    yield "ends in zero", round(abs(number.value) / number.unit) % 10 == 0
    yield "mates", len(mates)
    yield "mates traced", n_traced
    yield "mates not traced", sum(not (one in traces or one.is_bound) for one in mates)
    yield "column traced", (sum(in_column) + 0.5) / (len(in_column) + 1)
    yield "table traced", weigher.real.traced_in_tables.get(number.table, -1)
    yield "group traced", (n_traced + 0.5) / (len(mates) + 1)
    # A decoy keeps the text of its number.
    yield "times printed", weigher.real.times_printed[number.text] * (not number.table)
    yield "typed in the code", not typed_numbers(number.text).isdisjoint(matcher.values.typed)
    yield "beyond the run", Counterparts(matcher).is_beyond_the_run(number)
    yield "hope", weigher.beliefs.hopes.get(number, 1)
    yield "cuts off", weigher.real.cuts_off
    trace = traces.get(number)
    yield "evidence", min(trace.evidence, 1e9) if trace else 0
    for scope in ("row", "layout", "context"):
        yield f"traced by {scope}", trace is not None and trace.scope == scope


def _of_entries(weigher: Weigher, number: Printed, entries: np.ndarray) -> Iterator[Trait]:
    values, excess = weigher.matcher.values, weigher.excess(number, entries)
    yield "excess", excess
    yield "units off", np.abs(excess)
    yield "gap", np.abs(np.log1p(excess / (abs(number.value) / number.unit + 0.5)))
    yield "kind", values.kind_weights(number, entries)
    yield "same role", (values.role[entries] == number.role) * bool(number.role)
    yield "stepped", values.way[entries] != Way.NONE
    yield "turned", values.value[entries] * number.value < 0
    yield "round", values.is_round[entries]
    yield "column number", values.holder("column number", entries)
    yield "has no more digits", np.isclose(values.size[entries], abs(number.value), 1e-9, 0)
    found = weigher.beliefs.of.get(number)
    beliefs = [found.weights[values.alike(e, found.entries)].sum() if found else 0 for e in entries]
    yield "belief", np.array(beliefs)
    for name in ("row", "column", "source"):
        stems = [stems_of(values.columns[name][at]) for at in values.origin[entries]]
        yield f"words of {name}", np.array([len(s & number.stems) / (len(s) + 0.5) for s in stems])
        yield (
            f"other words of {name}",
            np.array([len(s - number.stems - number.topic) for s in stems]),
        )
