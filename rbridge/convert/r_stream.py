"""R's serialisation format, for vectors, lists and their attributes alone.

R reads and writes it in compiled code, on every version and without a package. Nothing else
that the format can hold, such as code or an environment, is ever read here.
"""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# Type numbers and flags, from "Serialization Formats" in the manual R Internals.
LOGICAL, INTEGER, DOUBLE, CHARACTER, LIST, RAW = 10, 13, 14, 16, 19, 24
_SYMBOL, _PAIR, _STRING, _PERSISTENT, _NULL, _REFERENCE = 1, 2, 9, 247, 254, 255
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG = 1 << 8, 1 << 9, 1 << 10
_LATIN_1, _UTF_8 = 1 << 14, 1 << 15
_WIDTHS = {LOGICAL: 4, INTEGER: 4, DOUBLE: 8, RAW: 1}

_one, _two = struct.Struct("=i"), struct.Struct("=ii")
# Native byte order, format 2, and the versions of R that wrote it and can read it.
HEADER = b"B\n" + struct.pack("=iii", 2, 0x030500, 0x020300)
NULL = _one.pack(_NULL)
_NA_STRING = _two.pack(_STRING, -1)
_TAG = _two.pack(_PAIR | _HAS_TAG, _SYMBOL)


def item(kind: int, length: int, body: bytes, attributes: Mapping[str, bytes]) -> bytes:
    """A vector or list. `body` and the attributes' values are already in the format."""
    if not attributes:
        return _two.pack(kind, length) + body
    flags = kind | _HAS_ATTRIBUTES | (_IS_OBJECT if "class" in attributes else 0)
    tagged = (_TAG + text([name]) + value for name, value in attributes.items())
    return b"".join([_two.pack(flags, length), body, *tagged, NULL])


def text(values: Iterable[str | None]) -> bytes:
    """The body of a character vector."""
    pieces = []
    for value in values:
        if value is None:
            pieces.append(_NA_STRING)
        else:
            encoded = value.encode()
            pieces += [_two.pack(_STRING | _UTF_8, len(encoded)), encoded]
    return b"".join(pieces)


def placeholder(name: str) -> bytes:
    """R puts in its place what `unserialize`'s hook returns for the name."""
    return _one.pack(_PERSISTENT) + _two.pack(0, 1) + text([name])


@dataclass(frozen=True, slots=True)
class Encoded:
    """A value that is already in the format, for use within `plain`."""

    content: bytes


def plain(value: Any) -> bytes:
    """Python's own scalars, bytes, lists and dicts as R's scalars, raw vectors and lists."""
    if isinstance(value, str):
        return item(CHARACTER, 1, text([value]), {})
    if value is None:
        return NULL
    if isinstance(value, Encoded):
        return value.content
    if isinstance(value, int):
        return item(LOGICAL if isinstance(value, bool) else INTEGER, 1, _one.pack(value), {})
    if isinstance(value, float):
        return item(DOUBLE, 1, struct.pack("=d", value), {})
    if isinstance(value, bytes):
        return item(RAW, len(value), value, {})
    if isinstance(value, dict):
        names = {"names": item(CHARACTER, len(value), text(value), {})}
        return item(LIST, len(value), b"".join(map(plain, value.values())), names)
    return item(LIST, len(value), b"".join(map(plain, value)), {})


@dataclass(slots=True)
class Item:
    """`content` is bytes for numbers, and a list of strings or items otherwise.

    Bytes that are not UTF-8 are in the strings as lone surrogates.
    """

    kind: int
    content: Any
    attributes: dict[str, "Item | None"]

    def entries(self) -> dict[str, "Item | None"]:
        """A list's items by name."""
        names = self.attributes.get("names")
        return dict(zip(names.content if names else (), self.content, strict=True))

    def values(self) -> list[Any]:
        """A short vector without NA as Python's values."""
        if self.kind == CHARACTER:
            return list(self.content)
        return memoryview(self.content).cast("d" if self.kind == DOUBLE else "i").tolist()


def parse(content: bytes) -> Item | None:
    position = len(HEADER)
    symbols: list[Any] = []
    one, two = _one.unpack_from, _two.unpack_from

    def read_string() -> str | None:
        nonlocal position
        flags, length = two(content, position)
        position += 8
        if length < 0:
            return None
        position += length
        encoding = "latin-1" if flags & _LATIN_1 else "utf-8"
        return content[position - length : position].decode(encoding, "surrogateescape")

    def read_attributes() -> dict[str, Item | None]:
        nonlocal position
        attributes = {}
        while one(content, position)[0] != _NULL:
            (tag,) = one(content, position + 4)
            position += 8
            if tag & 255 != _REFERENCE:
                symbols.append(read_string())
            name = symbols[(tag >> 8) - 1] if tag & 255 == _REFERENCE else symbols[-1]
            attributes[name] = read()
        position += 4
        return attributes

    def read() -> Item | None:
        nonlocal position
        (flags,) = one(content, position)
        if (kind := flags & 255) == _NULL:
            position += 4
            return None
        (length,) = one(content, position + 4)
        position += 8
        body: Any
        if kind == LIST:
            body = [read() for _ in range(length)]
        elif kind == CHARACTER:
            body = [read_string() for _ in range(length)]
        else:
            body = content[position : (position := position + _WIDTHS[kind] * length)]
        return Item(kind, body, read_attributes() if flags & _HAS_ATTRIBUTES else {})

    return read()
