"""Residual diagnostics."""

from typing import Any

import numpy as np
import pandas as pd

from rbridge.plots.canvas import COLOURS, GREY, normal_quantiles, panels


def plot_residuals(fitted: pd.Series, residuals: pd.Series, axes: Any = None) -> np.ndarray:
    """Residuals against fitted values, their normal quantile plot and their histogram."""
    from scipy.special import ndtri

    known = np.isfinite(residuals.to_numpy(float))
    fitted_values, errors = fitted.to_numpy(float)[known], residuals.to_numpy(float)[known]
    drawn = against_fitted, quantiles, histogram = panels(3, axes, size=(3.7, 3.2))
    dots = {"color": COLOURS[0], "marker": ".", "linestyle": "", "alpha": 0.5, "rasterized": True}

    against_fitted.plot(fitted_values, errors, **dots)
    against_fitted.axhline(0, color=GREY, linewidth=0.8)
    against_fitted.set(xlabel="Fitted value", ylabel="Residual")

    normal = normal_quantiles(len(errors))
    quantiles.plot(normal, np.sort(errors), **dots)
    lower, upper = np.quantile(errors, [0.25, 0.75])
    quantiles.axline((ndtri(0.25), lower), (ndtri(0.75), upper), color=GREY, linewidth=0.8)
    quantiles.set(xlabel="Normal quantile", ylabel="Residual")

    histogram.hist(errors, bins=min(50, max(8, int(len(errors) ** 0.5))), color=COLOURS[0])
    histogram.set(xlabel="Residual", ylabel="Rows")
    return drawn
