"""Bioconductor or a mirror of it. Each release belongs to one series of R, and has no dates."""

import os
import re
from datetime import date, datetime
from functools import cached_property

from rbridge.environments.repositories.mirror import Mirror
from rbridge.environments.versions import numbers, series_of

_DEFAULT = "https://bioconductor.org"
_REPOSITORIES = ("bioc", "data/annotation", "data/experiment", "workflows")
# Each release with its R and its day. Most mirrors lack config.yaml, which corrects this.
_RELEASES = """
    3.7 3.5 2018-05-01  3.8 3.5 2018-10-31  3.9 3.6 2019-05-03  3.10 3.6 2019-10-30
    3.11 4.0 2020-04-28  3.12 4.0 2020-10-28  3.13 4.1 2021-05-20  3.14 4.1 2021-10-27
    3.15 4.2 2022-04-27  3.16 4.2 2022-11-02  3.17 4.3 2023-04-26  3.18 4.3 2023-10-25
    3.19 4.4 2024-05-01  3.20 4.4 2024-10-30  3.21 4.5 2025-04-16  3.22 4.5 2025-10-30
"""


class Bioconductor:
    def __init__(self) -> None:
        address = os.environ.get("RBRIDGE_BIOC") or _DEFAULT
        self.label = "Bioconductor" if address == _DEFAULT else "The mirror in RBRIDGE_BIOC"
        self.mirror = Mirror(address, self.label)
        self._names: dict[str, dict[str, tuple[str, str]]] = {}

    def releases_for(self, r: str, day: date | None) -> tuple[list[str], list[str]]:
        """Those of this R that were out on `day`, newest first, or else its first. And the rest."""
        own = {one: out for one, (its_r, out) in self._releases.items() if its_r == series_of(r)}
        then = [one for one in own if own[one] <= (day or date.today())] or list(own)[:1]
        return then[::-1], [one for one in own if one not in then]

    def day_of(self, release: str) -> date:
        return self._releases[release][1]

    def answers_for(self, releases: list[str]) -> bool:
        """Whether it can say what they hold. An empty folder says that there is no Bioconductor."""
        has_index = any(self.mirror.packages(_folder(one, "bioc")) is not None for one in releases)
        return has_index or self.mirror.is_empty_folder()

    def listed(self, name: str, release: str) -> tuple[str, str] | None:
        """Its name as that release spells it, and its version there."""
        for repository in _REPOSITORIES:
            if (folder := _folder(release, repository)) not in self._names:
                versions = self.mirror.packages(folder) or {}
                self._names[folder] = {one.lower(): (one, versions[one]) for one in versions}
            if found := self._names[folder].get(name.lower()):
                return found
        return None

    def source(self, name: str, version: str, first: list[str]) -> tuple[bytes, str] | None:
        """The archive, and the release that has it. A lock may name the wrong release, or none."""
        others = [one for one in reversed(self._releases) if one not in first]
        for release in [*first, *others]:
            for repository in self._homes_of(name, first):
                if found := self.mirror.source([_folder(release, repository)], name, version):
                    return found[0], release
        return None

    def _homes_of(self, name: str, releases: list[str]) -> tuple[str, ...]:
        """A package stays in one of the four repositories, so one index that has it will do."""
        if release := next((one for one in releases if self.listed(name, one)), None):
            listings = ((one, self._names.get(_folder(release, one), {})) for one in _REPOSITORIES)
            return tuple(one for one, names in listings if name.lower() in names)
        return _REPOSITORIES

    @cached_property
    def _releases(self) -> dict[str, tuple[tuple[int, ...], date]]:
        listed = re.findall(r"(\S+) (\S+) (\S+)", _RELEASES)
        # Since R 4.0, each year has brought a series of R, and a release in April and in October.
        listed += [
            (f"3.{2 * n + 11 + half}", f"4.{n}", f"{2020 + n}-{month}-30")
            for n in range(6, date.today().year - 2019)
            for half, month in enumerate(["04", "10"])
        ]
        listed += self.mirror.index("config.yaml", _configured) or []
        releases = {one: (series_of(r), date.fromisoformat(day)) for one, r, day in listed}
        return {one: releases[one] for one in sorted(releases, key=numbers)}


def _folder(release: str, repository: str) -> str:
    return f"packages/{release}/{repository}/src/contrib"


def _configured(file: bytes) -> list[tuple[str, str, str]]:
    import yaml

    # This loader leaves every value as text, so that 3.10 stays apart from 3.1.
    config = yaml.load(file, yaml.BaseLoader)
    days = config["release_dates"]
    return [
        (release, r, _day(days[release]))
        for release, r in config["r_ver_for_bioc_ver"].items()
        if release in days and re.fullmatch(r"3\.([7-9]|\d\d+)|[4-9]\.\d+", release)
    ]


def _day(text: str) -> str:
    return (
        str(datetime.strptime(text, "%m/%d/%Y").date())
        if "/" in text
        else str(date.fromisoformat(text))
    )
