"""Partial least squares regression with R's package pls."""

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from rbridge.plots.components import plot_error_by_components, plot_scores
from rbridge.results import PerRow, Stats, Summary
from rbridge.wrappers._shared import (
    Fitted,
    Model,
    ModelFrame,
    adopt_model,
    check_choice,
    fit_model,
    r_arguments,
)

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes

__all__ = ["Plsr", "from_r", "plsr"]

Method = Literal["kernelpls", "widekernelpls", "simpls", "oscorespls"]
Validation = Literal["none", "CV", "LOO"]
SegmentType = Literal["random", "consecutive", "interleaved"]
Selection = Literal["randomization", "onesigma"]


class PlsrStats(Stats):
    n_components: int


class Plsr(Model):
    """A partial least squares regression.

    `coefficients`, `fitted_values` and `residuals` use all the components. `validation` is
    indexed by response and number of components. `x_explained` is in percent.
    """

    formula: str
    responses: tuple[str, ...]
    coefficients: pd.DataFrame
    validation: pd.DataFrame
    x_explained: pd.Series
    loadings: pd.DataFrame
    loading_weights: pd.DataFrame
    y_loadings: pd.DataFrame
    stats: PlsrStats
    scores: PerRow[pd.DataFrame]
    fitted_values: PerRow[pd.DataFrame]
    residuals: PerRow[pd.DataFrame]

    def coef(self, ncomp: int | None = None) -> pd.DataFrame:
        """The table of `coefficients` for the first `ncomp` components."""
        table: pd.DataFrame = self._ask("pls_coefficients", ncomp=self._ncomp(ncomp))
        return table

    def predict(
        self, data: Any, *, ncomp: int | None = None, response: str | None = None
    ) -> pd.Series:
        """Each row's prediction from the first `ncomp` components, by default all.

        `response` says which outcome, if the model has several.
        """
        if response is None and len(self.responses) == 1:
            response = self.responses[0]
        if response not in self.responses:
            raise ValueError(f"response must be one of {self.responses}, not {response!r}.")
        rows, index = self.columns.new_data(data)
        position = self.responses.index(response) + 1
        table: pd.DataFrame = self._ask(
            "pls_predict", newdata=rows, ncomp=self._ncomp(ncomp), response=position
        )
        return table["prediction"].set_axis(index)

    def predict_scores(self, data: Any) -> pd.DataFrame:
        """Each row's score on each component."""
        rows, index = self.columns.new_data(data)
        table: pd.DataFrame = self._ask("pls_scores", newdata=rows)
        return table.set_axis(index)

    def select_ncomp(self, method: Selection = "randomization", *, seed: int | None = None) -> int:
        """R's `selectNcomp`: the fewest components that are about as good as the best number.

        The randomisation test draws from `seed`, or else from the fit's seed.
        """
        check_choice(method, Selection, "method")
        if self.validation["rmsep_cv"].isna().all():
            raise ValueError("select_ncomp needs a fit with validation='CV' or 'LOO'.")
        seed = self.provenance.seed if seed is None else seed
        return int(self._ask("pls_select_ncomp", method=method, seed=seed))

    def plot(self, axes: Any = None) -> "np.ndarray":
        """The error against the number of components, for each response."""
        return plot_error_by_components(self.validation, axes)

    def plot_scores(self, comps: tuple[int, int] = (1, 2), ax: "Axes | None" = None) -> "Axes":
        """The rows' scores on two components, numbered from 1."""
        chosen = [self._ncomp(number, "comps") - 1 for number in comps]
        drawn: Axes = plot_scores(self.scores.iloc[:, chosen], self.x_explained.iloc[chosen], ax)
        return drawn

    def _ncomp(self, ncomp: int | None, argument: str = "ncomp") -> int:
        most = self.stats.n_components
        if ncomp is not None and ncomp not in range(1, most + 1):
            raise ValueError(f"{argument} must be from 1 to {most}, not {ncomp!r}.")
        return most if ncomp is None else int(ncomp)

    def _summarise(self) -> Summary:
        return Summary(
            f"Partial least squares: {self.formula:.200}",
            {
                "n": self.stats.n_obs,
                "predictors": len(self.loadings),
                "components": self.stats.n_components,
                "% of X explained": float(self.x_explained.sum()),
            },
            {"Fit by number of components": self.validation.dropna(axis=1, how="all")},
            next_steps=".coef(ncomp), .scores, .loadings, .predict(data, ncomp=), .plot()",
        )


def plsr(
    formula: str,
    data: Any,
    *,
    ncomp: int | None = None,
    scale: bool | None = None,
    center: bool | None = None,
    method: Method | None = None,
    validation: Validation | None = None,
    segments: int | None = None,
    segment_type: SegmentType | None = None,
    jackknife: bool | None = None,
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Plsr:
    """Fit a partial least squares regression with `pls::plsr`.

    Parameters
    ----------
    formula
        R code: `"y ~ ."`, or `"cbind(y1, y2) ~ a + b"` for several outcomes.
    ncomp
        By default as many components as there can be, or as fit the outcome exactly.
    scale
        Divide each predictor by its SD. Coefficients are then per SD, as in R.
    validation, segments, segment_type
        Cross-validation, its number of folds, and how rows are dealt to them.
    jackknife
        With validation, fills the coefficients' standard errors from R's `jack.test`.
    r_args
        Further arguments, by their R names.

    Examples
    --------
    >>> import rbridge as rb
    >>> fit = rb.pls.plsr("mpg ~ .", rb.datasets.load("datasets", "mtcars"), ncomp=2, scale=True)
    >>> fit.scores.shape
    (32, 2)
    """
    check_choice(method, Method, "method")
    check_choice(validation, Validation, "validation")
    check_choice(segment_type, SegmentType, "segment_type")
    if ncomp is not None and not isinstance(ncomp, numbers.Integral):
        raise TypeError(f"ncomp must be a whole number, not {ncomp!r}.")
    folds = {"segments": segments, "segment.type": segment_type}
    # R ignores these without a word.
    if validation != "CV" and any(value is not None for value in folds.values()):
        raise ValueError("segments and segment_type need validation='CV'.")
    if jackknife and validation in (None, "none"):
        raise ValueError("jackknife needs validation='CV' or 'LOO'.")
    frame = ModelFrame.for_formula(data, formula)
    given = {
        "formula": frame.code(formula),
        "ncomp": ncomp,
        "data": frame.data,
        "method": method,
        "scale": scale,
        "center": center,
        "validation": validation,
        **folds,
        "jackknife": jackknife,
    }
    arguments = r_arguments(given, r_args)
    return _result(fit_model("pls_plsr", frame, arguments, packages=["pls"], seed=seed))


def from_r(model: Any) -> Plsr:
    """The typed result of a `plsr` that an R script fitted, such as `r["fit"]`."""
    return _result(adopt_model(model, "mvr", "pls_describe", packages=["pls"]))


def _result(fitted: Fitted) -> Plsr:
    tables = ("coefficients", "loadings", "loading_weights", "y_loadings")
    return Plsr(
        **fitted.model_fields(),
        **{key: fitted[key] for key in ("formula", "responses", "stats", *tables)},
        validation=fitted["validation"].set_index(["response", "ncomp"]),
        x_explained=fitted["components"]["x_explained"].set_axis(fitted["loadings"].columns),
        scores=fitted.per_row(fitted["scores"]),
        fitted_values=fitted.per_row(fitted["fitted"]),
        residuals=fitted.per_row(fitted["residuals"]),
    )
