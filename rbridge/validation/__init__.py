"""Check a Python port against R, also in a CI that has no R."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbridge.validation.comparison import assert_matches, compare
    from rbridge.validation.drifting import DriftReport, drift
    from rbridge.validation.replay import DriftError, recording
    from rbridge.validation.report import Report
    from rbridge.validation.spread import monte_carlo, seed_spread
    from rbridge.validation.store import RecordingError
    from rbridge.validation.tolerances import Tolerance, printed

__all__ = [
    "DriftError",
    "DriftReport",
    "RecordingError",
    "Report",
    "Tolerance",
    "assert_matches",
    "compare",
    "drift",
    "monte_carlo",
    "printed",
    "recording",
    "seed_spread",
]

# pytest imports this package for its plugin, and must not pay for pandas in every project.
_HOMES = ("tolerances", "spread", "report", "comparison", "store", "replay", "drifting")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
