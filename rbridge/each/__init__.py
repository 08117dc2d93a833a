"""Many fits in one call."""

from rbridge.each.fitting import fit_each
from rbridge.each.result import Fits

__all__ = ["Fits", "fit_each"]
