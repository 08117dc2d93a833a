"""What a run comes to, in a word and in a few sentences."""

from collections.abc import Sequence

import pandas as pd

from rbridge.reproducing.checks import NOT_WRITTEN
from rbridge.reproducing.journal import FAILED, NOT_RUN, OK, Step
from rbridge.reproducing.results import Verdict


def judge(
    steps: Sequence[Step], checks: pd.DataFrame, n_not_run: int, was_interrupted: bool
) -> tuple[Verdict, str]:
    matching, differing, random, absent = (
        int(checks[name].sum()) for name in ("matching", "differing", "random", "not_computed")
    )
    n_ran, n_left = (sum(step.status == one for step in steps) for one in (OK, NOT_RUN))
    failed = [step for step in steps if step.status == FAILED]
    n_causes = len({step.place for step in failed if step.cause is None})
    n_unwritten = int((checks["status"] == NOT_WRITTEN).sum())
    n_compared = matching + differing + random + absent
    parts = [
        f"{matching:,} match{'es' * (matching == 1)}",
        f"{differing:,} differ{'s' * (differing == 1)}" * bool(differing),
        f"{random:,} differ{'s' * (random == 1)} after unseeded random draws" * bool(random),
        f"{absent:,} could not be computed" * bool(absent),
    ]
    counts = ", ".join(filter(None, parts))
    sentences = [
        f"{n_ran:,} of {len(steps):,} statements ran.",
        f"{len(failed):,} failed, from {n_causes} first cause{'s' * (n_causes != 1)}."
        * bool(failed),
        f"{n_left:,} were not reached." * bool(n_left),
        f"Of {n_compared:,} values in the authors' files, {counts}."
        if n_compared
        else "The run rewrote no numbers that the authors had saved, so nothing was checked.",
        f"Files that the code names as output, but did not write: {n_unwritten}."
        * bool(n_unwritten),
        f"Other scripts in the folder, which were not run: {n_not_run}." * bool(n_not_run),
    ]
    outcomes: dict[Verdict, object] = {
        "interrupted": was_interrupted,
        "differs": differing,
        "incomplete": n_ran < len(steps) or absent,
        "differs by chance": random,
        "reproduced": matching,
        "ran, not checked": True,
    }
    return next(word for word, holds in outcomes.items() if holds), " ".join(
        filter(None, sentences)
    )
