"""Starts a program under Landlock and seccomp, supervises it, and ends as it ends."""

import json
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from typing import Any, NoReturn

from . import LIMITS_VARIABLE, landlock, seccomp
from .landlock import checked, libc
from .supervisor import Supervisor

_NO_NEW_PRIVILEGES, _ADOPT_ORPHANS, _CAPABILITIES_VERSION = 38, 36, 0x20080522


def main() -> None:
    limits = json.loads(os.environ[LIMITS_VARIABLE])
    # Root's processes become ordinary ones, and no program can give them more.
    checked(libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    checked(libc.capset(struct.pack("=Ii", _CAPABILITIES_VERSION, 0), bytes(24)))
    checked(libc.prctl(_ADOPT_ORPHANS, 1, 0, 0, 0))
    ours, theirs = socket.socketpair()
    woken, waking = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: _end(-signal.SIGTERM))
    if not (child := os.fork()):
        _become(sys.argv[1:], limits, theirs)
    theirs.close()
    events = select.poll()
    events.register(woken, select.POLLIN)
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        supervisor = Supervisor(listener, limits["writable"])
        events.register(listener, select.POLLIN)
    while True:
        for ready, what in events.poll():
            if ready == woken:
                os.read(woken, 4096)
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    if ended[0] == child:
                        _end(os.waitstatus_to_exitcode(ended[1]))
            elif what & select.POLLIN:
                supervisor.answer()
            else:
                events.unregister(ready)


def _become(command: list[str], limits: dict[str, Any], supervisor: socket.socket) -> NoReturn:
    stage = "Landlock, of Linux 5.13 or later, is not available"
    try:
        abi = min(landlock.version(), limits.get("abi", sys.maxsize))
        landlock.restrict(limits["readable"], [*limits["writable"], os.devnull], abi)
        stage = "seccomp filters are not available"
        if (listener := seccomp.install(limits["has_network"], abi)) is not None:
            socket.send_fds(supervisor, [b"1"], [listener])
        # Python ignores these, and a program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        stage = f"{command[0]} cannot be started"
        os.execve(command[0], command, limits["variables"])
    except OSError as error:
        print(f"{stage} ({error.strerror})", file=sys.stderr, flush=True)
    os._exit(126)


def _end(status: int) -> NoReturn:
    """Nothing that the program started outlives it. Orphans come to us, round by round."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in _children():
                    os.kill(child, signal.SIGKILL)
                os.wait()
    if status < 0:
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as facts:
            if int(facts.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found
