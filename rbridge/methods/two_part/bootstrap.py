"""Bootstrap replicates, and the tables of estimates that they give limits to."""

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
    """Replicates of the design, whose warnings and failures have the columns' real names."""
    shared, restore = design.for_r() | own, design.columns.restore_text
    runs = resample(
        jobs, function, n, seed=seed, label=label, shared=shared, packages=design.packages
    )
    failures = {number: restore(cause) for number, cause in runs.failures.items()}
    return replace(runs, failures=failures, warnings=tuple(map(restore, runs.warnings)))


def stacked(replicates: list[np.ndarray], like: np.ndarray) -> np.ndarray:
    """Replicates along a first axis, which is empty without a bootstrap."""
    return np.array(replicates, dtype=float).reshape(-1, *like.shape)


def estimate_table(estimates: np.ndarray, replicates: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The three quantities, and then each one's standard error and limits."""
    table = pd.DataFrame(estimates, index, list(QUANTITIES))
    for position, name in enumerate(QUANTITIES):
        # pandas skips the replicates that lack a rare level.
        std_error = pd.DataFrame(replicates[:, :, position]).std().to_numpy()
        table[f"{name}_std_error"] = std_error
        table[f"{name}_conf_low"] = estimates[:, position] - _Z * std_error
        table[f"{name}_conf_high"] = estimates[:, position] + _Z * std_error
    return table
