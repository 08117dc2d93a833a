"""Solve, fetch, check and unpack conda packages."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rbridge.environments.lock import Package, current_platform
from rbridge.progress import progress_bar

# Locks and downloads for another machine are solved for this, which RHEL 8 and Debian 10 have.
OLDEST_GLIBC = "2.28"
STALL_SECONDS = 60.0


class CondaError(Exception):
    """A step failed. The installer adds what to do about it."""


def channel() -> str:
    return os.environ.get("RBRIDGE_CHANNEL") or "conda-forge"


def channel_label() -> str:
    """The channel for messages: a mirror's address may hold a password or a token."""
    return "RBRIDGE_CHANNEL" if os.environ.get("RBRIDGE_CHANNEL") else "conda-forge"


def offline() -> bool:
    return os.environ.get("RBRIDGE_OFFLINE", "").lower() not in ("", "0", "false", "no")


def solve(
    specs: Sequence[str], keep: Sequence[Package] = (), *, for_platform: str | None = None
) -> list[Package]:
    """The packages that `specs` need beyond `keep`, for this machine or any of `for_platform`."""
    require_online()
    portable = for_platform is not None and for_platform.startswith("linux")
    with tempfile.TemporaryDirectory(prefix="rbridge-solve-") as cache:
        entries = _run(
            "solve",
            channel=channel(),
            platform=for_platform or current_platform(),
            specs=list(specs),
            keep=[asdict(package) for package in keep],
            glibc=OLDEST_GLIBC if portable else None,
            cache=cache,
        )
    return [Package(**entry) for entry in entries]


def download(packages: Sequence[Package], folder: Path) -> None:
    """Bring the archives into `folder`, checked, skipping those that are already there."""
    require_online()
    folder.mkdir(parents=True, exist_ok=True)
    for package in packages:
        _accept_part(package, folder)
    wanted = [package for package in packages if not is_intact(package, folder / package.file)]
    if not wanted:
        return
    total = sum(package.size for package in wanted)
    with progress_bar("Downloading", total, unit="B", unit_scale=True, delay=0) as bar:
        if (mirror := _local_channel()) is None:
            entries = [asdict(package) for package in wanted]
            _run(
                "download",
                bar.update,
                channel=channel(),
                packages=entries,
                folder=str(folder),
                patience=STALL_SECONDS,
            )
        else:
            for package in wanted:
                source = mirror / package.subdir / package.file
                shutil.copyfile(source, folder / f"{package.file}.part")
                bar.update(package.size)
    wrong = [package.file for package in wanted if not _accept_part(package, folder)]
    if wrong:
        raise CondaError(f"{channel_label()} sent files with the wrong SHA-256: {brief(wrong)}")


def link(
    packages: Sequence[Package], folder: Path, prefix: Path, cache: Path, keep: Sequence[Package]
) -> None:
    """Unpack checked archives from `folder` into `prefix`, beside the packages in `keep`."""
    with progress_bar("Unpacking", len(packages), unit=" packages", delay=0) as bar:
        _run(
            "link",
            bar.update,
            archives=[str(folder / package.file) for package in packages],
            keep=[package.name for package in keep],
            prefix=str(prefix),
            cache=str(cache),
        )


def is_intact(package: Package, path: Path) -> bool:
    if not path.is_file() or path.stat().st_size != package.size:
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == package.sha256


def brief(names: Sequence[str], limit: int = 5) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def require_online() -> None:
    if offline():
        raise CondaError("RBRIDGE_OFFLINE forbids downloads")


def _accept_part(package: Package, folder: Path) -> bool:
    part = folder / f"{package.file}.part"
    if is_intact(package, part):
        part.replace(folder / package.file)
        return True
    part.unlink(missing_ok=True)
    return False


def _local_channel() -> Path | None:
    address = urlsplit(channel())
    if address.scheme == "file":
        return Path(url2pathname(address.path))
    return Path(channel()) if Path(channel()).is_absolute() else None


def _run(job: str, advance: Callable[[int], object] | None = None, **request: object) -> Any:
    # -P keeps this folder's modules from shadowing the standard library's in the child.
    command = [sys.executable, "-P", str(Path(__file__).with_name("conda_child.py"))]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as child,
    ):
        assert child.stdin is not None and child.stdout is not None
        try:
            print(json.dumps({"job": job, **request}), file=child.stdin, flush=True)
            for message in map(json.loads, child.stdout):
                if "result" in message:
                    return message["result"]
                if "error" in message:
                    raise CondaError(message["error"].strip())
                if advance is not None:
                    advance(message["advance"])
        finally:
            child.kill()
            child.wait()
        errors.seek(0)
        raise CondaError(f"the installer ended early (status {child.returncode}) {errors.read()}")
