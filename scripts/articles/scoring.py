"""One paper's claims against its labels, and how many slips that are planted in it are located."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd
from papers import Paper
from planting import DIGITS, moved, with_slips

from rbridge.reproducing.tracing.claims import DIFFERS, TRACED, claims_of, matched, rate_of_decoys
from rbridge.reproducing.tracing.groups import printed_numbers
from rbridge.reproducing.tracing.passages import Passage
from rbridge.reproducing.tracing.weighing import Weigher

KEY = ["file", "digits", "occurrence"]
_N_ROUNDS, _GROUPS_APART = 5, 8


def counts_of(paper: Paper) -> dict[str, float]:
    real = matched(paper.values, printed_numbers(paper.passages))
    claims = claims_of(real, paper.passages)
    table = judged(claims, paper.passages, paper.labels)
    located = [one["is_located"] for one in planted(paper, real, claims)]
    is_traced, is_slip, differs = (table[name] for name in ("is_traced", "is_slip", "differs"))
    masks = {
        "in groups": table["is_grouped"],
        "traced in groups": table["is_grouped"] & is_traced,
        "computed": table["is_computed"],
        "computed and traced": table["is_computed"] & is_traced,
        "traced": is_traced,
        "not computed": table["is_not_computed"],
        "another value": table["is_another"],
        "slips": is_slip,
        "slips that differ": is_slip & differs,
        "others that differ": ~is_slip & differs,
    }
    counts = {name: int(mask.sum()) for name, mask in masks.items()}
    return counts | {
        "planted": len(located),
        "located": sum(located),
        "decoys": rate_of_decoys(real),
    }


def keys_of(passages: Sequence[Passage], places: pd.DataFrame) -> pd.DataFrame:
    """A number goes by its digits and how often its file has had them, which outlasts a reader."""
    counts, keys = defaultdict[tuple[str, str], int](int), {}
    for n, passage in enumerate(passages):
        for found in DIGITS.finditer(passage.text):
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
    is_rounded |= any(float(f"{a:.{k}g}") == b for a, b in pairs for k in (2, 3))
    return is_rounded or abs(ours - meant) <= 5e-4 * meant or max(ours, meant) < 1e-10


def planted(paper: Paper, real: Weigher, claims: pd.DataFrame) -> Iterator[dict]:
    """One fraction of a traced group of three or more is moved in the text, as a decoy is."""
    traces, groups = real.matcher.traces, real.matcher.group_of
    is_open = (claims["status"] != TRACED).groupby(claims["group"]).any()
    numbers = [n for n in traces if len(groups[n]) > 2 and not is_open[n.group]]
    generator, passages = random.Random(0), paper.passages
    for _ in range(_N_ROUNDS):
        edited, chosen = with_slips(passages, numbers, moved, generator, _GROUPS_APART)
        if not chosen:
            return
        numbers = [n for n in numbers if n.group not in {one.group for one in chosen}]
        found = claims_of(matched(paper.values, printed_numbers(edited)), edited)
        for number in chosen:
            own = found[(found["passage"] == number.passage) & (found["start"] == number.start)]
            claim = own.iloc[0].to_dict() if len(own) else {"status": "", "ours": 0.0}
            was = paper.values.value[traces[number].entry]
            is_ours = abs(abs(claim["ours"]) - abs(was)) <= number.unit
            yield claim | {"was": was, "is_located": claim["status"] == DIFFERS and is_ours}


def _group_sizes(claims: pd.DataFrame) -> pd.Series:
    return claims.groupby("group")["group"].transform("size")
