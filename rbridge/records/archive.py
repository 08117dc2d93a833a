"""A saved result: one zip of a versioned JSON manifest and Arrow files."""

import hashlib
import json
import os
import zipfile
from functools import cache
from pathlib import Path

from rbridge.base.files import replacing
from rbridge.base.formats import LaterFormatError, check_format
from rbridge.convert import Opaque
from rbridge.records.encoding import Decoder, Encoder
from rbridge.records.pieces import pieces_of
from rbridge.records.record import Record

FORMAT = "rbridge result"
# Version 2 can hold an R model in pieces. A file that has none is still of version 1.
FORMAT_VERSION = 2
_MANIFEST = "manifest.json"


class _RefusedError(ValueError):
    """A file that is well formed, but not one to open."""


def save(result: Record, path: str | os.PathLike[str], *, include_rows: bool) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:

        def write(name: str, content: bytes | memoryview) -> str:
            # ZipInfo's fixed date keeps the file the same for the same result.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            return name

        def store(suffix: str, content: bytes | memoryview) -> str:
            return write(f"{len(archive.filelist)}.{suffix}", content)

        shared: dict[bytes, str] = {}

        def store_model(content: bytes) -> str | list[str]:
            pieces = list(pieces_of(memoryview(content).cast("B")))
            if len(pieces) < 2:
                return store("rds", content)
            keys = [hashlib.sha256(piece).digest() for piece in pieces]
            for key, piece in zip(keys, pieces, strict=True):
                shared[key] = shared.get(key) or store("part", piece)
            return [shared[key] for key in keys]

        encoder = Encoder(store, include_rows, store_model if result._shares_data else None)
        encoded = encoder.encode(result)
        version = FORMAT_VERSION if shared else 1
        manifest = {"format": FORMAT, "format_version": version, "result": encoded}
        write(_MANIFEST, json.dumps(manifest, allow_nan=False).encode())


def load(
    path: str | os.PathLike[str], object_class: type[Opaque], *, trusted: bool, max_bytes: int
) -> Record:
    """Its R values become instances of `object_class`."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, object_class, trusted, max_bytes)
        except (_RefusedError, LaterFormatError) as refusal:
            raise ValueError(f"{path} {refusal}") from None
        except Exception as error:
            # Damage can surface in zipfile, zlib, json, Arrow, pandas or pydantic.
            raise ValueError(
                f"{path} is damaged or not a saved rbridge result "
                f"({type(error).__name__}: {error!s:.200})."
            ) from error


def _read(
    archive: zipfile.ZipFile, object_class: type[Opaque], trusted: bool, max_bytes: int
) -> Record:
    unpacked = 0

    def count(n_bytes: int) -> None:
        nonlocal unpacked
        if (unpacked := unpacked + n_bytes) > max_bytes:
            raise _RefusedError(
                f"unpacks to {unpacked:,} bytes, over the limit of {max_bytes:,}. If that is as it "
                "should be, raise rb.load's max_bytes."
            )

    count(sum(member.file_size for member in archive.filelist))
    # A member that is read again counts again, so that the limit also bounds what is built.
    unread = {member.filename for member in archive.filelist}

    def unpack(member: zipfile.ZipInfo) -> bytes:
        with archive.open(member) as content:
            return content.read(member.file_size + 1)

    unpack_shared = cache(unpack)

    def fetch(name: str | list[str]) -> bytes:
        if isinstance(name, list):
            return b"".join(map(fetch, map(str, name)))
        member = archive.getinfo(name)
        if name not in unread and not name.endswith(".part"):
            raise ValueError(f"{name} is used twice")
        count(0 if name in unread else member.file_size + 1000)
        unread.discard(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has an unexpected compression")
        return (unpack_shared if name.endswith(".part") else unpack)(member)

    manifest = json.loads(fetch(_MANIFEST))
    check_format(manifest, FORMAT, FORMAT_VERSION)
    result = Decoder(fetch, object_class, trusted).decode(manifest["result"])
    if not isinstance(result, Record):
        raise ValueError("the manifest holds no result")
    return result
