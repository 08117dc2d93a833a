"""Round grids keep a curve and hide where it ended."""

import numpy as np
import pandas as pd
import pytest

from rbridge.results import on_round_grid, round_grid, rounded


def test_ends_say_little_of_the_extremes():
    np.testing.assert_array_equal(round_grid(18.3, 104.123456), np.arange(20, 101, 2))
    np.testing.assert_array_equal(round_grid(12.9, 109.9), np.arange(20, 101, 2))
    assert round_grid(0, np.exp(np.log(90)))[[0, -1]].tolist() == [10, 80]


def test_grid_is_strictly_inside_at_any_scale():
    draws = np.random.default_rng(1)
    for scale in 10.0 ** np.arange(-9, 10):
        for low, high in np.sort(draws.normal(size=(50, 2)) * scale):
            grid = round_grid(low, high)
            assert 25 <= len(grid) <= 100 and low < grid[0] and grid[-1] < high
            assert grid[-1] - grid[0] >= 0.74 * (high - low)


def test_curve_keeps_its_values_and_names():
    x = pd.Index(np.linspace(6.2345, 0.123, 100), name="x")
    moved = on_round_grid(pd.Series(np.sin(x), x, name="sine"))
    assert (moved.name, moved.index.name) == ("sine", "x")
    assert moved.to_numpy() == pytest.approx(np.sin(moved.index), abs=1e-3)
    assert on_round_grid(moved.iloc[:1]).empty


def test_surface_moves_along_each_level():
    index = pd.MultiIndex.from_product(
        [["b", "a"], np.linspace(0.13, 9.87, 7), np.linspace(-3.3, 4.4, 5)], names=list("gxz")
    )

    def plane(rows):
        at = rows.to_frame()
        return (2 * at["x"] - at["z"] + (at["g"] == "a")).to_frame("y")

    moved = on_round_grid(on_round_grid(plane(index), 1), 2)
    pd.testing.assert_frame_equal(moved, plane(moved.index))
    assert [level.max() for level in moved.index.levels] == ["b", 9, 4]


def test_rounding_keeps_what_the_span_needs():
    assert rounded([45.37, 3456.7, 0.01234, 0, -7.77]).tolist() == [45, 3500, 0.012, 0, -7.8]
    assert rounded([2005.37, 104.12], span=40).tolist() == [2005, 104]
