"""A folder of cases: a JSON file for each, R's calls in `calls/`, and one file of pins."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from rbridge._version import __version__
from rbridge.base.files import write_whole
from rbridge.base.formats import LaterFormatError, check_format
from rbridge.confinement.limits import Confinement, confining, current_confinement
from rbridge.errors import RBridgeError
from rbridge.validation.cases.calls import drift_of, write_calls
from rbridge.validation.cases.case import Case, Pin
from rbridge.validation.cases.values import as_text, decode, encode
from rbridge.validation.observing import Input
from rbridge.validation.tolerances import EXACT, NUMERICAL, OPTIMIZER, Tolerance

FORMAT_VERSION = 1
_CASE, _CALLS, _PINS = "rbridge case", "rbridge calls", "rbridge known differences"
_PINS_FILE, _SUFFIX = "known-differences.json", ".case.json"
_MOST_BYTES = 2**28
Folder = str | os.PathLike[str]


class CaseError(RBridgeError):
    """A folder has no cases, or one of its files cannot be used."""


def save_cases(folder: Folder, cases: Iterable[Case], pins: Mapping[str, Pin] = {}) -> None:
    """A case's file is named after its input too, so that a later search overwrites no other."""
    folder = Path(folder)
    # Whatever cannot be saved is found before a file is written.
    entries = [(case, _entry(case)) for case in cases]
    present = {case.name: stem for stem, case in _load(folder).items()}
    known = _read_pins(folder)
    (folder / "calls").mkdir(parents=True, exist_ok=True)
    for case, entry in entries:
        stem = f"{_slug(case.name)}-{_checksum(entry['input'])[:8]}"
        others = {name for name, own in present.items() if own != stem}
        names = (case.name + f" ({n})" * (n > 1) for n in range(1, len(others) + 2))
        entry["name"] = name = next((n for n, own in present.items() if own == stem), None) or next(
            one for one in names if one not in others
        )
        present[name] = stem
        calls = write_calls(case._exchanges, folder / "calls" / stem)
        if calls is not None:
            _write(folder / "calls" / f"{stem}.json", _CALLS, {"calls": calls})
        entry["has_calls"] = calls is not None
        _write(folder / f"{stem}{_SUFFIX}", _CASE, entry | {"checksum": _checksum(entry)})
        known |= {name: pins[case.name]} if case.name in pins else {}
    if pins:
        _write_pins(folder, known)


def load_cases(folder: Folder) -> list[Case]:
    """The cases in a folder that `save` has written. It needs no R, and runs no stored code."""
    cases, pins = _load(folder := Path(folder)).values(), _read_pins(folder)
    if not cases:
        why = "has no cases" if folder.is_dir() else "does not exist"
        raise CaseError(f"The folder {folder.absolute()} {why}. Make them with `.save(folder)`.")
    if stray := pins.keys() - {case.name for case in cases}:
        raise CaseError(f"{folder / _PINS_FILE} pins {min(stray)!r}, which is not a case there.")
    return [replace(case, known=pins.get(case.name)) for case in cases]


def add_pin(folder: Folder, name: str, pin: Pin) -> None:
    _write_pins(Path(folder), _read_pins(Path(folder)) | {name: pin})


def _entry(case: Case) -> dict[str, Any]:
    given = {"args": list(map(encode, case._given.args))}
    return {
        "name": case.name,
        "versions": {**case.versions, "rbridge": __version__},
        "tolerance": asdict(case.tolerance),
        "rename": encode(case._rename),
        "noise": dict(case._noise),
        "is_confined": case._is_confined,
        "input": given | {"kwargs": {key: encode(one) for key, one in case._given.kwargs.items()}},
        "answer": encode(case.answer),
    }


def _load(folder: Path) -> dict[str, Case]:
    paths = sorted(folder.glob(f"*{_SUFFIX}"))
    return {
        path.name.removesuffix(_SUFFIX): _read(path, _CASE, partial(_case, path)) for path in paths
    }


def _case(path: Path, entry: dict[str, Any]) -> Case:
    if entry.pop("checksum") != _checksum(entry):
        raise ValueError("it was edited, so its answer may not be R's")
    args, kwargs = entry["input"]["args"], entry["input"]["kwargs"]
    given = Input(tuple(map(decode, args)), {key: decode(one) for key, one in kwargs.items()})
    rule = Tolerance(**entry["tolerance"])
    # `compare` knows the named tolerances by identity.
    rule = next((one for one in (EXACT, NUMERICAL, OPTIMIZER) if one.name == rule.name), rule)
    prefix = path.absolute().parent / "calls" / path.name.removesuffix(_SUFFIX)

    def drift() -> str:
        calls = _read(Path(f"{prefix}.json"), _CALLS, lambda found: found["calls"])
        with confining(current_confinement() or (Confinement() if entry["is_confined"] else None)):
            return drift_of(calls, prefix, rule)

    return Case(
        entry["name"],
        given,
        decode(entry["answer"]),
        rule,
        entry["versions"],
        decode(entry["rename"]),
        entry["noise"],
        entry["is_confined"],
        _drift=drift if entry["has_calls"] else None,
    )


def _read_pins(folder: Path) -> dict[str, Pin]:
    def pin(entry: dict[str, Any]) -> Pin:
        if not entry["reason"].strip():
            raise ValueError("a known difference has no reason")
        sides = (
            {k: decode(v) for k, v in entry[side].items()} for side in ("reference", "candidate")
        )
        return Pin(entry["reason"], entry["raises"], tuple(entry["problems"]), *sides)

    if not (path := folder / _PINS_FILE).exists():
        return {}
    pins: dict[str, Pin] = _read(
        path, _PINS, lambda one: {k: pin(v) for k, v in one["cases"].items()}
    )
    return pins


def _write_pins(folder: Path, pins: Mapping[str, Pin]) -> None:
    cases = {name: asdict(pins[name]) for name in sorted(pins)}
    for entry in cases.values():
        for side in ("reference", "candidate"):
            entry[side] = {label: encode(value) for label, value in entry[side].items()}
    _write(folder / _PINS_FILE, _PINS, {"cases": cases})


def _write(path: Path, kind: str, entry: dict[str, Any]) -> None:
    text = as_text({"format": kind, "format_version": FORMAT_VERSION, **entry})
    write_whole(path, f"{text}\n".encode("ascii"))


def _read(path: Path, kind: str, build: Any) -> Any:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise CaseError(f"{path} is over the limit of {_MOST_BYTES:,} bytes for a case's file.")
        entry = dict(json.loads(path.read_bytes()))
        check_format(entry, kind, FORMAT_VERSION)
        del entry["format"], entry["format_version"]
        return build(entry)
    except (CaseError, ImportError):
        raise
    except LaterFormatError as refusal:
        raise CaseError(f"{path} {refusal}") from None
    except Exception as error:
        # Damage can surface in json, pandas or pydantic.
        raise CaseError(
            f"{path} is damaged ({type(error).__name__}: {error!s:.200}). Restore it, or delete "
            "it and save the cases again."
        ) from None


def _checksum(entry: Any) -> str:
    # Of the content and not the bytes, since git may change the line ends.
    return hashlib.sha256(json.dumps(entry, allow_nan=False).encode()).hexdigest()


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:50].strip("-") or "case"
