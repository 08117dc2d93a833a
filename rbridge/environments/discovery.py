"""Find the R to use, and the process environment that makes its numbers repeatable."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from rbridge.confinement.limits import Confinement
from rbridge.environments.home import built_library, data_variables
from rbridge.environments.stored import Stored
from rbridge.environments.system import require_system_for_r
from rbridge.errors import RNotFoundError

_FIXED = {
    # C.UTF-8 exists on every Linux, where en_US.UTF-8 may not; ICU then supplies English order.
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "R_ICU_LOCALE": "en_US",
    "LANGUAGE": "en",
    "TZ": "UTC",
    # Two BLAS threads move gamm's results by 3e-10.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "BLIS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",
}
_ISOLATED = {
    # Naming a file stops R from looking in the working and home folders.
    "R_PROFILE_USER": os.devnull,
    "R_ENVIRON_USER": os.devnull,
    "R_LIBS_USER": "NULL",
    "PYTHONNOUSERSITE": "1",
}
# A first heap of this size spares a fit most of its garbage collections, and large pages most of
# its page faults.
_DEFAULTS = {"R_VSIZE": "256M", "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_USER_SETTINGS = ("R_", "_R_", "RPY2_", "PYTHON", "LD_", "DYLD_", "JAGS_", "LTDL_")
_KEPT_WHEN_CONFINED = {"LD_LIBRARY_PATH", "SDKROOT", *_DEFAULTS}
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
_R_PROBE = "writeLines(paste('R', getRversion(), R.home()))"
_PROBE = "import rpy2.rinterface_lib, rpy2.situation; print(rpy2.situation.get_r_home() or '')"


@dataclass(frozen=True)
class Runtime:
    """An R, and the Python whose rpy2 hosts it. Without that Python, `rscript` hosts it."""

    python: Path | None
    r_home: Path
    managed: bool
    rscript: Path
    confinement: Confinement | None = None

    def confined(self, confinement: Confinement | None) -> "Runtime":
        """The same R within these limits, if there are any. Plain Rscript needs the least."""
        if confinement is None:
            return self
        return replace(self, python=None, confinement=confinement.widened(self.folders()))

    def folders(self) -> list[Path]:
        """All that R reads of its own: its programs, its libraries and its packages."""
        prefix = self.r_home.parent.parent
        whole = [prefix] if self.managed or (prefix / "conda-meta").is_dir() else []
        libraries = () if self.managed else _libraries_of(self.rscript)
        # renv fills a library with links into its cache.
        linked = [one for library in libraries for one in library.iterdir() if one.is_symlink()]
        return [*whole, self.r_home, self.rscript, *libraries, *linked]

    def command(self, expression: str) -> list[str | Path]:
        """Runs R code that holds no space, which R's launchers do not pass on alike."""
        if self.python is None:
            return [self.rscript, "-e", expression]
        # R CMD sets the variables that R's own launcher would. The managed R needs none.
        launcher: list[str | Path] = [] if self.managed else [self.r_home / "bin" / "R", "CMD"]
        host = [self.python, Path(__file__).with_name("embedded.py")]
        return [*launcher, *host, "--slave", "--no-restore", "-e", expression]

    def environment(self) -> dict[str, str]:
        """The whole process environment for a worker or `rscript`; it needs no activation."""
        dropped = ("LC_", *_USER_SETTINGS) if self.managed else ("LC_",)
        variables = {key: text for key, text in os.environ.items() if not key.startswith(dropped)}
        if self.confinement is not None:
            variables = {key: variables[key] for key in variables.keys() & _KEPT_WHEN_CONFINED}
            variables["PATH"] = _SYSTEM_PATH
            if not self.managed:
                libraries = os.pathsep.join(map(str, _libraries_of(self.rscript)))
                variables |= _ISOLATED | {"R_LIBS": libraries}
        path = os.pathsep.join([str(self.rscript.parent), variables.get("PATH", os.defpath)])
        variables = _DEFAULTS | variables | {**_FIXED, "R_HOME": str(self.r_home), "PATH": path}
        if not self.managed:
            return variables
        prefix = self.r_home.parents[1]
        own = {"R_LIBS_SITE": str(built_library(prefix)), "RBRIDGE_MANAGED": "1"}
        return variables | _ISOLATED | own | data_variables(prefix)


def find_runtime() -> Runtime:
    """The R of RBRIDGE_R or RBRIDGE_PYTHON, or else the managed R, installed on first need.

    Raises
    ------
    RNotFoundError
        If there is no usable R and it cannot be installed.
    """
    if (runtime := installed_runtime()) is not None:
        return runtime
    from rbridge.environments.default_r import install

    return managed_runtime(install())


def runtime_choice() -> tuple[str | None, ...]:
    """What `find_runtime` goes by. It is much quicker to compare than to find."""
    names = ("RBRIDGE_R", "RBRIDGE_PYTHON", "RBRIDGE_HOME", "R_HOME", "XDG_CACHE_HOME", "HOME")
    return tuple(map(os.environ.get, names))


def installed_runtime() -> Runtime | None:
    """Like `find_runtime`, but installs nothing."""
    require_system_for_r()
    path = os.environ.get("PATH", os.defpath)
    if rscript := os.environ.get("RBRIDGE_R"):
        return _own_rscript(rscript, path)
    if python := os.environ.get("RBRIDGE_PYTHON"):
        return _own_runtime(python, os.environ.get("R_HOME"), path)
    installation = Stored.default()
    return managed_runtime(installation) if installation.is_complete() else None


def managed_runtime(installation: Stored) -> Runtime:
    return replace(prefix_runtime(installation.prefix), python=installation.prefix / "bin/python")


def prefix_runtime(prefix: Path) -> Runtime:
    """An R that rbridge has installed, under Rscript."""
    return Runtime(None, prefix / "lib/R", True, prefix / "bin/Rscript")


@cache
def _libraries_of(rscript: Path) -> tuple[Path, ...]:
    """Those of a user's own R, which finds some of them through the user's home and variables."""
    listing = subprocess.run(
        [rscript, "--no-init-file", "--default-packages=NULL", "-e", "writeLines(.libPaths())"],
        env={key: text for key, text in os.environ.items() if key != "R_HOME"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return tuple(filter(Path.is_dir, map(Path, os.fsdecode(listing.stdout).splitlines())))


@cache
def _own_rscript(name: str, path: str) -> Runtime:
    advice = "Point it at your R's Rscript, or unset it to let rbridge install its own R."
    found = shutil.which(Path(name).expanduser(), path=path)
    if found is None:
        raise RNotFoundError(f"RBRIDGE_R is {name!r}, which is not a program. {advice}")
    rscript = Path(found).absolute()
    if rscript.name == "R":
        rscript = rscript.with_name("Rscript")
    probe = subprocess.run(
        [rscript, "--vanilla", "--default-packages=NULL", "-e", _R_PROBE],
        env={key: text for key, text in os.environ.items() if key != "R_HOME"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if not (answer := re.search(r"^R (\d+)\.(\d+)\S* (/.*)$", probe.stdout, re.MULTILINE)):
        cause = probe.stderr.strip().rpartition("\n")[2]
        raise RNotFoundError(f"RBRIDGE_R ({rscript}) does not run R code: {cause}. {advice}")
    if (int(answer[1]), int(answer[2])) < (3, 5):
        raise RNotFoundError(
            f"RBRIDGE_R ({rscript}) is R {answer[1]}.{answer[2]}, and rbridge needs 3.5 or newer."
        )
    return Runtime(None, Path(answer[3]), False, rscript)


@cache
def _own_runtime(name: str, r_home: str | None, path: str) -> Runtime:
    advice = (
        'Point it at a Python that has rpy2 and R (pip install "rbridge[system-r]"), '
        "or unset it to let rbridge install its own R."
    )
    found = shutil.which(Path(name).expanduser(), path=path)
    if found is None:
        raise RNotFoundError(f"RBRIDGE_PYTHON is {name!r}, which is not a program. {advice}")
    # Not resolved: a virtual environment's python is a link, and loses its packages if followed.
    python = Path(found).absolute()
    # A conda environment that is not activated has its R beside its Python.
    variables = os.environ | {"PATH": os.pathsep.join([str(python.parent), path])}
    probe = subprocess.run(
        [python, "-c", _PROBE],
        env=variables | {"PYTHONSAFEPATH": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if probe.returncode != 0:
        cause = probe.stderr.strip().rpartition("\n")[2]
        raise RNotFoundError(f"RBRIDGE_PYTHON ({python}) cannot import rpy2: {cause}. {advice}")
    own_home = Path(r_home or probe.stdout.strip().rpartition("\n")[2])
    if not (own_home.is_absolute() and (own_home / "bin" / "Rscript").is_file()):
        raise RNotFoundError(
            f"RBRIDGE_PYTHON ({python}) has rpy2 but finds no R. Put R on the PATH or set R_HOME "
            "to what `R RHOME` prints, or unset RBRIDGE_PYTHON to let rbridge install its own R."
        )
    return Runtime(python, own_home, False, own_home / "bin" / "Rscript")
