"""A paper's scripts under `rbridge reproduce`, against the same scripts under Rscript."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import FOLDER, Row, in_turns, main, seconds

from rbridge.environments.discovery import find_runtime

PAPERS = {
    "paper_fits": "A paper of large fits, a bootstrap, tables and figures",
    "paper_statements": "A short paper of many small statements",
}


def measure(full: bool) -> Iterator[Row]:
    for name, title in PAPERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            here, there = _times(FOLDER / "reference" / f"{name}.R", Path(scratch))
        detail = f"{here:.1f} s against Rscript's {there:.1f} s"
        yield Row(title, detail, here / there, at_most=1.2)


def _times(script: Path, scratch: Path) -> list[float]:
    """The whole command, from its plan to its report. Rscript leaves the files to check."""
    (paper := scratch / "paper").mkdir()
    shutil.copy(script, paper)
    r = find_runtime()
    plain = {"args": [r.rscript, script.name], "env": r.environment(), "cwd": paper}
    ours = {"args": [sys.executable, "-m", "rbridge", "reproduce", paper], "cwd": scratch}

    def run(**command: object) -> float:
        return seconds(lambda: subprocess.run(**command, check=True, capture_output=True))

    return in_turns(lambda: run(**plain), lambda: run(**ours))[::-1]


if __name__ == "__main__":
    main(measure)
