"""Fit the trees of rbridge's review."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.ensemble import GradientBoostingClassifier

from rbridge.reproducing.tracing.trees import Forest

_DEPTH, _RATE = 4, 0.06
# Slips are planted far more often than articles have them, so their neighbours weigh less.
_BESIDE_A_SLIP = 0.2


def forests_of(examples: pd.DataFrame) -> dict[str, Forest]:
    """Whether a decoy's miss is a slip is never asked."""
    misses = examples[~examples["is_match"] & (examples["example"] != "decoy")]
    return {"match": fitted_forest(examples[examples["is_match"]]), "miss": fitted_forest(misses)}


def as_json(forests: dict[str, Forest]) -> str:
    listed = {name: {k: v.tolist() for k, v in vars(one).items()} for name, one in forests.items()}
    return json.dumps(listed, separators=(",", ":")) + "\n"


def fitted_forest(examples: pd.DataFrame) -> Forest:
    traits, is_meant = examples.select_dtypes("float32"), examples["is_meant"]
    weights = np.where(examples["example"] == "beside a slip", _BESIDE_A_SLIP, 1)
    model = GradientBoostingClassifier(
        n_estimators=200,
        learning_rate=_RATE,
        max_depth=_DEPTH,
        min_samples_leaf=15,
        max_features=0.15,
        subsample=0.7,
        random_state=0,
    ).fit(traits.to_numpy(), is_meant, weights)
    asked, thresholds, leaves = zip(
        *(_as_full(one.tree_) for (one,) in model.estimators_), strict=True
    )
    shifted = np.array(leaves) * _RATE + logit(np.average(is_meant, weights=weights)) / len(leaves)
    return Forest(np.array(traits.columns), np.array(asked), np.array(thresholds), shifted.round(4))


def _as_full(tree: Any) -> tuple[list[int], list[float], list[float]]:
    """A branch that ends early goes on, with its leaf on both sides."""
    nodes, asked, thresholds = [0], [], []
    for _ in range(_DEPTH):
        asked += [max(0, tree.feature[k]) for k in nodes]
        thresholds += [float(f"{tree.threshold[k]:.5g}") for k in nodes]
        sides = (tree.children_left, tree.children_right)
        nodes = [max(k, side[k]) for k in nodes for side in sides]
    return asked, thresholds, [tree.value[k].item() for k in nodes]
