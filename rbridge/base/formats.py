"""The heading by which a stored file says what it is."""

from collections.abc import Mapping
from typing import Any


class LaterFormatError(ValueError):
    """A later release wrote the file. The message goes on from the file's name."""


def check_format(entry: Mapping[str, Any], kind: str, latest: int) -> None:
    if entry["format"] != kind or (version := entry["format_version"]) < 1:
        raise ValueError("it is of another format")
    if version > latest:
        raise LaterFormatError(
            f"has format version {version}, and this rbridge reads up to {latest}. Upgrade rbridge."
        )
