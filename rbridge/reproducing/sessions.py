"""Run some of a paper's scripts in one R, and gather their steps."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rbridge.confinement import NETWORK_MARK
from rbridge.environments.discovery import Runtime
from rbridge.environments.options import options
from rbridge.errors import RBridgeError, RCrashError, RTimeoutError
from rbridge.reproducing.journal import FAILED, OK, Event, Journal, Marks, Step, Tick
from rbridge.reproducing.ordering import Entry
from rbridge.reproducing.output import check_room, no_room
from rbridge.runtime.messages import Request, Session, named_arguments
from rbridge.runtime.worker import Worker

PROFILE = ".Rprofile"
_MOST_OUTPUT, _SECONDS_BETWEEN_READINGS = 1_000_000, 0.05
_MARK = re.compile(f"\x1e(\\d{{1,9}}|{NETWORK_MARK.strip(chr(30))})\x1e")
_HALF_A_MARK = re.compile("\x1e\\w{0,9}$")


@dataclass(eq=False)
class Sitting:
    """What happened in one R. `found` has its models, tables, figures and repairs."""

    number: int
    folder: Path
    # The user's own folder in which `folder` lies.
    disk: Path
    entries: list[Entry] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    # Those that started, by the numbers that R gave them.
    numbered: dict[int, Step] = field(default_factory=dict)
    found: list[tuple[Event, Step]] = field(default_factory=list)
    # By path, its size after each step that wrote to it.
    sizes: defaultdict[str, list[tuple[float, Step]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    packages: dict[str, str] = field(default_factory=dict)
    r: Session | None = None
    # The authors' files that were held out as the code asked whether they exist.
    hidden: list[str] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)
    was_interrupted: bool = False


class ScriptRunner:
    """`supply` gets what a failed statement said, and the name of the answer that R waits for."""

    def __init__(
        self, sitting: Sitting, runtime: Runtime, supply: Callable[[list[str], str], None]
    ) -> None:
        self._sitting, self._supply = sitting, supply
        self._journal = Journal(sitting.folder)
        self._steps = sitting.numbered
        # The statements that have not started.
        self._to_come: dict[int, Step] = {}
        # Of each document that is being knitted: the step that does so, and all its statements.
        self._documents: list[tuple[Step, list[Step]]] = []
        self._output = defaultdict[int, list[str]](list)
        self._n_shown = defaultdict[int, int](int)
        self._shown, self._unsorted, self._entry = 0, "", ""
        self._timeout: float | None = None
        self._next_reading, self._deadline = 0.0, float("inf")
        # Plain Rscript starts sooner than rpy2.
        runtime = replace(runtime, python=None)
        self._worker = Worker(runtime, stateful=True, show=self._show, watch=self._watch)
        self._disks = (sitting.disk, self._worker.process.folder.path.parent)

    def run(
        self,
        setting: Mapping[str, Any],
        entries: Sequence[Entry],
        has_profile: bool,
        timeout: float | None,
    ) -> None:
        """A crash or a timeout ends it early. The sitting lists the entries that were started."""
        sitting = self._sitting
        try:
            sitting.r = self._ask("reproduce_start", folder=sitting.folder, **setting)
            for entry in entries:
                sitting.entries.append(entry)
                if has_profile and entry is entries[0]:
                    self._run_script(Entry(PROFILE, "", entry.session), timeout)
                self._run_script(entry, timeout)
            self._ask("workspace_close")
        except KeyboardInterrupt:
            sitting.was_interrupted = True
            self._stop("The run was interrupted.")
        except (RBridgeError, ValueError) as error:
            check_room(*self._disks)
            if not sitting.entries:
                raise
            is_crash = isinstance(error, RCrashError)
            said = str(error).partition(". " if is_crash else "\n")[0] + "." * is_crash
            self._stop(said)
        finally:
            self._worker.process.stop()
            self._journal.close()
        for number, step in self._steps.items():
            step.output = "".join(self._output.get(number, ()))
            if any("No space left on device" in text for text in (step.error, *step.warnings)):
                raise no_room(*self._disks)
        sitting.steps += self._to_come.values()

    def _run_script(self, entry: Entry, timeout: float | None) -> None:
        self._entry, self._timeout = entry.script, timeout
        self._deadline = time.monotonic() + (timeout or float("inf"))
        self._ask(
            "reproduce_script",
            script=entry.script,
            working_folder=entry.folder,
            here_root=entry.root,
        )
        self._deadline = float("inf")

    def _ask(self, function: str, **arguments: Any) -> Session:
        with options(timeout=None):
            reply = self._worker.run(
                Request(function, named_arguments(arguments), environment=None)
            )
        self._read()
        check_room(*self._disks)
        return reply.session

    def _watch(self) -> None:
        # R marks each statement's output. Waking for every mark would cost more than the statement.
        time.sleep(0.001)
        if time.monotonic() > self._next_reading:
            self._read()
            check_room(*self._disks)
        if time.monotonic() > self._deadline:
            raise RTimeoutError(f"The script did not finish within {self._timeout:g} s.")

    def _stop(self, why: str) -> None:
        self._worker.process.stop()
        self._read()
        running = [step for step in self._steps.values() if not step.ended]
        if not running:
            running = [Step(self._entry, 0, "", self._sitting.number, started=time.time())]
            self._sitting.steps += running
        for step in running:
            step.status, step.error, step.ended = FAILED, why, time.time()
        for step in running[:-1]:
            step.stopped_in = running[-1]
        running[-1].is_fatal = True
        self._leave_rest(running[-1])

    def _leave_rest(self, cause: Step) -> None:
        unknitted = [one for pair in self._documents[::-1] for one in self._unreached(*pair)]
        for step in (*unknitted, *self._to_come.values()):
            step.marks = Marks(cause)
            self._sitting.steps.append(step)
        self._to_come.clear()
        self._documents.clear()

    def _unreached(self, knitting: Step, statements: list[Step]) -> list[Step]:
        """Those of a document that lie beyond the last one that started."""
        scripts = {step.script for step in statements}
        ran = [s for s in self._steps.values() if s.parent is knitting and s.script in scripts]
        last = max((step.line for step in ran), default=0)
        n_in_line = sum(step.line == last for step in ran)
        in_line = [step for step in statements if step.line == last][n_in_line:]
        return in_line + [step for step in statements if step.line > last]

    def _show(self, text: str) -> None:
        """R marks its output with the number of the step that prints it."""
        *whole, last = _MARK.split(self._unsorted + text)
        held = _HALF_A_MARK.search(last, max(0, len(last) - 10))
        last, self._unsorted = (last[: held.start()], held[0]) if held else (last, "")
        for position, piece in enumerate([*whole, last]):
            if position % 2 and piece.isdigit():
                self._shown = int(piece)
            elif position % 2:
                self._read()
                self._step(self._shown).tried_network = True
            elif piece and self._n_shown[self._shown] < _MOST_OUTPUT:
                self._output[self._shown].append(piece)
                self._n_shown[self._shown] += len(piece)

    def _step(self, number: int) -> Step:
        return self._steps.get(number) or Step(self._entry, 0, "", self._sitting.number)

    def _read(self) -> None:
        for event in self._journal.new_events():
            self._tick(event) if isinstance(event, Tick) else self._take(event, event.fields)
        self._next_reading = time.monotonic() + _SECONDS_BETWEEN_READINGS

    def _take(self, event: Event, fields: dict[str, list[Any]]) -> None:
        step, sitting = self._step(event.step), self._sitting
        match event.kind:
            case "statements":
                listed = zip(fields["lines"], fields["texts"], fields["names"], strict=True)
                for number, statement in enumerate(listed, event.one("before") + 1):
                    self._to_come[number] = self._new_step(event.one("script"), *statement)
            case "ahead":
                ahead = zip(fields["lines"], fields["texts"], strict=True)
                script = event.one("script")
                self._documents.append((step, [self._new_step(script, *one) for one in ahead]))
            case "knitted":
                del self._documents[-1:]
            case "failure":
                self._documents = [one for one in self._documents if one[0] is not step]
                step.error, step.texts = event.one("error") or "It failed.", fields["texts"]
                step.fits |= bool(event.one("is_fit"))
            case "warnings":
                step.warnings = fields["texts"]
            case "said":
                step.said = "\n".join(fields["texts"])
            case "drew":
                step.drew, step.is_seeded = True, bool(event.one("is_seeded"))
            case "fitted":
                step.fits = True
            case "defines":
                step.defines = [*step.defines, *fields["names"]]
            case "replaces":
                step.defines = [*step.defines, *fields["names"]]
                step.replaces = [*step.replaces, *fields["names"]]
            case "file":
                step.note_use(event.one("path"), event.one("mode"))
            case "temporary":
                step.uses_temporary_files = True
            case "sizes":
                for path, size in zip(fields["paths"], fields["sizes"], strict=True):
                    sitting.sizes[path].append((size, step))
            case "hid":
                sitting.hidden.append(event.one("path"))
            case "closed":
                step.closed_path = event.one("path")
            case "packages":
                sitting.packages |= dict(zip(fields["names"], fields["versions"], strict=True))
            case "wants" if self._worker.process.is_running:
                started = time.monotonic()
                self._supply(fields["texts"], f"{sitting.folder.name}-{int(event.one('number'))}")
                self._deadline += time.monotonic() - started
            case "quit":
                self._end_script(event.one("status"))
            case _:
                self._note_found(event, step)

    def _note_found(self, event: Event, step: Step) -> None:
        self._sitting.found.append((event, step))
        step.gives |= event.kind in ("model", "table", "waiting", "figure", "omitted")
        step.n_rows = max(step.n_rows, int(event.one("n_rows") or 0))
        if event.kind == "model" and event.one("is_loaded"):
            step.loaded = [*step.loaded, re.split(r"\$|\[\[", event.one("name"))[0]]
        elif event.kind == "model" or {"htest", "anova"} & set(event.fields.get("class", ())):
            step.fits |= not event.one("is_loaded")

    def _end_script(self, status: int) -> None:
        """After a failure, the statements below `quit()` were meant to run."""
        if status:
            last = next(reversed(self._steps.values()))
            last.status, last.error = FAILED, f"The script ended with quit(status = {status})."
            last.is_fatal = True
            self._leave_rest(last)
        self._to_come.clear()
        self._documents.clear()

    def _new_step(self, script: str, line: int, text: str, names: str = "\x1f" * 4) -> Step:
        step = Step(script, line, text, self._sitting.number, self._entry)
        groups: list[list[str]] = [[]]
        for name in names.split("\x1f"):
            groups[-1].append(name) if name else groups.append([])
        step.uses, step.calls, step.qualified, step.defines, step.replaces, *rest = groups
        step.is_function = any(rest)
        return step

    def _tick(self, tick: Tick) -> None:
        if tick.parent < 0:
            step = self._step(tick.step)
            step.ended, step.status = tick.time, FAILED if step.error else OK
        elif tick.step in self._to_come:
            step = self._steps[tick.step] = self._to_come.pop(tick.step)
            step.started, step.parent = tick.time, self._steps.get(tick.parent)
            self._sitting.steps.append(step)
