"""One source package through `R CMD INSTALL`, with an R's own compilers."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from rbridge.confinement import NETWORK_MARK
from rbridge.confinement.limits import Confinement, end_group, watch_group
from rbridge.environments import mac, sources
from rbridge.environments.discovery import prefix_runtime
from rbridge.environments.home import cache_folder, data_variables
from rbridge.environments.solution import RPackage
from rbridge.errors import RPackageError

# A package finds its libraries from where it lies, so that a copy can serve another installation.
_HERE = "@loader_path" if sys.platform == "darwin" else "$$ORIGIN"
_RELOCATABLE = f"LDFLAGS := -Wl,-rpath,'{_HERE}/../../../..' $(LDFLAGS)\n"
# An old R gets today's compilers, which refuse code that those of its time took.
_LENIENT = (
    "CFLAGS += -std=gnu11 -fcommon -Wno-error=implicit-function-declaration "
    "-Wno-error=implicit-int -Wno-error=int-conversion -Wno-error=incompatible-pointer-types\n"
    "FFLAGS += -std=legacy\n"
)
# Since GCC 13, the standard headers no longer bring in uint32_t and its like.
_WHOLE_NUMBERS = "CXX98FLAGS += -include stdint.h\n" + "".join(
    f"CXX{standard}FLAGS += -include cstdint\n" for standard in ("", 11, 14, 17, 20, 23)
)
# Nothing else of the caller's, such as an active conda's CFLAGS, may change what is built.
_PASSED_ON = re.compile(r"HOME|PATH|USER|LANG.*|TZ|R_.*|.*_THREADS|.*_proxy|SDKROOT", re.IGNORECASE)
# A script that fails to fetch its library may go on to run itself, without end.
_MOST_PROCESSES = 100


class BuildError(RPackageError):
    """A source package did not compile or install."""

    package: RPackage
    # This one, and those of the builds that ran beside it.
    all_failures: Sequence["BuildError"]


class Compilation:
    """It starts at once. `built` is the folder that the package becomes."""

    def __init__(
        self, package: RPackage, prefix: Path, is_old: bool, built: Path, limits: Confinement | None
    ) -> None:
        self.package, self._built, self._is_confined = package, built, limits is not None
        self._log = cache_folder("logs") / f"{built.name}.log"
        self._scratch = scratch = Path(tempfile.mkdtemp(dir=cache_folder("building")))
        (library := scratch / "library").mkdir()
        flags = _RELOCATABLE + _WHOLE_NUMBERS + _LENIENT * is_old
        (scratch / "Makevars").write_text(flags, encoding="ascii")
        archive = scratch / f"{package.name}_{package.version}.tar.gz"
        shutil.copyfile(sources.cached(package.sha256), archive)
        runtime = prefix_runtime(prefix).confined(limits)
        usual = runtime.environment()
        variables = {name: text for name, text in usual.items() if _PASSED_ON.fullmatch(name)} | {
            "TMPDIR": str(scratch),
            "R_MAKEVARS_USER": str(scratch / "Makevars"),
            "MAKEFLAGS": f"-j{min(os.cpu_count() or 1, 4)}",
            "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
            "CONDA_PREFIX": str(prefix),
            "TAR": "tar",
            **data_variables(prefix),
        }
        del variables["R_HOME"]
        command: Sequence[str | Path] = [prefix / "bin/R", "CMD", "INSTALL", "-l", library, archive]
        command = mac.with_compilers(command)
        if runtime.confinement:
            command, variables = runtime.confinement.wrapped(command, variables, scratch)
        with self._log.open("wb") as output:
            self._child = subprocess.Popen(
                command,
                env=variables,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        self._watchdog = watch_group(self._child, subprocess.PIPE, scratch)
        self._next_count = time.monotonic() + 2

    def has_ended(self) -> bool:
        if time.monotonic() > self._next_count and self._child.poll() is None:
            self._next_count = time.monotonic() + 2
            with suppress(psutil.Error):
                if len(psutil.Process(self._child.pid).children(recursive=True)) > _MOST_PROCESSES:
                    end_group(self._child, self._is_confined)
                    with self._log.open("a") as log:
                        log.write(
                            "\nERROR: its build went on starting processes, and was stopped.\n"
                        )
        return self._child.poll() is not None

    def keep(self) -> BuildError | None:
        """Once it has ended."""
        end_group(self._child, self._is_confined)
        made = self._scratch.resolve() / "library" / self.package.name
        if not self._child.returncode and made.is_dir() and made.resolve() == made:
            made.rename(self._built)
            return None
        error = BuildError(
            f"{self.package.name} {self.package.version} could not be built: {_cause(self._log)}\n"
            f"The whole log is in {self._log}"
        )
        error.package = self.package
        return error

    def close(self) -> None:
        if not self.has_ended():
            end_group(self._child, self._is_confined)
            self._child.wait()
        self._watchdog.communicate()
        shutil.rmtree(self._scratch, ignore_errors=True)


def require_working_r(prefix: Path) -> None:
    """Otherwise each package would be blamed in turn."""
    r = prefix_runtime(prefix)
    command: list[str | Path] = [r.rscript, "--vanilla", "-e", "invisible(stats::qnorm(0.5))"]
    done = subprocess.run(command, env=r.environment(), capture_output=True, check=False)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-400:]
        raise RPackageError(f"R itself does not start in {prefix}: {said}\nAsk for another R.")


def _cause(log: Path) -> str:
    """The first complaint, as the later ones follow from it."""
    said = log.read_text("utf-8", "replace")
    if NETWORK_MARK in said:
        return "it tried to reach the network, which --allow-network opens to it."
    lines = [line.strip() for line in said.splitlines()]
    complaint = re.compile(r"No space left|\b[Ee]rror\b(?![=-])|\bERROR\b|undefined reference")
    first = next((n for n, line in enumerate(lines) if complaint.search(line)), len(lines) - 1)
    shown = lines[first : first + 1]
    # R puts a long message on the next line.
    return " ".join(lines[first : first + 2] if "".join(shown).endswith(":") else shown)[:400]
