"""This package holds five published biostatistics methods, with R doing the fitting."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rbridge.methods import imputation, pls_spline, registry, risk_score, two_part

__all__ = ["imputation", "pls_spline", "registry", "risk_score", "two_part"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        if name in __all__:
            return importlib.import_module(f"rbridge.methods.{name}")
        raise AttributeError(f"module 'rbridge.methods' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
