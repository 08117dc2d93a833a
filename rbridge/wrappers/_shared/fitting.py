"""One call into R on behalf of a result: arguments in, values and provenance out."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar, get_args

import pandas as pd

from rbridge._version import __version__
from rbridge.convert import RCode, RObject, digest, from_node, to_node
from rbridge.convert.aliases import apply_aliases, restore_names
from rbridge.convert.nodes import RList, attribute
from rbridge.errors import RError
from rbridge.results import Provenance
from rbridge.runtime.calls import check_seed, emit_warnings, execute
from rbridge.runtime.messages import Request, Session, named_arguments
from rbridge.wrappers._shared.columns import NO_COLUMNS, ModelColumns
from rbridge.wrappers._shared.estimand import read_estimand
from rbridge.wrappers._shared.frame import ModelFrame

Table = TypeVar("Table", pd.Series, pd.DataFrame)
is_planning = ContextVar("is_planning", default=False)

# Per-row outputs are lined up with the caller's index, which these would undo.
_ROW_ARGUMENTS = {
    "subset": "Select the rows in pandas.",
    "na.action": "Rows with missing values are dropped, and are NaN in per-row outputs.",
}


def r_arguments(given: Mapping[str, Any], r_args: Mapping[str, Any] | None = None) -> RList:
    """The arguments that are not None, and `r_args`, by their R names.

    Several packages test `missing()`, so a default is never spelt out.
    """
    arguments = {name: value for name, value in given.items() if value is not None}
    for name, value in (r_args or {}).items():
        if name in arguments:
            raise ValueError(f"{name!r} is given twice: as an argument and in r_args.")
        if name in _ROW_ARGUMENTS:
            raise ValueError(f"r_args cannot set {name!r}. {_ROW_ARGUMENTS[name]}")
        arguments[name] = value
    return named_arguments(arguments)


def r_code(text: str | None, argument: str) -> RCode | None:
    """An argument that is documented as an R expression and names no column, such as a family."""
    if text is not None and not isinstance(text, str):
        raise TypeError(f"{argument} must be text holding an R expression, not {text!r}.")
    return None if text is None else RCode(text)


def check_choice(value: object, choices: Any, argument: str) -> None:
    """Refuse what is not one of the `Literal` type's values. None, for R's default, passes."""
    if value is not None and value not in get_args(choices):
        allowed = ", ".join(map(repr, get_args(choices)))
        raise ValueError(f"{argument} must be one of {allowed}, not {value!r}.")


def check_count(value: Any, argument: str, *, least: int = 1, most: int | None = None) -> int:
    """A whole number within these limits, as an `int` even if it was given as 2.0."""
    is_whole = isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0
    if not is_whole or value < least or (most is not None and value > most):
        reach = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{argument} must be a whole number {reach}, not {value!r}.")
    return int(value)


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def make_provenance(
    session: Session, *, call: str, seed: int | None, data: Any, approximations: Iterable[str] = ()
) -> Provenance:
    return Provenance(
        rbridge_version=__version__,
        **vars(session),
        seed=seed,
        call=call,
        data_hash=digest(to_node(data)),
        approximations=tuple(approximations),
    )


@dataclass(frozen=True)
class Answer:
    """R's value, under the caller's column names. `answer[key]` is an entry of R's list."""

    value: Any
    warnings: tuple[str, ...]
    seed: int | None
    session: Session
    call: str

    def __getitem__(self, key: str) -> Any:
        return self.value[key]

    def result_fields(self, data: Any) -> dict[str, Any]:
        """The fields that every `Result` has. `data` is what the provenance hashes."""
        provenance = make_provenance(self.session, call=self.call, seed=self.seed, data=data)
        return {"provenance": provenance, "warnings": self.warnings}


def ask_r(
    function: str,
    arguments: Mapping[str, Any],
    *,
    packages: Iterable[str] = (),
    seed: int | None = None,
    columns: ModelColumns = NO_COLUMNS,
) -> Answer:
    """Call a function in `r_scripts/`. Its value, warnings and errors get the real names back."""
    request = Request(function, named_arguments(arguments), tuple(packages), check_seed(seed))
    try:
        reply = execute(request)
    except RError as error:
        error.message = columns.restore_text(error.message)
        error.call = columns.restore_text(error.call, as_code=True)
        error.args = (error.message, error.call, error.traceback)
        raise error.with_traceback(None) from None
    except ValueError as error:
        error.args = (columns.restore_text(str(error)),)
        raise
    warnings = tuple(map(columns.restore_text, reply.warnings))
    emit_warnings(warnings)
    call = function
    if isinstance(reply.value, RList) and "call" in (names := attribute(reply.value, "names")):
        call = columns.restore_text(from_node(reply.value.items[names.index("call")]), as_code=True)
    value = from_node(restore_names(reply.value, columns.aliases()))
    return Answer(value, warnings, reply.seed, reply.session, call)


@dataclass(frozen=True)
class Fitted:
    """A wrapper's answer, with what is needed to build its `Model` result."""

    answer: Answer
    columns: ModelColumns
    index: pd.Index
    data: Any

    def __getitem__(self, key: str) -> Any:
        return self.answer[key]

    def per_row(self, values: Table) -> Table:
        return values.set_axis(self.index)

    def model_fields(self) -> dict[str, Any]:
        estimand = read_estimand(self.answer.value.get("estimand"))
        own = {"r_model": self["model"], "columns": self.columns, "estimand": estimand}
        return self.answer.result_fields(self.data) | own


class PlannedFit(Exception):
    """What `fit_model` was about to ask of R, under `planning`."""

    def __init__(
        self, function: str, sent: dict[str, Any], packages: Iterable[str], columns: ModelColumns
    ) -> None:
        self.function, self.sent, self.columns = function, sent, columns
        self.packages = tuple(packages)


@contextmanager
def planning() -> Iterator[None]:
    """Inside, a wrapper raises `PlannedFit` in place of fitting. `fit_each` runs the plans."""
    token = is_planning.set(True)
    try:
        yield
    finally:
        is_planning.reset(token)


def fit_model(
    function: str,
    frame: ModelFrame,
    arguments: RList,
    *,
    packages: Iterable[str],
    seed: int | None = None,
    **extra: Any,
) -> Fitted:
    """Call `function(arguments, ...)`, whose reply starts with R's `model_entries(fit)`."""
    # r_args may name columns too, as in {"contrasts": {"my group": "contr.sum"}}.
    items = tuple(apply_aliases(item, frame.columns.aliases()) for item in arguments.items)
    sent = {"arguments": RList(items, arguments.attributes), **extra}
    if is_planning.get():
        raise PlannedFit(function, sent, packages, frame.columns)
    try:
        answer = ask_r(function, sent, packages=packages, seed=seed, columns=frame.columns)
    except RError as error:
        if cause := frame.cause_of(error.message):
            raise ValueError(cause) from error
        raise
    return Fitted(answer, frame.columns, frame.index, frame.data)


def adopt_model(model: Any, r_class: str, describe: str, *, packages: Iterable[str]) -> Fitted:
    """For `from_r`: what the R function `describe` says of a model that an author fitted."""
    model = to_node(model, "model")
    if not isinstance(model, RObject):
        raise TypeError("from_r takes a fitted R model, such as workspace['fit'].")
    sent = {"model": model, "r_class": r_class, "describe": describe}
    answer = ask_r("adopt_model", sent, packages=packages)
    labels = answer.value.get("row_labels")
    index = pd.RangeIndex(0) if labels is None else labels.index
    columns = ModelColumns.adopted(answer["variables"] or {})
    # No seed of ours had a part in this fit.
    return Fitted(replace(answer, seed=None), columns, index, model)
