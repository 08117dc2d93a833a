"""This method fits flexible parametric survival models on partial least squares scores.

It follows "The Partial Least Squares Spline Model for Public Health Surveillance Data".
"""

from rbridge.methods.pls_spline.comparison import PlsSplineComparison, compare
from rbridge.methods.pls_spline.fitting import fit
from rbridge.methods.pls_spline.results import PlsSplineFit
from rbridge.methods.pls_spline.simulation import simulate

__all__ = ["PlsSplineComparison", "PlsSplineFit", "compare", "fit", "simulate"]
