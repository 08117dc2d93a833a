"""Sums of small decision trees. `scripts/articles` fits them, and writes trees.json."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

FILE = Path(__file__).with_name("trees.json")


@dataclass(frozen=True)
class Forest:
    """Each array has a row for each tree. The branches of node k are nodes 2k + 1 and 2k + 2."""

    names: np.ndarray
    asked: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    def probabilities(self, names: Sequence[str], traits: np.ndarray) -> np.ndarray:
        asked = np.array([names.index(name) for name in self.names])[self.asked]
        (n_trees, n_forks), rows = asked.shape, np.arange(len(traits))[:, None]
        trees, nodes = np.arange(n_trees), np.zeros((len(traits), n_trees), np.intp)
        for _ in range(n_forks.bit_length()):
            nodes = (
                2 * nodes + 1 + (traits[rows, asked[trees, nodes]] > self.thresholds[trees, nodes])
            )
        return np.asarray(expit(self.leaves[trees, nodes - n_forks].sum(axis=1)))


@cache
def forests() -> dict[str, Forest]:
    listed = json.loads(FILE.read_text("utf-8"))
    return {
        name: Forest(**{k: np.array(v) for k, v in one.items()}) for name, one in listed.items()
    }
