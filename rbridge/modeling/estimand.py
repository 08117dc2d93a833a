"""What a fit estimates, so that unlike fits are not taken for one another."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rbridge.results import Record, Result

# The fields that say what was fitted, in whichever results have them.
_FIELDS = {
    "function": "statistic",
    "link": "link",
    "link_type": "link",
    "is_relative": "use of background hazards",
    "time": "time",
    "scale": "scale",
    "response": "response",
}
_CODINGS = {"levels": "levels or contrasts", "bases": "knots, centre or scale"}


@dataclass(frozen=True)
class Difference:
    """`variable` is set where both fits have a variable, but code it differently."""

    aspect: str
    values: tuple[str, str]
    variable: str | None = None

    @property
    def is_of_levels(self) -> bool:
        return self.aspect == _CODINGS["levels"]

    def __str__(self) -> str:
        if self.variable is not None:
            return f"the {self.aspect} of {self.variable!r}"
        return f"the {self.aspect} ({self.values[0]!r} against {self.values[1]!r})"


def read_estimand(entry: Mapping[str, Any] | None) -> dict[str, str]:
    """R's `model_estimand`, which recordings of the first release lack."""
    entry = entry or {}
    estimand = dict(entry.get("settings") or {})
    if "terms" in entry:
        estimand["terms"] = " + ".join(sorted(entry["terms"] or ()))
    for kind in _CODINGS:
        for variable, coding in (entry.get(kind) or {}).items():
            # A level can be an identifier, and a knot one person's value.
            estimand[f"{kind}: {variable}"] = hashlib.sha256(coding.encode()).hexdigest()[:8]
    return estimand


def estimand_of(fit: Any) -> dict[str, str]:
    """By aspect, all that is known of what a result estimates. Nothing is known of a table."""
    if not isinstance(fit, Result):
        return {}
    fields = fit.present_fields()
    known = {"kind of model": type(fit).__name__}
    if fields.get("formula"):
        known["outcome"] = fields["formula"].partition("~")[0].strip()
    if "family" in fields:
        # mgcv's names hold estimates, as in "Negative Binomial(2.3)".
        known["family"] = re.sub(r"\(.*\)", "", fields["family"])
    # Not survreg's `scale`, which is an estimate.
    named = {name: one for name, one in fields.items() if isinstance(one, str | bool | None)}
    known |= {aspect: str(named[name]) for name, aspect in _FIELDS.items() if name in named}
    if "function" in fields and "table" in fields:
        # svyby names its estimates by their groups' values alone.
        index = fields["table"].index
        known["grouping"] = ", ".join(map(str, index.names[:-1]))
        known["variables"] = ", ".join(sorted(index.unique(level=-1)))
    for settings in (fields.get("design"), fields.get("settings")):
        if isinstance(settings, Record):
            known |= _names_in(settings)
    return known | dict(fields.get("estimand", {}))


def differences(one: Mapping[str, str], other: Mapping[str, str]) -> list[Difference]:
    """The aspects that are known of both, and differ."""
    found = []
    for key, value in one.items():
        # Another event shows as other levels of the outcome.
        if other.get(key, value) != value and key != "event":
            kind, _, variable = key.partition(": ")
            found.append(
                Difference(_CODINGS.get(kind, kind), (value, other[key]), variable or None)
            )
    return found


def _names_in(settings: Record) -> dict[str, str]:
    """A method's choices of columns and options."""
    names = {}
    for name, value in settings.present_fields().items():
        parts = value if isinstance(value, tuple) else (value,)
        if all(part is None or isinstance(part, str) for part in parts):
            names[name.replace("_", " ")] = ", ".join(sorted(map(str, parts)))
    return names
