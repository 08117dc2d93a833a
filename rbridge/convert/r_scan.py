"""Whether a serialised R value is plain data, told without building it."""

import struct

from rbridge.convert.r_stream import CHARACTER, DOUBLE, INTEGER, LIST, LOGICAL, RAW

_SYMBOL, _PAIR, _STRING, _POINTER, _COMPACT, _NULL, _REFERENCE = 1, 2, 9, 22, 238, 254, 255
_HAS_ATTRIBUTES, _HAS_TAG, _IS_S4 = 1 << 9, 1 << 10, 1 << 16
_HARMLESS_COMPACT = (b"compact_", b"deferred_string", b"wrap_")
_WIDTHS = {LOGICAL: 4, INTEGER: 4, DOUBLE: 8, 15: 16, RAW: 1, _STRING: 1}


def holds_only_data(content: bytes) -> bool:
    """Vectors, lists and their attributes. Code, promises and environments are not."""
    if content[:2] == b"A\n":
        return False
    number = struct.Struct(">i" if content[:2] == b"X\n" else "=i").unpack_from
    position = 2
    # Symbols by name, and None for a pointer.
    known: list[bytes | None] = []

    def take() -> int:
        nonlocal position
        position += 4
        return int(number(content, position - 4)[0])

    def skip(length: int) -> bytes:
        nonlocal position
        position += max(length, 0)
        return content[position - length : position] if 0 <= length < 100 else b""

    def item() -> list[bytes | None]:
        """Pass over one value, and return the texts of its strings and symbols."""
        flags, texts = take(), list[bytes | None]()
        while flags & 255 == _PAIR:
            for _ in range(bool(flags & _HAS_ATTRIBUTES) + bool(flags & _HAS_TAG)):
                item()
            texts += item()
            flags = take()
        if (kind := flags & 255) == _NULL:
            return texts
        if kind == _REFERENCE:
            return [*texts, known[(flags >> 8 or take()) - 1]]
        if kind == _SYMBOL:
            known.append(name := item()[0])
            if (name or b"").startswith(b"rbridge_"):
                # The worker acts on its own attributes, and one of them names a function.
                raise KeyError(kind)
            return [*texts, known[-1]]
        if kind == _COMPACT:
            # R loads the package that a compact vector names, and some of base's open a file.
            name, package, _ = item()
            if package != b"base" or not (name or b"").startswith(_HARMLESS_COMPACT):
                raise KeyError(kind)
            item(), item()
            return texts
        if flags & _IS_S4 and kind != _STRING:
            # R attaches the package that its class names.
            raise KeyError(kind)
        if kind == _POINTER:
            # data.table and readr leave one in their frames. It is empty once it is read.
            known.append(None)
            item(), item()
        elif (length := take()) < 0 and kind != _STRING:
            raise KeyError(kind)
        elif kind in (LIST, CHARACTER):
            for _ in range(length):
                item()
        else:
            texts.append(skip(length * _WIDTHS[kind]))
        if flags & _HAS_ATTRIBUTES:
            item()
        return texts

    try:
        if (take(), take(), take())[0] > 2:
            skip(take())
        item()
    except (LookupError, ValueError, struct.error, RecursionError):
        return False
    return position == len(content)
