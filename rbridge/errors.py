"""What can go wrong on R's side. Bad input raises plain ValueError or TypeError instead."""

from collections.abc import Sequence


class RBridgeError(Exception):
    """Base of every error that comes from R or its worker."""


class RError(RBridgeError):
    """R stopped with an error. `message`, `call` and `traceback` are R's own."""

    def __init__(self, message: str, call: str = "", traceback: Sequence[str] = ()) -> None:
        super().__init__(message, call, tuple(traceback))
        self.message = message
        self.call = call
        self.traceback = tuple(traceback)

    def __str__(self) -> str:
        lines = [self.message]
        if self.call:
            lines.append(f"R call: {self.call}")
        if self.traceback:
            lines.append("R traceback (most recent call last):")
            lines.extend(f"  {frame}" for frame in self.traceback)
        lines.append("Check the arguments and data against the help page of that R function.")
        return "\n".join(lines)


class RCrashError(RBridgeError):
    """The worker ended without a reply. `output` is the last that it printed."""

    def __init__(self, message: str, exit_status: int | None = None, output: str = "") -> None:
        super().__init__(message, exit_status, output)
        self.message = message
        self.exit_status = exit_status
        self.output = output

    def __str__(self) -> str:
        return f"{self.message}\nR's last output:\n{self.output}" if self.output else self.message


class RTimeoutError(RBridgeError):
    """A call ran past `rb.options(timeout=...)`, and its worker was stopped."""


class RPackageError(RBridgeError):
    """An R package or version is missing, or cannot be had or built."""

    # The package that R asked for, if that is the cause.
    missing = ""


class RNotFoundError(RBridgeError):
    """There is no usable R, and it could not be installed."""


class TaskError(RBridgeError):
    """Too many tasks of a long job failed."""


class RWarning(UserWarning):
    """A warning from R, or from rbridge about a fit."""
