"""A saved run of a paper, with the labels of its article's numbers."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import rbridge as rb
from rbridge.reproducing.tracing.evidence import Values
from rbridge.reproducing.tracing.passages import ARTICLE, Passage

LABELS = Path(__file__).with_name("labels")


@dataclass(frozen=True)
class Paper:
    values: Values
    passages: list[Passage]
    labels: pd.DataFrame


def read_paper(folder: Path) -> Paper:
    run = rb.load(folder / "results.rbridge")
    rows = run.passages[run.passages["kind"] == ARTICLE].to_dict("records")
    labels = pd.read_csv(LABELS / f"{folder.name}.csv", dtype={"digits": str})
    return Paper(Values(run.computed, run.steps["code"]), [Passage(**row) for row in rows], labels)
