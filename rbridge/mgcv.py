"""The public path of `rbridge.wrappers.mgcv`."""

from rbridge.wrappers.mgcv import *  # noqa: F403
from rbridge.wrappers.mgcv import __all__ as __all__
