"""Run lintr on r_scripts/, in the managed R (`rbridge install --add lintr`)."""

import subprocess
import sys
from pathlib import Path

from rbridge.environments.discovery import find_runtime

SCRIPTS = Path(__file__).resolve().parent

if __name__ == "__main__":
    runtime = find_runtime()
    command = [runtime.rscript, SCRIPTS / "lint_r.R"]
    sys.exit(subprocess.call(command, cwd=SCRIPTS.parent, env=runtime.environment()))
