"""The public path of `rbridge.wrappers.survey`."""

from rbridge.wrappers.survey import *  # noqa: F403
from rbridge.wrappers.survey import __all__ as __all__
