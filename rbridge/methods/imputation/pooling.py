"""Rubin's rules, and an analysis before and after imputation."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbridge.methods.imputation.result import Imputations
from rbridge.plots.imputation import plot_before_and_after
from rbridge.results import Result, Summary
from rbridge.runtime.progress import progress_bar
from rbridge.wrappers._shared import ask_r, check_level
from rbridge.wrappers.hmisc import AregImpute

_LIMITS = ["estimate", "conf_low", "conf_high"]


class Pooled(Result):
    """Estimates that carry the uncertainty of imputation.

    Attributes
    ----------
    variance
        By term: `within`, `between` and `total` variance, `between_share` (between over total),
        the fraction of `missing_information`, Barnard and Rubin's `df`, and `df_complete`.
    """

    n_impute: int
    coefficients: pd.DataFrame
    variance: pd.DataFrame

    def odds_ratios(self, per: float | Mapping[str, float] = 1.0) -> pd.DataFrame:
        """Exponentiated estimates and limits, for `per` units: `per={"steps": 1000}`.

        A mapping also selects the terms.
        """
        return _exponentiate(self.coefficients, per)

    def _summarise(self) -> Summary:
        return Summary(
            "Pooled by Rubin's rules",
            {"imputations": self.n_impute},
            {"Coefficients": self.coefficients, "Variance": self.variance},
            next_steps=".coefficients, .variance, .odds_ratios(per=)",
        )


class BeforeAndAfter(Result):
    """An analysis of the complete cases, beside the same analysis pooled over imputations.

    If the analysis returned a mapping of results, the tables' first index level is its key.
    """

    pooled: Pooled
    complete_case: pd.DataFrame
    is_mapping: bool

    @property
    def table(self) -> pd.DataFrame:
        """Both estimates and standard errors, and the share of variance between imputations."""
        after = self.pooled.coefficients
        return pd.DataFrame(
            {
                "complete_case": self.complete_case["estimate"],
                "imputed": after["estimate"],
                "complete_case_se": self.complete_case["std_error"],
                "imputed_se": after["std_error"],
                "between_share": self.pooled.variance["between_share"],
            }
        )

    def odds_ratios(self, per: float | Mapping[str, float] = 1.0) -> pd.DataFrame:
        """As `Pooled.odds_ratios`, for both analyses."""
        both = {"complete_case": self.complete_case, "imputed": self.pooled.coefficients}
        return pd.concat({k: _exponentiate(table, per) for k, table in both.items()}, axis=1)

    def plot(self, axes: Any = None) -> np.ndarray:
        """Estimates after imputation against those before, with a panel for each result."""
        if not self.is_mapping:
            return plot_before_and_after({"": self.table}, axes)
        parts = self.table.groupby(level=0, sort=False)
        return plot_before_and_after({str(key): part.droplevel(0) for key, part in parts}, axes)

    def _summarise(self) -> Summary:
        return Summary(
            "Complete cases and multiple imputation",
            {"imputations": self.pooled.n_impute},
            {"Estimates": self.table},
            next_steps=".table, .pooled, .odds_ratios(per=), .plot()",
        )


def pool(fits: Iterable[Any], *, df_complete: float | None = None, level: float = 0.95) -> Pooled:
    """Combine one analysis of each imputation by Rubin's rules.

    Parameters
    ----------
    fits
        Results with a `coefficients` table, or such tables with `estimate` and `std_error`.
        Each may also be a mapping of them, for several analyses at once.
    df_complete
        The degrees of freedom without missing data. By default the survey design's, or else the
        residual ones, or else infinite. `math.inf` gives Rubin's original formula.

    Examples
    --------
    >>> import rbridge as rb
    >>> air = rb.datasets.load("datasets", "airquality")
    >>> imputed = rb.hmisc.areg_impute("~ Ozone + Wind + Temp", air, match="closest", seed=1)
    >>> pooled = rb.methods.imputation.pool(rb.stats.lm("Ozone ~ Wind", d) for d in imputed)
    >>> float(pooled.variance.loc["Wind", "df_complete"])
    151.0
    """
    _check_options(df_complete, level)
    if isinstance(fits, Result | pd.DataFrame | Mapping):
        raise TypeError("pool takes a list with one fitted result for each imputation.")
    tables = [_table_of(fit) for fit in fits]
    if len(tables) < 2:
        raise ValueError(f"Pooling needs at least two imputations, not {len(tables)}.")
    terms = tables[0].index
    for number, table in enumerate(tables):
        if len(odd := terms.symmetric_difference(table.index, sort=False)):
            raise ValueError(
                f"The term {odd[0]!r} is in only one of fits 0 and {number}. Every imputation "
                "needs the same model; make columns categorical so that no level drops out."
            )

    def side_by_side(column: str) -> np.ndarray:
        return np.column_stack([table[column].reindex(terms) for table in tables]).astype(float)

    own_df = side_by_side("df_complete").min(axis=1)
    sent = {
        "estimates": side_by_side("estimate"),
        "std_errors": side_by_side("std_error"),
        "df_complete": own_df if df_complete is None else np.full(len(terms), float(df_complete)),
        "level": level,
    }
    answer = ask_r("imputation_pool", sent, seed=0)
    fields = answer.result_fields(sent)
    return Pooled(
        provenance=fields["provenance"].model_copy(update={"seed": None}),
        warnings=fields["warnings"],
        n_impute=len(tables),
        coefficients=answer["coefficients"].set_axis(terms),
        variance=answer["variance"].set_axis(terms),
    )


def analyse(
    imputations: Imputations | AregImpute,
    analysis: Callable[[pd.DataFrame], Any],
    *,
    df_complete: float | None = None,
    **part: Any,
) -> BeforeAndAfter:
    """Run an analysis on every imputation and on the complete cases.

    Parameters
    ----------
    analysis
        From a frame to what `pool` takes. For the complete cases it gets the frame as it was
        given, missing values and all, so that a survey design keeps every PSU.
    **part
        `columns=` or `group=`, to read only a part of the result of `impute`.

    Examples
    --------
    >>> import rbridge as rb
    >>> air = rb.datasets.load("datasets", "airquality")
    >>> imputed = rb.hmisc.areg_impute("~ Ozone + Wind + Temp", air, match="closest", seed=1)
    >>> both = rb.methods.imputation.analyse(imputed, lambda d: rb.stats.lm("Ozone ~ Wind", d))
    >>> round(float(both.table.loc["Wind", "complete_case"]), 2)
    -5.55
    """
    if not isinstance(imputations, Imputations | AregImpute):
        raise TypeError("analyse takes the result of impute or areg_impute, then the analysis.")
    _check_options(df_complete, 0.95)
    with progress_bar("Analysing", len(imputations) + 1) as bar:
        before = analysis(imputations.incomplete(**part))
        complete_case, fits = _table_of(before), []
        for i in range(len(imputations)):
            bar.update()
            fits.append(_table_of(analysis(imputations.completed(i, **part))))
    pooled = pool(fits, df_complete=df_complete)
    return BeforeAndAfter(
        provenance=imputations.provenance,
        warnings=pooled.warnings,
        pooled=pooled,
        complete_case=complete_case.reindex(
            pooled.coefficients.index, columns=pooled.coefficients.columns
        ),
        is_mapping=isinstance(before, Mapping),
    )


def _check_options(df_complete: float | None, level: float) -> None:
    check_level(level)
    if df_complete is not None and not df_complete > 0:
        raise ValueError(f"df_complete must be above 0, not {df_complete!r}.")


def _table_of(fit: Any) -> pd.DataFrame:
    """The coefficient table, with a column for the complete-data degrees of freedom."""
    if isinstance(fit, Mapping):
        stacked: pd.DataFrame = pd.concat({key: _table_of(one) for key, one in fit.items()})
        return stacked
    table = fit if isinstance(fit, pd.DataFrame) else getattr(fit, "coefficients", None)
    if not isinstance(table, pd.DataFrame) or not {"estimate", "std_error"} <= set(table.columns):
        raise TypeError(
            f"A {type(fit).__name__} without a table of estimate and std_error cannot be pooled."
        )
    if not table.index.is_unique:
        raise ValueError(f"The term {table.index[table.index.duplicated()][0]!r} occurs twice.")
    if "df_complete" in table:
        return table
    stats = getattr(fit, "stats", None)
    stated = (getattr(stats, name, None) for name in ("df_design", "df_residual"))
    return table.assign(df_complete=next((df for df in stated if df is not None), math.inf))


def _exponentiate(table: pd.DataFrame, per: float | Mapping[str, float]) -> pd.DataFrame:
    terms = table.index.get_level_values(-1)
    if isinstance(per, Mapping) and (unknown := [term for term in per if term not in terms]):
        raise ValueError(f"There is no term {unknown[0]!r}. The terms are {list(terms.unique())}.")
    units = np.array([per.get(t, np.nan) if isinstance(per, Mapping) else per for t in terms])
    if (units <= 0).any():
        raise ValueError(f"per must be above 0, not {per!r}.")
    ratios = np.exp(table[_LIMITS].to_numpy(float) * units[:, None])
    chosen = ~np.isnan(units)
    return pd.DataFrame(ratios[chosen], table.index[chosen], ["odds_ratio", *_LIMITS[1:]])
