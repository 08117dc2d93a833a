"""`rb.fit`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbridge.any_model.generic.inputs import LenientFrame, as_meant, code_in, names_columns
from rbridge.any_model.generic.results import Fit
from rbridge.convert import RCode, as_frame
from rbridge.convert.formula import split_at, variables, without_comments
from rbridge.errors import RError
from rbridge.modeling import Call, public
from rbridge.modeling.columns import with_text_labels
from rbridge.modeling.offsets import with_offset


@public
def fit(
    function: str,
    formula: str,
    data: Any,
    *,
    summary_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
    **arguments: Any,
) -> Fit:
    """Fit a model with any R function that takes a formula and `data`.

    Parameters
    ----------
    function
        Its package and name, such as `"lme4::lmer"`. It is never parsed as code.
    formula
        An R formula. It is code.
    summary_args
        Arguments for the package's `summary`, such as `{"se": "nid"}` for quantreg.
    **arguments
        The function's own. `var_equal` stands for R's `var.equal`, and `lambda_` for `lambda`.
        A column is given by name or as an array. `family` is R code, and so is a text with a
        tilde, as in `random="~ 1 | id"`. Any other code is an `rb.RCode`.

    Examples
    --------
    >>> import rbridge as rb
    >>> teeth = rb.datasets.load("nlme", "Orthodont")
    >>> fit = rb.fit("nlme::lme", "distance ~ age", teeth, random="~ 1 | Subject")
    >>> round(float(fit.coefficients.loc["age", "estimate"]), 4)
    0.6602
    """
    package, name = split_function(function)
    frame = with_text_labels(as_frame(data))
    given = {key: as_meant(key, value, frame) for key, value in arguments.items()}
    if package == "plm" and given.get("index") is None:
        # R takes the first two columns, and is sent only those that are named.
        given["index"] = list(frame.columns[:2])
    if isinstance(offset := given.get("offset"), RCode) and package == "survival":
        # These functions have no such argument.
        formula = f"{without_comments(formula)} + offset({without_comments(offset.text)})"
        del given["offset"]
    if given.get("offset") is not None and not isinstance(given["offset"], RCode):
        # Many predict methods read an offset only from the formula.
        first, rest = split_at(formula, "|")
        if "." in variables(rest) and not isinstance(given["offset"], str):
            raise ValueError("With a dot in a later part, give the offset as a column's name.")
        first, frame = with_offset(first, frame, given.pop("offset"))
        formula = first + rest
    code = [text for value in given.values() for text in code_in(value, frame)]
    named = {k: v for k, v in given.items() if isinstance(v, str) and v in frame and k != "weights"}
    listed = {key: value for key, value in given.items() if names_columns(value, frame)}
    columns = [*named.values(), *(name for names in listed.values() for name in names)]

    def fit_with(unnamed: list[str]) -> Fit:
        inputs = LenientFrame.for_call(frame, formula, code, columns + unnamed, given.get("start"))
        sent = {key: value for key, value in given.items() if value is not None}
        for key, value in sent.items():
            if key in named:
                sent[key] = inputs.columns[value].alias
            elif key in listed:
                sent[key] = [inputs.columns[name].alias for name in value]
            elif key == "weights" and not isinstance(value, RCode | Mapping):
                sent[key] = inputs.weights(value, key)
            elif isinstance(value, pd.Series | np.ndarray) and value.shape == (len(frame),):
                sent[key] = inputs.labels(value, key)
        ready = {"formula": inputs.columns.code(formula), "data": inputs.data}
        return Call(fit, {"seed": seed, "r_args": sent}, inputs, ready, packages=[package]).fit(
            package=package,
            name=name,
            columns=dict.fromkeys(named, True),
            absent=dict.fromkeys(inputs.absent, True),
            summary_args=summary_args or {},
            factors=dict.fromkeys(inputs.factors, True),
        )

    try:
        return fit_with([])
    except RError as error:
        # A default, such as id = "id", may name a column that the call does not.
        in_call = {*columns, *(word for text in (formula, *code) for word in variables(text))}
        quoted = re.split("['\u2018\u2019]", str(error).partition("\n")[0])[1::2]
        unnamed = [word for word in quoted if word in frame and word not in in_call]
        if not unnamed or "." in in_call:
            raise
    return fit_with(unnamed)


def split_function(function: object) -> tuple[str, str]:
    """A name without a package is one of stats, such as `nls`."""
    found = re.fullmatch(r"(?:([A-Za-z][\w.]*)::)?([\w.]+)", str(function), re.ASCII)
    if not found or not isinstance(function, str):
        raise TypeError(
            f"function must be a name such as 'lme4::lmer', not {function!r:.60}. It comes first, "
            "then the formula, then the data."
        )
    return found[1] or "stats", found[2]
