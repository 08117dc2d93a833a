"""This method fits two-part GAMs to outcomes with many zeros, and searches for thresholds."""

from rbridge.methods.two_part.comparison import ThresholdComparison
from rbridge.methods.two_part.design import Covariates
from rbridge.methods.two_part.fitting import fit
from rbridge.methods.two_part.results import TwoPart
from rbridge.methods.two_part.simulation import simulate, simulate_thresholds, true_curves
from rbridge.methods.two_part.thresholds import ThresholdSearch, find_thresholds

__all__ = [
    "Covariates",
    "ThresholdComparison",
    "ThresholdSearch",
    "TwoPart",
    "find_thresholds",
    "fit",
    "simulate",
    "simulate_thresholds",
    "true_curves",
]
