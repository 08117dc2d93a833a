"""Landlock, which limits the files that a process and its children can open."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable

libc = ctypes.CDLL(None, use_errno=True)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_SOCKETS_AND_SIGNALS = 3


def checked(status: int) -> int:
    if status < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return status


def system_call(*arguments: int | bytes | None) -> int:
    return checked(
        libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    )


def version() -> int:
    return system_call(_CREATE_RULESET, None, 0, 1)


def restrict(readable: Iterable[str], writable: Iterable[str], abi: int) -> None:
    """From here on, nothing else can be opened. Paths that do not exist are passed over."""
    handled = (1 << {1: 13, 2: 14}.get(abi, 15)) - 1
    settings = struct.pack("=QQQ", handled, 0, _SCOPE_SOCKETS_AND_SIGNALS * (abi >= 6))
    ruleset = system_call(_CREATE_RULESET, settings, len(settings), 0)
    rights = dict.fromkeys(readable, _EXECUTE | _READ_FILE | _READ_FOLDER)
    for path, allowed in (rights | dict.fromkeys(writable, handled & ~_MAKE_DEVICES)).items():
        try:
            place = os.open(path, os.O_PATH)
        except OSError:
            continue
        is_folder = stat.S_ISDIR(os.fstat(place).st_mode)
        rule = struct.pack("=Qi", allowed if is_folder else allowed & _OF_A_FILE, place)
        system_call(_ADD_RULE, ruleset, 1, rule, 0)
        os.close(place)
    system_call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
