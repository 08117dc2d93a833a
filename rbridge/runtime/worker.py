"""Requests to one worker, and its replies as values or errors."""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import pyarrow as pa

from rbridge.convert import wire
from rbridge.convert.nodes import Payload
from rbridge.errors import RCrashError, RError, RPackageError, RTimeoutError
from rbridge.runtime.discovery import Runtime
from rbridge.runtime.lock import locked_r_versions
from rbridge.runtime.messages import Reply, Request, Session
from rbridge.runtime.process import WorkerProcess
from rbridge.runtime.progress import CallProgress
from rbridge.runtime.settings import current_options

_logger = logging.getLogger("rbridge")
_WORTH_MAPPING_BYTES = 16 * 2**20


def _log(text: str) -> None:
    if text.strip():
        _logger.info("%s", text.rstrip())


class Worker:
    """A warm R for one caller at a time. Unless `stateful`, no call affects the next."""

    def __init__(
        self, runtime: Runtime, *, stateful: bool = False, show: Callable[[str], None] = _log
    ) -> None:
        self.runtime = runtime
        self.process = WorkerProcess(runtime, show)
        self.shared_key: str | None = None
        # Whether it turned out to have died before the last request, and not because of it.
        self.died_idle = False
        self._stateful = stateful
        self._has_started = False
        self._transfers = itertools.count()

    def run(self, request: Request, cancelled: threading.Event | None = None) -> Reply:
        """Raises R's error, or stops the worker and raises if the wait is cut short."""
        prefix = self.process.folder / f"transfer{next(self._transfers)}"
        answer: dict[str, Any] = {}
        try:
            message = self._write(request, prefix)
            try:
                answer = self._exchange(message, cancelled or threading.Event())
            except BaseException:
                self.process.stop()
                raise
            if "error" in answer:
                # The error may have come before the shared arguments were read.
                self.shared_key = self.shared_key if answer["has_shared"] else None
                raise _as_exception(answer["error"], answer["warnings"])
            value = wire.read(answer["value"], Path(f"{prefix}-out"), load_object=_map_if_large)
        finally:
            if not answer.get("is_reusable", True):
                self.process.stop()
            for path in self.process.folder.glob(f"{prefix.name}-*"):
                path.unlink(missing_ok=True)
        return Reply(value, tuple(answer["warnings"]), request.seed, _session(answer["session"]))

    def _write(self, request: Request, prefix: Path) -> dict[str, Any]:
        shared = request.shared
        keep_shared = shared is not None and shared.key == self.shared_key
        to_send = shared.arguments if shared and not keep_shared else None
        message = {
            "function": request.function,
            "packages": request.packages,
            "seed": request.seed,
            "prefix": str(prefix),
            "stateful": self._stateful,
            "working_folder": str(Path.cwd()),
            "keep_shared": keep_shared,
            "shared": wire.write(to_send, Path(f"{prefix}-shared")),
            "arguments": wire.write(request.arguments, Path(f"{prefix}-in")),
        }
        self.shared_key = shared.key if shared else None
        return message

    def _exchange(self, message: dict[str, Any], cancelled: threading.Event) -> Any:
        timeout = current_options().timeout
        progress = CallProgress()

        def check_cancelled() -> None:
            if cancelled.is_set():
                raise CancelledError

        def tick() -> None:
            check_cancelled()
            elapsed = time.monotonic() - started
            if timeout is not None and elapsed > timeout:
                raise RTimeoutError(
                    f"R did not finish within {timeout:g} s and was stopped. The next call starts "
                    "a new R; allow more time with rb.options(timeout=...)."
                )
            progress.tick(elapsed)

        try:
            self.process.send(message)
            # The receipt comes once R is up, so starting it does not count towards the timeout.
            self.process.receive(check_cancelled)
        except RCrashError:
            self.died_idle = self._has_started
            raise
        self._has_started = True
        started = time.monotonic()
        try:
            while "progress" in (answer := self.process.receive(tick)):
                progress.advance(*answer["progress"])
        finally:
            progress.close()
        return answer


def _map_if_large(path: Path) -> Payload:
    """A mapping outlives its file's name and descriptor, and takes no memory until it is read."""
    if path.stat().st_size < _WORTH_MAPPING_BYTES:
        return path.read_bytes()
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def _as_exception(error: dict[str, Any], warnings: list[str]) -> Exception:
    if error["bad_input"]:
        return ValueError(error["message"])
    if package := error["missing_package"]:
        return RPackageError(
            f"The R package {package!r} is not installed. "
            f"Add it with: rbridge install --add r-{package.lower()}"
        )
    failure = RError(error["message"], error["call"], error["traceback"])
    for warning in warnings:
        failure.add_note(f"R also warned: {warning}")
    return failure


def _session(reported: dict[str, Any]) -> Session:
    locked = locked_r_versions()
    differences = {
        name: f"{version} (locked: {locked[name]})"
        for name, version in {"R": reported["r_version"], **reported["packages"]}.items()
        if locked.get(name, version) != version
    }
    return Session(**reported, lock_differences=differences)
