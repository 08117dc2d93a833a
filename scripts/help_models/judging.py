"""One result against what plain R printed and predicted for the same model."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

import rbridge as rb

# "wrong" is a false or lacking figure of which nothing was said, and "said" one that was refused
# or noted.
Finding = tuple[str, str]
REFUSALS = (rb.RBridgeError, ValueError, TypeError)

_ERROR_HEADING = re.compile(r"(?i)(^|\s)(std?[. ]*err(or)?s?\.?|s\.?e\.?|se\(coef\))(\s|$)")
_ESTIMATE_HEADING = re.compile(r"(?i)(^|\s)(estimates?|value|coef\w*\.?|est\.?)(\s|$)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def is_model(reference: dict[str, Any]) -> bool:
    """Not a curve or a building block, of which R gives no coefficient, residual or prediction."""
    has_table = any(_printed_rows([*reference["summary"], "", *reference["print"]]))
    return has_table or any(reference[name] for name in ("estimates", "residuals", "predicted"))


def judge_table(fit: Any, reference: dict[str, Any]) -> Iterator[Finding]:
    table = getattr(fit, "coefficients", None)
    if not isinstance(table, pd.DataFrame) or "std_error" not in table:
        return
    # A penalised Cox model's printed table is its term_tests.
    more = getattr(fit, "term_tests", None)
    if isinstance(more, pd.DataFrame) and "std_error" in more:
        table = pd.concat([table, more])
    pairs = table[["estimate", "std_error"]].to_numpy(float)
    kind = _unless_noted(fit, "table")
    rows = list(_printed_rows(reference["summary"])) or list(_printed_rows(reference["print"]))
    tests = table[["statistic", "df"]].to_numpy(float) if "df" in table else []
    # Bootstrapped errors differ from one summary to the next.
    shown = [(one, one) for one, _ in pairs] if reference["is_random"] else [*pairs, *tests]
    for line, numbers in rows:
        lacks_error = "NaN" in line.split()
        are_shown = (
            _is_shown(one, numbers)
            and (_is_shown(other, numbers) or (lacks_error and np.isnan(other)))
            for one, other in shown
        )
        if not any(are_shown):
            yield kind, f"the table lacks the printed row {line.strip()!r}"
            break
    if not rows and reference["estimates"]:
        for value in np.array(reference["estimates"], float):
            if np.isfinite(value) and not np.isclose(pairs[:, 0], value, 1e-6, 1e-10).any():
                yield kind, f"the table lacks the coefficient {value:g}"
                break
    elif not rows and not len(pairs) and any(map(_ERROR_HEADING.search, reference["summary"])):
        yield kind, "R prints standard errors, and the table is empty"


def judge_count(fit: Any, reference: dict[str, Any]) -> Iterator[Finding]:
    count = getattr(getattr(fit, "stats", None), "n_obs", None)
    # nobs counts events or weights for some classes, and the rows are then the residuals' number.
    known = [reference["n_obs"], len(reference["residuals"] or ()) or None]
    if count == 0 or (count and all(known) and count not in known):
        residuals = np.array(reference["residuals"] or (), float)
        if count != np.isfinite(residuals).sum():
            yield "wrong", f"n_obs is {count}, and R has {known}"


def judge_rows(fit: Any, reference: dict[str, Any], data: pd.DataFrame | None) -> Iterator[Finding]:
    """R's residuals, each on a row that it can belong to."""
    ours = getattr(fit, "residuals", None)
    if not isinstance(ours, pd.Series | pd.DataFrame) or not reference["residuals"]:
        return
    if not isinstance(fit, rb.Fit) or isinstance(reference["residuals"][0], str):
        return
    ours, theirs = (
        pd.DataFrame(ours).iloc[:, 0].dropna(),
        pd.Series(reference["residuals"]).dropna(),
    )
    # R makes no difference between its rows' numbers and those numbers as text.
    data = None if data is None else _with_rs_names(data)
    ours = _with_rs_names(ours)
    if not len(ours):
        yield _unless_noted(fit, "residuals"), "the residuals are missing"
    elif len(ours) != len(theirs) or not _are_close(np.sort(ours), np.sort(theirs)):
        yield "wrong", "the residuals are not R's"
    elif data is not None and not ours.index.isin(data.index).all():
        yield (
            "said" if "unknown" in str(ours.index[0]) else "wrong",
            "the labels are not the data's",
        )
    elif data is not None and (outcome := fit.formula.partition("~")[0].strip()) in data:
        # Where fitted value and residual add up to the outcome, they must do so row by row.
        fitted = _with_rs_names(pd.DataFrame(fit.fitted_values).iloc[:, 0])
        if data[outcome].dtype.kind in "if" and fitted.dtype.kind == "f":
            sums, given = (fitted + ours).dropna(), data[outcome].astype(float)
            given = given.reindex(sums.index)
            if _are_close(np.sort(sums), np.sort(given)) and not _are_close(sums, given):
                yield "wrong", "the residuals are on other rows"


def judge_predictions(fit: Any, reference: dict[str, Any], data: pd.DataFrame) -> Iterator[Finding]:
    """Shuffled rows with text labels, and then one row alone."""
    if not reference["predicted"] or not hasattr(fit, "predict"):
        return
    theirs = pd.Series(reference["predicted"], data.index)
    some = data.sample(min(len(data), 25), random_state=1)
    for rows in (some, some.dropna().head(1)):
        labelled = rows.set_axis([f"row {number}" for number in range(len(rows))])
        try:
            ours = fit.predict(labelled) if len(rows) else None
        except REFUSALS as error:
            if rows is some:
                yield "said", f"predict refuses: {str(error)[:150]}"
            return
        if ours is None or ours.attrs.get("departures"):
            return
        expected = theirs[rows.index].set_axis(labelled.index).dropna()
        found = pd.DataFrame(ours).iloc[:, 0].reindex(expected.index)
        if not len(expected):
            return
        is_text = isinstance(expected.iloc[0], str)
        if not (
            list(map(str, found)) == list(expected) if is_text else _are_close(found, expected)
        ):
            yield "wrong", f"the predictions for {len(rows)} rows are not R's"
            return


def _with_rs_names(values: Any) -> Any:
    is_numbered = values.index.dtype.kind == "i"
    return values.set_axis((values.index + 1).astype(str)) if is_numbered else values


def _unless_noted(fit: Any, subject: str) -> str:
    return "said" if any(subject in note for note in getattr(fit, "notes", ())) else "wrong"


def _printed_rows(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    is_inside, n_rows = False, 0
    for line in lines:
        numbers = [word for word in line.replace("*", " ").split() if _NUMBER.fullmatch(word)]
        if _ERROR_HEADING.search(line) and _ESTIMATE_HEADING.search(line) and len(numbers) < 2:
            is_inside, n_rows = True, 0
        elif is_inside and len(numbers) > 1 and not re.search(r"[:=] +[-.\d]", line):
            n_rows += 1
            yield line, numbers
        elif is_inside and {"NA", "NaN"}.intersection(line.split()):
            n_rows += 1
        elif n_rows:
            is_inside = False


def _is_shown(value: float, numbers: list[str]) -> bool:
    for text in numbers:
        unit = 10.0 ** int(Decimal(text).as_tuple().exponent)
        # timereg rounds to three digits and icenReg to four, and then they print more.
        roundings = [float(f"{value:.{digits}g}") for digits in (3, 4)]
        if abs(value - float(text)) <= unit or float(text) in roundings:
            return True
    return False


def _are_close(ours: Any, theirs: Any) -> bool:
    try:
        ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    except (TypeError, ValueError):
        return False
    size = np.abs(theirs[np.isfinite(theirs)]).max(initial=0.0)
    return bool(np.allclose(ours, theirs, 1e-5, 1e-6 * size))
