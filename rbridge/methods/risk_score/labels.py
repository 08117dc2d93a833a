"""This module labels the tables that R returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.results import on_round_grid


def ordered_product(**levels: Sequence[Any]) -> pd.MultiIndex:
    """Unlike `from_product` it keeps the levels' order, so pandas takes the index as sorted."""
    codes = np.indices([len(level) for level in levels.values()]).reshape(len(levels), -1)
    return pd.MultiIndex(
        [list(level) for level in levels.values()], codes.tolist(), names=list(levels)
    )


def by_component(table: pd.DataFrame, components: Sequence[str]) -> pd.DataFrame:
    """Label a table whose rows run through the grid of one component after another."""
    names = [name for name in components for _ in range(len(table) // len(components))]
    return table.set_axis(pd.Index(names, name="component"))


def on_round_grids(table: pd.DataFrame) -> pd.DataFrame:
    """Move each component's `x` off its lowest and highest value."""
    parts = {
        name: on_round_grid(part.set_index("x")).reset_index()
        for name, part in table.groupby(level="component", sort=False)
    }
    return pd.concat(parts, names=["component"]).droplevel(1)
