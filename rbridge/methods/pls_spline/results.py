"""A fitted PLS-spline model."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from rbridge.checks import Level, check_count
from rbridge.methods.pls_spline.study import PACKAGES, round_baselines
from rbridge.modeling import ModelColumns, ask_r
from rbridge.modeling.times import by_row_and_time, time_grid
from rbridge.plots.intervals import plot_intervals
from rbridge.plots.pls_spline import plot_baselines, plot_correlations
from rbridge.plots.survival import curves_by_row, plot_over_time
from rbridge.results import LikelihoodStats, PerRow, Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curve = Literal["surv", "hazard", "cumhaz"]

_LABELS = {"surv": "Survival", "hazard": "Hazard", "cumhaz": "Cumulative hazard"}
_EFFECTS = {"hazard": "Log hazard ratio", "odds": "Log odds ratio", "normal": "Probit effect"}


class PlsSplineStats(LikelihoodStats):
    """`p_value` tests, by permutation, whether `cv_concordance` is better than chance.

    The likelihood takes the scores as given, so AIC and BIC compare scales and knots only.
    """

    n_events: int
    n_components: int
    cv_concordance: float
    p_value: float


class PlsSplineFit(Result):
    """A Royston-Parmar model on PLS scores. It keeps none of `stpm2`'s own tests or intervals.

    In `coefficients`, `estimate` is per SD and `per_unit` is per unit; positive means higher risk.
    `std_error` and the limits are the bootstrap's. `statistic` is the predictor's correlation with
    the PLS response, and `p_value` is its permutation test, adjusted for all the predictors.
    `baseline` is the cumulative hazard at the predictors' means. `failures` holds the cause for
    each bootstrap refit that failed.
    """

    time: str
    scale: str
    response: str
    stats: PlsSplineStats
    coefficients: pd.DataFrame
    components: pd.DataFrame
    cross_validation: pd.DataFrame | None
    baseline: pd.Series
    follow_up: float
    permutations: pd.DataFrame
    bootstrap_estimates: pd.DataFrame
    failures: dict[int, str]
    columns: ModelColumns
    scaling: pd.DataFrame
    # The spline's coefficients, then its knots in log time.
    spline: np.ndarray
    bootstrap_splines: np.ndarray
    levels: PerRow[dict[str, tuple[str, ...]]]
    scores: PerRow[pd.DataFrame]
    design: PerRow[pd.DataFrame]

    @property
    def knots(self) -> np.ndarray:
        """The knots as times, the two boundary knots included."""
        times: np.ndarray = np.exp(self.spline[len(self.spline) // 2 :])
        return times

    def importance(self, threshold: float = 0.1) -> pd.DataFrame:
        """The paper's Table 1: predictors whose effect per SD reaches `threshold`, largest first.

        `stability` is the share of bootstrap refits in which it does so with the same sign.
        Noise reaches any threshold too; `p_value` says which predictors stand out from it.
        """
        if not threshold >= 0:
            raise ValueError(f"threshold must not be negative, but is {threshold!r}.")
        estimate = self.coefficients["estimate"]
        stability = (self.bootstrap_estimates * np.sign(estimate) >= threshold).mean()
        table = self.coefficients[["estimate", "conf_low", "conf_high"]].assign(
            stability=stability.astype(float), p_value=self.coefficients["p_value"]
        )
        table = table[estimate.abs() >= threshold]
        return table.sort_values("estimate", key=np.abs, ascending=False, kind="stable")

    def risk_score(self, data: Any) -> pd.Series:
        """Each row's linear predictor, which is zero at the predictors' means."""
        return self._predict(data, "surv", None, None)["estimate"].rename("risk_score")

    def predict(self, data: Any, *, times: Any, type: Curve = "surv") -> pd.Series:
        """Survival, hazard or cumulative hazard, also beyond the follow-up.

        One time gives a value on the frame's index. A list gives each row at each time, with
        `time` as the last level of the index.
        """
        time_grid(times)
        return self._predict(data, type, times, None)["estimate"].rename(type)

    def predict_interval(
        self, data: Any, *, times: Any, type: Curve = "surv", level: Level = 0.95
    ) -> pd.DataFrame:
        """Like `predict`, with the bootstrap's `std_error` and limits."""
        time_grid(times)
        if self.bootstrap_estimates.empty:
            raise ValueError("Intervals come from the bootstrap. Fit again with bootstrap=200.")
        return self._predict(data, type, times, level)

    def plot(self, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """The `top` largest effects, with their bootstrap limits if there are any."""
        table = self.importance(0).head(check_count(top, "top"))
        return plot_intervals(table, f"{_EFFECTS[self.scale]} per SD", ax, reference=0)

    def plot_correlations(self, top: int = 36, ax: "Axes | None" = None) -> "Axes":
        """The paper's Figure 3: a clustered heat map of the `top` predictors' correlations."""
        chosen = self.importance(0).index[: check_count(top, "top")]
        return plot_correlations(self.design[chosen].corr(), ax)

    def plot_baseline(self, ax: "Axes | None" = None) -> "Axes":
        """The cumulative hazard at the predictors' means, on past the follow-up."""
        return plot_baselines(self.baseline.to_frame(self.scale), self.follow_up, self.time, ax)

    def plot_prediction(
        self, data: Any, *, times: Any = None, type: Curve = "surv", ax: "Axes | None" = None
    ) -> "Axes":
        """A curve for each row, with its bootstrap band if there is one."""
        grid = self.baseline.index[1:].to_numpy() if times is None else time_grid(times)
        table = self._predict(data, type, grid, None if self.bootstrap_estimates.empty else 0.95)
        return plot_over_time(curves_by_row(table, len(grid)), self.time, _LABELS[type], ax)

    def _predict(self, data: Any, type: str, times: Any, level: float | None) -> pd.DataFrame:
        grid = None if times is None else time_grid(times)
        if grid is not None and type == "hazard" and not grid.all():
            raise ValueError("The hazard has no value at the time zero. Ask for positive times.")
        rows, index = self.columns.new_data(data)
        n_refits = 0 if level is None else len(self.bootstrap_splines)
        effects = [self.coefficients["estimate"].fillna(0), self.bootstrap_estimates.head(n_refits)]
        aliases = self.columns.aliases()
        sent = {
            "newdata": rows,
            "levels": {aliases.get(name, name): list(seen) for name, seen in self.levels.items()},
            "scaling": self.scaling.reset_index(drop=True),
            "effects": np.vstack([np.asarray(part) for part in effects]),
            "baselines": np.vstack([self.spline, self.bootstrap_splines[:n_refits]]),
            "scale": self.scale,
            "type": type,
            "times": grid,
            "level": level,
        }
        answer = ask_r("pls_spline_predict", sent, packages=PACKAGES, columns=self.columns)
        table: pd.DataFrame = answer.value
        return table.set_axis(
            by_row_and_time(index, grid) if grid is not None and np.ndim(times) else index
        )

    def _without_rows(self) -> dict[str, Any]:
        curves, follow_up = round_baselines(self.baseline.to_frame(), self.follow_up)
        return {
            "baseline": curves.iloc[:, 0],
            "follow_up": follow_up,
            # The knots are event times, and the coefficients with the curve would give them back.
            "spline": np.full_like(self.spline, np.nan),
            "bootstrap_splines": np.full_like(self.bootstrap_splines, np.nan),
        }

    def _summarise(self) -> Summary:
        stats = self.stats
        tested = not self.permutations.empty
        notes = ["No test was run, and noise gives large effects too. Set permutations=."]
        if tested:
            notes = [f"P-values are from {len(self.permutations)} permutations of the outcome."]
        if len(self.bootstrap_estimates):
            notes.append(f"Limits are from {len(self.bootstrap_estimates)} bootstrap refits.")
        return Summary(
            f"PLS-spline model: {self.scale} scale, interior knots = {len(self.knots) - 2}, "
            f"PLS response = {self.response}",
            {
                "n": stats.n_obs,
                "events": stats.n_events,
                "predictors": len(self.coefficients),
                "components": stats.n_components,
                "cross-validated concordance": (
                    None if self.cross_validation is None else stats.cv_concordance
                ),
                "p": stats.p_value if tested else None,
            },
            {"Largest effects per SD": self.importance(0).head(10).dropna(axis=1, how="all")},
            notes,
            next_steps=".importance(), .predict(data, times=), .plot(), .plot_correlations()",
        )
