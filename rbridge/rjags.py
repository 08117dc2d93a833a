"""The public path of `rbridge.wrappers.rjags`."""

from rbridge.wrappers.rjags import *  # noqa: F403
from rbridge.wrappers.rjags import __all__ as __all__
