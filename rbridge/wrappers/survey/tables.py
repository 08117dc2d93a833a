"""Cross-tabulations and tests."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from rbridge.convert.formula import variables
from rbridge.modeling import ColumnCode, InR, RArgs, public
from rbridge.wrappers.survey.analysis import analyse, source_of
from rbridge.wrappers.survey.design import Design
from rbridge.wrappers.survey.inputs import Variables, one_sided
from rbridge.wrappers.survey.results import SurveyTable, SurveyTest

ChisqStatistic = Literal["F", "Chisq", "Wald", "adjWald", "lincom", "saddlepoint", "wls-score"]
RankTest = Literal["wilcoxon", "vanderWaerden", "median", "KruskalWallis"]


@public
def svytable(
    formula: Variables,
    design: Design,
    *,
    ntotal: Annotated[float | None, InR("Ntotal")] = None,
    r_args: RArgs = None,
) -> SurveyTable:
    """Weighted counts, scaled to sum to `ntotal` if that is given: 100 makes them percentages.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> rb.survey.svytable("stratid", design).table["count"].to_dict()
    {'1': 15.0, '2': 12.0}
    """
    return analyse(svytable, locals(), "survey_table")


@public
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
    formula = one_sided(formula, source_of(design), "formula")
    if len(variables(formula)) != 2:
        raise ValueError(f"svychisq takes exactly two columns, not {variables(formula)}.")
    return _test(svychisq, locals())


@public
def svyttest(formula: ColumnCode, design: Design) -> SurveyTest:
    """Compare two groups' means (`"y ~ group"`), or a mean with zero (`"I(y - x) ~ 0"`).

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> round(rb.survey.svyttest("x ~ stratid", design).estimate, 2)
    -1.11
    """
    return _test(svyttest, locals())


@public
def svyranktest(formula: ColumnCode, design: Design, *, test: RankTest | None = None) -> SurveyTest:
    """Compare groups' ranks (`"y ~ group"`); by default Wilcoxon's test.

    Examples
    --------
    >>> import rbridge as rb
    >>> design = rb.survey.Design(rb.datasets.load("survey", "fpc"), weights="weight")
    >>> rb.survey.svyranktest("x ~ stratid", design).df
    6.0
    """
    return _test(svyranktest, locals())


def _test(wrapper: Callable[..., SurveyTest], given: Mapping[str, Any]) -> SurveyTest:
    own = {"formula": given["formula"]}
    return analyse(wrapper, given, "survey_test", own, fun=wrapper.__name__)
