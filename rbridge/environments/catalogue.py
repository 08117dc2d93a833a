"""What there is of each package. It is looked up once, however often a wish is resolved."""

import re
from collections.abc import Iterable
from datetime import date

from rbridge.environments import conda, sources
from rbridge.environments.cran import Cran
from rbridge.environments.versions import VERSION, numbers
from rbridge.environments.wishes import Origin
from rbridge.errors import RPackageError


class Catalogue:
    """A `key` is conda's name for a package."""

    def __init__(self, for_platform: str | None = None) -> None:
        self.platform, self.cran = for_platform, Cran()
        # Why a source did not build, by its key and its SHA-256.
        self.failed: dict[str, dict[str, str]] = {}
        # What a binary's own DESCRIPTION requires, which conda's index often understates.
        self.requires: dict[tuple[str, tuple[int, ...]], dict[str, str]] = {}
        # Why a binary does not load, by its key and its version.
        self.broken: dict[str, dict[str, str]] = {}
        # The names of those that were sought in vain, in some version.
        self.missed: set[str] = set()
        self._builds: dict[str, dict[str, conda.Builds]] = {}
        self._origins: dict[Origin, sources.Source | RPackageError] = {}
        self._sources: dict[tuple[str, str], sources.Source | None] = {}

    def look_up(self, keys: Iterable[str]) -> None:
        """One question about many binaries is as quick as one about a single one."""
        if new := [key for key in keys if key not in self._builds]:
            self._builds |= conda.builds(new, self.platform)

    def binaries(self, key: str, r: str | None) -> dict[str, date]:
        """The versions with a binary for that R, oldest first, and when each had one for any."""
        self.look_up([key])
        builds = {one.replace("_", "-"): found for one, found in self._builds[key].items()}
        fitting = (one for one in builds if builds[one].fit(r) and re.fullmatch(VERSION, one))
        return {one: builds[one].since for one in sorted(fitting, key=numbers)}

    def source(self, name: str, version: str) -> sources.Source | None:
        if (name, version) not in self._sources:
            archive = self.cran.source(name, version)
            source = sources.describe(archive, f"{name} {version}") if archive else None
            if source and (source.name, numbers(source.version)) != (name, numbers(version)):
                raise RPackageError(
                    f"{self.cran.label} sent {source.name} {source.version} for {name} {version}."
                )
            self._sources[name, version] = source
        return self._sources[name, version]

    def read(self, origin: Origin, name: str) -> sources.Source | RPackageError:
        """Its source, or what went wrong. `name` is empty if it may hold any package."""
        if origin not in self._origins:
            try:
                self._origins[origin] = sources.describe(origin.read(), origin.label)
            except RPackageError as error:
                self._origins[origin] = error
        source = self._origins[origin]
        if isinstance(source, sources.Source) and name not in ("", source.name):
            return RPackageError(f"{origin.label} holds {source.name}, not {name}.")
        return source
