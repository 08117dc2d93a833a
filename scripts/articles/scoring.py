"""One paper's claims against its labels, and how many slips that are planted in it are located."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from rbridge.reproducing.tracing.claims import DIFFERS, TRACED, claims_of, decoy_of, matched
from rbridge.reproducing.tracing.evidence import Values
from rbridge.reproducing.tracing.groups import printed_numbers
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.passages import Passage

KEY = ["file", "digits", "occurrence"]
_DIGITS = re.compile(r"\d*[.·]\d+|\d+")
_N_ROUNDS, _GROUPS_APART = 5, 8


def keys_of(passages: Sequence[Passage], places: pd.DataFrame) -> pd.DataFrame:
    """A number goes by its digits and how often its file has had them, which outlasts a reader."""
    counts, keys = defaultdict[tuple[str, str], int](int), {}
    for n, passage in enumerate(passages):
        for found in _DIGITS.finditer(passage.text):
            counts[key := (passage.file, found[0])] += 1
            keys |= {(n, at): (*key, counts[key]) for at in range(*found.span())}
    listed = [
        next((keys[n, at] for at in range(start, end) if (n, at) in keys), ("", "", 0))
        for n, start, end in places[["passage", "start", "end"]].itertuples(index=False)
    ]
    return pd.DataFrame(listed, places.index, KEY)


def judged(claims: pd.DataFrame, passages: Sequence[Passage], labels: pd.DataFrame) -> pd.DataFrame:
    """A row for each label. A number that is no longer read counts as not traced."""
    claims = claims.assign(**keys_of(passages, claims), n_in_group=_group_sizes(claims))
    table = labels.merge(claims.drop_duplicates(KEY), "left", KEY, suffixes=("_meant", ""))
    is_traced, differs = table["status"] == TRACED, table["status"] == DIFFERS
    is_computed = table["truth"].isin(["computed", "lost"])
    is_meant = pd.Series(map(are_alike, table["ours"], table["value"]), table.index, bool)
    return table.assign(
        is_computed=is_computed,
        is_grouped=is_computed & (table["n_in_group"] > 1),
        is_traced=is_traced,
        is_not_computed=is_traced & (table["truth"] == "no"),
        is_another=is_traced & table["truth"].isin(["computed", "slip"]) & ~is_meant,
        is_slip=table["truth"] == "slip",
        differs=differs,
    )


def are_alike(ours: float, meant: float) -> bool:
    """One of the two may be a copy that the code has rounded."""
    ours, meant = abs(ours), abs(meant)
    pairs = ((ours, meant), (meant, ours))
    is_rounded = any(round(a, k) == round(b, 10) for a, b in pairs for k in range(1, 7))
    return is_rounded or abs(ours - meant) <= 5e-4 * meant or max(ours, meant) < 1e-10


def planted(values: Values, passages: Sequence[Passage], claims: pd.DataFrame) -> Iterator[dict]:
    """One fraction of a traced group of three or more is moved in the text, as a decoy is."""
    is_whole = (claims["status"] == TRACED).groupby(claims["group"]).transform("all")
    traced = claims[is_whole & (_group_sizes(claims) > 2)].set_index(["passage", "start"])
    groups = defaultdict[int, list[Printed]](list)
    for one in printed_numbers(passages):
        digits = _DIGITS.search(passages[one.passage].text, one.start, one.end)
        is_plain = one.unit < 1 and digits and 10.0 ** -len(digits[0].split(".")[-1]) == one.unit
        if (one.passage, one.start) in traced.index and is_plain and not one.is_bound:
            groups[one.group].append(one)
    generator = random.Random(0)
    waiting = generator.sample(sorted(groups), len(groups))
    for _ in range(_N_ROUNDS):
        chosen: dict[int, Printed] = {}
        for group in waiting:
            number = generator.choice(groups[group])
            # Several close together would hide one another.
            if all(
                abs(group - k) >= _GROUPS_APART and one.passage != number.passage
                for k, one in chosen.items()
            ):
                chosen[group] = number
        if not chosen:
            return
        waiting = [group for group in waiting if group not in chosen]
        edited = list(passages)
        for number in chosen.values():
            edited[number.passage] = _moved(passages[number.passage], number, generator)
        found = claims_of(matched(values, printed_numbers(edited)), edited)
        for number in chosen.values():
            own = found[(found["passage"] == number.passage) & (found["start"] == number.start)]
            was = traced.loc[number.passage, number.start]
            claim = own.iloc[0].to_dict() if len(own) else {"status": "", "ours": 0.0}
            is_ours = abs(abs(claim["ours"]) - abs(was["ours"])) <= number.unit
            yield claim | {"was": was["ours"], "is_located": claim["status"] == DIFFERS and is_ours}


def _moved(passage: Passage, number: Printed, generator: random.Random) -> Passage:
    digits = _DIGITS.search(passage.text, number.start, number.end)
    assert digits is not None
    moved = f"{abs(decoy_of(number, generator).value):.{len(digits[0].split('.')[-1])}f}"
    moved = moved.removeprefix("0") if digits[0].startswith(".") else moved
    text = passage.text[: digits.start()] + moved + passage.text[digits.end() :]
    return replace(passage, text=text)


def _group_sizes(claims: pd.DataFrame) -> pd.Series:
    return claims.groupby("group")["group"].transform("size")
