"""Where the managed R lives."""

import json
import os
from dataclasses import asdict, dataclass
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

import platformdirs

from rbridge.environments.lock import Package, current_platform, read_lock

# Only a folder that holds this file is ever deleted, since the home may hold a user's files too.
OWNER_MARK = "made-by-rbridge"


def home() -> Path:
    """The folder in RBRIDGE_HOME, or else the user's cache folder."""
    chosen = os.environ.get("RBRIDGE_HOME")
    return Path(chosen or platformdirs.user_cache_path("rbridge")).expanduser().resolve()


def described_versions(prefix: Path) -> dict[str, str]:
    """The R packages in an environment, and "R", as their DESCRIPTION files give them."""
    versions = {}
    for path in sorted(prefix.glob("lib/R/library/*/DESCRIPTION")):
        fields = HeaderParser().parsestr(path.read_text(encoding="latin-1"))
        versions["R" if path.parent.name == "base" else path.parent.name] = fields["Version"]
    return versions


@dataclass(frozen=True)
class Installation:
    """The folder of one lock's R, which may not exist yet."""

    folder: Path

    @classmethod
    def current(cls) -> "Installation":
        return cls(home() / f"r-{read_lock().fingerprint(current_platform())}")

    @property
    def prefix(self) -> Path:
        return self.folder / "env"

    @property
    def receipt(self) -> Path:
        """Written last, so that an interrupted install is never taken for a whole one."""
        return self.folder / "installed.json"

    def is_complete(self) -> bool:
        # conda writes the prefix into R's files, so a folder that was moved no longer works.
        return (
            self._read_receipt().get("prefix") == str(self.prefix)
            and (self.prefix / "bin" / "python").is_file()
            and (self.prefix / "bin" / "Rscript").is_file()
        )

    def packages(self) -> list[Package]:
        """What the last finished install put here."""
        return [Package(**entry) for entry in self._read_receipt().get("packages", [])]

    def _read_receipt(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.receipt.read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return {}

    def write_receipt(self, packages: list[Package]) -> None:
        content = {"prefix": str(self.prefix), "packages": [asdict(item) for item in packages]}
        draft = self.receipt.with_suffix(".part")
        with draft.open("w", encoding="utf-8") as file:
            json.dump(content, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.receipt)
