"""The wrappers that take a formula and then their data."""

import importlib
from collections.abc import Callable
from typing import Any

_NAMES = (
    *("stats.lm", "stats.glm", "mgcv.gam", "mgcv.bam", "mgcv.gamm", "survival.coxph"),
    *("rstpm2.stpm2", "pls.plsr", "gbm.gbm", "hmisc.areg_impute"),
    *("survey.svyglm", "survey.svycoxph"),
)


def wrapper_name(fit: Any) -> str:
    for name in _NAMES:
        if name.endswith(f".{getattr(fit, '__name__', '')}") and wrapper_named(name) is fit:
            return name
    raise TypeError(
        f"fit_each takes one of {', '.join(f'rb.{name}' for name in _NAMES)}, not {fit!r:.60}. "
        "The wrapper comes first, and its arguments go to fit_each."
    )


def wrapper_named(name: str) -> Callable[..., Any]:
    if name not in _NAMES:
        raise ValueError(f"{name!r} is no wrapper that takes a formula.")
    package, function = name.split(".")
    found: Callable[..., Any] = getattr(importlib.import_module(f"rbridge.{package}"), function)
    return found
