"""Record R's answers once, and replay them where there is no R."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from rbridge.convert import Node, RObject, from_node
from rbridge.convert.nodes import attribute, strings, transform, walk
from rbridge.errors import RError
from rbridge.runtime.calls import Runner, intercept
from rbridge.runtime.messages import Reply, Request
from rbridge.validation import inputs
from rbridge.validation.comparison import compare
from rbridge.validation.store import (
    RECORD_AGAIN,
    Outcome,
    RecordingError,
    Store,
    identity,
    without_addresses,
)
from rbridge.validation.tolerances import Rule, resolve

Mode = Literal["record", "replay", "verify"]


class DriftError(AssertionError):
    """R no longer gives what was recorded."""


class Recording:
    """Answers calls to R for one folder. `used` names the recordings that it has touched."""

    def __init__(self, store: Store, mode: Mode, tolerance: Rule) -> None:
        self.folder = store.folder
        self.used: set[str] = set()
        self._store, self._mode, self._tolerance = store, mode, tolerance
        self._shared: tuple[str, inputs.Inputs] = ("", {})

    def __call__(self, request: Request, run_in_r: Runner) -> Reply:
        __tracebackhide__ = True
        key = hashlib.sha256(" ".join([request.key, *request.packages]).encode()).hexdigest()
        name = self._store.name(_title(request), key)
        self.used.add(name)
        if self._mode == "record":
            outcome = _ask_r(request, key, run_in_r)
            self._store.save(name, key, self._inputs(request), _with_objects(outcome, _hollow))
        else:
            stored = self._store.load(name, key)
            if stored is None:
                raise RecordingError(self._not_recorded(request))
            outcome = stored
            if self._mode == "verify":
                outcome = self._verified(name, stored, _ask_r(request, key, run_in_r))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _inputs(self, request: Request) -> inputs.Inputs:
        shared: inputs.Inputs = {}
        if request.shared is not None:
            shared_key, shared = self._shared
            if shared_key != request.shared.key:
                shared = inputs.describe(request.shared.arguments)
                self._shared = request.shared.key, shared
        settings = {"seed": str(request.seed), "packages": ", ".join(request.packages) or "None"}
        if request.history:
            settings["hash of the workspace's earlier calls"] = request.history[:12]
        own = inputs.describe(request.arguments)
        return shared | own | {f"the {name}": (text, text, None) for name, text in settings.items()}

    def _not_recorded(self, request: Request) -> str:
        now, title = self._inputs(request), _title(request)
        others = [
            (name, inputs.changes(then, now)) for name, then in self._store.recorded_inputs(title)
        ]
        if others:
            name, found = min(others, key=lambda other: len(other[1]))
            cause = f"Against the nearest recording, {name}:{inputs.brief(found)}"
        elif self.folder.is_dir():
            cause = "The folder has no recording of that function."
        else:
            cause = "The folder does not exist."
        return f"This call of {title} is not recorded in {self.folder}.\n{cause}\n{RECORD_AGAIN}"

    def _verified(self, name: str, stored: Outcome, live: Outcome) -> Outcome:
        __tracebackhide__ = True
        if drift := _drift(stored, live, self._tolerance):
            raise DriftError(
                f"R has drifted from {self.folder / name}.json, which is the reference below.\n"
                f"{drift}\nIf the change is right, refresh with `pytest --rbridge-record`."
            )
        if not isinstance(live, Reply):
            return live
        # The recorded numbers go on, so that later calls which are given them keep their keys.
        objects = {part.origin: part for part in walk(live.value) if isinstance(part, RObject)}
        return _with_objects(stored, lambda part: objects[part.origin])


@contextmanager
def recording(
    folder: str | os.PathLike[str],
    mode: Mode = "replay",
    *,
    tolerance: Rule | str | float = "numerical",
    max_bytes: int = 2**30,
) -> Iterator[Recording]:
    """Store the calls to R that this process makes inside the block, or answer them from disk.

    Recordings hold per-row values: fitted values, predictions and whole data sets. A call
    without a seed takes one from its key, so repeating it gives the same random numbers.

    Parameters
    ----------
    mode
        `"record"` runs R and stores its answers. `"replay"` needs no R, and raises
        `RecordingError` for a call that was not recorded. `"verify"` runs R again, and raises
        `DriftError` if it no longer gives the recorded answer.
    tolerance
        How much drift `"verify"` lets pass.
    max_bytes
        The most that the files of one call may take.

    Examples
    --------
    >>> import tempfile
    >>> import rbridge as rb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for mode in ("record", "replay"):
    ...         with rb.validation.recording(folder, mode):
    ...             print(rb.call("stats::median", [1.0, 2.0, 9.0]))
    2.0
    2.0
    """
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be one of {get_args(Mode)}, not {mode!r}.")
    store = Store(Path(folder).absolute(), max_bytes)
    recorder = Recording(store, mode, resolve(tolerance, None, None))
    with intercept(recorder), _offline() if mode == "replay" else nullcontext():
        yield recorder


@contextmanager
def _offline() -> Iterator[None]:
    """Child processes and downloaded data sets do not pass through the recording."""
    before = os.environ.get("RBRIDGE_OFFLINE")
    os.environ["RBRIDGE_OFFLINE"] = "1"
    try:
        yield
    finally:
        os.environ.pop("RBRIDGE_OFFLINE", None)
        if before is not None:
            os.environ["RBRIDGE_OFFLINE"] = before


def _title(request: Request) -> str:
    """The name that a user knows the call by."""
    if request.function != "call_function":
        return request.function
    arguments = dict(
        zip(attribute(request.arguments, "names"), request.arguments.items, strict=True)
    )
    return str(from_node(arguments["name"]))


def _ask_r(request: Request, key: str, run_in_r: Runner) -> Outcome:
    seed = int(key[:8], 16) % (2**31 - 1) if request.seed is None else request.seed
    try:
        reply = run_in_r(replace(request, seed=seed))
    except (RError, ValueError) as failure:
        return failure
    # R's serialised models hold timings and addresses, so each is known by the call that made it.
    numbers = itertools.count()
    return _with_objects(reply, lambda part: replace(part, origin=f"{key}-{next(numbers)}"))


def _hollow(part: RObject) -> RObject:
    return replace(part, payload=b"", text=without_addresses(part.text))


def _with_objects(outcome: Outcome, change: Callable[[RObject], Node]) -> Outcome:
    if not isinstance(outcome, Reply):
        return outcome
    value = transform(
        outcome.value, lambda part: change(part) if isinstance(part, RObject) else part
    )
    return replace(outcome, value=value)


def _drift(stored: Outcome, live: Outcome, tolerance: Rule) -> str:
    if not (isinstance(stored, Reply) and isinstance(live, Reply)):
        then, now = _verdict(stored), _verdict(live)
        return "" if then == now else f"It {then}, and now it {now}."
    if identity(stored)[:2] == identity(live)[:2]:
        return ""
    sides = []
    for reply in (stored, live):
        plain = _with_objects(reply, lambda part: strings(part.origin))
        assert isinstance(plain, Reply)
        sides.append({"value": from_node(plain.value), "warnings": len(reply.warnings)})
    report = compare(sides[0], sides[1], tolerance)
    if report.passed:
        return ""
    then_versions, now_versions = (
        {"R": reply.session.r_version, "BLAS": reply.session.blas, **reply.session.packages}
        for reply in (stored, live)
    )
    moved = [
        f"{name} was {version}, and is now {now_versions.get(name)}."
        for name, version in then_versions.items()
        if now_versions.get(name) != version
    ]
    return "\n".join([str(report), *moved])


def _verdict(outcome: Outcome) -> str:
    if isinstance(outcome, Reply):
        return "gave a value"
    message = outcome.message if isinstance(outcome, RError) else str(outcome)
    return f"failed with {without_addresses(message)!r}"
