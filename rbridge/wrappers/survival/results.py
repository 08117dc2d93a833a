"""What the results of survival's wrappers share."""

from typing import Literal

import pandas as pd

from rbridge.results import LikelihoodStats

Transform = Literal["km", "rank", "identity", "log"]


class CoxphStats(LikelihoodStats):
    """The likelihood is partial: its AIC and BIC compare only with other Cox models'."""

    n_events: int
    null_log_likelihood: float
    concordance: float
    concordance_std_error: float


def index_in_order(labels: pd.DataFrame) -> pd.MultiIndex:
    """Its levels keep R's order, so that pandas finds it sorted and selects without a warning."""
    codes, levels = zip(
        *(pd.factorize(column.to_numpy(), sort=name == "time") for name, column in labels.items()),
        strict=True,
    )
    return pd.MultiIndex([list(level) for level in levels], codes, names=list(labels))
