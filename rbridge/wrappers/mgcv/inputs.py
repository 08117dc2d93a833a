"""From formulas, knots and grouping structures to the columns and arguments that R gets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from rbridge.convert import as_frame
from rbridge.convert.formula import is_syntactic, rename_variables, split_sides, variables
from rbridge.modeling import Call, Inputs, InR, ModelFrame, Own, backtick
from rbridge.modeling.arguments import MODEL_FORMULA
from rbridge.modeling.fitting import M, offset_in_formula


def _by_variable(inputs: Inputs, values: Any, argument: str) -> dict[str, Any]:
    """The same under R's names. A key is a column, or a term such as `log(x)`."""
    if not isinstance(values, Mapping):
        raise TypeError(f"{argument} must map columns to values, such as {{'month': [0, 12]}}.")
    aliases = {column.name: column.alias for column in inputs.columns.columns}
    return {
        aliases.get(str(key)) or inputs.columns.code(str(key)).text: value
        for key, value in values.items()
    }


def _knots(inputs: Inputs, knots: Any, argument: str) -> dict[str, Any]:
    return {key: np.asarray(at) for key, at in _by_variable(inputs, knots, argument).items()}


def _random(inputs: Inputs, random: Mapping[str, str], argument: str) -> dict[str, Any] | None:
    coded = {group: inputs.columns.code(text) for group, text in random.items()}
    return _by_variable(inputs, coded, argument) or None


Formulas = Annotated[str | Sequence[str], MODEL_FORMULA]
Objects = Own[Mapping[str, Any] | None]
Knots = Annotated[Mapping[str, Any] | None, InR(convert=_knots)]
Penalties = Annotated[Mapping[str, Any] | None, InR("paraPen", _by_variable)]
Random = Annotated[Mapping[str, str] | None, InR(convert=_random)]
# A number, a list or an earlier fit's Series.
Smoothing = Annotated[Any, InR(convert=lambda _, sp, __: np.atleast_1d(np.asarray(sp, float)))]


def fit_additive(wrapper: Callable[..., M], given: Mapping[str, Any], *packages: str) -> M:
    """Like `Call(wrapper, given).fit()`, for several formulas and for `objects`."""
    first, *others = _formula_list(given["formula"])
    # predict.gam leaves an offset argument out. gamm has none.
    given = offset_in_formula({**given, "formula": first}, is_correction="random" not in given)
    formulas, objects = [given["formula"], *others], dict(given["objects"] or {})
    for name in objects:
        if not is_syntactic(name) or name in ("data", "formula", "knots", "sp", "fit"):
            raise ValueError(f"objects cannot hold the name {name!r}. Choose another.")
        if name in as_frame(given["data"]).columns:
            raise ValueError(f"{name!r} is both a column and in objects. Rename one of them.")
    sides = zip(*map(split_sides, formulas), strict=True)
    # Line breaks end any comment.
    whole = "\n~ ".join("\n+ ".join(side) for side in sides)
    if "." in variables(whole):
        raise ValueError("mgcv does not expand '.' in a formula. Name each term.")
    hidden = dict.fromkeys(objects, "NULL")
    code = [rename_variables(text, hidden) for text in (whole, *_mixed_code(given))]
    frame = ModelFrame.for_formula(given["data"], *code)
    coded = list(map(frame.columns.code, formulas))
    ready = {"formula": coded if others else coded[0]}
    return Call(wrapper, given, frame, ready, packages=packages).fit(objects=objects)


def _mixed_code(given: Mapping[str, Any]) -> list[str]:
    """The R code that names the columns of gamm's groups and structures."""
    random = given.get("random") or {}
    if not isinstance(random, Mapping) or not all(isinstance(x, str) for x in random.values()):
        raise TypeError("random must map grouping columns to R code, such as {'Subject': '~1'}.")
    groups = [text for group, code in random.items() for text in (backtick(str(group)), code)]
    structures = (given.get("correlation"), given.get("variance"))
    return [*groups, *(code for code in structures if isinstance(code, str))]


def _formula_list(formula: Any) -> list[str]:
    formulas = list(formula) if isinstance(formula, list | tuple) else [formula]
    if not formulas or not all(isinstance(text, str) for text in formulas):
        raise TypeError(
            "formula must be text such as 'y ~ s(x)', or a list of such texts, not a "
            f"{type(formula).__name__}. The formula comes first, then the data."
        )
    return formulas
