"""Reading step curves at chosen times, which needs no R."""

import numpy as np
import pandas as pd

from rbridge.results.grids import round_unit
from rbridge.wrappers.survival.results import index_in_order


def split_curves(curves: pd.DataFrame) -> dict[tuple[str, ...], pd.DataFrame]:
    """Each curve under the labels that stand before `time`, and indexed by time alone."""
    labels = list(curves.index.names[:-1])
    parts = curves.reset_index().groupby(labels, sort=False)
    return {
        tuple(map(str, key)): part.drop(columns=labels).set_index("time") for key, part in parts
    }


def curves_at(curves: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    """Each curve at these sorted times, none of which lies before its start."""
    parts = {key: _curve_at(curve, times) for key, curve in split_curves(curves).items()}
    labels = [(*key, time) for key in parts for time in times]
    table = pd.concat([curves.iloc[:0], *parts.values()], ignore_index=True)
    return table.set_axis(index_in_order(pd.DataFrame(labels, columns=curves.index.names)))


def _curve_at(curve: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    steps = curve.index.to_numpy(float)
    last = np.searchsorted(steps, times, "right") - 1
    counts = {"n_risk": at_risk(curve, times)}
    for name in ("n_event", "n_censor"):
        # R's cumsum adds in long doubles.
        totals = np.cumsum(curve[name].to_numpy(), dtype=np.longdouble).astype(float)
        counts[name] = np.diff(totals[last], prepend=0)
    return curve.iloc[last].assign(**counts)


def at_risk(curve: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """A count holds up to its own time, where an estimate holds from it."""
    return np.append(curve["n_risk"], 0)[np.searchsorted(curve.index.to_numpy(float), times)]


def indexed(table: pd.DataFrame) -> pd.DataFrame:
    """R's long table, with its labels as the index."""
    labels = [name for name in ("group", "state", "time") if name in table]
    return table.drop(columns=labels).set_axis(index_in_order(table[labels]))


def round_times(low: float, high: float) -> np.ndarray:
    """Up to 20 round times strictly between the two, and zero if that is `low`."""
    if not low < high:
        return np.empty(0)
    unit = round_unit(low, high)
    multiples = np.arange(np.floor(low / unit + 1e-6) + (low != 0), np.ceil(high / unit - 1e-6))
    return np.round(multiples * unit, 1 - int(np.floor(np.log10(unit))))
