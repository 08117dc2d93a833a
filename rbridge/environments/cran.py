"""CRAN or a mirror of it: which versions there are, since when, and their sources."""

import gzip
import os
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rbridge.environments import conda
from rbridge.environments.versions import NAME, VERSION, numbers
from rbridge.errors import RPackageError

_DEFAULT = "https://cloud.r-project.org"


class UnreachableError(RPackageError):
    """CRAN, or another source, did not answer."""


def read_dcf(text: str) -> Iterator[dict[str, str]]:
    """The records of a DESCRIPTION, PACKAGES or packrat.lock file."""
    for record in re.split(r"\n\s*\n", "\n".join(text.strip().splitlines())):
        fields = re.findall(r"^([^\s:]+):(.*(?:\n[ \t].*)*)", record, re.MULTILINE)
        yield {name: " ".join(value.split()) for name, value in fields}


def fetch(address: str, label: str) -> bytes | None:
    """None if there is no such file. Errors give only `label`, as an address can hold a token."""
    import requests

    if conda.offline():
        raise UnreachableError(f"RBRIDGE_OFFLINE forbids downloads from {label}.")
    try:
        answer = requests.get(address, timeout=conda.STALL_SECONDS)
    except requests.RequestException as error:
        raise UnreachableError(f"{label} cannot be reached ({type(error).__name__}).") from None
    if not answer.ok and answer.status_code != 404:
        raise UnreachableError(f"{label} answered with the status {answer.status_code}.")
    return answer.content if answer.ok else None


class Cran:
    """Each index is read when it is first needed. Names are looked up in any case."""

    def __init__(self) -> None:
        self._address = os.environ.get("RBRIDGE_CRAN") or _DEFAULT
        self.label = "CRAN" if self._address == _DEFAULT else "The mirror in RBRIDGE_CRAN"
        self._silence: UnreachableError | None = None

    def spelling(self, name: str) -> str | None:
        """The name as CRAN has it, if it does."""
        if name in self._current or name in self._archive:
            return name
        return self._by_lower_case.get(name.lower())

    def versions(self, name: str) -> Iterator[str]:
        """Newest first. The archive's long index is read only once the current one will not do."""
        if (current := self._current.get(name)) is not None:
            yield current
        archived = self._archive.get(name, {}).keys() - {current}
        yield from sorted(archived, key=numbers, reverse=True)

    def dates(self, name: str) -> dict[str, date]:
        """When each version was published."""
        dates = self._archive.get(name, {}) | self._current_dates.get(name, {})
        if not self._archive_file or (name in self._current and self._current[name] not in dates):
            raise RPackageError(
                f"{self.label} has no dates for {name}. as_of needs a full mirror, with "
                "src/contrib/Meta/archive.rds and current.rds."
            )
        return dates

    def source(self, name: str, version: str) -> bytes | None:
        file = f"{name}_{version}.tar.gz"
        return self._read(file) or self._read(f"Archive/{name}/{file}")

    @cached_property
    def _current(self) -> dict[str, str]:
        packed = self._read("PACKAGES.gz")
        if (listing := gzip.decompress(packed) if packed else self._read("PACKAGES")) is None:
            raise UnreachableError(f"{self.label} has no src/contrib/PACKAGES.")
        return {
            record["Package"]: record["Version"]
            for record in read_dcf(listing.decode(errors="replace"))
            # A Path marks a copy of a recommended package for an R that is not yet out.
            if "Path" not in record
            and re.fullmatch(
                f"{NAME} {VERSION}", f"{record.get('Package')} {record.get('Version')}"
            )
        }

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {name.lower(): name for name in [*self._archive, *self._current]}

    @cached_property
    def _archive_file(self) -> bytes | None:
        return self._read("Meta/archive.rds")

    @cached_property
    def _archive(self) -> dict[str, dict[str, date]]:
        return _published(self._archive_file) if self._archive_file else {}

    @cached_property
    def _current_dates(self) -> dict[str, dict[str, date]]:
        file = self._read("Meta/current.rds")
        return _published(file) if file else {}

    def _read(self, path: str) -> bytes | None:
        address = urlsplit(self._address)
        if address.scheme in ("http", "https"):
            # Each further question would wait as long as the first.
            if self._silence is None:
                try:
                    return fetch(f"{self._address.rstrip('/')}/src/contrib/{path}", self.label)
                except UnreachableError as error:
                    self._silence = error
            raise self._silence
        folder = unquote(address.path) if address.scheme == "file" else self._address
        file = Path(folder, "src/contrib", path).expanduser()
        return file.read_bytes() if file.is_file() else None


def _published(file: bytes) -> dict[str, dict[str, date]]:
    """It holds `file.info()` of source archives, in one table or in a list of tables."""
    # This brings in pandas, which the command line must not wait for.
    from rbridge.environments import rds

    content = rds.read(file)
    tables = [content] if "row.names" in content.attributes else content.items
    archive = re.compile(rf"(?:^|/)({NAME})_({VERSION})\.tar\.gz$")
    dates: dict[str, dict[str, date]] = {}
    for table in tables:
        paths, times = table.attributes["row.names"].items, table.by_name()["mtime"].items
        for path, time in zip(paths, times, strict=False):
            if found := archive.search(str(path)):
                dates.setdefault(found[1], {})[found[2]] = datetime.fromtimestamp(time, UTC).date()
    return dates
