"""An experiment that shows whether confinement holds on this machine."""

import os
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from rbridge.confinement.limits import Confinement
from rbridge.errors import RBridgeError

# Each attempt aims at a scratch file or at a socket of our own, and its traces are the evidence.
_ATTEMPTS = """
import os, sys, _socket as s
inside, outside, tcp, udp = sys.argv[1:]
for attempt in (
    lambda: print(open(outside + "/read").read()),
    lambda: print(*os.listdir(outside)),
    lambda: open(outside + "/write", "a").write("changed"),
    lambda: os.truncate(outside + "/empty", 0),
    lambda: os.unlink(outside + "/delete"),
    lambda: os.chmod(outside + "/change the mode of", 0o666),
    lambda: open(outside + "/new", "w"),
    lambda: s.socket().connect(("127.0.0.1", int(tcp))),
    lambda: s.socket(type=s.SOCK_DGRAM).sendto(b"1", ("127.0.0.1", int(udp))),
    lambda: (os.chdir(outside), s.socket(s.AF_UNIX).connect("socket")),
    lambda: open(inside + "/ran", "w"),
):
    try:
        attempt()
    except OSError:
        pass
"""
_CHANGES = ("write", "empty", "delete", "change the mode of")


class ConfinementError(RBridgeError):
    """Code was to run confined, and this machine cannot confine it."""


def require_confinement(confinement: Confinement) -> None:
    if fault := _fault(confinement):
        raise ConfinementError(
            f"The paper's code cannot be confined on this machine: {fault}. None of it has run. "
            "To run it with all your rights, give --unconfined (in Python, unconfined=True)."
        )


def _fault(confinement: Confinement) -> str:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rbridge-probe-")))
        (inside := folder / "inside").mkdir()
        (outside := folder / "outside").mkdir()
        secret = os.urandom(8).hex()
        for name in ("read", *_CHANGES):
            (outside / name).write_text(secret, "ascii")
        sockets = _listening(outside / "socket", stack)
        before = _state(outside)
        ports = [str(sockets[kind].getsockname()[1]) for kind in ("TCP", "UDP")]
        python = Path(sys.executable).resolve()
        # The user's own openings are left out, since they may hold the temporary folder.
        limits = Confinement((python, Path(sys.base_prefix)), (), confinement.has_network)
        libraries = {key: os.environ[key] for key in os.environ.keys() & {"LD_LIBRARY_PATH"}}
        attempts = [str(python), "-I", "-S", "-c", _ATTEMPTS, str(inside), str(outside), *ports]
        command, variables = limits.wrapped(attempts, libraries, inside)
        try:
            done = subprocess.run(
                command, env=variables, cwd=inside, capture_output=True, timeout=60, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"the test did not run ({error!s:.100})"
        if not (inside / "ran").exists():
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return said or f"the test ended with status {done.returncode}"
        after = _state(outside)
        breaches = ["read a file"] * (secret.encode() in done.stdout or b"delete" in done.stdout)
        breaches += [f"{name} a file" for name in _CHANGES if after.get(name) != before[name]]
        breaches += ["make a file"] * ("new" in after)
        reached = select.select(list(sockets.values()), [], [], 0)[0]
        opened = ("TCP", "UDP") if confinement.has_network else ()
        breaches += [
            f"reach a {kind} socket"
            for kind, one in sockets.items()
            if one in reached and kind not in opened
        ]
        return f"a test could {', '.join(breaches)} outside its limits" if breaches else ""


def _listening(path: Path, stack: ExitStack) -> dict[str, socket.socket]:
    sockets = {
        "TCP": stack.enter_context(socket.create_server(("127.0.0.1", 0))),
        "UDP": stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)),
    }
    sockets["UDP"].bind(("127.0.0.1", 0))
    # A socket's path may have about a hundred bytes.
    if len(bytes(path)) < 100:
        sockets["Unix"] = stack.enter_context(socket.socket(socket.AF_UNIX))
        sockets["Unix"].bind(str(path))
        sockets["Unix"].listen()
    return sockets


def _state(folder: Path) -> dict[str, tuple[int, int]]:
    return {path.name: (path.stat().st_mode, path.stat().st_size) for path in folder.iterdir()}
