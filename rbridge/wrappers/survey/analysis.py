"""One call into R on a design, and what every survey result shares."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from rbridge.convert import RCode
from rbridge.convert.formula import rename_variables, variables
from rbridge.results import Stats
from rbridge.wrappers._shared import Fitted, Model, ModelFrame, fit_model, r_arguments
from rbridge.wrappers.survey.design import PACKAGES, Design
from rbridge.wrappers.survey.sampling import Variables, code_with_columns, one_sided

Contrasts = Mapping[str, Mapping[str, float] | str]


class SurveyStats(Stats):
    """Rows without weight count in neither `n_obs` nor `n_dropped`. `df_design` is R's `degf`."""

    sum_of_weights: float
    df_design: float


class SurveyCoefficients(Model):
    """Estimates with their design-based covariance, which is NaN where R did not compute it."""

    coefficients: pd.DataFrame
    covariance: pd.DataFrame

    def contrast(self, contrasts: Contrasts, *, df: float | None = None) -> pd.DataFrame:
        """R's `svycontrast`, with normal intervals, or t intervals on `df`.

        Each contrast has a name, and either weights by term, as in `{"gain": {"api00": 1,
        "api99": -1}}`, or R code for the delta method, as in `{"ratio": "api00 / api99"}`.
        """
        known = self.coefficients["estimate"].dropna().index
        sent = [self._contrast(one, known) for one in contrasts.values()]
        table: pd.DataFrame = self._ask("survey_contrast", contrasts=sent, df=df)
        return table.set_axis(list(contrasts))

    def _contrast(self, contrast: Mapping[str, float] | str, terms: pd.Index) -> Any:
        named = variables(contrast) if isinstance(contrast, str) else list(contrast)
        if isinstance(contrast, str) and "pi" not in terms:
            named = [name for name in named if name != "pi"]
        for name in named:
            if name not in terms:
                raise ValueError(f"There is no term {name!r}, only {list(terms[:20])}.")
        if self.covariance.loc[named, named].isna().any(axis=None):
            raise ValueError(
                "This contrast needs covariances, which the result lacks. svyby and svyratio give "
                "them with covmat=True; quantiles have none."
            )
        if not isinstance(contrast, str):
            return pd.Series(contrast, dtype=float).reindex(terms, fill_value=0).to_numpy()
        # By position, since R knows some terms under an alias.
        positions = {name: f"term{terms.get_loc(name)}" for name in named}
        return RCode(rename_variables(contrast, positions))


def formulas_for(design: Design, **given: Variables | None) -> dict[str, str]:
    source = _source(design)
    return {key: one_sided(value, source, key) for key, value in given.items() if value is not None}


def analyse(
    function: str,
    design: Design,
    formulas: Mapping[str, str],
    own: Mapping[str, Any],
    r_args: Mapping[str, Any] | None,
    *,
    packages: tuple[str, ...] = PACKAGES,
    **extra: Any,
) -> Fitted:
    """Send the columns that the formulas name. Per-row outputs cover all rows of R's design."""
    first, *others = formulas.values()
    if isinstance(first, str) and any("." in variables(text) for text in formulas.values()):
        raise ValueError("A survey formula cannot use '.', as in R. Name its variables.")
    if "subset" in (r_args or {}):
        raise ValueError("r_args cannot set 'subset'. Use design.subset(rows).")
    source = _source(design)
    # In brackets, since code that is no formula has no terms.
    further = [f"({{{code}\n}})" for code in code_with_columns(r_args, source).values()]
    frame = ModelFrame.for_formula(source, first, *others, *further)
    coded = {name: frame.code(text) for name, text in formulas.items()}
    arguments = r_arguments({**coded, **own}, r_args)
    sent: dict[str, Any] = {"kept": design._kept, "data": frame.data, **extra}
    fitted = fit_model(function, frame, arguments, packages=packages, **sent)
    return replace(fitted, data=[frame.data, design._fingerprint])


def _source(design: Design) -> pd.DataFrame:
    if not isinstance(design, Design):
        raise TypeError(
            f"design must be an rb.survey.Design, not a {type(design).__name__}. The variables "
            "come first, then the design."
        )
    return design._frame
