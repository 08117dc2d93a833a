"""The Cox model and the parametric models of R's package survival."""

from typing import Any

from rbridge.modeling import adopt_model, public
from rbridge.wrappers.survival.cox import Coxph, coxph
from rbridge.wrappers.survival.survreg import Survreg, survreg

__all__ = ["Coxph", "Survreg", "coxph", "from_r", "survreg"]


@public
def from_r(model: Any) -> Coxph | Survreg:
    """The typed result of a `coxph` or `survreg` that an R script fitted, such as `r["fit"]`."""
    if "survreg" in getattr(model, "r_class", ()):
        return Survreg._from_reply(*adopt_model(Survreg, model, "survreg", "survreg_describe"))
    return Coxph._from_reply(*adopt_model(Coxph, model, "coxph", "survival_adopted"))
