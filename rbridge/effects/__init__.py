"""Predictions, comparisons and slopes of a fitted model, from R's marginaleffects."""

from rbridge.effects.estimating import comparisons, predictions, slopes
from rbridge.effects.results import Effects

__all__ = ["Effects", "comparisons", "predictions", "slopes"]
