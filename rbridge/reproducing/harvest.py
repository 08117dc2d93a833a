"""Models, tables, figures and files from a run, each with the statement that made it."""

import contextvars
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rbridge.convert import RObject
from rbridge.environments.environment import Environment
from rbridge.errors import RBridgeError
from rbridge.modeling import Model
from rbridge.reproducing.journal import Event, Step
from rbridge.reproducing.results import PaperFile
from rbridge.runtime.calls import run
from rbridge.settings import options
from rbridge.wrappers.generic import from_r
from rbridge.wrappers.generic.adopting import as_fit

_MOST_MODEL_BYTES, _MOST_FILE_BYTES = 2**31, 2**25
_SECONDS_TO_READ = 600
_PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".gif", ".pdf", ".eps", ".tif", ".tiff", ".bmp")


@dataclass(frozen=True)
class Item:
    """`value` is None if it was not kept, and `note` then says why."""

    kind: str
    name: str
    value: Any
    steps: Sequence[Step]
    note: str = ""


class Reader:
    """Types each model and table in a second R, while the paper's goes on."""

    def __init__(self, environment: Environment | None) -> None:
        self._environment = environment
        self._thread = ThreadPoolExecutor(1)
        self._read: dict[Path, Future[tuple[Any, str]]] = {}
        self._latest: dict[str, Future[tuple[Any, str]]] = {}
        self._n_bytes = 0

    def start(self, event: Event, folder: Path) -> None:
        path, context = folder / event["file"], contextvars.copy_context()
        self._read[path] = self._thread.submit(context.run, self._typed, event, path)
        if event.kind == "table" and event["name"]:
            # Only a table's last state is kept.
            self._latest.get(event["name"], Future()).cancel()
            self._latest[event["name"]] = self._read[path]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def items(
        self, found: Iterable[tuple[Event, Step, Path]], advance: Callable[[], object]
    ) -> list[Item]:
        items, tables = [], dict[object, Item]()
        for event, step, folder in found:
            if event.kind == "omitted":
                items.append(Item("not kept", event["detail"], None, [step]))
            elif event.kind == "figure" and (path := folder / event["file"]).stat().st_size:
                items.append(
                    Item("figure", "", PaperFile(content=path.read_bytes(), suffix=".png"), [step])
                )
            elif event.kind in ("model", "table"):
                advance()
                if not (future := self._read[folder / event["file"]]).cancelled():
                    item = Item(
                        event.kind, event["name"], future.result()[0], [step], future.result()[1]
                    )
                    if event.kind == "table":
                        tables[event["name"] or object()] = item
                    else:
                        items.append(item)
        return [*items, *tables.values()]

    def _typed(self, event: Event, path: Path) -> tuple[Any, str]:
        held = RObject(path.read_bytes(), tuple(event.fields["class"]))
        path.unlink()
        settings: dict[str, Any] = {
            "original": True,
            "progress": False,
            "timeout": _SECONDS_TO_READ,
        }
        with options(environment=self._environment, **settings):
            try:
                value = _as_model(held) if event.kind == "model" else run("identity", {"x": held})
            except (RBridgeError, ValueError, TypeError) as error:
                return None, f"It could not be read: {str(error).partition(chr(10))[0]}"
        if event["is_loaded"] and event.kind == "model":
            return value, "It was loaded from a file, and may not have been fitted in this run."
        self._n_bytes += len(held.payload)
        if isinstance(value, Model) and self._n_bytes > _MOST_MODEL_BYTES:
            hollow = {"r_model": replace(value.r_model, payload=b"")}
            return value.model_copy(update=hollow), "It cannot predict: the R models passed 2 GB."
        return value, ""


def _as_model(held: RObject) -> Any:
    try:
        return from_r(held)
    except (RBridgeError, ValueError, TypeError, LookupError):
        # A wrapper asks more of a model, and of its package's version, than a `Fit` does.
        return as_fit(held)


def makers_of(names: Iterable[str], copy: Path, steps: Sequence[Step]) -> dict[str, list[Step]]:
    """The statements that wrote each file. Until a device or sink is closed, all write to it."""
    ran = [step for step in steps if step.started]
    starts, openers = [step.started for step in ran], defaultdict[str, list[Step]](list)
    for step in ran:
        for path in dict.fromkeys(step.written):
            openers[path].append(step)

    def makers(path: Path) -> list[Step]:
        changed, opening = path.stat().st_mtime, openers[str(path)]
        if opening and opening[-1].ended >= changed:
            return opening if "append" in opening[-1].text else opening[-1:]
        if opening:
            return ran[bisect_left(starts, opening[-1].started) : bisect_right(starts, changed)]
        # The system's clock for files runs a few milliseconds late.
        step = ran[max(0, bisect_right(starts, changed + 0.005) - 1)]
        while step.ended < changed and step.parent:
            step = step.parent
        return [step]

    return {name: makers(copy / name) for name in names}


def file_items(copy: Path, makers: dict[str, list[Step]]) -> list[Item]:
    items = []
    for name, steps in makers.items():
        suffix = Path(name).suffix.lower()
        kind = "figure" if suffix in _PICTURES else "file"
        if (copy / name).stat().st_size > _MOST_FILE_BYTES:
            items.append(
                Item(kind, name, None, steps, "It is over 32 MB, and is only in the copy.")
            )
        else:
            items.append(
                Item(
                    kind, name, PaperFile(content=(copy / name).read_bytes(), suffix=suffix), steps
                )
            )
    return items


def with_distinct_names(items: Sequence[Item]) -> list[Item]:
    """A name goes to the last that had it, as in R. Others are known by their script and line."""
    last = {(item.kind, item.name): item for item in items}
    seen, named = Counter[tuple[str, str]](), []
    for item in items:
        name, place = item.name, item.steps[0].place if item.steps else ""
        if not name or last[item.kind, name] is not item:
            name = f"{name} ({place})" if name else place
        seen[item.kind, name] += 1
        count = seen[item.kind, name]
        named.append(replace(item, name=name if count == 1 else f"{name} #{count}"))
    return named
