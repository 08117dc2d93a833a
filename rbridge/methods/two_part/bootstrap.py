"""Bootstrap replicates, and the tables of estimates that they give limits to."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.methods.two_part.design import TwoPartDesign
from rbridge.runtime.jobs import Jobs, draw_seeds

QUANTITIES = ("probability", "conditional_mean", "mean")
# The paper's multiplier, rather than the normal quantile itself.
_Z = 1.96
_MOST_FAILED_SHARE = 0.1


def replicate(
    function: str, design: TwoPartDesign, n: int, seed: int, jobs: Jobs, label: str, **own: Any
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """The values of the replicates that did not fail, and the warnings, which count the others."""
    if not n:
        return [], ()
    outcomes = jobs.run(
        function,
        [{}] * int(n),
        label=label,
        shared=design.for_r() | own,
        packages=design.packages,
        seeds=draw_seeds(n, seed),
        max_failed_share=_MOST_FAILED_SHARE,
    )
    values = list(outcomes.succeeded.values())
    return values, tuple(map(design.columns.restore_text, outcomes.warnings))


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
