"""From formulas, knots and grouping structures to the columns and arguments that R gets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rbridge.convert import RCode, as_frame
from rbridge.convert.formula import is_syntactic, rename_variables, split_sides, variables
from rbridge.wrappers._shared import (
    Fitted,
    ModelFrame,
    backtick,
    fit_model,
    r_arguments,
    with_offset,
)

Formula = str | Sequence[str]


class Specification:
    """One model's formulas and data. `also` is further R code that names columns."""

    def __init__(
        self,
        formula: Formula,
        data: Any,
        offset: Any,
        objects: Mapping[str, Any] | None,
        also: Sequence[str | None] = (),
    ) -> None:
        first, *others = _formula_list(formula)
        first, data = with_offset(first, data, offset)
        self._formulas = [first, *others]
        self._objects = dict(objects or {})
        for name in self._objects:
            if not is_syntactic(name) or name in ("data", "formula", "knots", "sp", "fit"):
                raise ValueError(f"objects cannot hold the name {name!r}. Choose another.")
            if name in as_frame(data).columns:
                raise ValueError(f"{name!r} is both a column and in objects. Rename one of them.")
        hidden = dict.fromkeys(self._objects, "NULL")
        sides = zip(*(split_sides(text) for text in self._formulas), strict=True)
        # Line breaks end any comment.
        whole = "\n~ ".join("\n+ ".join(side) for side in sides)
        if "." in variables(whole):
            raise ValueError("mgcv does not expand '.' in a formula. Name each term.")
        code = [rename_variables(text, hidden) for text in (whole, *also) if text]
        self.frame = ModelFrame.for_formula(data, *code)

    def fit(
        self,
        function: str,
        given: Mapping[str, Any],
        r_args: Mapping[str, Any] | None,
        seed: int | None,
    ) -> Fitted:
        formulas = [self.frame.code(text) for text in self._formulas]
        first = {"formula": formulas if len(formulas) > 1 else formulas[0], "data": self.frame.data}
        arguments = r_arguments({**first, **given}, r_args)
        packages = ["mgcv", "nlme"] if function == "mgcv_gamm" else ["mgcv"]
        return fit_model(
            function, self.frame, arguments, packages=packages, seed=seed, objects=self._objects
        )

    def by_variable(self, values: Mapping[str, Any] | None) -> dict[str, Any] | None:
        """The same under R's names. A key is a column, or a term such as `log(x)`."""
        if values is None:
            return None
        aliases = {column.name: column.alias for column in self.frame.columns.columns}
        return {
            aliases.get(str(key)) or self.frame.columns.code(str(key)).text: value
            for key, value in values.items()
        }

    def knots(self, knots: Mapping[str, Any] | None) -> dict[str, Any] | None:
        if knots is None:
            return None
        if not isinstance(knots, Mapping):
            raise TypeError("knots must map columns to their knots, such as {'month': [0, 12]}.")
        return self.by_variable({key: np.asarray(value) for key, value in knots.items()})

    def random(self, random: Mapping[str, str] | None) -> dict[str, RCode | None] | None:
        if not random:
            return None
        return self.by_variable({group: self.frame.code(text) for group, text in random.items()})


def random_code(random: Mapping[str, str] | None) -> list[str]:
    """The R code that names the columns of gamm's `random`."""
    if random is None:
        return []
    if not isinstance(random, Mapping) or not all(isinstance(x, str) for x in random.values()):
        raise TypeError("random must map grouping columns to R code, such as {'Subject': '~1'}.")
    return [text for group, code in random.items() for text in (backtick(str(group)), code)]


def numbers(values: Any) -> np.ndarray | None:
    """Smoothing parameters, from a number, a list or an earlier fit's Series."""
    return None if values is None else np.atleast_1d(np.asarray(values, dtype=float))


def _formula_list(formula: Formula) -> list[str]:
    formulas = list(formula) if isinstance(formula, list | tuple) else [formula]
    texts = [text for text in formulas if isinstance(text, str)]
    if not texts or len(texts) < len(formulas):
        raise TypeError(
            "formula must be text such as 'y ~ s(x)', or a list of such texts, not a "
            f"{type(formula).__name__}. The formula comes first, then the data."
        )
    return texts
