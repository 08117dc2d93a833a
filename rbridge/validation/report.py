"""What a comparison found, as text, HTML, a frame and a plot."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rbridge.plots.differences import plot_differences
from rbridge.results.summary import table_html
from rbridge.validation.align import Column
from rbridge.validation.tolerances import Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = ["part", "label", "reference", "candidate", "difference", "allowed", "passed"]
_MOST_ROWS = 10
_MOST_LINES = 10


@dataclass(frozen=True)
class Judged:
    """A column's verdicts. `difference` is NaN where the two cells cannot be subtracted."""

    column: Column
    difference: np.ndarray
    allowed: np.ndarray
    failed: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `compare` found. In an `if`, the report is true if the comparison passed.

    Attributes
    ----------
    n_compared, n_failed
        Paired values, not counting those missing on both sides, and how many of them differ.
    problems
        What could not be paired: missing and extra labels, shapes, an empty comparison.
    hints
        Patterns in the differences, such as a flipped sign or a constant factor.
    compared, not_compared
        The parts that were checked, each with its count of values, and those that were not.
    notes
        Whatever made the check weaker than its tolerance's name suggests.
    """

    tolerance: Rule
    n_compared: int
    n_failed: int
    _judged: tuple[Judged, ...]
    problems: tuple[str, ...]
    hints: tuple[str, ...]
    compared: tuple[str, ...]
    not_compared: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.problems and not self.n_failed

    @property
    def largest_difference(self) -> float:
        """The largest absolute difference between two paired numbers; NaN if there are none."""
        largest = [np.fmax.reduce(np.abs(judged.difference)) for judged in self._judged]
        return float(np.fmax.reduce([np.nan, *largest]))

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self, limit: int | None = None) -> pd.DataFrame:
        """One row for each pair of values, or for the first `limit`, with the worst first.

        The worst is the one that takes up most of what its tolerance allows.
        """
        if not self._judged:
            return pd.DataFrame(columns=_COLUMNS)
        difference, allowed, failed = (
            np.concatenate([getattr(judged, name) for judged in self._judged])
            for name in ("difference", "allowed", "failed")
        )
        size = np.where(np.isnan(difference), np.where(failed, np.inf, -1.0), np.abs(difference))
        with np.errstate(all="ignore"):
            share = np.where(size > 0, size / allowed, size)
        order = np.lexsort((-size, -share, ~failed))[:limit]
        starts = np.cumsum([0, *(len(judged.failed) for judged in self._judged)])
        owners = np.searchsorted(starts, order, side="right") - 1
        cells = np.empty((len(order), 4), dtype=object)
        for owner, rows in pd.Series(owners).groupby(owners).indices.items():
            assert isinstance(owner, int | np.integer)
            column, places = self._judged[owner].column, order[rows] - starts[owner]
            cells[rows, 0], cells[rows, 1] = column.name, column.labels(places)
            cells[rows, 2] = column.reference.iloc[places].to_numpy(dtype=object)
            cells[rows, 3] = column.candidate.iloc[places].to_numpy(dtype=object)
        table = pd.DataFrame(cells, columns=_COLUMNS[:4]).infer_objects()
        return table.assign(
            difference=difference[order], allowed=allowed[order], passed=~failed[order]
        )

    def plot(self, ax: Axes | None = None, limit: int = 20) -> Axes:
        """The `limit` worst differences, each beside what the tolerance allows."""
        return plot_differences(self.to_frame(limit), self._headline(), ax)

    def _headline(self) -> str:
        if self.passed:
            verdict = f"PASSED: {_count(self.n_compared)} within"
        elif self.n_failed:
            verdict = f"FAILED: {self.n_failed:,} of {_count(self.n_compared)} outside"
        else:
            return "FAILED: the two sides do not match"
        return f"{verdict} tolerance '{self.tolerance.name}'"

    def _lines(self) -> list[str]:
        lines = [f"Tolerance: {self.tolerance.reason}"]
        for title, parts in (("Compared", self.compared), ("Not compared", self.not_compared)):
            if parts:
                rest = f"; and {len(parts) - _MOST_LINES:,} more" * (len(parts) > _MOST_LINES)
                lines.append(f"{title}: {'; '.join(parts[:_MOST_LINES])}{rest}")
        if self.largest_difference > 0:
            lines.append(f"Largest difference: {self.largest_difference:.3g}")
        for title, texts in (
            ("Problem", self.problems),
            ("Hint", self.hints),
            ("Note", self.notes),
        ):
            lines += [f"{title}: {text}" for text in texts[:_MOST_LINES]]
            if len(texts) > _MOST_LINES:
                lines.append(f"... and {len(texts) - _MOST_LINES:,} more")
        return lines

    def _worst(self) -> pd.DataFrame:
        """The failures, or else the closest call, as text with enough digits to differ."""
        table = self.to_frame(min(self.n_failed, _MOST_ROWS) or int(self.passed))
        pairs = [_tell_apart(*pair) for pair in zip(table.reference, table.candidate, strict=True)]
        shown = pd.DataFrame(pairs, columns=["reference", "candidate"])
        for name in ("difference", "allowed"):
            shown[name] = [f"{value:.3g}" for value in table[name]]
        names = zip(table.part, table.label, strict=True)
        return shown.set_axis([": ".join(filter(None, name)) for name in names])

    def _caption(self) -> str:
        return "Closest to its limit:" if self.passed else "Furthest beyond their limits:"

    def __repr__(self) -> str:
        worst = self._worst()
        table = [self._caption(), worst.to_string()] if len(worst) else []
        return "\n".join([self._headline(), *self._lines(), *table])

    def _repr_html_(self) -> str:
        colour = "#007a59" if self.passed else "#c04a00"
        headline = f'<strong style="color: {colour}">{html.escape(self._headline())}</strong>'
        text = "<br>".join([headline, *map(html.escape, self._lines())])
        worst = self._worst()
        table = f"<p><em>{self._caption()}</em></p>{table_html(worst)}" if len(worst) else ""
        return f'<div class="rbridge tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'


def _count(n: int) -> str:
    return f"{n:,} value{'' if n == 1 else 's'}"


def _tell_apart(*cells: object) -> list[str]:
    for digits in (7, 10, 13, 17):
        texts = [_show(cell, digits) for cell in cells]
        if texts[0] != texts[1]:
            return texts
    return [_show(cell, 7) for cell in cells]


def _show(cell: object, digits: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{digits}g}"
    return f"{cell!r:.60}" if isinstance(cell, str) else f"{cell!s:.60}"
