"""The public path of `rbridge.wrappers.pls`."""

from rbridge.wrappers.pls import *  # noqa: F403
from rbridge.wrappers.pls import __all__ as __all__
