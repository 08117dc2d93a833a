"""CRAN or a mirror of it: which versions there are, since when, and their sources."""

import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from rbridge.environments.network import UnreachableError
from rbridge.environments.repositories.mirror import Mirror
from rbridge.environments.versions import NAME, VERSION, numbers
from rbridge.errors import RPackageError

_DEFAULT = "https://cloud.r-project.org"
_CONTRIB = "src/contrib"
# A dated mirror has no folder for a day on which nothing was taken.
_MOST_DAYS_BETWEEN_SNAPSHOTS = 7
Days = dict[str, dict[str, str]]


class Cran:
    """Each index is read when it is first needed."""

    def __init__(self) -> None:
        address = (os.environ.get("RBRIDGE_CRAN") or _DEFAULT).rstrip("/")
        self.label = "CRAN" if address == _DEFAULT else "The mirror in RBRIDGE_CRAN"
        # Posit's binaries for Linux need libraries that conda's R does not have.
        address = re.sub(r"/__linux__/[^/]+", "", address)
        dated = re.fullmatch(r"(.*)/(latest|\d{4}-\d\d-\d\d)", address)
        self.mirror = Mirror(dated[1] if dated else address, self.label)
        self._contrib = f"{dated[2]}/{_CONTRIB}" if dated else _CONTRIB
        self._own_day = dated[2] if dated and dated[2] != "latest" else ""
        self._snapshots: dict[date, str | None] = {}

    def is_current(self, name: str) -> bool:
        return name.lower() in self._current_names

    def is_archived(self, name: str) -> bool:
        return name.lower() in self._any_name and not self.is_current(name)

    def spelling(self, name: str) -> str | None:
        """The name as CRAN has it, if it does."""
        if name in self._current or name in self._archive:
            return name
        listed = map(self._listed, filter(None, self._snapshots.values()))
        then = (one for names in listed for one in names if one.lower() == name.lower())
        return self._any_name.get(name.lower()) or next(then, None)

    def versions(self, name: str) -> Iterator[str]:
        """Newest first. The archive's long index is read only once the current one will not do."""
        if (current := self._current.get(name)) is not None:
            yield current
        yield from sorted(self._archive.get(name, {}).keys() - {current}, key=numbers, reverse=True)

    def dates(self, name: str, day: date) -> dict[str, date]:
        """When each version came out. A dated mirror knows only the one that `day` had."""
        days = self._archive.get(name, {}) | self._days("current").get(name, {})
        has_own = name not in self._current or self._current[name] in days
        if has_own and self.mirror.index(f"{self._contrib}/Meta/archive.rds", _days) is not None:
            return {version: date.fromisoformat(one) for version, one in days.items()}
        if (snapshot := self._snapshot(day)) is None:
            raise RPackageError(
                f"{self.label} has no dates for {name}. as_of needs a full mirror, with "
                f"src/contrib/Meta/archive.rds and current.rds, or a dated one that has {day}."
            )
        listed = self._listed(snapshot)
        return {listed[name]: day} if name in listed else {}

    def source(self, name: str, version: str, days: Sequence[str] = ()) -> tuple[bytes, str] | None:
        """The archive, and the day of the dated folder that had it, if one did."""
        tried = dict.fromkeys([*days, *filter(None, self._snapshots.values()), self._own_day])
        folders = {self._folder(day): day for day in tried}
        found = self.mirror.source(folders, name, version)
        return found and (found[0], folders[found[1]])

    def _folder(self, day: str) -> str:
        return f"{day}/{_CONTRIB}" if day else self._contrib

    def _listed(self, day: str) -> dict[str, str]:
        return self.mirror.packages(self._folder(day)) or {}

    def _snapshot(self, day: date) -> str | None:
        if day not in self._snapshots:
            days = (str(day - timedelta(n)) for n in range(_MOST_DAYS_BETWEEN_SNAPSHOTS))
            self._snapshots[day] = next(filter(self._listed, days), None)
        return self._snapshots[day]

    @cached_property
    def _current(self) -> dict[str, str]:
        if (listed := self.mirror.packages(self._contrib)) is None:
            raise UnreachableError(f"{self.label} has no src/contrib/PACKAGES.")
        return listed

    @cached_property
    def _current_names(self) -> dict[str, str]:
        return {name.lower(): name for name in self._current}

    @cached_property
    def _any_name(self) -> dict[str, str]:
        return {name.lower(): name for name in self._archive} | self._current_names

    @property
    def _archive(self) -> Days:
        return self._days("archive")

    def _days(self, table: str) -> Days:
        return self.mirror.index(f"{self._contrib}/Meta/{table}.rds", _days) or {}


def _days(file: bytes) -> Days:
    """It holds `file.info()` of source archives, in one table or in a list of tables."""
    # This brings in pandas, which the command line must not wait for.
    from rbridge.environments.repositories import rds

    content = rds.read(file)
    tables = [content] if "row.names" in content.attributes else content.items
    archive = re.compile(rf"(?:^|/)({NAME})_({VERSION})\.tar\.gz$")
    days: Days = {}
    for table in tables:
        paths, times = table.attributes["row.names"].items, table.by_name()["mtime"].items
        for path, time in zip(paths, times, strict=False):
            if found := archive.search(str(path)):
                day = datetime.fromtimestamp(time, UTC).date()
                days.setdefault(found[1], {})[found[2]] = str(day)
    return days
