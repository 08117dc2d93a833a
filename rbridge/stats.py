"""The public path of `rbridge.wrappers.stats`."""

from rbridge.wrappers.stats import *  # noqa: F403
from rbridge.wrappers.stats import __all__ as __all__
