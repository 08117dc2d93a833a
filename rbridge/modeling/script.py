"""An R script under construction, with the files that go beside it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rbridge.convert.formula import backtick
from rbridge.environments.renv_lock import renv_lock
from rbridge.results import Provenance
from rbridge.results.base import as_made
from rbridge.runtime.calls import run
from rbridge.runtime.objects import RObject

# What R's `script_part` gives.
Part = Mapping[str, Any]


@dataclass
class Script:
    """`attached` has the packages of its `library` calls so far."""

    lines: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    attached: list[str] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)
    provenances: list[Provenance] = field(default_factory=list)

    def note(self, *notes: str) -> None:
        self.lines += (f"# {' '.join(note.split())}" for note in notes)

    def add(self, part: Part) -> None:
        libraries = [name for name in part.get("libraries") or () if name not in self.attached]
        self.attached += libraries
        self.packages.update(libraries, part["packages"] or ())
        self.lines += (f"library({name})" for name in libraries)
        for name, held in (part.get("files") or {}).items():
            if not len(held.payload):
                raise ValueError(
                    "export_script needs R, so it cannot be replayed from a recording."
                )
            file = self.add_file(f"{name}.rds", bytes(held.payload))
            self.lines.append(f"{backtick(name)} <- readRDS({r_text(file)})")
        self.lines.append(part["code"])

    def add_file(self, wanted: str, content: bytes) -> str:
        """Its name. Fits to the same data share a file."""
        stem, _, ending = Path(wanted).name.rpartition(".")
        # Some systems take X.rds and x.rds for one file.
        taken = {name.lower(): name for name in self.files}
        name, number = f"{stem}.{ending}", 1
        while name.lower() in taken and self.files[taken[name.lower()]] != content:
            number += 1
            name = f"{stem}_{number}.{ending}"
        name = taken.get(name.lower(), name)
        self.files[name] = content
        return name

    def copy(self) -> "Script":
        return Script(**{name: value.copy() for name, value in vars(self).items()})

    def save(self, folder: str | os.PathLike[str]) -> Path:
        versions = self._versions()
        opening = [
            f"# Fitted with {', '.join(f'{name} {one}' for name, one in versions.items())}.",
            "# renv::restore() installs the versions of the packages that renv.lock lists.",
        ]
        texts = {"analysis.R": "\n".join([*opening, "", *self.lines, ""])}
        texts["renv.lock"] = self._lock(versions)
        files = self.files | {name: text.encode() for name, text in texts.items()}
        for path in (Path(folder, name) for name in files):
            if path.exists() or path.is_symlink():
                raise FileExistsError(f"{path} exists. Export to a new folder, or delete it.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return Path(folder, "analysis.R")

    def _versions(self) -> dict[str, str]:
        versions: dict[str, str] = {}
        for made in self.provenances:
            for name, version in {"R": made.r_version, **made.packages}.items():
                if versions.setdefault(name, version) != version:
                    raise ValueError(
                        f"These results were made with {name} {versions[name]} and {version}, and "
                        "one script has one version. Export them to separate folders."
                    )
        return versions

    def _lock(self, versions: Mapping[str, str]) -> str:
        described: dict[str, dict[str, Any]] = {}
        for made in {one.environment_lock: one for one in self.provenances}.values():
            with as_made(made):
                found = run("describe_needs", {"packages": sorted({*self.packages, *versions})})
            described = (found or {}) | described
        # A result that was loaded may be older than what is installed.
        for name in described.keys() & versions.keys():
            described[name]["Version"] = versions[name]
        return renv_lock(versions["R"], described)


class Step(ABC):
    """How a script makes one result, which it leaves in the R variable `variable`."""

    variable: str

    @abstractmethod
    def write(self, script: Script, expected: np.ndarray | None = None) -> Part:
        """Returns its last part, with the `reading` of any `expected` estimates and errors."""

    @property
    def n_bytes(self) -> int:
        """The memory that keeping it takes."""
        return 0


@dataclass(frozen=True)
class FitStep(Step):
    """`files` are those that the recipe's code names."""

    model: RObject
    provenance: Provenance
    aliases: Mapping[str, str]
    files: Mapping[str, bytes] = field(default_factory=dict)
    variable = "fit"

    def write(self, script: Script, expected: np.ndarray | None = None) -> Part:
        made = self.provenance
        sent = {"model": self.model, "seed": made.seed, "attached": script.attached}
        with as_made(made):
            part: Part = run("export_recipe", sent | {"expected": expected}, packages=made.packages)
        return self.add(script, part)

    def add(self, script: Script, part: Part) -> Part:
        script.provenances.append(self.provenance)
        script.note(*corrections(self.provenance.departures))
        # R's output has the stand-ins too, and its reader may not see the script.
        script.lines += (
            f"writeLines({r_text(f'{alias} is the column {name!r}.')})"
            for name, alias in self.aliases.items()
        )
        for name, content in self.files.items():
            if (given := script.add_file(name, content)) != name:
                part = {**part, "code": part["code"].replace(r_text(name), r_text(given))}
        script.add(part)
        return part

    @property
    def n_bytes(self) -> int:
        return len(self.model.payload)


class KeptStep:
    """The step of a result that has no R model of its own. It is never saved or pickled."""

    def __init__(self, step: Step | None = None) -> None:
        self.step = step

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return KeptStep, ()

    def __deepcopy__(self, memo: object) -> "KeptStep":
        return self


def corrections(departures: Iterable[str]) -> list[str]:
    return [f"It corrects R, for: {name}." for name in departures]


def r_text(text: str) -> str:
    """An R string that holds this text, in ASCII."""

    def spelt(sign: str) -> str:
        if sign in '"\\':
            return f"\\{sign}"
        is_storable = sign != "\0" and not "\ud800" <= sign <= "\udfff"
        return sign if " " <= sign <= "~" else f"\\U{ord(sign) if is_storable else 0xFFFD:08x}"

    return f'"{"".join(map(spelt, text))}"'
