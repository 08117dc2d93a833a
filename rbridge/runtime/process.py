"""One worker process: its pipes, its private folder, and every way in which it can end."""

import codecs
import contextlib
import json
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rbridge.errors import RCrashError
from rbridge.runtime.discovery import Runtime

_PACKAGE = Path(__file__).parent.parent
_TICK_SECONDS = 0.1
_OUTPUT_KEPT = 4000


def scripts_folder() -> Path:
    """`r_scripts/`: inside the package in a wheel, beside it in a checkout."""
    shipped = _PACKAGE / "_r_scripts"
    return shipped if shipped.is_dir() else _PACKAGE.parent / "r_scripts"


class WorkerProcess:
    """Sends and receives one JSON message a line. What R prints goes to `show`."""

    def __init__(self, runtime: Runtime, show: Callable[[str], None]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="rbridge-"))
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._received = bytearray()
        self._recent_output = ""
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        self._output, their_output = os.pipe()
        children: list[subprocess.Popen[bytes]] = []
        ours = (self._requests, self._replies, self._output)
        self.stop = weakref.finalize(self, _clean_up, os.getpid(), children, ours, self.folder)
        kind_of_r = "managed" if runtime.managed else "own"
        arguments = (
            os.getpid(),
            self.folder,
            scripts_folder(),
            kind_of_r,
            their_requests,
            their_replies,
        )
        try:
            self._child = subprocess.Popen(
                [runtime.python, _PACKAGE / "runtime/embedded.py", *map(str, arguments)],
                env=runtime.environment() | {"TMPDIR": str(self.folder), "PYTHONSAFEPATH": "1"},
                stdin=subprocess.DEVNULL,
                stdout=their_output,
                stderr=their_output,
                pass_fds=(their_requests, their_replies),
                # Its own group: Ctrl-C reaches only us, and one signal ends all that R started.
                process_group=0,
            )
            children.append(self._child)
        finally:
            for descriptor in (their_requests, their_replies, their_output):
                os.close(descriptor)
        os.set_blocking(self._output, False)

    @property
    def is_running(self) -> bool:
        return self.stop.alive and self._child.poll() is None

    def send(self, message: dict[str, Any]) -> None:
        self._recent_output = ""
        unsent = memoryview(json.dumps(message).encode() + b"\n")
        try:
            while unsent:
                unsent = unsent[os.write(self._requests, unsent) :]
        except BrokenPipeError:
            raise self._crash() from None

    def receive(self, tick: Callable[[], None]) -> Any:
        """Wait for the next message. `tick` is called meanwhile, and raises to give up."""
        with selectors.PollSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            selector.register(self._output, selectors.EVENT_READ)
            while b"\n" not in self._received:
                tick()
                ready = {key.fd for key, _ in selector.select(_TICK_SECONDS)}
                self._forward_output()
                if self._replies in ready:
                    if not (chunk := os.read(self._replies, 1 << 20)):
                        raise self._crash()
                    self._received += chunk
                elif self._child.poll() is not None:
                    raise self._crash()
        line, _, self._received = self._received.partition(b"\n")
        return json.loads(line, strict=False)

    def _forward_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if text := self._decoder.decode(os.read(self._output, 1 << 20)):
                self._recent_output = (self._recent_output + text)[-_OUTPUT_KEPT:]
                self._show(text)

    def _crash(self) -> RCrashError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(2)
        self._forward_output()
        self.stop()
        status = self._child.returncode
        if status == -signal.SIGKILL:
            cause = "was killed, which is what the system does when memory runs out"
        elif status < 0:
            cause = f"crashed ({signal.strsignal(-status)})"
        else:
            cause = f"exited with status {status} without a reply, as it does on quit()"
        return RCrashError(
            f"R {cause}. The next call starts a new R; if this repeats, run `rbridge doctor`.",
            status,
            self._recent_output.strip(),
        )


def _clean_up(
    owner: int, children: list[subprocess.Popen[bytes]], descriptors: tuple[int, ...], folder: Path
) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
    # A forked copy of the caller must leave the caller's worker alone.
    if os.getpid() != owner:
        return
    for child in children:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    shutil.rmtree(folder, ignore_errors=True)
