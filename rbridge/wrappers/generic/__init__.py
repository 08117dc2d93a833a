"""Any R model as a typed result: `rb.fit` and `rb.from_r`."""

from rbridge.wrappers.generic.adopting import from_r
from rbridge.wrappers.generic.fitting import fit
from rbridge.wrappers.generic.results import Fit

__all__ = ["Fit", "fit", "from_r"]
