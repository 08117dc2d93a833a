"""This module finds stretches of the study period for which a register was not extracted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbridge.methods.registry.protocol import RegistryProtocol
from rbridge.methods.registry.tables import day_text

# A gap has less than this share of the usual records, so that a few strays do not hide it.
_THIN = 0.2
# Holidays are shorter.
_FEWEST_DAYS = 14
# How often chance may leave a gap at one end of a small register, and how often inside it.
_FALSE_ALARMS = 1e-4
# Fewer days with records say nothing about the usual rate.
_FEWEST_FOR_A_RATE = 5


@dataclass(frozen=True)
class Gap:
    """`n_records` lie from the day `start` to the day before `end`."""

    start: int
    end: int
    n_records: int

    def __str__(self) -> str:
        amount = f"only {self.n_records:,} record(s)" if self.n_records else "no records"
        return f"{amount} from {day_text(self.start)} to {day_text(self.end - 1)}"


class Calendar:
    """This counts a register's records on each day from `start` to `end`, both included."""

    def __init__(self, start: int, end: int) -> None:
        self._start = start
        self._counts = np.zeros(end - start + 1, np.int64)

    def add(self, days: NDArray[np.int64]) -> None:
        self._counts += np.bincount(days - self._start, minlength=len(self._counts))

    def gap_in_lookback(self, protocol: RegistryProtocol) -> Gap | None:
        return self._gap(protocol.lookback_start, protocol.index_day)

    def gap_in_follow_up(
        self, protocol: RegistryProtocol, last_day: NDArray[np.int64]
    ) -> Gap | None:
        """Judge the follow-up by its own rate, since it may have been extracted for a few codes."""
        start, end = protocol.index_day, protocol.follow_up_end
        seen = np.flatnonzero(self._counts) + self._start
        if ((seen >= start) & (seen < end)).sum() >= _FEWEST_FOR_A_RATE:
            gone = np.searchsorted(np.sort(last_day), np.arange(start, end))
            return self._gap(start, end, len(last_day) - gone)
        first, last = seen.min(initial=start), seen.max(initial=end - 1)
        gap = self._gap(first, last + 1)
        is_in_it = gap is not None and min(gap.end, end) - max(gap.start, start) > (end - start) / 2
        return gap if is_in_it else None

    def _gap(self, start: int, end: int, at_risk: NDArray[np.intp] | None = None) -> Gap | None:
        """Find the stretch that falls furthest short, unless chance or coarse dates explain it."""
        from scipy.special import bdtr

        counts = self._counts[start - self._start : end - self._start]
        if (n_days := int(np.count_nonzero(counts))) < _FEWEST_FOR_A_RATE:
            return None
        share = (
            np.full(len(counts), 1 / len(counts)) if at_risk is None else at_risk / at_risk.sum()
        )
        shortfall = np.r_[0, np.cumsum(_THIN * share * counts.sum() - counts)]
        after = int((shortfall - np.minimum.accumulate(shortfall)).argmax())
        first = int(shortfall[: after + 1].argmin())
        # Some registers give only the month.
        is_monthly = n_days <= len(counts) / 28 + 1
        if after - first < (31 if is_monthly else _FEWEST_DAYS):
            return None
        # One visit leaves several records, so the evidence is counted in days.
        inside = int(counts[first:after].sum())
        chance = bdtr(
            round(n_days * inside / counts.sum()), n_days, min(share[first:after].sum(), 1)
        )
        n_places = 1 if first == 0 or after == len(counts) else n_days
        return (
            Gap(start + first, start + after, inside) if chance * n_places < _FALSE_ALARMS else None
        )
