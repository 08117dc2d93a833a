"""The public path of `rbridge.wrappers.rstpm2`."""

from rbridge.wrappers.rstpm2 import *  # noqa: F403
from rbridge.wrappers.rstpm2 import __all__ as __all__
