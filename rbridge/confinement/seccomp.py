"""A seccomp filter for what Landlock leaves open: sockets, and files' modes, owners and times."""

import ctypes
import errno
import os
import struct
from socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, IPPROTO_TCP, SOCK_STREAM

from .landlock import system_call

# Each call's number on x86-64 and on Arm, which lacks the oldest ones.
_TABLE = """
    socket 41 198, socketpair 53 199, bind 49 200, connect 42 203, setsockopt 54 208,
    chmod 90, fchmod 91 52, fchmodat 268 53, utimensat 280 88, utime 132, utimes 235, futimesat 261,
    chown 92, lchown 94, fchown 93 55, fchownat 260 54,
    setxattr 188 5, lsetxattr 189 6, fsetxattr 190 7,
    removexattr 197 14, lremovexattr 198 15, fremovexattr 199 16,
    ioctl 16 29, truncate 76 45, open 2, openat 257 56, openat2 437 437, io_uring_setup 425 425,
    add_key 248 217, request_key 249 218, keyctl 250 219, seccomp 317 277
"""
_COLUMN, _ARCHITECTURE = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}[os.uname().machine]
NUMBERS = {
    row[0]: int(row[_COLUMN]) for row in map(str.split, _TABLE.split(",")) if len(row) > _COLUMN
}
# Later calls, some of which change files' attributes, are said not to exist.
_LAST_KNOWN = 448
_ALLOW, _ASK_SUPERVISOR, _ANSWER, _KILL = 0x7FFF0000, 0x7FC00000, 0x50000, 0x80000000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_SET_FILTER, _NEW_LISTENER = 1, 8
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)
_WHOLE = 0xFFFFFFFF
# Calls, what they come to, and the argument, mask and value for which that holds, if not always.
Rule = tuple[str, int, tuple[int, int, int] | None]


def _rules(has_network: bool, abi: int, supervised: int) -> list[Rule]:
    """The first that fits decides."""
    denied, done = _ANSWER | errno.EACCES, _ANSWER
    families = (AF_INET, AF_INET6, AF_NETLINK)
    open_network: list[Rule] = [("socket", _ALLOW, (0, _WHOLE, one)) for one in families]
    closed_network: list[Rule] = [
        ("socket", supervised, (0, _WHOLE, AF_INET)),
        ("bind connect", supervised, None),
        # The supervisor's sockets have no TCP options, and need none.
        ("setsockopt", done, (1, _WHOLE, IPPROTO_TCP)),
    ]
    reads_and_empties = os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC
    # Landlock guards against emptying a file only from its third version on.
    emptying: list[Rule] = [
        ("truncate", denied, None),
        ("open", denied, (1, *reads_and_empties)),
        ("openat", denied, (2, *reads_and_empties)),
    ]
    return [
        *(open_network if has_network else closed_network),
        ("socket", _ANSWER | errno.EAFNOSUPPORT, None),
        # A pair of datagram sockets could still send to any address.
        ("socketpair", _ALLOW, (1, 0xF, SOCK_STREAM)),
        ("socketpair", denied, (0, _WHOLE, AF_UNIX)),
        ("chmod fchmod fchmodat utimensat", supervised, None),
        # C's tmpfile(), on which an old R's -e rests, asks for a nameless file in /tmp itself.
        ("openat", supervised, (2, os.O_TMPFILE, os.O_TMPFILE)),
        # tar and cp would fail on an error. The owner stays as it is.
        ("chown lchown fchown fchownat", done, None),
        ("setxattr lsetxattr fsetxattr", _ANSWER | errno.ENOTSUP, None),
        ("removexattr lremovexattr fremovexattr", _ANSWER | errno.ENOTSUP, None),
        *(("ioctl", denied, (1, _WHOLE, request)) for request in _SET_FILE_FLAGS),
        ("seccomp", denied, (1, _NEW_LISTENER, _NEW_LISTENER)),
        ("utime utimes futimesat add_key request_key keyctl", denied, None),
        ("openat2 io_uring_setup", _ANSWER | errno.ENOSYS, None),
        *(emptying if abi < 3 else ()),
    ]


def _program(rules: list[Rule]) -> bytes:
    """Classic BPF. A line has its operation, its jumps if true and if false, and its operand."""
    lines = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), (_RETURN, 0, 0, _KILL)]
    lines += [(_LOAD, 0, 0, 0), (_IF_ABOVE, 0, 1, _LAST_KNOWN)]
    lines += [(_RETURN, 0, 0, _ANSWER | errno.ENOSYS)]
    for names, action, condition in rules:
        then = [(_RETURN, 0, 0, action)]
        if condition:
            argument, mask, value = condition
            then[:0] = [
                (_LOAD, 0, 0, 16 + 8 * argument),
                (_AND, 0, 0, mask),
                (_IF_EQUAL, 0, 1, value),
            ]
        for name in filter(NUMBERS.__contains__, names.split()):
            lines += [(_LOAD, 0, 0, 0), (_IF_EQUAL, 0, len(then), NUMBERS[name]), *then]
    return b"".join(struct.pack("=HBBI", *line) for line in [*lines, (_RETURN, 0, 0, _ALLOW)])


def install(has_network: bool, abi: int) -> int | None:
    """Returns the descriptor on which the supervisor hears of calls, if there can be one."""

    def load(supervised: int, flags: int) -> int:
        program = _program(_rules(has_network, abi, supervised))
        held = ctypes.create_string_buffer(program)
        header = struct.pack("HP", len(program) // 8, ctypes.addressof(held))
        return system_call(NUMBERS["seccomp"], _SET_FILTER, flags, header)

    try:
        return load(_ASK_SUPERVISOR, _NEW_LISTENER)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    # A process can have one supervisor, and some containers have taken that place.
    load(_ANSWER | errno.EPERM, 0)
    return None
