"""`rbridge doctor`: what is installed where, and whether it works. It installs nothing."""

import os
import platform
import sys
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

import numpy as np

from rbridge import datasets
from rbridge._version import __version__
from rbridge.environments import conda, default_r, network
from rbridge.environments.discovery import Runtime, installed_runtime
from rbridge.environments.lock import locked_r_versions, read_lock
from rbridge.environments.options import options
from rbridge.environments.sources import described_versions
from rbridge.environments.stored import Stored, stored
from rbridge.errors import RBridgeError, RPackageError
from rbridge.modeling.registration import WRAPPERS
from rbridge.runtime.calls import execute
from rbridge.runtime.messages import Request, Session, named_arguments
from rbridge.wrappers.stats import lm

# The two-part method can also fit with gam.
R_PACKAGES = sorted({"gam", *(packages[0] for packages in WRAPPERS.values())}, key=str.casefold)
_PYTHON_PACKAGES = ("pandas", "numpy", "pyarrow", "pydantic", "py-rattler")
_PATIENCE_SECONDS = 120
_REPAIR = "Repair it with `rbridge install --force`."


class Finding(NamedTuple):
    topic: str
    text: str
    fault: bool = False


def run() -> int:
    """Print the findings, and return 1 if any is a fault."""
    n_faults = 0
    with options(timeout=_PATIENCE_SECONDS, progress=False):
        for finding in _findings():
            n_faults += finding.fault
            print(f"{finding.topic:<10}{'FAULT: ' * finding.fault}{finding.text}", flush=True)
    print(f"\nFaults found: {n_faults}." if n_faults else "\nEverything works.")
    return int(n_faults > 0)


def _findings() -> Iterator[Finding]:
    yield Finding("rbridge", f"{__version__} on {platform.platform()}")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _PYTHON_PACKAGES)
    yield Finding("Python", f"{platform.python_version()} at {sys.executable} ({versions})")
    yield Finding(
        "Downloads", "forbidden by RBRIDGE_OFFLINE" if network.offline() else conda.channel_label()
    )
    current = Stored.default()
    try:
        if (runtime := installed_runtime()) is None:
            yield Finding("R", f"not installed in {current.folder}. Run `rbridge install`.", True)
            return
        owner = (
            "installed by rbridge" if runtime.managed else f"your own, through {_own_variable()}"
        )
        yield Finding("R home", f"{runtime.r_home} ({owner})")
        for other in stored("r-*"):
            if other != current:
                yield Finding("Also", f"{other.folder}, of another release of rbridge")
        if runtime.managed:
            yield from _against_lock(current)
        yield from _in_r(runtime)
    except (RBridgeError, OSError, ValueError) as error:
        repair = "" if _own_variable() else f"\n{_REPAIR}"
        yield Finding("R", f"{error}{repair}", True)


def _own_variable() -> str | None:
    return next(filter(os.environ.get, ("RBRIDGE_R", "RBRIDGE_PYTHON")), None)


def _against_lock(installation: Stored) -> Iterator[Finding]:
    found, locked = described_versions(installation.prefix), locked_r_versions()
    wrong = [
        f"{name} is {found.get(name, 'missing')} (locked: {version})"
        for name, version in locked.items()
        if found.get(name) != version
    ]
    exact = {package.name for package in read_lock().for_this_platform()}
    if not wrong:
        yield Finding("Lock", f"R and all {len(locked) - 1} locked R packages have their versions")
    elif exact:
        yield Finding("Lock", f"{conda.brief(wrong)}. {_REPAIR}", True)
    else:
        yield Finding("Lock", f"this platform solves the pins, and {conda.brief(wrong)}")
    if exact and (added := sorted(installation.contents().names() - exact)):
        yield Finding("Added", conda.brief(added, 12))


def _in_r(runtime: Runtime) -> Iterator[Finding]:
    session = _session()
    version = session.lock_differences.get("R", session.r_version)
    yield Finding("R", f"{version}, {session.blas}, {session.rng_kind}")
    advice = _REPAIR if runtime.managed else "renv.lock lists the packages that your R needs."
    unbuilt = default_r.unbuilt(Stored.default().contents()) if runtime.managed else []
    for name in R_PACKAGES:
        if name in unbuilt:
            yield Finding(name, "has no binary for this platform, and is built on first use")
            continue
        try:
            session = _session(name)
        except RBridgeError as error:
            cause = str(error).partition("\n")[0].partition(" Add it")[0]
            # A person's own R need not have every wrapper's package.
            is_fault = runtime.managed or not isinstance(error, RPackageError)
            yield Finding(name, f"{cause} {advice}", is_fault)
        else:
            yield Finding(name, session.lock_differences.get(name, session.packages[name]))
    cars = datasets.load("datasets", "cars")
    slope = lm("dist ~ speed", cars).coefficients["estimate"]["speed"]
    expected = np.polyfit(cars["speed"], cars["dist"], 1)[0]
    text = f"lm(dist ~ speed, cars) has slope {slope:.9f}; NumPy gives {expected:.9f}"
    yield Finding("Fit", text, not abs(slope - expected) < 1e-9)


def _session(*packages: str) -> Session:
    """Load the packages, which is when a missing library shows."""
    return execute(Request("draw_seeds", named_arguments({"n": 0}), packages)).session
