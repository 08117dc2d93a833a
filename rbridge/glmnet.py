"""The public path of `rbridge.wrappers.glmnet`."""

from rbridge.wrappers.glmnet import *  # noqa: F403
from rbridge.wrappers.glmnet import __all__ as __all__
