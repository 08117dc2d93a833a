"""Solve the pins below, install the result, and write the runtime lock and renv.lock from it.

Run `python scripts/write_locks.py` on linux-64 after changing a pin. With `--keep`, the locked
archives stay as they are and only R's view of them is read again.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from rbridge.environments import conda, lock
from rbridge.environments.default_r import install
from rbridge.environments.renv_lock import renv_lock
from rbridge.environments.sources import described_versions

PLATFORMS = ["linux-64"]
PINS = {
    "r-base": "4.5.3",
    "rpy2": "3.6.8",
    "jags": "4.3.2",
    "r-coda": "0.19_4.1",
    "r-gam": "1.22_7",
    "r-gbm": "2.2.3",
    "r-glmnet": "4.1_10",
    "r-hmisc": "5.2_6",
    "r-lattice": "0.23_1",
    "r-mass": "7.3_66",
    # lme4 is built against one exact Matrix, and `--add r-lme4` must work.
    "r-matrix": "1.7_5",
    "r-mgcv": "1.9_4",
    "r-nlme": "3.1_170",
    "r-pls": "2.9_0",
    "r-renv": "1.2.4",
    "r-rjags": "4_17",
    "r-rstpm2": "1.7.1",
    "r-survey": "4.5",
    "r-survival": "3.8_12",
}
# The first install goes without these, and the first call that needs one adds it.
ON_DEMAND = {
    "betareg": ["betareg==3.2-6"],
    "broom": ["broom==1.0.13"],
    "broom.mixed": ["broom.mixed==0.2.9.7"],
    "flexsurv": ["flexsurv==2.3.2"],
    "geepack": ["geepack==1.3.13"],
    # It warns under any TMB but the one that it was built with.
    "glmmTMB": ["glmmTMB==1.1.14", "TMB==1.9.19"],
    "lme4": ["lme4==2.0-6"],
    "lmerTest": ["lmerTest==3.2-1"],
    "marginaleffects": ["marginaleffects==0.32.0"],
    "metafor": ["metafor==4.8-0"],
    "mice": ["mice==3.19.0"],
    "ordinal": ["ordinal==2025.12-29"],
    "pscl": ["pscl==1.5.9"],
    "quantreg": ["quantreg==6.1"],
    "rms": ["rms==8.1-1"],
}
RENV_LOCK = Path(__file__).parents[1] / "renv.lock"


def write_runtime_lock(content: lock.Lock) -> None:
    lock.LOCK_FILE.write_text(json.dumps(asdict(content), indent=1) + "\n", encoding="utf-8")
    lock.read_lock.cache_clear()


def read_r_versions(prefix: Path, packages: list[lock.Package]) -> dict[str, str]:
    """conda lowers the case of names and respells versions, so R's own files are the source."""
    locked = {package.name for package in packages}
    described = described_versions(prefix)
    return {"R": described["R"]} | {
        name: version for name, version in described.items() if f"r-{name.lower()}" in locked
    }


def write_renv_lock(versions: dict[str, str]) -> None:
    packages = {name: {"Version": one, "Repository": "CRAN"} for name, one in versions.items()}
    RENV_LOCK.write_text(renv_lock(packages.pop("R")["Version"], packages), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="do not solve again")
    if parser.parse_args().keep:
        pins, platforms = lock.read_lock().pins, lock.read_lock().platforms
    else:
        pins = ["python 3.12.*", *(f"{name} =={version}" for name, version in PINS.items())]
        platforms = {name: conda.solve(pins, for_platform=name) for name in PLATFORMS}
        write_runtime_lock(lock.Lock(pins, {"R": PINS["r-base"]}, platforms, ON_DEMAND))
    versions = read_r_versions(install().prefix, platforms[lock.current_platform()])
    write_runtime_lock(lock.Lock(pins, versions, platforms, ON_DEMAND))
    write_renv_lock(versions)


if __name__ == "__main__":
    main()
