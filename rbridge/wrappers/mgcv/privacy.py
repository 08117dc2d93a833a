"""A smooth's table for a file without rows. Its own grid ends at the extremes of the data."""

import numpy as np
import pandas as pd

from rbridge.results import on_round_grid


def without_row_values(effect: pd.DataFrame) -> pd.DataFrame:
    """The curve or surface on round numbers, and NaN for the medians of further variables."""
    if effect.index.nlevels == 1:
        return on_round_grid(effect)
    held = effect.index.names[2:]
    surface = effect.droplevel(held) if held else effect
    # The blanks of a surface outline the data, single points too.
    shown = surface["estimate"].notna().unstack()
    rows, columns = _largest_block(shown.to_numpy())
    inside = pd.MultiIndex.from_product([shown.index[rows], shown.columns[columns]])
    surface = on_round_grid(on_round_grid(surface.loc[inside], 0), 1).sort_index()
    grid = surface.index.to_frame(index=False).reindex(columns=effect.index.names)
    return surface.set_axis(pd.MultiIndex.from_frame(grid))


def _largest_block(shown: np.ndarray) -> tuple[slice, slice]:
    """The largest rectangle without a blank that is at least two cells each way."""
    best, block = 0, (slice(0), slice(0))
    for top in range(len(shown)):
        for height, full in enumerate(np.logical_and.accumulate(shown[top:])):
            edges = np.flatnonzero(np.diff(full, prepend=False, append=False))
            for left, right in edges.reshape(-1, 2):
                if (area := height * (right - left - 1)) > best:
                    best, block = area, (slice(top, top + height + 1), slice(left, right))
    return block
