"""Many fits in one call."""

from rbridge.each.fitting import fit_each
from rbridge.each.results import Fits

__all__ = ["Fits", "fit_each"]
