"""R's `lm`, `glm` and `anova`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from rbridge.plots.residuals import plot_residuals
from rbridge.results import LikelihoodStats, PerRow, Summary
from rbridge.wrappers._shared import (
    Fitted,
    Model,
    ModelFrame,
    adopt_model,
    ask_r,
    check_choice,
    check_level,
    fit_model,
    r_arguments,
    r_code,
    with_offset,
)

if TYPE_CHECKING:
    import numpy as np

__all__ = ["Anova", "Glm", "Lm", "anova", "from_r", "glm", "lm"]

Scale = Literal["link", "response"]
IntervalKind = Literal["confidence", "prediction"]
Test = Literal["F", "Chisq", "LRT", "Rao", "Cp"]


class LmStats(LikelihoodStats):
    df_residual: int
    sigma: float
    r_squared: float
    adj_r_squared: float
    f_statistic: float
    f_p_value: float


class GlmStats(LikelihoodStats):
    df_residual: int
    deviance: float
    null_deviance: float
    dispersion: float
    converged: bool
    iterations: int


class LinearModel(Model):
    """What `Lm` and `Glm` share. Residuals are R's default: for a GLM, deviance residuals."""

    formula: str
    coefficients: pd.DataFrame
    covariance: pd.DataFrame
    fitted_values: PerRow[pd.Series]
    residuals: PerRow[pd.Series]

    def plot(self) -> "np.ndarray":
        """Residuals against fitted values, their normal quantile plot and their histogram."""
        return plot_residuals(self.fitted_values, self.residuals)

    def _predict(self, data: Any, function: str, **arguments: Any) -> pd.DataFrame:
        rows, index = self.columns.new_data(data)
        table: pd.DataFrame = self._ask(function, newdata=rows, **arguments)
        return table.set_axis(index)


class Lm(LinearModel):
    """A linear model."""

    stats: LmStats

    def predict(self, data: Any) -> pd.Series:
        """The fitted mean for each row, on the frame's index."""
        return self._predict(data, "stats_predict")["prediction"]

    def predict_interval(
        self, data: Any, *, interval: IntervalKind = "confidence", level: float = 0.95
    ) -> pd.DataFrame:
        """`estimate`, its `std_error`, and limits for the mean or for a new observation."""
        check_choice(interval, IntervalKind, "interval")
        return self._predict(data, "stats_lm_interval", interval=interval, level=check_level(level))

    def _summarise(self) -> Summary:
        stats = self.stats
        return Summary(
            f"Linear model: {self.formula}",
            {"n": stats.n_obs, "sigma": stats.sigma, "R^2": stats.r_squared, "AIC": stats.aic},
            {"Coefficients": self.coefficients},
            next_steps=".coefficients, .stats, .predict(data), .plot(), rb.stats.anova(fit)",
        )


class Glm(LinearModel):
    """A generalised linear model. Its intervals are Wald's, matching its p-values."""

    family: str
    link: str
    stats: GlmStats

    def predict(self, data: Any, *, type: Scale = "link") -> pd.Series:
        """The linear predictor or the mean for each row, on the frame's index."""
        check_choice(type, Scale, "type")
        return self._predict(data, "stats_predict", type=type)["prediction"]

    def predict_interval(
        self, data: Any, *, type: Scale = "link", level: float = 0.95
    ) -> pd.DataFrame:
        """`estimate`, `std_error`, and limits that are formed on the link scale."""
        check_choice(type, Scale, "type")
        return self._predict(data, "stats_glm_interval", type=type, level=check_level(level))

    def profile_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood limits for the coefficients, as R's `confint` gives."""
        table: pd.DataFrame = self._ask("stats_profile_intervals", level=check_level(level))
        return table

    def _summarise(self) -> Summary:
        stats = self.stats
        return Summary(
            f"GLM ({self.family}, {self.link} link): {self.formula}",
            {"n": stats.n_obs, "deviance": stats.deviance, "AIC": stats.aic},
            {"Coefficients": self.coefficients},
            next_steps=".coefficients, .stats, .predict(data, type='response'), .plot()",
        )


class Anova(Model):
    """`table` has a row for each term of one model, or for each of several models."""

    heading: str
    table: pd.DataFrame

    def _summarise(self) -> Summary:
        return Summary(self.heading, tables={"Table": self.table}, next_steps=".table")


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    offset: Any = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Lm:
    """Fit a linear model with R's `lm`.

    Parameters
    ----------
    formula
        An R formula. It is code.
    weights, offset
        A column name or an array. Predictions need an offset by name: they read that column.
    r_args
        Further arguments, by their R names.

    Examples
    --------
    >>> import rbridge as rb
    >>> fit = rb.stats.lm("dist ~ speed", rb.datasets.load("datasets", "cars"))
    >>> round(float(fit.coefficients.loc["speed", "estimate"]), 4)
    3.9324
    """
    fitted = _fit("stats_lm", formula, data, weights, offset, {}, r_args, seed)
    return Lm(**_fields(fitted))


def glm(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    weights: Any = None,
    offset: Any = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Glm:
    """Fit a generalised linear model with R's `glm`.

    Parameters
    ----------
    formula, family
        R code: `"y ~ x"`, and a name or a call such as `"Gamma(link='log')"`.
    weights, offset
        A column name or an array. Predictions need an offset by name: they read that column.
    r_args
        Further arguments, by their R names, such as `{"maxit": 100}`.

    Examples
    --------
    >>> import rbridge as rb
    >>> fit = rb.stats.glm("am ~ wt", rb.datasets.load("datasets", "mtcars"), family="binomial")
    >>> round(fit.stats.aic, 3)
    23.176
    """
    own = {"family": r_code(family, "family")}
    fitted = _fit("stats_glm", formula, data, weights, offset, own, r_args, seed)
    return Glm(**_fields(fitted), **fitted["family"])


def anova(model: Model, *others: Model, test: Test | None = None) -> Anova:
    """R's `anova`: sequential tests of one model's terms, or tests between nested models.

    It takes any results that R's `anova` takes, such as those of `lm`, `glm` and `coxph`. Several
    must share their outcome, rows, weights, family and link.

    Examples
    --------
    >>> import rbridge as rb
    >>> cars = rb.datasets.load("datasets", "cars")
    >>> table = rb.stats.anova(rb.stats.lm("dist ~ speed", cars)).table
    >>> round(float(table.loc["speed", "statistic"]), 2)
    89.57
    """
    check_choice(test, Test, "test")
    models = [model, *others]
    if not all(isinstance(each, Model) for each in models):
        raise TypeError("anova takes fitted results, such as those of rb.stats.lm.")
    packages = dict.fromkeys(name for each in models for name in each.provenance.packages)
    sent = {"models": models, "test": test}
    answer = ask_r("stats_anova", sent, packages=packages, columns=model.columns)
    formulas = [getattr(each, "formula", each.provenance.call) for each in models]
    lines = [f"Model {number}: {formula}" for number, formula in enumerate(formulas, 1)]
    return Anova(
        heading="\n".join(["Analysis of variance or deviance", *lines]),
        table=answer["table"],
        r_model=answer["model"],
        columns=model.columns,
        **answer.result_fields([each.provenance.data_hash for each in models]),
    )


def from_r(model: Any) -> Lm | Glm:
    """The typed result of an `lm` or `glm` that an R script fitted, such as `r["fit"]`."""
    fitted = adopt_model(model, "lm", "stats_describe", packages=["stats"])
    if fitted.answer.value.get("family"):
        return Glm(**_fields(fitted), **fitted["family"])
    return Lm(**_fields(fitted))


def _fit(
    function: str,
    formula: str,
    data: Any,
    weights: Any,
    offset: Any,
    own: Mapping[str, Any],
    r_args: Mapping[str, Any] | None,
    seed: int | None,
) -> Fitted:
    formula, data = with_offset(formula, data, offset)
    frame = ModelFrame.for_formula(data, formula)
    given = {"formula": frame.code(formula), **own, "data": frame.data}
    arguments = r_arguments(given | {"weights": frame.weights(weights)}, r_args)
    return fit_model(function, frame, arguments, packages=["stats"], seed=seed)


def _fields(fitted: Fitted) -> dict[str, Any]:
    rows = fitted.per_row(fitted["rows"])
    return {
        **fitted.model_fields(),
        **{name: fitted[name] for name in ("formula", "coefficients", "covariance", "stats")},
        "fitted_values": rows["fitted"],
        "residuals": rows["residual"],
    }
