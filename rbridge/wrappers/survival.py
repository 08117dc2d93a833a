"""The Cox model of R's package survival."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from rbridge.convert import as_frame
from rbridge.plots.survival import curves_by_row, plot_hazard_ratios, plot_over_time
from rbridge.results import LikelihoodStats, PerRow, Summary
from rbridge.wrappers._shared import (
    Fitted,
    Model,
    ModelFrame,
    adopt_model,
    check_choice,
    check_level,
    fit_model,
    r_arguments,
    r_code,
    with_offset,
)
from rbridge.wrappers._shared.times import (
    by_row_and_time,
    exponentiated,
    row_labels,
    time_grid,
    with_level,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Coxph", "coxph", "from_r"]

Ties = Literal["efron", "breslow", "exact"]
Risk = Literal["lp", "risk"]
Prediction = Literal["lp", "risk", "expected", "survival"]
Reference = Literal["strata", "sample", "zero"]
Residual = Literal[
    "martingale", "deviance", "score", "dfbeta", "dfbetas", "schoenfeld", "scaledsch"
]
Transform = Literal["km", "rank", "identity", "log"]


class CoxphStats(LikelihoodStats):
    """The likelihood is partial: its AIC and BIC compare only with other Cox models'."""

    n_events: int
    null_log_likelihood: float
    concordance: float
    concordance_std_error: float


class Coxph(Model):
    """A Cox model. `residuals` are martingale residuals; `tests` compare it with no effects.

    With `pspline()`, `frailty()` or `ridge()`, `term_tests` is the table that R prints, which
    tests a frailty as a whole and a spline's linear and non-linear parts. Otherwise it is None.
    """

    formula: str
    coefficients: pd.DataFrame
    covariance: pd.DataFrame
    tests: pd.DataFrame
    stats: CoxphStats
    outcome_columns: tuple[str, ...]
    linear_predictors: PerRow[pd.Series]
    residuals: PerRow[pd.Series]
    strata_columns: tuple[str, ...] = ()
    term_tests: pd.DataFrame | None = None
    frailty_variance: float | None = None

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        """The exponentiated estimates and their 95% limits."""
        return exponentiated(self.coefficients)

    def predict(
        self, data: Any, *, type: Prediction = "lp", reference: Reference | None = None
    ) -> pd.Series:
        """The linear predictor or its exponential, relative to `reference`, for each row.

        "expected" and "survival" are at each row's own time, so they need the outcome's columns.
        """
        check_choice(type, Prediction, "type")
        return self._predict(data, type, reference, None)["prediction"]

    def predict_interval(
        self,
        data: Any,
        *,
        type: Risk = "lp",
        reference: Reference | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """`estimate`, `std_error` and limits. For those of survival, see `survival_curves`."""
        check_choice(type, Risk, "type")
        return self._predict(data, type, reference, check_level(level))

    def survival_curves(self, data: Any, *, times: Any = None, level: float = 0.95) -> pd.DataFrame:
        """R's `survfit`: survival and its limits by row and time, by default each event time.

        Rows without the columns of the strata get a curve in each `stratum`, a further level.
        """
        needed, has_strata = self._predictors_in(data)
        rows, index = self.columns.new_data(data, needed)
        reply = self._ask(
            "survival_curves",
            newdata=rows,
            times=None if times is None else time_grid(times, signed=True),
            level=check_level(level),
            has_strata=has_strata,
        )
        if has_strata is False:
            index = with_level(index, np.array(reply["strata"], dtype=object), "stratum")
        table: pd.DataFrame = reply["table"]
        return table.set_axis(by_row_and_time(index, np.asarray(reply["times"], dtype=float)))

    def baseline_hazard(self, *, centered: bool = True) -> pd.DataFrame:
        """R's `basehaz`: the cumulative hazard at the covariates' means, or else at zero."""
        table: pd.DataFrame = self._ask("survival_baseline_hazard", centered=centered)
        return table

    def cox_zph(self, *, transform: Transform = "km") -> pd.DataFrame:
        """R's `cox.zph`: a test of proportional hazards for each term, and for all."""
        check_choice(transform, Transform, "transform")
        table: pd.DataFrame = self._ask("survival_zph", transform=transform)
        return table

    def residual_table(self, type: Residual) -> pd.DataFrame:
        """R's `residuals`, by row. The two Schoenfeld kinds have a row for each event time."""
        check_choice(type, Residual, "type")
        reply = self._ask("survival_residuals", type=type)
        if isinstance(reply, pd.DataFrame):
            return reply.set_axis(self.residuals.index)
        table: pd.DataFrame = reply["table"]
        return table.set_axis(pd.Index(reply["times"], name="time"))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The hazard ratios with their 95% limits."""
        return plot_hazard_ratios(self.hazard_ratios, ax)

    def plot_survival(self, data: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """A survival curve and its band for each row, labelled by the frame's index."""
        table = self.survival_curves(data, level=level)
        curves = curves_by_row(table, table.index.get_level_values(-1).nunique())
        return plot_over_time(curves, "Time", "Survival", ax, steps=True)

    def _predict(
        self, data: Any, type: str, reference: str | None, level: float | None
    ) -> pd.DataFrame:
        check_choice(reference, Reference, "reference")
        outcome = self.outcome_columns if type in ("expected", "survival") else ()
        needed, has_strata = self.columns.predictors, None
        if reference == "sample" and level is None and not outcome:
            needed, has_strata = self._predictors_in(data)
        rows, index = self.columns.new_data(data, (*needed, *outcome))
        table: pd.DataFrame = self._ask(
            "survival_predict",
            newdata=rows,
            type=type,
            reference=reference,
            level=level,
            has_strata=has_strata,
        )
        return table.set_axis(index)

    def _predictors_in(self, data: Any) -> tuple[tuple[str, ...], Literal[False] | None]:
        """The columns to send, and False if that is without the strata, as `data` has none."""
        names, strata = self.columns.predictors, set(self.strata_columns)
        if not strata or strata & set(map(str, as_frame(data).columns)):
            return names, None
        return tuple(name for name in names if name not in strata), False

    def _summarise(self) -> Summary:
        stats = self.stats
        terms = self.coefficients if self.term_tests is None else self.term_tests
        return Summary(
            f"Cox model: {self.formula}",
            {
                "n": stats.n_obs,
                "events": stats.n_events,
                "concordance": stats.concordance,
                "frailty variance": self.frailty_variance,
            },
            {"Coefficients (log hazard ratios)": terms, "Tests": self.tests},
            next_steps=".hazard_ratios, .survival_curves(data), .cox_zph(), .plot()",
        )


def coxph(
    formula: str,
    data: Any,
    *,
    ties: Ties | None = None,
    weights: Any = None,
    offset: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    tt: str | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Coxph:
    """Fit a Cox model with `survival::coxph`.

    Parameters
    ----------
    formula
        R code, such as `"Surv(time, event) ~ x + strata(g)"` or `"Surv(start, stop, event) ~ x"`.
    weights, offset, cluster, id
        A column name or an array. `cluster` gives robust standard errors.
    tt
        R code for the function that `tt()` terms use, such as `"function(x, t, ...) x * log(t)"`.
    r_args
        Further arguments, by their R names, such as `{"iter.max": 50}`.

    Examples
    --------
    >>> import rbridge as rb
    >>> gbsg = rb.datasets.load("survival", "gbsg")
    >>> fit = rb.survival.coxph("Surv(rfstime, status) ~ hormon", gbsg)
    >>> round(float(fit.hazard_ratios.loc["hormon", "estimate"]), 3)
    0.695
    """
    check_choice(ties, Ties, "ties")
    formula, data = with_offset(formula, data, offset)
    frame = ModelFrame.for_formula(data, formula)
    given = {
        "formula": frame.code(formula),
        "data": frame.data,
        "weights": frame.weights(weights),
        "ties": ties,
        "robust": robust,
        "tt": r_code(tt, "tt"),
        "id": row_labels(frame, id, "id"),
        "cluster": row_labels(frame, cluster, "cluster"),
    }
    arguments = r_arguments(given, r_args)
    fitted = fit_model("survival_coxph", frame, arguments, packages=["survival"], seed=seed)
    return _result(fitted)


def from_r(model: Any) -> Coxph:
    """The typed result of a `coxph` that an R script fitted, such as `r["fit"]`."""
    return _result(adopt_model(model, "coxph", "survival_adopted", packages=["survival"]))


def _result(fitted: Fitted) -> Coxph:
    reply = fitted.answer.value
    rows = reply["rows"]
    if rows is None:
        rows = pd.DataFrame(np.nan, fitted.index, ["linear_predictor", "residual"])
    elif len(fitted.index):
        rows = fitted.per_row(rows)
    columns = fitted.columns.model_copy(update={"predictors": tuple(fitted["predictors"])})
    return Coxph(
        **replace(fitted, columns=columns).model_fields(),
        **{key: fitted[key] for key in ("formula", "coefficients", "covariance", "tests", "stats")},
        outcome_columns=fitted["outcome"],
        linear_predictors=rows["linear_predictor"],
        residuals=rows["residual"],
        strata_columns=reply.get("strata") or (),
        term_tests=reply.get("term_tests"),
        frailty_variance=reply.get("frailty_variance"),
    )
