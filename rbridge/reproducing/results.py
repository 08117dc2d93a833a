"""What came of running a paper's code."""

import dataclasses
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field

from rbridge.base.files import only_for_owner, write_whole
from rbridge.reproducing.folder import Paths
from rbridge.reproducing.report import write_report
from rbridge.reproducing.statuses import FAILURE, UNSEEDED
from rbridge.reproducing.tracing import outcome
from rbridge.reproducing.tracing.claims import DIFFERS, no_claims, trace, values_printing
from rbridge.reproducing.tracing.passages import ARTICLE, Passage
from rbridge.reproducing.tracing.sources import article_paths, read_articles
from rbridge.reproducing.tracing.spreadsheet import write_claims
from rbridge.results import PerRow, Record, Result, Summary

if TYPE_CHECKING:
    from rbridge.environments.environment import Environment

Verdict = Literal[
    "reproduced", "differs", "ran, not checked", "incomplete", "differs by chance", "interrupted"
]
_EXIT_STATUS: dict[Verdict, int] = {
    "reproduced": 0,
    "differs": 3,
    "ran, not checked": 4,
    "incomplete": 5,
    "differs by chance": 6,
    "interrupted": 130,
}


class PaperFile(Record):
    """A figure or another file that a paper's code made. A PNG shows itself in a notebook."""

    content: PerRow[bytes] = Field(repr=False)
    suffix: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as it is, in the format that `suffix` names."""
        write_whole(path, self.content)

    def _repr_png_(self) -> bytes | None:
        return self.content if self.suffix == ".png" else None


class Reproduction(Result):
    """A run of a paper's code. `verdict` says in a word what `explanation` says in full.

    Attributes
    ----------
    claims
        A row for each number that the article prints, with its `status`, `ours`, and the `source`,
        `script` and `line` of ours. Output in comments and saved tables have rows too.
    decoy_rate
        The share of those numbers that are still traced once they are moved by 3% to 25%.
    computed
        Every value that the run computed, with its labels and its statement.
    models, tables, figures, files
        What the code made, by name. A name that was used again belongs to the last model that had
        it, and the earlier ones have their script and line added.
    origins
        The script and line of each of those, whether it `may_rest_on` a failed statement or on
        `unseeded` random numbers, and what it `borrows` from another script.
    steps
        Each statement, with its status, error, seconds and printed output. A failure that
        `follows_from` no other is a first cause. The seconds of a statement leave out those of
        the statements that it sources or knits.
    repairs
        Each thing that was done for the scripts.
    checks
        For each of the authors' outputs, its `kind` and how many of its values have each status.
    numbers
        The authors' numbers beside ours: for each file, up to 200 of each status. The `weight` of
        a difference says what it changes.
    packages
        The versions that were wanted and found. `basis` says where they come from.
    drift
        With `drift=True`, what moved under today's R. `today` is that run.
    """

    _shares_data: ClassVar[bool] = True

    paper: str
    verdict: Verdict
    explanation: str
    models: dict[str, Result]
    tables: PerRow[dict[str, pd.DataFrame]]
    figures: PerRow[dict[str, PaperFile]]
    files: PerRow[dict[str, PaperFile]]
    origins: PerRow[pd.DataFrame]
    steps: PerRow[pd.DataFrame]
    repairs: PerRow[pd.DataFrame]
    checks: pd.DataFrame
    numbers: PerRow[pd.DataFrame]
    basis: str
    packages: pd.DataFrame
    left_out: dict[str, str]
    not_run: tuple[str, ...]
    drift: pd.DataFrame | None = None
    today: "Reproduction | None" = None
    articles: tuple[str, ...] = ()
    claims: PerRow[pd.DataFrame] = Field(default_factory=no_claims)
    decoy_rate: float = math.nan
    computed: PerRow[pd.DataFrame | None] = None
    # The texts of the claims, and the verdict and explanation that the saved files alone give.
    passages: PerRow[pd.DataFrame | None] = None
    without_claims: tuple[Verdict, str] | None = None

    @property
    def environment(self) -> "Environment | None":
        """The `rb.Environment` that the code ran in, or None for the default R."""
        return self.provenance.environment

    @property
    def exit_status(self) -> int:
        """That of `rbridge reproduce`."""
        return _EXIT_STATUS[self.verdict]

    def save(self, path: str | os.PathLike[str], *, include_rows: bool = True) -> None:
        """As for any result. The file holds the paper's data, so only you can read it."""
        with only_for_owner():
            super().save(path, include_rows=include_rows)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one HTML page that needs no other file. Only you can read it."""
        with only_for_owner():
            write_report(self, path)

    def check(self, article: Paths) -> "Reproduction":
        """This run with another article in place of its own. That needs no R and no second run.

        `article` is a file, or several, as for `rb.reproduce`.
        """
        paths = article_paths(article)
        rows = [] if self.passages is None else self.passages.to_dict("records")
        others = [Passage(**row) for row in rows if row["kind"] != ARTICLE]  # type: ignore[arg-type]
        return self._with_claims([path.name for path in paths], [*read_articles(paths), *others])

    def find(self, number: str) -> pd.DataFrame:
        """Every computed value that prints as this number does, with its label, script and line."""
        return values_printing(number, self._values())

    def save_claims(self, path: str | os.PathLike[str]) -> None:
        """Write `claims` as an Excel file, in which no text is taken for a formula or a number."""
        with only_for_owner():
            write_claims(self.claims, Path(path))

    def _values(self) -> pd.DataFrame:
        if self.computed is None:
            why = "it was interrupted, or an earlier release saved it"
            raise ValueError(f"This run has no computed values, since {why}. Run it again.")
        return self.computed

    def _with_claims(self, articles: list[str], passages: list[Passage]) -> Self:
        claims, rate = trace(passages, self._values(), self.steps["code"])
        verdict, explanation = own = self.without_claims or (self.verdict, self.explanation)
        names = [field.name for field in dataclasses.fields(Passage)]
        return self.model_copy(
            update={
                "verdict": outcome.with_claims(verdict, claims, bool(articles)),
                "explanation": " ".join([*outcome.sentences(claims, articles, rate), explanation]),
                "articles": tuple(articles),
                "claims": claims,
                "decoy_rate": rate,
                "passages": pd.DataFrame(map(vars, passages), columns=names),
                "without_claims": own,
            }
        )

    @classmethod
    def _migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        untraced = {"claims": no_claims(), "computed": None, "passages": None}
        if "is_firm" in getattr(computed := fields.get("computed"), "columns", ()):
            fields = fields | {"computed": _with_doubts(computed, fields["steps"])}
        return untraced | fields if "steps" in fields else fields

    def _without_rows(self) -> dict[str, Any]:
        # R's message about a file that it could not read may quote it.
        return {"checks": self.checks.assign(note="")}

    def _summarise(self) -> Summary:
        moved = pd.DataFrame() if self.drift is None else self.drift[self.drift["status"] != "same"]
        compared = self.checks[self.checks["status"] != "not compared"]
        counts = compared.select_dtypes("integer")
        shown = compared.filter(["status", "kind", *counts.columns[counts.any()]])
        claims = vars(self).get("claims", no_claims())
        slips = claims.loc[
            claims["status"] == DIFFERS, ["printed", "ours", "where", "script", "line"]
        ]
        return Summary(
            f"{self.paper}: {self.verdict}\n{self.explanation}",
            {"R": self.provenance.r_version, "models": len(self.models)},
            {"Numbers that differ": slips, "Checks": shown, "Under today's R": moved},
            list(self.left_out.values()),
            next_steps=".claims, .models, .tables, .figures, .steps, .repairs, .checks, .numbers",
        )

    def summary(self) -> Summary:
        """The verdict and the checks, which print as text or, in a notebook, as HTML."""
        return self._summarise()


def _with_doubts(computed: Any, steps: pd.DataFrame) -> pd.DataFrame:
    """An earlier release stored only whether each value was firm, and not what it rests on."""
    own = steps.iloc[computed["statement"]].set_axis(computed.index)
    has_failure = (own["may_rest_on"] != "") & ~own["unseeded"]
    doubts = has_failure.map({True: FAILURE, False: UNSEEDED}).mask(computed["is_firm"], "")
    renamed: pd.DataFrame = computed.rename(columns={"is_firm": "rests_on"})
    return renamed.assign(rests_on=doubts.astype("category"))
