"""The public path of `rbridge.wrappers.gbm`."""

from rbridge.wrappers.gbm import *  # noqa: F403
from rbridge.wrappers.gbm import __all__ as __all__
