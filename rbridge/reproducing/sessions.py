"""Run a paper's scripts in R, and gather their steps."""

import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from rbridge.environments.discovery import Runtime
from rbridge.errors import RBridgeError, RCrashError, RTimeoutError
from rbridge.reproducing.journal import FAILED, OK, Event, Journal, Step
from rbridge.reproducing.ordering import Entry
from rbridge.reproducing.planning import Plan
from rbridge.runtime.messages import Request, Session, named_arguments
from rbridge.runtime.worker import Worker
from rbridge.settings import options

_MOST_OUTPUT, _SECONDS_BETWEEN_READINGS = 100_000, 0.02
_MARK = re.compile("\x1e(\\d+)\x1e")


@dataclass
class Gathered:
    """`found` has R's other events, such as models and repairs, each with its step and folder."""

    steps: list[Step] = field(default_factory=list)
    found: list[tuple[Event, Step, Path]] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)
    session: Session | None = None
    was_interrupted: bool = False


def run_scripts(
    plan: Plan,
    runtime: Runtime,
    copy: Path,
    scratch: Path,
    timeout: float | None,
    on_stored: Callable[[Event, Path], None],
) -> Gathered:
    """`on_stored` hears of each model and table while R goes on."""
    gathered = Gathered()
    waiting = [list(group) for _, group in groupby(plan.entries, lambda entry: entry.session)]
    number = 0
    while waiting:
        number += 1
        (folder := scratch / str(number)).mkdir(parents=True)
        session = _Session(number, runtime, Journal(folder), gathered, on_stored)
        # What a crash or a timeout leaves of a session goes on in a new R.
        if left := session.run(plan, copy, waiting.pop(0), timeout):
            waiting.insert(0, left)
        if gathered.was_interrupted:
            gathered.steps += [Step(one.script, 0, "", 0) for group in waiting for one in group]
            break
    return gathered


class _Session:
    def __init__(
        self,
        number: int,
        runtime: Runtime,
        journal: Journal,
        gathered: Gathered,
        on_stored: Callable[[Event, Path], None],
    ) -> None:
        self._number, self._journal, self._gathered = number, journal, gathered
        self._on_stored = on_stored
        self._steps: dict[int, Step] = {}
        # By script, the statements that have not started.
        self._to_come: dict[str, deque[Step]] = {}
        self._output = defaultdict[int, str](str)
        self._shown, self._unsorted, self._next_reading = 0, "", 0.0
        # Plain Rscript starts sooner than rpy2.
        self._worker = Worker(replace(runtime, python=None), stateful=True, show=self._show)

    def run(
        self, plan: Plan, copy: Path, entries: Sequence[Entry], timeout: float | None
    ) -> list[Entry]:
        """Returns the entries that were not reached."""
        has_profile = any(script.path == ".Rprofile" for script in plan.reached)
        left, current = list(entries), entries[0]
        try:
            self._ask(
                "reproduce_start",
                root=copy,
                original=plan.folder,
                folder=self._journal.folder,
                names=sorted({name for script in plan.reached for name in script.names}),
                defined=sorted({name for script in plan.reached for name in script.defines}),
            )
            with options(timeout=timeout):
                while left:
                    current = left.pop(0)
                    if has_profile and current is entries[0]:
                        self._ask("reproduce_script", script=".Rprofile", working_folder="")
                    self._ask(
                        "reproduce_script", script=current.script, working_folder=current.folder
                    )
            self._ask("workspace_close")
        except RTimeoutError:
            self._stop(current, f"The script did not finish within {timeout:g} s.")
        except RCrashError as crash:
            if not self._gathered.session:
                raise
            self._stop(current, f"{crash.message.partition('. ')[0]}.")
        except KeyboardInterrupt:
            self._gathered.was_interrupted = True
            self._stop(current, "The run was interrupted.")
        except (RBridgeError, ValueError) as error:
            if not self._gathered.session:
                raise
            self._stop(current, str(error).partition("\n")[0])
        finally:
            self._worker.process.stop()
        self._read()
        for number, step in self._steps.items():
            step.output = self._output[number]
        self._gathered.steps += [step for steps in self._to_come.values() for step in steps]
        return left if len(left) < len(entries) or self._gathered.was_interrupted else left[1:]

    def _ask(self, function: str, **arguments: Any) -> None:
        reply = self._worker.run(Request(function, named_arguments(arguments), environment=None))
        self._gathered.session = self._gathered.session or reply.session
        self._read()

    def _stop(self, entry: Entry, why: str) -> None:
        self._worker.process.stop()
        self._read()
        running = [step for step in self._steps.values() if not step.ended]
        if not running:
            running = [Step(entry.script, 0, "", self._number, started=time.time())]
            self._gathered.steps += running
        for step in running:
            step.status, step.ended = OK, time.time()
        running[-1].status, running[-1].error, running[-1].is_fatal = FAILED, why, True
        for steps in self._to_come.values():
            for step in steps:
                step.cause = running[-1]

    def _show(self, text: str) -> None:
        """R marks its output with the number of the step that prints it."""
        *whole, last = _MARK.split(self._unsorted + text)
        # The end may be half of a mark.
        held = re.search("\x1e\\d{0,9}$", last)
        last, self._unsorted = (last[: held.start()], held[0]) if held else (last, "")
        for position, piece in enumerate([*whole, last]):
            if position % 2:
                self._shown = int(piece)
            elif len(self._output[self._shown]) < _MOST_OUTPUT:
                self._output[self._shown] += piece
        if time.monotonic() > self._next_reading:
            self._read()

    def _read(self) -> None:
        self._next_reading = time.monotonic() + _SECONDS_BETWEEN_READINGS
        for event in self._journal.new_events():
            step = self._steps.get(event.step) or Step("", 0, "", self._number)
            match event.kind:
                case "script":
                    self._to_come[event["script"]] = deque(
                        Step(event["script"], line, text, self._number)
                        for line, text in zip(
                            event.fields["lines"], event.fields["texts"], strict=True
                        )
                    )
                case "start":
                    self._start(event)
                case "end":
                    step.ended, step.error = event["time"], event["error"]
                    step.status = FAILED if event.fields["error"] else OK
                    step.drew, step.is_seeded = bool(event["drew"]), bool(event["is_seeded"])
                    step.warnings, step.texts = event.fields["warnings"], event.fields["texts"]
                case "defines":
                    step.defines += event.fields["names"]
                case "file":
                    paths = {"read": step.read, "open": step.opened, "write": step.written}
                    paths[event["mode"]].append(event["path"])
                case "packages":
                    names, versions = event.fields["names"], event.fields["versions"]
                    self._gathered.packages |= dict(zip(names, versions, strict=True))
                case "quit":
                    self._end_script(event["status"])
                case _:
                    self._gathered.found.append((event, step, self._journal.folder))
                    step.loads_model |= event.kind == "model" and bool(event["is_loaded"])
                    if event.kind in ("model", "table"):
                        self._on_stored(event, self._journal.folder)

    def _end_script(self, status: int) -> None:
        """After a failure, the statements below `quit()` were meant to run."""
        last = self._steps[max(self._steps)]
        if status:
            last.status, last.error = FAILED, f"The script ended with quit(status = {status})."
            for step in (step for steps in self._to_come.values() for step in steps):
                step.cause = last
                self._gathered.steps.append(step)
        self._to_come.clear()

    def _start(self, event: Event) -> None:
        if waiting := self._to_come.get(event["script"]):
            waiting.popleft()
        step = Step(event["script"], event["line"], event["text"], self._number)
        step.started, step.parent = event["time"], self._steps.get(event["parent"])
        step.uses, step.defines = event.fields["uses"], event.fields["defines"]
        step.replaces, step.is_function = event.fields["replaces"], bool(event["is_function"])
        self._steps[event.step] = step
        self._gathered.steps.append(step)
