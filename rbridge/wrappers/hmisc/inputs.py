"""The variables of an imputation model: reading them, checking them and filling them in."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.base.departures import departs, guard
from rbridge.convert.formula import variables, without_comments
from rbridge.convert.nodes import Vector, attribute
from rbridge.convert.to_r import column_names
from rbridge.modeling import backtick
from rbridge.modeling.frame import model_column

_NAME = r"`(?:\\.|[^`\\])*`|[\w.]+"
_PLAIN = re.compile(rf"I\(\s*({_NAME})\s*\)|({_NAME})")
_CALL = re.compile(r"[\w.:]+\s*\(.*\)", re.DOTALL)
_SYMBOL = re.compile(rf"""{_NAME}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S""")
_FEWEST_ROWS_OF_A_CLUSTER = 5
_MOST_CLUSTER_CODES = 1000


def read_formula(formula: str, frame: pd.DataFrame) -> dict[str, str]:
    """The formula's columns in order, each with its term: the name, `I(name)` or a function of it.

    aregImpute has no `.`, ignores `-` and interactions, and takes each term for one column.
    """
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as '~ x + y', not a {type(formula).__name__}.")
    terms: dict[str, str] = {}
    for sign, term in _signed_terms(without_comments(formula)):
        plain, names = _PLAIN.fullmatch(term), variables(term)
        if len(names) != 1 or not (plain or _CALL.fullmatch(term)):
            guard(
                f"Cannot read the term {term[:40]!r}. Each names one column, as in '~ age + "
                "I(dose) + `body mass`': the model is additive and finds its own transformations. "
                "Compute anything else as a column first."
            )
            terms |= {name: backtick(name) for name in names if name not in terms}
            continue
        name = names[0]
        if term == ".":
            terms |= {c: backtick(c) for c in column_names(list(frame.columns)) if c not in terms}
        elif sign != "-":
            spelt = term if not plain else f"I({backtick(name)})" if plain[1] else backtick(name)
            if terms.get(name, spelt) not in (spelt, backtick(name)):
                raise ValueError(f"The formula has two terms in {name!r}. Make one a column.")
            terms[name] = spelt
        elif "." not in variables(formula) and not departs("subtracted variables left out"):
            terms.setdefault(name, backtick(name))
        elif terms.pop(name, None) is None:
            raise ValueError(f"The formula takes away {name!r}, which is not in it.")
    if len(terms) < 2:
        raise ValueError("The formula needs at least two columns, as in '~ x + y'.")
    return terms


def _signed_terms(formula: str) -> Iterator[tuple[str, str]]:
    depth, start, sign = 0, 0, ""
    for symbol in _SYMBOL.finditer(f"{formula}+"):
        depth += (symbol[0] == "(") - (symbol[0] == ")")
        if (not depth and symbol[0] in ("~", "+", "-")) or symbol.start() == len(formula):
            if (term := formula[start : symbol.start()].strip()) or sign:
                yield sign, term
            start, sign = symbol.end(), symbol[0]


def write_formula(terms: Mapping[str, bool]) -> str:
    spelt = (f"I({backtick(name)})" if linear else backtick(name) for name, linear in terms.items())
    return "~" + " + ".join(spelt)


class Variable:
    """A column as aregImpute sees it: doubles, with a category as its level's number."""

    def __init__(self, name: str, series: pd.Series, vector: Vector | None = None) -> None:
        self.name, self.series = name, series
        self.vector = model_column(series, name) if vector is None else vector
        self.levels: Sequence[str] = attribute(self.vector, "levels")
        self.numbers = np.asarray(self.vector.values.cast("float64").to_numpy(False))
        self.missing = np.isnan(self.numbers)
        self.distinct = np.sort(pd.unique(self.numbers[~self.missing]))
        if np.isinf(self.distinct).any():
            raise ValueError(f"Column {name!r} holds infinite values. Make them missing or finite.")

    @property
    def is_categorical(self) -> bool:
        return bool(self.levels) or len(self.distinct) == 2

    def why_useless(self) -> str | None:
        return {0: "missing throughout", 1: "constant"}.get(len(self.distinct))

    def rows_per_value(self, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
        """How many of these rows hold each of the `distinct` values."""
        places = np.searchsorted(self.distinct, self.numbers[rows & ~self.missing])
        return np.bincount(places, minlength=len(self.distinct))

    def label(self, number: float) -> str:
        return repr(self.levels[int(number) - 1]) if self.levels else f"{number:g}"

    def as_given(self, values: NDArray[np.float64], levels: Sequence[str] = ()) -> pd.DataFrame:
        """R's imputed numbers, and its levels if any, as values of the caller's own dtype."""
        if len(levels):
            values = (pd.Index(self.levels).get_indexer(pd.Index(levels)) + 1.0)[
                values.astype(int) - 1
            ]
        firsts = pd.Series(self.numbers).dropna().drop_duplicates()
        places = pd.Index(firsts).get_indexer(pd.Index(values.ravel())).reshape(values.shape)
        if (places >= 0).all():
            donors = self.series.iloc[firsts.index]
            taken = (donors.iloc[column].reset_index(drop=True) for column in places.T)
            return pd.DataFrame(dict(enumerate(taken)))
        # type="regression" makes new values, which only floats can hold.
        is_float = pd.api.types.is_float_dtype(self.series)
        return pd.DataFrame(values).astype(self.series.dtype if is_float else "Float64")


def check_estimable(target: Variable, predictor: Variable, linear: Collection[str] = ()) -> None:
    """Refuse a predictor that marks off rows in which the target is never observed.

    With a factor, Hmisc stops with "too few unique values". A 0/1 dummy runs, but gives those
    rows the reference level's effect. An integer code runs too, through a spline of the codes.
    """
    n_values = len(predictor.distinct)
    may_be_codes = (
        predictor.vector.r_type == "integer"
        and predictor.name not in linear
        and predictor.distinct[-1] - predictor.distinct[0] + 1 == n_values <= _MOST_CLUSTER_CODES
    )
    if not (predictor.is_categorical or may_be_codes):
        return
    unseen = predictor.rows_per_value(~target.missing) == 0
    if not unseen.any():
        return
    cause = (
        f"{target.name!r} is never observed where {predictor.name!r} is "
        f"{predictor.label(predictor.distinct[unseen][0])}"
    )
    advice = "If it marks clusters, rb.methods.imputation.impute takes it as cluster=."
    if predictor.is_categorical:
        guard(
            f"{cause}, so that level's effect cannot be estimated. Merge the level or leave the "
            f"column out. {advice}"
        )
    lost = predictor.rows_per_value(target.missing)[unseen]
    if lost[lost >= _FEWEST_ROWS_OF_A_CLUSTER].sum() > target.missing.sum() / 2:
        guard(
            f"{cause}, and a spline would treat those whole numbers as amounts. {advice} "
            "If it is an amount, convert it with .astype(float)."
        )


def fill(frame: pd.DataFrame, name: str, rows: NDArray[np.intp], values: pd.Series | None) -> None:
    """Put the values, or zeros for None, at these positions of a column."""
    position = [str(label) for label in frame.columns].index(name)
    column = frame.iloc[:, position]
    if values is not None and values.dtype != column.dtype:
        column = column.astype(values.dtype)
    array = column.array.copy()
    array[rows] = 0 if values is None else values.array
    frame.isetitem(position, pd.Series(array, frame.index, column.dtype))  # type: ignore[arg-type]
