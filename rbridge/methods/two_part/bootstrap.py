"""This module runs bootstrap replicates, and makes tables of estimates with their limits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rbridge.methods.two_part.design import TwoPartDesign
from rbridge.modeling.resampling import resample
from rbridge.runtime.jobs import Jobs, Outcomes

QUANTITIES = ("probability", "conditional_mean", "mean")
# The paper's multiplier, rather than the normal quantile itself.
_Z = 1.96


def replicate(
    function: str, design: TwoPartDesign, n: int, seed: int, jobs: Jobs, label: str, **own: Any
) -> Outcomes:
    """Run replicates of the design, with the columns' real names in warnings and failures."""
    shared, restore = design.for_r() | own, design.columns.restore_text
    runs = resample(
        jobs, function, n, seed=seed, label=label, shared=shared, packages=design.packages
    )
    failures = {number: restore(cause) for number, cause in runs.failures.items()}
    return replace(runs, failures=failures, warnings=tuple(map(restore, runs.warnings)))


def stacked(replicates: list[np.ndarray], like: np.ndarray) -> np.ndarray:
    """Stack replicates along a first axis, which is empty without a bootstrap."""
    return np.array(replicates, dtype=float).reshape(-1, *like.shape)


def recycled_replicates(
    design: TwoPartDesign,
    band_edf: Mapping[str, Sequence[float]],
    targets: Mapping[str, Any],
    n: int,
    seed: int,
    jobs: Jobs,
) -> tuple[Outcomes, np.ndarray | None]:
    """Run replicates of the fit. With `band_edf`, run the rougher fit and its replicates."""
    own: dict[str, Any] = {
        "targets": {design.columns[name].alias: targets[name] for name in targets}
    }
    if not (band_edf and n):
        return replicate("two_part_replicate", design, n, seed, jobs, "Bootstrap", **own), None
    own["edf"] = {part: np.array(edf) for part, edf in band_edf.items()}
    centres = design.ask("two_part_rough_recycle", seed, clusters=False, **own).value
    return replicate("two_part_rough_replicate", design, n, seed, jobs, "Bootstrap", **own), centres


def estimate_table(
    estimates: np.ndarray,
    replicates: np.ndarray,
    index: pd.Index,
    centres: np.ndarray | None = None,
    n_clusters: int | None = None,
    factors: Sequence[float] = (1, 1, 1),
    logged: Sequence[str] = (),
) -> pd.DataFrame:
    """Tabulate the three quantities, and then each one's standard error and limits.

    The limits lie around `centres`, if given, and always take in the estimate. Each quantity's
    margin grows by its factor.
    """
    table = pd.DataFrame(estimates, index, list(QUANTITIES))
    is_papers = centres is None and n_clusters is None
    multiplier = _Z if is_papers else _multiplier(n_clusters, len(replicates))
    centres = estimates if centres is None else centres
    for position, name in enumerate(QUANTITIES):
        # pandas skips the replicates that lack a rare level.
        drawn = pd.DataFrame(replicates[:, :, position])
        estimate, centre = estimates[:, position], centres[:, position]
        std_error = drawn.std().to_numpy()
        reach = factors[position] * multiplier * np.array([[-1], [1]])
        limits = centre + reach * std_error
        if name in logged:
            is_positive = (centre > 0) & ~(drawn <= 0).any().to_numpy()
            limits[:, is_positive] = _log_limits(
                centre[is_positive], drawn.loc[:, is_positive], reach
            )
        table[f"{name}_std_error"] = std_error
        table[f"{name}_conf_low"] = np.minimum(limits[0], estimate)
        table[f"{name}_conf_high"] = np.maximum(limits[1], estimate)
    return table


def _log_limits(centre: np.ndarray, drawn: pd.DataFrame, reach: np.ndarray) -> np.ndarray:
    """A mean's error grows with its size, and smearing has a bias that the replicates show."""
    logs = pd.DataFrame(np.log(drawn))
    middle = 2 * np.log(centre) - logs.mean().to_numpy()
    limits: np.ndarray = np.exp(middle + reach * logs.std().to_numpy())
    return limits


def _multiplier(n_clusters: int | None, n_replicates: int) -> float:
    """Few clusters or replicates show the spread only roughly, and few clusters understate it."""
    counts = [n for n in (n_clusters, n_replicates) if n is not None and n > 1]
    if not counts:
        return _Z
    from scipy.special import stdtrit

    df = 1 / sum(1 / (n - 1) for n in counts)
    inflation = 1 if n_clusters is None else np.sqrt(n_clusters / (n_clusters - 1))
    return float(stdtrit(df, 0.975) * inflation)
