"""One small result of every class, for the contract test.

Each module has `SPECIMENS`, from a name to a function that takes no arguments. A name is the
result's class, with any suffix after a dash: "Glm", "Glm-weighted". Where a method takes a frame,
it gets `marked(frame)`, and other measurements go through `planted`, so that the test can look for
rows' labels and values in a file saved without rows.
"""

import importlib
import pkgutil

import numpy as np

ROW_MARK = "private-row-"
# The positive values of every column that `planted` has made.
PLANTED = []
_MOST_CODES = 12


def planted(values):
    """Nearly the same numbers, each with digits of its own, and the extremes further out."""
    values = np.asarray(values, float)
    values = values * (1 + np.random.default_rng(len(values)).uniform(0, 0.01, len(values)))
    positive = np.where(values > 0, values, np.nan)
    values[[np.nanargmin(positive), np.nanargmax(positive)]] *= [0.9, 1.1]
    PLANTED.append(np.sort(values[values > 0]))
    return values


def marked(frame, as_is=()):
    """With private row labels, and with every column of many different numbers planted."""
    frame = frame.set_axis([f"{ROW_MARK}{number}" for number in range(len(frame))])
    for name, column in frame.select_dtypes("number").items():
        if column.nunique() > _MOST_CODES and name not in as_is:
            frame[name] = planted(column.astype(float))
    return frame


def all_specimens():
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {name: make for module in modules for name, make in module.SPECIMENS.items()}
