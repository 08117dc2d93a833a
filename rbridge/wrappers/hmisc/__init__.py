"""Multiple imputation with Hmisc's `aregImpute`."""

from rbridge.wrappers.hmisc.impute import areg_impute, from_r
from rbridge.wrappers.hmisc.result import AregImpute

__all__ = ["AregImpute", "areg_impute", "from_r"]
