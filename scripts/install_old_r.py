"""Install R 3.6.3 from conda-forge into the given folder, and print the path of its Rscript."""

import sys
import tempfile
from pathlib import Path

from rbridge.environments import conda

# jsonlite is for the reference scripts. The bridge itself needs none of these packages.
SPECS = ["r-base=3.6.3", "r-mgcv", "r-mass", "r-nlme", "r-survival", "r-matrix", "r-jsonlite"]

if __name__ == "__main__":
    prefix = Path(sys.argv[1]).absolute()
    packages = conda.solve(SPECS)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        conda.download(packages, Path(scratch, "archives"))
        conda.link(packages, Path(scratch, "archives"), prefix, Path(scratch, "cache"), keep=[])
    print(prefix / "bin" / "Rscript")
