"""Search a saved file for the values of rows, without rbridge's own reader."""

import json
import re
import zipfile

import numpy as np
import pyarrow as pa

_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e[-+]?\d+)?(?![\w.])")
# Forms in which models keep a value: as a knot, an outcome or the end of a grid.
_FORMS = {
    "itself": lambda x: x,
    "its logarithm": np.log,
    "its root": np.sqrt,
    "years": lambda x: x / 365.25,
    "log years": lambda x: np.log(x / 365.25),
    "less 45": lambda x: x - 45,
    "half as much again": lambda x: 1.5 * x,
}


def contents(path):
    """Each number and each text in the file, beside the field that holds it."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def walk(entry, where):
        if isinstance(entry, dict):
            if member := entry.get("member"):
                table = pa.ipc.open_file(members.pop(member)).read_all()
                yield from walk(list(table.to_pydict().values()), where)
            for name, part in entry.get("fields", {}).items():
                yield from walk(part, f"{where}.{name}")
            yield from walk([part for key, part in entry.items() if key != "fields"], where)
        elif isinstance(entry, list):
            for part in entry:
                yield from walk(part, where)
        elif isinstance(entry, str):
            yield where, entry
            yield from ((where, float(word)) for word in _NUMBER.findall(entry))
        elif isinstance(entry, float):
            yield where, entry

    found = list(walk(json.loads(members.pop("manifest.json"))["result"], ""))
    assert not members, "The file has members that no field accounts for."
    return found


def leaks(path, columns, mark=None):
    """The fields that hold `mark`, a value of the sorted `columns`, or nearly an extreme."""
    held = contents(path)
    found = {f"{where}: text" for where, text in held if mark and mark in str(text)}
    fields = np.array([where for where, value in held if isinstance(value, float)])
    numbers = np.abs([value for _, value in held if isinstance(value, float)])
    # Round numbers are on any grid, and so prove nothing.
    telling = numbers != _significant(numbers, 3)
    fields, numbers = fields[telling], numbers[telling]
    extremes = np.ravel([(own[0], own[-1], own[-1] - own[0]) for own in columns])
    everything = np.concatenate(columns)
    for name, form in _FORMS.items():
        ends = np.abs(form(extremes))
        hits = _is_near(numbers, np.abs(form(everything)), 1e-13) | _is_near(numbers, ends, 1e-9)
        if name == "itself":
            spelt = [_significant(ends, digits) for digits in range(4, 10)]
            spelt += [_significant(everything, 6), ends.astype("float32")]
            hits |= np.isin(numbers, np.concatenate(spelt))
        found |= {f"{where}: {name}" for where in fields[hits]}
    return sorted(found)


def _significant(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _is_near(numbers, targets, tolerance):
    targets = np.sort(targets)
    low, high = (np.searchsorted(targets, numbers * (1 + side * tolerance)) for side in (-1, 1))
    return high > low
