"""A saved result: one zip of a versioned JSON manifest and Arrow files."""

import json
import os
import zipfile
from pathlib import Path

from rbridge.files import replacing
from rbridge.results.encoding import Decoder, Encoder
from rbridge.results.record import Record

FORMAT = "rbridge result"
FORMAT_VERSION = 1
_MANIFEST = "manifest.json"


class _RefusedError(ValueError):
    """A file that is well formed, but not one to open."""


def save(result: Record, path: str | os.PathLike[str], *, include_rows: bool) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:

        def write(name: str, content: bytes) -> str:
            # ZipInfo's fixed date keeps the file the same for the same result.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            return name

        def store(suffix: str, content: bytes) -> str:
            return write(f"{len(archive.filelist)}.{suffix}", content)

        encoded = Encoder(store, include_rows).encode(result)
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "result": encoded}
        write(_MANIFEST, json.dumps(manifest, allow_nan=False).encode())


def load(path: str | os.PathLike[str], *, trusted: bool, max_bytes: int) -> Record:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, trusted, max_bytes)
        except _RefusedError as refusal:
            raise ValueError(f"{path} {refusal}") from None
        except Exception as error:
            # Damage can surface in zipfile, zlib, json, Arrow, pandas or pydantic.
            raise ValueError(
                f"{path} is damaged or not a saved rbridge result "
                f"({type(error).__name__}: {error!s:.200})."
            ) from error


def _read(archive: zipfile.ZipFile, trusted: bool, max_bytes: int) -> Record:
    unpacked = sum(member.file_size for member in archive.filelist)
    if unpacked > max_bytes:
        raise _RefusedError(
            f"unpacks to {unpacked:,} bytes, over the limit of {max_bytes:,}. If that is as it "
            "should be, raise rb.load's max_bytes."
        )
    # Each member is read once, so that the limit also bounds what is built from them.
    unread = {member.filename: member for member in archive.filelist}

    def fetch(name: str) -> bytes:
        member = unread.pop(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has an unexpected compression")
        with archive.open(member) as content:
            return content.read(member.file_size + 1)

    manifest = json.loads(fetch(_MANIFEST))
    if manifest["format"] != FORMAT or manifest["format_version"] < 1:
        raise ValueError("the manifest is of another format")
    if manifest["format_version"] > FORMAT_VERSION:
        raise _RefusedError(
            f"has format version {manifest['format_version']}, and this rbridge reads up to "
            f"{FORMAT_VERSION}. Upgrade rbridge."
        )
    result = Decoder(fetch, trusted).decode(manifest["result"])
    if not isinstance(result, Record):
        raise ValueError("the manifest holds no result")
    return result
