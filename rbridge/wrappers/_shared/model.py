"""The base of results that stand for one fitted R model."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field

from rbridge.convert import RObject
from rbridge.results import Result
from rbridge.runtime.calls import run
from rbridge.wrappers._shared.columns import ModelColumns
from rbridge.wrappers._shared.fitting import ask_r


class Model(Result):
    """It holds its own copy of the R model, so `predict` works in any later worker."""

    r_model: RObject
    columns: ModelColumns
    # What the coefficients mean, for `pool` to check. Levels and knots are there only as hashes.
    estimand: dict[str, str] = Field(default_factory=dict)

    def _without_rows(self) -> dict[str, Any]:
        # A boundary knot is one row's value, and so short a hash of it could be searched for.
        kept = {key: text for key, text in self.estimand.items() if not key.startswith("bases: ")}
        return {"estimand": kept}

    def as_r_object(self) -> RObject:
        """What R receives when this result is passed to `rb.call` or a workspace."""
        return self.r_model

    def r_aliases(self) -> dict[str, str]:
        """The names in the R model of those columns whose own names R cannot read."""
        return self.columns.aliases()

    def export_script(self, folder: str | os.PathLike[str]) -> Path:
        """Write the data and an `analysis.R` that repeats the fit without rbridge.

        The folder is made if need be, and no file in it is overwritten. Run the script from
        that folder, with `Rscript analysis.R`. Returns the script's path.
        """
        versions = {"R": self.provenance.r_version, **self.provenance.packages}
        notes = [
            f"Fitted with {', '.join(f'{name} {version}' for name, version in versions.items())}.",
            *(f"{alias} is the column {name!a}." for name, alias in self.columns.aliases().items()),
        ]
        sent = {"model": self.r_model, "seed": self.provenance.seed, "notes": notes}
        exported = run("export_recipe", sent, packages=self.provenance.packages)
        files = {f"{name}.rds": held.payload for name, held in (exported["files"] or {}).items()}
        if not all(files.values()):
            raise ValueError("export_script needs R, so it cannot be replayed from a recording.")
        files["analysis.R"] = exported["script"].encode()
        paths = {Path(folder, Path(name).name): content for name, content in files.items()}
        for path in paths:
            if path.exists():
                raise FileExistsError(f"{path} exists. Export to a new folder, or delete it.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, content in paths.items():
            path.write_bytes(content)
        return Path(folder, "analysis.R")

    def _ask(self, function: str, *, seed: int | None = None, **arguments: Any) -> Any:
        """The value of `function(model, ...)` in `r_scripts/`. Arguments that are None stay out."""
        sent = {name: value for name, value in arguments.items() if value is not None}
        return ask_r(
            function,
            {"model": self.r_model, **sent},
            packages=self.provenance.packages,
            seed=seed,
            columns=self.columns,
        ).value
