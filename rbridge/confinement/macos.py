"""A profile for macOS's own sandbox. It has not run on a Mac, so only the probe vouches for it."""

import os
import socket
from collections.abc import Iterable, Sequence

SYSTEM_PATHS = (
    *("/System", "/Library/Frameworks", "/Library/Fonts", "/Library/Developer", "/Library/Apple"),
    *("/Applications/Xcode.app", "/opt/X11", "/opt/homebrew", "/private/var/db", "/dev/fd"),
)
_PROFILE = """
(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow process-info* signal (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.fonts"))
(allow file-read* (literal "/"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"""
_NETWORK = """
(system-network)
(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))
"""


def sandboxed(
    command: Sequence[str], readable: Iterable[str], writable: Iterable[str], has_network: bool
) -> tuple[list[str], dict[str, str]]:
    """The command and further variables. Paths are parameters, so none is read as a rule."""
    rights = dict.fromkeys(readable, "file-read*")
    rights |= dict.fromkeys(writable, "file-read* file-write*")
    rules = [f'(allow {right} (subpath (param "P{n}")))' for n, right in enumerate(rights.values())]
    paths = [f"-DP{n}={os.path.realpath(path)}" for n, path in enumerate(rights)]
    # R's clusters get one port of the loopback, on which nothing else listens.
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    own = f'(allow network* (local ip "localhost:{port}") (remote ip "localhost:{port}"))'
    network = f'(import "system.sb"){_NETWORK}' if has_network else own
    profile = "\n".join([_PROFILE, *rules, network])
    return ["/usr/bin/sandbox-exec", *paths, "-p", profile, *command], {
        "R_PARALLEL_PORT": f"{port}"
    }
