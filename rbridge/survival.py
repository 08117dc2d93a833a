"""The public path of `rbridge.wrappers.survival`."""

from rbridge.wrappers.survival import *  # noqa: F403
from rbridge.wrappers.survival import __all__ as __all__
