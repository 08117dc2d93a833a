"""Cross-tabulations and tests."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from rbridge.convert.formula import variables
from rbridge.wrappers._shared import check_choice
from rbridge.wrappers.survey.analysis import analyse, formulas_for
from rbridge.wrappers.survey.design import Design
from rbridge.wrappers.survey.results import SurveyTable, SurveyTest
from rbridge.wrappers.survey.sampling import Variables

ChisqStatistic = Literal["F", "Chisq", "Wald", "adjWald", "lincom", "saddlepoint", "wls-score"]
RankTest = Literal["wilcoxon", "vanderWaerden", "median", "KruskalWallis"]


def svytable(
    formula: Variables,
    design: Design,
    *,
    ntotal: float | None = None,
    r_args: Mapping[str, Any] | None = None,
) -> SurveyTable:
    """Weighted counts, scaled to sum to `ntotal` if that is given: 100 makes them percentages.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> rb.survey.svytable("stratid", design).table["count"].to_dict()
    {'1': 15.0, '2': 12.0}
    """
    formulas = formulas_for(design, formula=formula)
    fitted = analyse("survey_table", design, formulas, {"Ntotal": ntotal}, r_args)
    *groups, counts = (column for _, column in fitted["cells"].items())
    if len(groups) == 1:
        table = counts.set_axis(pd.Index(groups[0])).to_frame("count")
    else:
        table = counts.set_axis(pd.MultiIndex.from_arrays(groups)).unstack()
    return SurveyTable(**fitted.model_fields(), table=table, stats=fitted["stats"])


def svychisq(
    formula: Variables, design: Design, *, statistic: ChisqStatistic | None = None
) -> SurveyTest:
    """Test that two categorical variables are independent; by default Rao and Scott's F.

    Examples
    --------
    >>> import rbridge as rb
    >>> data = rb.datasets.load("survey", "fpc").assign(high=lambda data: data["x"] > 4)
    >>> design = rb.survey.Design(data, weights="weight")
    >>> rb.survey.svychisq(["high", "stratid"], design).df_denominator
    7.0
    """
    check_choice(statistic, ChisqStatistic, "statistic")
    text = formulas_for(design, formula=formula)["formula"]
    if len(variables(text)) != 2:
        raise ValueError(f"svychisq takes exactly two columns, not {variables(text)}.")
    return _test("svychisq", text, design, {"statistic": statistic})


def svyttest(formula: str, design: Design) -> SurveyTest:
    """Compare two groups' means (`"y ~ group"`), or a mean with zero (`"I(y - x) ~ 0"`).

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> round(rb.survey.svyttest("x ~ stratid", design).estimate, 2)
    -1.11
    """
    return _test("svyttest", formula, design, {})


def svyranktest(formula: str, design: Design, *, test: RankTest | None = None) -> SurveyTest:
    """Compare groups' ranks (`"y ~ group"`); by default Wilcoxon's test.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> rb.survey.svyranktest("x ~ stratid", design).df
    6.0
    """
    check_choice(test, RankTest, "test")
    return _test("svyranktest", formula, design, {"test": test})


def _test(name: str, formula: str, design: Design, own: Mapping[str, Any]) -> SurveyTest:
    fitted = analyse("survey_test", design, {"formula": formula}, own, None, fun=name)
    return SurveyTest(
        **fitted.model_fields(), **fitted["test"], formula=formula, stats=fitted["stats"]
    )
