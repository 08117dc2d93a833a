"""R's own numbers from a pandas frame. Importing this starts and downloads nothing."""

import importlib
from typing import TYPE_CHECKING, Any

from rbridge._version import __version__
from rbridge.errors import (
    RBridgeError,
    RCrashError,
    RError,
    RNotFoundError,
    RPackageError,
    RTimeoutError,
    RWarning,
    TaskError,
)

if TYPE_CHECKING:
    from rbridge import (
        datasets,
        gbm,
        glmnet,
        hmisc,
        methods,
        mgcv,
        pls,
        rjags,
        rstpm2,
        stats,
        survey,
        survival,
        validation,
    )
    from rbridge.convert import RCode, RObject
    from rbridge.each import Fits, fit_each
    from rbridge.loading import load
    from rbridge.results import Result
    from rbridge.runtime.calls import call
    from rbridge.runtime.settings import options
    from rbridge.runtime.workspace import Workspace

__all__ = [
    "Fits",
    "RBridgeError",
    "RCode",
    "RCrashError",
    "RError",
    "RNotFoundError",
    "RObject",
    "RPackageError",
    "RTimeoutError",
    "RWarning",
    "Result",
    "TaskError",
    "Workspace",
    "__version__",
    "call",
    "datasets",
    "fit_each",
    "gbm",
    "glmnet",
    "hmisc",
    "load",
    "methods",
    "mgcv",
    "options",
    "pls",
    "rjags",
    "rstpm2",
    "stats",
    "survey",
    "survival",
    "validation",
]

# Names load on first use, so that the command line and the pytest plugin start quickly.
_HOMES = {
    "Fits": "each",
    "RCode": "convert",
    "RObject": "convert",
    "Result": "results",
    "Workspace": "runtime.workspace",
    "call": "runtime.calls",
    "fit_each": "each",
    "load": "loading",
    "options": "runtime.settings",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(importlib.import_module(f"rbridge.{_HOMES[name]}"), name)
        if name in __all__:
            return importlib.import_module(f"rbridge.{name}")
        raise AttributeError(f"module 'rbridge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
