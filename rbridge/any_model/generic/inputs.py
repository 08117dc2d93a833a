"""The data and arguments of a function that rbridge knows nothing about."""

import re
from collections.abc import Container, Mapping
from typing import Any

import pandas as pd

from rbridge.convert import RCode
from rbridge.convert.formula import backtick, split_at, uses, variables
from rbridge.modeling import ModelFrame, pick_column


def as_meant(key: str, value: Any, frame: Container[str]) -> Any:
    """Text stays text, except for a formula and a call such as `binomial(link='log')`."""
    if isinstance(value, dict):
        return {name: as_meant("", part, frame) for name, part in value.items()}
    if not isinstance(value, str):
        return value
    if key in ("re_form", "re.form"):
        return RCode(value)
    is_code = "(" in value if key == "family" else "~" in value and value not in frame
    return RCode(value) if is_code else value


def code_in(value: Any, frame: pd.DataFrame) -> list[str]:
    """An argument's R code. In a list of formulas, as nlme's `random`, names are groups too."""
    if isinstance(value, dict):
        parts = {name: code_in(part, frame) for name, part in value.items()}
        groups = [f"~ {backtick(name)}" for name, code in parts.items() if code and name in frame]
        return [*groups, *(text for code in parts.values() for text in code)]
    if not isinstance(value, RCode):
        return []
    is_list = re.match(r"\s*list\s*\(", value.text) and "~" in value.text
    names = re.findall(r"[(,]\s*`?([^=,()`]+?)`?\s*=(?!=)", value.text) if is_list else []
    if re.fullmatch(r"""\s*(c\()?(\s*(["'])[^"']*\3\s*,?)+\)?\s*""", value.text):
        names = re.findall(r"""["']([^"']*)["']""", value.text)
    return [value.text, *(f"~ {backtick(name)}" for name in names if name in frame)]


def categorical_terms(frame: pd.DataFrame, code: list[str]) -> list[str]:
    """Not those inside an expression, which may count on a level's position."""
    are_categories = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    if not any(are_categories):
        return []
    in_expressions = {use.name for text in code for use in uses(text) if not use.is_term}
    names = frame.columns[are_categories].drop_duplicates(keep=False)
    return [name for name in names if name not in in_expressions]


def names_columns(value: Any, frame: pd.DataFrame) -> bool:
    """Such as plm's `index=["firm", "year"]`."""
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return is_list and all(isinstance(name, str) and name in frame for name in value)


class LenientFrame(ModelFrame):
    """A name that is no column may be a parameter, as in `nls`. Only R can tell."""

    absent: list[str]
    factors: list[str]

    @classmethod
    def for_call(
        cls, frame: pd.DataFrame, formula: str, code: list[str], named: list[str], start: Any
    ) -> "LenientFrame":
        parameters = set(start.keys()) if isinstance(start, Mapping | pd.Series) else set()
        # A column that shares a parameter's name must not stand in for it.
        shadowing = list(parameters.intersection(frame.columns))
        frame = frame.drop(columns=shadowing) if shadowing else frame.copy(deep=False)
        # lm drops the levels that no row has, and many packages do not.
        factors = categorical_terms(frame, [formula, *code])
        for name in factors:
            if 0 < frame[name].nunique() < len(frame[name].cat.categories):
                frame[name] = frame[name].cat.remove_unused_categories()
        self = cls.for_formula(frame, formula, *code, columns=named)
        self.factors = [c.alias for c in self.columns.columns if c.levels and c.name in factors]
        in_code = dict.fromkeys(name for text in (formula, *code) for name in variables(text))
        self.absent = [n for n in in_code if n not in frame and n not in {".", *parameters}]
        # Prediction also needs the columns of further formulas, such as `random`.
        more = (n for text in code if split_at(text, "~")[1] for n in variables(text) if n in frame)
        predictors = tuple(dict.fromkeys([*self.columns.predictors, *more]))
        self.columns = self.columns.model_copy(update={"predictors": predictors})
        return self

    @staticmethod
    def columns_in(code: str, frame: pd.DataFrame) -> list[str]:
        return [name for name in variables(code) if name == "." or name in frame]

    def cause_of(self, r_message: str) -> str | None:
        for name in self.absent:
            if re.search(rf"['\u2018 ]{re.escape(name)}(['\u2019,]|$)", r_message):
                try:
                    pick_column(self.source, name)
                except ValueError as error:
                    return str(error)
        return super().cause_of(r_message)
