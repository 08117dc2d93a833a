"""The public path of `rbridge.wrappers.hmisc`."""

from rbridge.wrappers.hmisc import *  # noqa: F403
from rbridge.wrappers.hmisc import __all__ as __all__
