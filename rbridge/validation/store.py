"""Recorded calls on disk: for each, one JSON file and an Arrow file for each length of vector."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rbridge.base.formats import LaterFormatError, check_format
from rbridge.convert import node_files
from rbridge.convert.nodes import RCode, digest, walk
from rbridge.errors import RBridgeError, RError
from rbridge.runtime.messages import Reply, Session
from rbridge.validation.files import Touched
from rbridge.validation.inputs import Inputs

FORMAT = "rbridge recording"
FORMAT_VERSION = 1
# Long vectors go to Arrow, and JSON takes many times its size in memory.
_MOST_JSON_BYTES = 64 * 2**20
_MOST_CANDIDATES = 500
RECORD_AGAIN = 'Record it with `pytest --rbridge-record` or mode="record", where R is available.'

# R's refusals are part of its behaviour, and a bootstrap counts them.
Outcome = Reply | RError | ValueError


class RecordingError(RBridgeError):
    """A call was not recorded, or its recording cannot be used."""


@dataclass(frozen=True)
class Store:
    folder: Path
    max_bytes: int

    def name(self, function: str, key: str) -> str:
        return f"{_slug(function)}-{key[:16]}"

    def load(self, name: str, key: str) -> Outcome | Touched | None:
        """None if the call was never recorded. No R object or code is ever read back."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            return None
        try:
            entry = self._entry(path)
            if entry["key"] != key:
                raise ValueError("it holds another call")
            return self._outcome(entry, name)
        except RecordingError:
            raise
        except LaterFormatError as refusal:
            raise RecordingError(f"The recording {path} {refusal}") from None
        except Exception as error:
            # Damage can surface in json, in Arrow or as a missing file.
            raise RecordingError(
                f"The recording {path} is damaged ({type(error).__name__}: {error!s:.200}). "
                f"{RECORD_AGAIN}"
            ) from None

    def save(self, name: str, key: str, inputs: Inputs, outcome: Outcome | Touched) -> None:
        """Write the call, unless the folder already has the same answer."""
        with suppress(RecordingError):
            stored = self.load(name, key)
            if stored is not None and identity(stored) == identity(outcome):
                return
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            entry = {"format": FORMAT, "format_version": FORMAT_VERSION, "key": key}
            entry |= {"inputs": inputs, **_encode(outcome, Path(scratch, name))}
            tables = sorted(Path(scratch).iterdir())
            entry["files"] = {path.name: _sha256(path.read_bytes()) for path in tables}
            entry["checksum"] = _checksum(entry)
            main = Path(scratch, f"{name}.json")
            main.write_text(_format(entry), encoding="ascii")
            self._check_size(self.folder / main.name, main, tables)
            # Renaming replaces a link itself, and so never writes through one.
            for path in [*tables, main]:
                path.replace(self.folder / path.name)
        for path in self.folder.glob(f"{name}-*.arrow"):
            if path.name not in {table.name for table in tables}:
                path.unlink(missing_ok=True)

    def recorded_inputs(self, function: str) -> Iterator[tuple[str, Inputs]]:
        """The inputs of the readable recordings of one function."""
        for path in sorted(self.folder.glob(f"{_slug(function)}-*.json"))[:_MOST_CANDIDATES]:
            with suppress(
                RecordingError, OSError, ValueError, LookupError, TypeError, RecursionError
            ):
                inputs = dict(self._entry(path)["inputs"])
                yield (
                    path.name,
                    {name: (key, text, total) for name, (key, text, total) in inputs.items()},
                )

    def _entry(self, path: Path) -> dict[str, Any]:
        self._check_size(path, path, [])
        entry = dict(json.loads(path.read_bytes()))
        check_format(entry, FORMAT, FORMAT_VERSION)
        if entry.pop("checksum") != _checksum(entry):
            raise ValueError("its checksum is wrong")
        return entry

    def _outcome(self, entry: dict[str, Any], name: str) -> Outcome | Touched:
        if "touched" in entry:
            return Touched(**entry["touched"])
        if "refusal" in entry:
            return ValueError(entry["refusal"])
        if "error" in entry:
            return RError(**entry["error"])
        if not all(re.fullmatch(rf"{name}-\d+\.arrow", file) for file in entry["files"]):
            raise ValueError("it names a file that is not its own")
        main = self.folder / f"{name}.json"
        self._check_size(main, main, [self.folder / file for file in entry["files"]])

        def read(path: Path) -> bytes:
            expected = entry["files"][path.name]
            if _sha256(content := path.read_bytes()) != expected:
                raise ValueError(f"{path.name} has the wrong checksum")
            return content

        value = node_files.read(entry["value"], self.folder / name, read)
        if any(isinstance(part, RCode) for part in walk(value)):
            raise ValueError("it holds R code")
        warnings, departures = (tuple(entry.get(name, ())) for name in ("warnings", "departures"))
        session = Session(**entry["session"])
        return Reply(value, warnings, entry["seed"], session, departures=departures)

    def _check_size(self, shown: Path, main: Path, tables: list[Path]) -> None:
        if absent := [path.name for path in (main, *tables) if not path.is_file()]:
            raise ValueError(f"{absent[0]} is missing or not a plain file")
        size = sum(path.stat().st_size for path in (main, *tables))
        if size > self.max_bytes:
            raise RecordingError(
                f"The recording {shown} takes {size:,} bytes, over the limit of "
                f"{self.max_bytes:,}. If that is as it should be, raise max_bytes."
            )
        if main.stat().st_size > _MOST_JSON_BYTES:
            raise RecordingError(
                f"The recording {shown} is over the limit of {_MOST_JSON_BYTES:,} bytes for its "
                "JSON part. Record a smaller call."
            )


def identity(outcome: Outcome | Touched) -> tuple[object, ...]:
    """Equal for two outcomes if one can stand for the other."""
    if isinstance(outcome, Reply):
        made_by = outcome.seed, outcome.session, outcome.departures
        return digest(outcome.value), outcome.warnings, *made_by
    return type(outcome), without_addresses(str(outcome))


def without_addresses(text: str) -> str:
    """R prints functions and environments with addresses, which differ from run to run."""
    return re.sub(r"(?<=: )0x[0-9a-f]+(?=>)", "0x", text)


def _encode(outcome: Outcome | Touched, prefix: Path) -> dict[str, Any]:
    if isinstance(outcome, Touched):
        return {"touched": asdict(outcome)}
    if isinstance(outcome, RError):
        message, call, *traceback = map(
            without_addresses, [outcome.message, outcome.call, *outcome.traceback]
        )
        return {"error": {"message": message, "call": call, "traceback": traceback}}
    if isinstance(outcome, ValueError):
        return {"refusal": str(outcome)}
    return {
        "seed": outcome.seed,
        "session": asdict(outcome.session),
        "warnings": outcome.warnings,
        **({"departures": outcome.departures} if outcome.departures else {}),
        "value": node_files.write(outcome.value, prefix),
    }


def _format(entry: dict[str, Any]) -> str:
    """A line for each field and each vector, so that a diff shows which numbers moved."""
    lines = [f"{json.dumps(name)}:{_compact(part)}" for name, part in entry.items()]
    return "{\n" + ",\n".join(lines).replace('{"type":', '\n{"type":') + "\n}\n"


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _checksum(entry: dict[str, Any]) -> str:
    # Of the content and not the bytes, since git may change the line ends.
    return _sha256(_compact(entry).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _slug(function: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", function.lower())[:40]
