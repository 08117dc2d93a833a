"""How far a candidate may be from its reference, and why."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from rbridge.runtime.progress import progress_bar
from rbridge.validation.align import Column, align, as_numbers
from rbridge.validation.estimates import estimates_of, has_monte_carlo_error, monte_carlo_error_of

# How often a right port with normal noise fails each random check, over all values compared.
FALSE_ALARM_RATE = 0.001
_NEAR_ZERO = 1e-3
_PRINTED = re.compile(r"([<>]?)\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)")

# The values to hold a column against, and how far from them each cell may be.
Band = tuple[np.ndarray, np.ndarray]


class Rule(ABC):
    """A tolerance. `name` and `reason` appear in the report."""

    name: str
    reason: str

    @abstractmethod
    def bands(self, reference: Any, columns: Sequence[Column]) -> list[Band]:
        """One band for each of the columns that `reference` was laid out in."""

    def objections(self, reference: Any, columns: Sequence[Column]) -> list[str]:
        """What is wrong with the columns as wholes, even if each value is within its band."""
        return []


@dataclass(frozen=True)
class Tolerance(Rule):
    """Allow `absolute + relative * abs(reference)`.

    Without `absolute`, a value under a thousandth of its column's median size is judged as if it
    had that size: zero has no digits to agree on, and a fixed floor would pass any small value.

    Examples
    --------
    >>> from rbridge.validation import Tolerance, compare
    >>> compare(0.5, 0.504, tolerance=Tolerance(absolute=0.01, reason="one point of risk")).passed
    True
    """

    relative: float = 0.0
    absolute: float | None = None
    reason: str = ""
    name: str = "custom"

    def __post_init__(self) -> None:
        if not all(0 <= limit < math.inf for limit in (self.relative, self.absolute or 0)):
            raise ValueError("A tolerance must be finite and not negative.")
        if not self.reason:
            limits = f"relative {self.relative:g}, absolute {self.absolute or 0:g}"
            object.__setattr__(self, "reason", limits)

    def bands(self, reference: Any, columns: Sequence[Column]) -> list[Band]:
        values = [as_numbers(column.reference)[0] for column in columns]
        return [(cells, self.allowed(cells)) for cells in values]

    def allowed(self, values: np.ndarray) -> np.ndarray:
        size = np.where(np.isfinite(values), np.abs(values), 0.0)
        if self.absolute is not None:
            return np.asarray(self.absolute + self.relative * size)
        typical = np.quantile(size[size > 0], 0.5, method="lower") if size.any() else 1.0
        return np.asarray(self.relative * np.maximum(size, _NEAR_ZERO * typical))


EXACT = Tolerance(name="exact", reason="the same operations on one machine give the same bits")
NUMERICAL = Tolerance(
    1e-6, name="numerical", reason="relative 1e-6: the same formula, rounded in another order"
)
OPTIMIZER = Tolerance(
    1e-3, name="optimizer", reason="relative 1e-3: the same optimum, by another stopping rule"
)


@dataclass(frozen=True)
class _Printed(Rule):
    decimals: int | None
    significant: int | None
    name: str = "printed"
    reason: str = "half a unit in the last printed digit"

    def bands(self, reference: Any, columns: Sequence[Column]) -> list[Band]:
        cells = [[self._band(cell) for cell in _cells(column)] for column in columns]
        tables = [np.array(column, dtype=float).reshape(-1, 2) for column in cells]
        return [(table[:, 0], table[:, 1]) for table in tables]

    def _band(self, cell: float | str) -> tuple[float, float]:
        if isinstance(cell, str):
            parts = _PRINTED.fullmatch(cell.strip().replace("\N{MINUS SIGN}", "-"))
            if parts is None or not re.match(r"[-+]?\.?\d", parts[2]):
                return math.nan, 0.0
            number = Decimal(parts[2].replace(",", ""))
            if parts[1]:
                # "<0.001" and ">0.99" bound a probability.
                low, high = (0.0, float(number)) if parts[1] == "<" else (float(number), 1.0)
                return ((low + high) / 2, (high - low) / 2) if 0 < number < 1 else (math.nan, 0.0)
            value, place = float(number), int(number.as_tuple().exponent)
        elif not math.isfinite(cell):
            return cell, 0.0
        elif self.decimals is not None:
            value, place = cell, -self.decimals
        elif self.significant is not None:
            if cell == 0:
                return 0.0, 0.0
            value, place = cell, Decimal(repr(cell)).adjusted() + 1 - self.significant
        else:
            raise ValueError(
                f"The number {cell!r} does not show how many digits were printed. Give the "
                'reference as text, such as "0.120", or use printed(decimals=3).'
            )
        # A tie rounds either way, and a double cannot hold it exactly.
        return value, 0.5 * 10.0**place + 4 * math.ulp(value)


def _cells(column: Column) -> list[float | str]:
    values, other = as_numbers(column.reference)
    triples = zip(column.reference, values.tolist(), other, strict=True)
    return [str(cell) if is_text else value for cell, value, is_text in triples]


def printed(*, decimals: int | None = None, significant: int | None = None) -> Rule:
    """Allow half a unit in the last digit of a published table.

    Text in the reference, such as "0.120", "1,234.5" or "<0.001", carries its own precision, and
    for it `tolerance="printed"` is enough. Numbers need `decimals` or `significant`.

    Examples
    --------
    >>> from rbridge.validation import compare, printed
    >>> compare(2486.6, 2486.637, tolerance=printed(decimals=1)).passed
    True
    """
    if decimals is not None and significant is not None:
        raise ValueError("Give decimals or significant, not both.")
    if significant is not None and significant < 1:
        raise ValueError("significant must be at least 1.")
    return _Printed(decimals, significant)


@dataclass(frozen=True, eq=False)
class _MonteCarlo(Rule):
    errors: tuple[Any, Any] = field(repr=False)
    name: str = "monte_carlo"
    reason: str = "two samplers differ by their Monte Carlo standard errors"

    def bands(self, reference: Any, columns: Sequence[Column]) -> list[Band]:
        ours, theirs = (_laid_out(reference, error, columns, "error") for error in self.errors)
        spreads = list(map(np.hypot, ours, theirs))
        return _random_bands(reference, columns, spreads, math.inf)


def monte_carlo(error: Any, candidate_error: Any = None) -> Rule:
    """Allow the difference that two runs of MCMC show by chance.

    Parameters
    ----------
    error
        The reference's Monte Carlo standard errors, labelled or shaped like the reference, or an
        `rb.rjags.sample` result. If the reference is that result, `tolerance="monte_carlo"` is
        enough, and its posterior means are compared.
    candidate_error
        The same for the candidate. If omitted, it is taken to be as precise as the reference.

    Examples
    --------
    >>> from rbridge.validation import compare, monte_carlo
    >>> compare({"mu": 1.50}, {"mu": 1.52}, tolerance=monte_carlo({"mu": 0.01})).passed
    True
    """
    other = error if candidate_error is None else candidate_error
    return _MonteCarlo((monte_carlo_error_of(error), monte_carlo_error_of(other)))


@dataclass(frozen=True, eq=False)
class _SeedSpread(Rule):
    refits: list[Any] = field(repr=False)
    reason: str
    name: str = "seed_spread"

    def bands(self, reference: Any, columns: Sequence[Column]) -> list[Band]:
        draws = [_laid_out(reference, refit, columns, "refit") for refit in self.refits]
        # Both sides are one random draw, so their difference has twice the variance.
        spreads = [
            math.sqrt(2) * np.std(cells, axis=0, ddof=1) for cells in zip(*draws, strict=True)
        ]
        return _random_bands(reference, columns, spreads, len(draws) - 1)

    def objections(self, reference: Any, columns: Sequence[Column]) -> list[str]:
        """Bands for single values are wide; a right port is also no further off overall than R."""
        draws = [_laid_out(reference, refit, columns, "refit") for refit in self.refits]
        found = []
        for column, cells in zip(columns, zip(*draws, strict=True), strict=True):
            gaps = np.array([as_numbers(column.candidate)[0], *cells])
            gaps -= as_numbers(column.reference)[0]
            gaps = gaps[:, np.isfinite(gaps).all(axis=0)]
            if not gaps[1:].any(axis=1).all():
                continue
            distance, *usual = np.sqrt(np.mean(gaps**2, axis=1))
            logs = np.log(usual)
            multiple = _quantile(FALSE_ALARM_RATE / len(columns), len(logs) - 1)
            limit = np.exp(logs.mean() + multiple * logs.std(ddof=1) * math.sqrt(1 + 1 / len(logs)))
            if distance > max(limit, *usual):
                found.append(
                    f"{column.name or 'overall'}: the root mean square difference is "
                    f"{distance:.3g}, and R's other seeds give {min(usual):.3g} to {max(usual):.3g}"
                )
        return found


def seed_spread(refit: Callable[[int], Any], seeds: int | Iterable[int] = 20) -> Rule:
    """Allow what R differs from itself by, measured now by refitting with other seeds.

    Parameters
    ----------
    refit
        Takes a seed, and returns what is being compared: predictions, say, or a result.
    seeds
        How many seeds, counted from 1, or the seeds themselves. More give a tighter bound.

    Examples
    --------
    >>> import rbridge as rb
    >>> def mean_of_draws(seed):
    ...     return rb.call("stats::rnorm", 100, seed=seed).mean()
    >>> spread = rb.validation.seed_spread(mean_of_draws)
    >>> rb.validation.compare(mean_of_draws(0), 0.05, tolerance=spread).passed
    True
    """
    chosen = list(range(1, seeds + 1) if isinstance(seeds, int) else seeds)
    if len(chosen) < 10 or len(set(chosen)) < len(chosen):
        raise ValueError("seed_spread needs at least 10 different seeds to measure a spread.")
    progress = progress_bar("Refitting", len(chosen), iterable=chosen)
    refits = [estimates_of(refit(seed)) for seed in progress]
    return _SeedSpread(refits, f"R's own spread over {len(chosen)} seeds")


def _laid_out(reference: Any, value: Any, columns: Sequence[Column], what: str) -> list[np.ndarray]:
    """`value`, which is shaped like the reference, cut into the cells of `columns`."""
    alignment = align(reference, value)
    found = {column.path: column for column in alignment.columns}
    cells = []
    for column in columns:
        other = found.get(column.path)
        if other is None or not np.isin(column.positions, other.positions).all():
            cause = "; ".join(alignment.problems).replace("candidate", what)
            raise ValueError(f"The tolerance's {what} does not cover the reference: {cause}")
        places = np.searchsorted(other.positions, column.positions)
        cells.append(as_numbers(other.candidate)[0][places])
    return cells


def _random_bands(
    reference: Any, columns: Sequence[Column], spreads: list[np.ndarray], df: float
) -> list[Band]:
    # Bonferroni: among many values, some stray far by chance.
    n_random = max(sum(int((spread > 0).sum()) for spread in spreads), 1)
    multiple = _quantile(FALSE_ALARM_RATE / 2 / n_random, df)
    return [
        (values, np.maximum(floor, np.where(np.isfinite(spread), multiple * spread, 0.0)))
        for (values, floor), spread in zip(
            NUMERICAL.bands(reference, columns), spreads, strict=True
        )
    ]


def _quantile(upper_tail: float, df: float) -> float:
    from scipy import special

    return -float(special.stdtrit(df, upper_tail))


def resolve(tolerance: Rule | str | float, reference: Any, candidate: Any) -> Rule:
    """The rule that a `tolerance=` argument means."""
    if isinstance(tolerance, Rule):
        return tolerance
    if isinstance(tolerance, int | float) and not isinstance(tolerance, bool):
        return Tolerance(tolerance)
    if tolerance == "monte_carlo":
        samples = [side for side in (reference, candidate) if has_monte_carlo_error(side)]
        if not samples:
            raise ValueError(
                'tolerance="monte_carlo" needs an MCMC result. For plain numbers, pass their '
                "Monte Carlo standard errors to rb.validation.monte_carlo."
            )
        return monte_carlo(*samples)
    named = {rule.name: rule for rule in (EXACT, NUMERICAL, OPTIMIZER, printed())}
    if not isinstance(tolerance, str) or tolerance not in named:
        raise ValueError(
            f"tolerance is {tolerance!r}. Use one of {[*named, 'monte_carlo']}, a relative "
            "difference, or what Tolerance, printed, monte_carlo or seed_spread returns."
        )
    return named[tolerance]


def is_random(rule: Rule) -> bool:
    return isinstance(rule, _MonteCarlo | _SeedSpread)
