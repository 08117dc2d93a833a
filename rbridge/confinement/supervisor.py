"""Makes the calls that the filter holds back, on behalf of the confined processes.

No call is ever let through, so a process gains nothing by changing its arguments meanwhile.
"""

import errno
import fcntl
import os
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

from . import NETWORK_MARK
from .landlock import checked, libc
from .seccomp import NUMBERS

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_WORKING_FOLDER, _NO_FOLLOW = -100, 0x100
_LONGEST_PATH = 4096


class Supervisor:
    """The processes get a loopback of their own, made of Unix sockets that only they can reach."""

    def __init__(self, listener: int, writable: Sequence[str]) -> None:
        self._listener = listener
        self._writable = tuple(os.path.join(os.path.realpath(path), "") for path in writable)
        self._prefix = f"\0rbridge-{os.urandom(16).hex()}-"
        self._call = self._pid = 0
        handlers: dict[str, Callable[..., int]] = {
            "socket": self._socket,
            "bind": self._bind,
            "connect": self._connect,
            "chmod": lambda path, mode, *_: self._chmod(_WORKING_FOLDER, path, mode),
            "fchmod": lambda descriptor, mode, *_: self._chmod(descriptor, 0, mode),
            "fchmodat": self._chmod,
            "utimensat": self._set_times,
            "openat": self._nameless_file,
        }
        self._handlers = {NUMBERS.get(name): handler for name, handler in handlers.items()}

    def answer(self) -> None:
        """A caller may have died at any point."""
        with suppress(OSError):
            request = fcntl.ioctl(self._listener, _RECEIVE, bytes(80))
            self._call, self._pid, _, number, _, _, *arguments = struct.unpack("=QIIiIQ6Q", request)
            try:
                value, error = self._handlers[number](*arguments), 0
            except (OSError, OverflowError, struct.error) as failure:
                value, error = 0, -(getattr(failure, "errno", None) or errno.EINVAL)
            fcntl.ioctl(self._listener, _SEND, struct.pack("=QqiI", self._call, value, error, 0))

    def _socket(self, _family: int, kind: int, *_: int) -> int:
        with socket.socket(socket.AF_UNIX) as own:
            return self._hand_over(own.fileno(), kind, None)

    def _bind(self, descriptor: int, address: int, *_: int) -> int:
        with socket.socket(socket.AF_UNIX) as own:
            own.bind(self._name_for(address))
            self._hand_over(own.fileno(), self._flags_of(descriptor), descriptor)
        return 0

    def _connect(self, descriptor: int, address: int, *_: int) -> int:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as own:
            try:
                own.connect(self._name_for(address))
            except OSError:
                os.write(2, NETWORK_MARK.encode())
                raise
            self._hand_over(own.fileno(), self._flags_of(descriptor), descriptor)
        return 0

    def _name_for(self, address: int) -> str:
        given = self._read(address, 8)
        (family,), (port, host) = struct.unpack("=H", given[:2]), struct.unpack("!HI", given[2:])
        if family != socket.AF_INET or not (host == 0 or host >> 24 == 127):
            raise OSError(errno.ENETUNREACH, "")
        return f"{self._prefix}{port}"

    def _flags_of(self, descriptor: int) -> int:
        with open(f"/proc/{self._pid}/fdinfo/{descriptor}", "rb") as facts:
            return int(facts.read().split(b"flags:")[1].split()[0], 8)

    def _hand_over(self, own: int, flags: int, in_place_of: int | None) -> int:
        os.set_blocking(own, not flags & os.O_NONBLOCK)
        how = (0, own, 0) if in_place_of is None else (1, own, in_place_of)
        request = bytearray(struct.pack("=QIIII", self._call, *how, flags & os.O_CLOEXEC))
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request))

    def _nameless_file(self, _folder: int, _path: int, flags: int, *_: int) -> int:
        with open(os.memfd_create("tmpfile"), "r+b", buffering=0) as own:
            return self._hand_over(own.fileno(), flags, None)

    def _chmod(self, folder: int, path: int, mode: int, *_: int) -> int:
        return self._change(folder, path, 0, lambda own: libc.chmod(own, mode & 0o777))

    def _set_times(self, folder: int, path: int, times: int, flags: int, *_: int) -> int:
        given = self._read(times, 32).ljust(32, b"\0") if times else None
        how = os.O_NOFOLLOW if flags & _NO_FOLLOW else 0
        return self._change(folder, path, how, lambda own: libc.utimensat(-1, own, given, 0))

    def _change(self, folder: int, path: int, how: int, change: Callable[[bytes], int]) -> int:
        """The file is opened first, so the one that is checked is the one that is changed."""
        caller = f"/proc/{self._pid}/".encode()
        is_relative_to_cwd = folder & 0xFFFFFFFF == _WORKING_FOLDER & 0xFFFFFFFF
        name = caller + (b"cwd" if is_relative_to_cwd else b"fd/%d" % (folder & 0xFFFFFFFF))
        if path:
            given = self._read(path, _LONGEST_PATH).partition(b"\0")[0]
            name = os.path.join(name, given.replace(b"/proc/self/", caller))
        file = os.open(name, os.O_PATH | (how if path else 0))
        try:
            own = f"/proc/self/fd/{file}"
            if not f"{os.readlink(own)}/".startswith(self._writable):
                raise OSError(errno.EACCES, "")
            return checked(change(own.encode()))
        finally:
            os.close(file)

    def _read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self._pid}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)
