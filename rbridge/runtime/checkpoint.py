"""Finished tasks on disk, so that a long job can resume."""

import json
import os
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rbridge.convert import digest, node_files
from rbridge.runtime.messages import Reply, Session

FORMAT_VERSION = 1
_WAY_OUT = "Give this job a checkpoint folder of its own, or delete that one."


class Checkpoint:
    """A task counts as done once its JSON file, which is written last, is in place."""

    def __init__(self, folder: Path, job: dict[str, Any]) -> None:
        self._folder = folder
        stored = settle(folder / "job.json", job)
        if changed := [name for name in job if stored.get(name) != job[name]]:
            then = dict(stored.get("versions") or {})
            moved = [
                f" It was written with {name} {then.get(name)}, and this is {version}."
                for name, version in job["versions"].items()
                if then.get(name, version) != version
            ]
            raise ValueError(
                f"The checkpoint {folder} belongs to another job: it differs in "
                f"{', '.join(changed)}.{''.join(moved)} {_WAY_OUT}"
            )

    def has(self, number: int) -> bool:
        return self._entry(number).exists()

    def load(self, number: int, key: str) -> Reply | None:
        """None if the files are damaged, which only means that the task runs again."""
        try:
            entry = json.loads(self._entry(number).read_bytes())
            value = node_files.read(entry["value"], self._folder / f"task{number}")
            stored_key, warnings = entry["key"], tuple(entry["warnings"])
            session, departures = Session(**entry["session"]), tuple(entry.get("departures", ()))
            reply = Reply(value, warnings, entry["seed"], session, departures=departures)
            if digest(value) != entry["digest"]:
                return None
        except (OSError, ValueError, LookupError, TypeError):
            return None
        if stored_key != key:
            raise ValueError(
                f"The checkpoint {self._folder} belongs to another job: task {number} had other "
                f"data, arguments or seed. {_WAY_OUT}"
            )
        return reply

    def save(self, number: int, key: str, reply: Reply) -> None:
        entry = {
            "key": key,
            "value": node_files.write(reply.value, self._folder / f"task{number}"),
            "digest": digest(reply.value),
            "warnings": reply.warnings,
            "departures": reply.departures,
            "seed": reply.seed,
            "session": asdict(reply.session),
        }
        _write_json(self._entry(number), entry)

    def _entry(self, number: int) -> Path:
        return self._folder / f"task{number}.json"


def settle(path: Path, proposed: dict[str, Any]) -> dict[str, Any]:
    """What an earlier run stored at `path`, or else `proposed`, which is stored now."""
    if not path.exists():
        # Tasks' values can be per-row data.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write_json(path, {"format_version": FORMAT_VERSION, **proposed})
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise ValueError(f"{path} is damaged or no checkpoint's file. {_WAY_OUT}") from None
    if stored.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"{path} was not written by this version of rbridge. {_WAY_OUT}")
    return stored


def _write_json(path: Path, content: dict[str, Any]) -> None:
    descriptor, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    with os.fdopen(descriptor, "w") as file:
        json.dump(content, file)
    Path(partial).replace(path)
