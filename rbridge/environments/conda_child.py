"""Runs py-rattler's jobs. It is started as a script, and imports nothing of rbridge.

rattler's threads cannot be stopped from Python. In a process of their own they end with Ctrl-C,
never write to a half-made R after its lock is released, and stay clear of the caller's event loop.
Each request is one line of JSON on stdin. Replies are lines of JSON on stdout.
"""

import asyncio
import functools
import json
import os
import queue
import re
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import rattler
from rattler.exceptions import SolverError
from rattler.package_streaming import download_to_writer

Entry = dict[str, Any]
Records = list[rattler.RepoDataRecord]
Attempt = Callable[[list[str]], Awaitable[Records]]
PARALLEL_DOWNLOADS = 8

_reply_lock = threading.Lock()


def reply(**message: object) -> None:
    with _reply_lock:
        print(json.dumps(message), flush=True)


async def solve(
    channel: str,
    platform: str,
    specs: list[str],
    optional: list[str],
    keep: list[Entry],
    system: dict[str, str] | None,
    cache: str,
) -> Entry:
    """The packages that `specs` need beyond those in `keep`, none of which may move."""
    source, gateway = rattler.Channel(channel), _gateway(cache)
    kept = {entry["name"] for entry in keep}
    subdirs: Any = [platform, "noarch"]
    pinned, virtual = [_pinned(entry, source) for entry in keep], _virtual_packages(system)
    rs = await gateway.query([source], subdirs, [s for s in specs if _name(s) == "r-base"], False)
    limits = _without_unbounded_fortran([record for some in rs for record in some])

    async def attempt(more: list[str]) -> Records:
        return await rattler.solve(
            [source],
            [*specs, *kept, *more],
            gateway=gateway,
            platforms=subdirs,
            pinned_packages=pinned,
            virtual_packages=virtual,
            constraints=limits,
        )

    records, dropped = await _most(attempt, optional)
    by_name = {record.name.normalized: record for record in records}
    new = {name: by_name[name] for name in sorted(by_name.keys() - kept - _superseded(by_name))}
    return {
        "packages": [_entry(record, set(by_name)) for record in new.values()],
        "depends": {name: list(map(_name, record.depends)) for name, record in new.items()},
        "dropped": dropped,
    }


async def _most(attempt: Attempt, optional: list[str]) -> tuple[Records, list[str]]:
    """Solve with each spec that fits those before it, and name the others."""
    # Each spec that is left out, and the earlier ones that it was shown not to fit.
    misfits: dict[str, list[str]] = {}
    while True:
        specs = [spec for spec in optional if spec not in misfits]
        try:
            return await attempt(specs), [spec for spec in optional if spec in misfits]
        except SolverError as conflict:
            *earlier, last = await _conflicting(attempt, specs, conflict)
        misfits = {spec: why for spec, why in misfits.items() if last not in why} | {last: earlier}


async def _conflicting(attempt: Attempt, specs: list[str], conflict: SolverError) -> list[str]:
    """Those of `specs` that the solver blames, if they do conflict, or else the first that do."""

    async def fit(some: list[str]) -> bool:
        with suppress(SolverError):
            await attempt(some)
            return True
        return False

    words = set(str(conflict).split())
    if (blamed := [spec for spec in specs if _name(spec) in words]) and not await fit(blamed):
        return blamed
    if not specs:
        raise conflict
    await attempt([])
    fitting, failing = 0, len(specs)
    while failing - fitting > 1:
        middle = (fitting + failing) // 2
        fitting, failing = (middle, failing) if await fit(specs[:middle]) else (fitting, middle)
    return specs[:failing]


async def builds(channel: str, platform: str, names: list[str], cache: str) -> dict[str, Entry]:
    """For each version of each name: the day of its first build, for any R and for each."""
    subdirs: Any = [platform, "noarch"]
    asked = sorted({*names, "r-base"})
    found = await _gateway(cache).query([rattler.Channel(channel)], subdirs, asked, False)
    records = [record for some in found for record in some]
    every_r = [record for record in records if record.name.normalized == "r-base"]

    @functools.cache
    def fitting(*bounds: str) -> set[str]:
        specs = list(map(rattler.MatchSpec, bounds))
        return {str(r.version) for r in every_r if all(spec.matches(r) for spec in specs)}

    tables: dict[str, Entry] = {name: {} for name in asked}
    for record in records:
        day = str(record.timestamp or "9999-12-31")[:10]
        rs = fitting(*(spec for spec in record.depends if _name(spec) == "r-base"))
        days = tables[record.name.normalized].setdefault(str(record.version), {})
        for r in ("", *rs):
            days[r] = min(day, days.get(r, day))
    return tables


def _superseded(by_name: dict[str, rattler.RepoDataRecord]) -> set[str]:
    """An early sqlite holds the library itself, and would overwrite the newer one of libsqlite."""
    has_both = {"sqlite", "libsqlite"} <= by_name.keys()
    is_early = has_both and "libsqlite" not in map(_name, by_name["sqlite"].depends)
    return {"sqlite"} if is_early else set()


def _without_unbounded_fortran(rs: Records) -> list[str]:
    """An early build of R 3.5 takes any libgfortran, and starts with none of today's."""
    early = [record.build_number for record in rs if "libgfortran >=3.0" in record.depends]
    return [f'r-base[build_number=">{max(early)}"]'] if early else []


@functools.cache
def _gateway(cache: str) -> rattler.Gateway:
    return rattler.Gateway(cache_dir=Path(cache), client=rattler.Client.default_client())


def _name(spec: str) -> str:
    return re.split(r"[^\w.-]", spec)[0]


def _entry(record: rattler.RepoDataRecord, solved: set[str]) -> Entry:
    return {
        "name": record.name.normalized,
        "version": str(record.version),
        "build": str(record.build),
        "subdir": str(record.subdir),
        "file": record.file_name,
        "size": record.size,
        "sha256": (record.sha256 or b"").hex(),
        "constrains": [spec for spec in record.constrains if _name(spec) not in solved],
    }


def _pinned(entry: Entry, source: rattler.Channel) -> rattler.RepoDataRecord:
    # Kept packages are known to fit together, so only their limits on newcomers matter.
    record = rattler.PackageRecord(
        entry["name"],
        entry["version"],
        rattler.BuildString(entry["build"]),
        0,
        entry["subdir"],
        constrains=entry["constrains"],
    )
    return rattler.RepoDataRecord(record, entry["file"], _url(source, entry), source.base_url)


def _virtual_packages(system: dict[str, str] | None) -> list[rattler.GenericVirtualPackage]:
    if system is None:
        return [package.into_generic() for package in rattler.VirtualPackage.detect()]
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in system.items()
    ]


def _url(source: rattler.Channel, entry: Entry) -> str:
    return f"{source.base_url}{entry['subdir']}/{entry['file']}"


class _CountingWriter:
    def __init__(self, file: BinaryIO, arrived: list[int]) -> None:
        self.file = file
        self.arrived = arrived

    def write(self, chunk: bytes) -> None:
        self.file.write(chunk)
        self.arrived.append(len(chunk))
        reply(advance=len(chunk))


async def download(channel: str, packages: list[Entry], folder: str, patience: float) -> None:
    """Fetch each archive to `<file>.part`; the caller checks it and gives it its name."""
    source = rattler.Channel(channel)
    client = rattler.Client.default_client()
    slots = asyncio.Semaphore(PARALLEL_DOWNLOADS)
    arrived: list[int] = []

    async def fetch(entry: Entry) -> None:
        async with slots:
            with Path(folder, entry["file"] + ".part").open("wb") as file:
                writer = _CountingWriter(file, arrived)
                await download_to_writer(client, _url(source, entry), writer)

    # The client's own timeout bounds a whole transfer, and would end a slow but healthy one.
    transfers = asyncio.gather(*map(fetch, packages))
    while not (await asyncio.wait([transfers], timeout=patience))[0]:
        if not arrived:
            raise TimeoutError(f"the channel sent nothing for {patience:g} seconds")
        arrived.clear()
    await transfers


class _LinkProgress(rattler.InstallerReporter):
    def on_transaction_operation_complete(self, operation: int) -> None:
        reply(advance=1)


async def link(archives: list[str], keep: list[str], prefix: str, cache: str) -> None:
    """Unpack local archives into `prefix`, leaving the packages in `keep` as they are."""
    records = await asyncio.gather(*map(rattler.RepoDataRecord.from_package_archive, archives))
    present = map(rattler.PrefixRecord.from_path, Path(prefix, "conda-meta").glob("*.json"))
    kept = [record for record in present if record.name.normalized in keep]
    await rattler.install(
        [*kept, *records],
        prefix,
        cache_dir=Path(cache),
        ignored_packages=set(keep),
        execute_link_scripts=False,
        reporter=_LinkProgress(),  # type: ignore[abstract]  # the other callbacks do nothing
    )


def _listen(requests: "queue.SimpleQueue[Entry]") -> None:
    for line in sys.stdin:
        requests.put(json.loads(line))
    # The parent is gone. rattler's threads can crash an interpreter that shuts down around them.
    os._exit(1)


def main() -> None:
    requests = queue.SimpleQueue[Entry]()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    jobs: dict[str, Any] = {"solve": solve, "builds": builds, "download": download, "link": link}
    while request := requests.get():
        try:
            reply(result=asyncio.run(jobs[request.pop("job")](**request)))
        except Exception as error:
            reply(error=str(error), is_conflict=isinstance(error, SolverError))


if __name__ == "__main__":
    main()
