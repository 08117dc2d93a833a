"""`rb.reproduce`."""

import json
import os
import tempfile
import warnings
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from rbridge.checks import Positive
from rbridge.environments.discovery import find_runtime
from rbridge.environments.environment import Environment
from rbridge.environments.home import remove_tree, say
from rbridge.environments.versions import BASE_PACKAGES
from rbridge.environments.wishes import Wanted, Wish
from rbridge.errors import RWarning
from rbridge.files import write_whole
from rbridge.modeling import make_provenance, public
from rbridge.progress import progress_bar
from rbridge.reproducing.causes import trace_causes
from rbridge.reproducing.checks import check_files, counterparts, never_written
from rbridge.reproducing.drifting import drift_table
from rbridge.reproducing.folder import OUTPUT_MARK, change_times, copy_paper, text_of
from rbridge.reproducing.harvest import Reader, file_items, makers_of, with_distinct_names
from rbridge.reproducing.journal import FAILED
from rbridge.reproducing.listing import origins_table, repairs_table, steps_table
from rbridge.reproducing.planning import Plan, Scripts, environment_for, make_plan, with_packages
from rbridge.reproducing.results import Reproduction
from rbridge.reproducing.sessions import run_scripts
from rbridge.reproducing.verdict import judge
from rbridge.reproducing.versions import needed_packages
from rbridge.runtime.calls import is_intercepted
from rbridge.runtime.worker import session_in
from rbridge.settings import options

_MOST_RUNS = 4


@public
def reproduce(
    folder: str | os.PathLike[str],
    *,
    scripts: Scripts = None,
    as_of: str | date | None = None,
    environment: Environment | None = None,
    timeout: Positive | None = None,
    drift: bool = False,
    output: str | os.PathLike[str] | None = None,
) -> Reproduction:
    """Run a paper's R code on a copy of its folder, gather what it makes, and check its numbers.

    This runs the authors' code with your rights. It is no sandbox. A crash, a timeout or Ctrl-C
    gives the result so far.

    Parameters
    ----------
    scripts
        The scripts to run, in order. By default they are found.
    as_of, environment
        The day whose versions to use, or an `rb.Environment`. By default the folder tells.
    timeout
        The seconds that each script may take.
    drift
        Run under today's R too, and say what moved.
    output
        A folder for the report, the results, the lock and the copy. Without it, no file is kept.

    Examples
    --------
    >>> from pathlib import Path
    >>> import rbridge as rb
    >>> Path("paper").mkdir()
    >>> _ = Path("paper/analysis.R").write_text("m1 <- lm(dist ~ speed, cars)")
    >>> run = rb.reproduce("paper")
    >>> run.verdict, round(float(run.models["m1"].coefficients.loc["speed", "estimate"]), 2)
    ('ran, not checked', 3.93)
    """
    if is_intercepted():
        raise ValueError(
            "rb.reproduce cannot be recorded or replayed. Save its result once, and open that "
            "with rb.load, which needs no R."
        )
    kept = None if output is None else _checked_output(Path(output), Path(folder))
    plan = make_plan(folder, scripts, as_of, environment, build=True)
    say(f"running the code of {plan.folder.name} with your rights; this is no sandbox")
    with tempfile.TemporaryDirectory(prefix="rbridge-paper-") as temporary:
        scratch = Path(temporary).resolve()
        if kept is not None:
            kept.mkdir(parents=True, exist_ok=True)
            (kept / OUTPUT_MARK).touch()
        plan, result = _run_with_all_packages(plan, (kept or scratch) / "copy", scratch, timeout)
        if kept is not None:
            _write(result, kept)
        if drift and result.verdict != "interrupted":
            _, today = _run_with_all_packages(_for_today(plan), scratch / "today", scratch, timeout)
            result = result.model_copy(update={"today": today, "drift": drift_table(result, today)})
            if kept is not None:
                _write(result, kept)
    return result


def _checked_output(output: Path, folder: Path) -> Path:
    output, folder = output.expanduser().resolve(), folder.expanduser().resolve()
    if output.is_relative_to(folder) or folder.is_relative_to(output):
        raise ValueError(
            "The output must lie apart from the paper's folder, which is never changed."
        )
    if output.exists() and any(output.iterdir()) and not (output / OUTPUT_MARK).exists():
        raise FileExistsError(f"{output} holds other files. Choose a new folder for the output.")
    return output


def _for_today(plan: Plan) -> Plan:
    origins = {wanted.name: wanted.origin for wanted in (plan.wish or Wish()).packages}
    names = [*needed_packages(plan.reached), *plan.asked_for]
    wish = Wish(packages=tuple(Wanted(n, origin=origins.get(n)) for n in names), nearest=True)
    environment, left_out = environment_for(wish, build=True)
    return replace(plan, basis="today's R", wish=wish, environment=environment, left_out=left_out)


def _run_with_all_packages(
    plan: Plan, place: Path, scratch: Path, timeout: float | None
) -> tuple[Plan, Reproduction]:
    """Some packages ask for others only as they run, and no script names those."""
    for _ in range(_MOST_RUNS):
        remove_tree(place)
        ran, result = plan, _run(plan, place, Path(tempfile.mkdtemp(dir=scratch)), timeout)
        failed = result.steps.loc[result.steps["status"] == FAILED, ["error", "warnings", "output"]]
        if result.verdict != "interrupted":
            plan = with_packages(ran, failed.to_numpy().ravel())
        if plan is ran:
            break
        say("running again, with packages that the code asked for as it ran")
    return ran, result


def _run(plan: Plan, place: Path, scratch: Path, timeout: float | None) -> Reproduction:
    # Under its own name, since scripts reach it by paths such as ../paper/data.
    copy = place / plan.folder.name
    before = copy_paper(plan.folder, copy)
    runtime = plan.environment.runtime() if plan.environment else find_runtime()
    with (
        options(environment=plan.environment, original=True),
        closing(Reader(plan.environment)) as reader,
        warnings.catch_warnings(),
    ):
        # Each model and each step has its own.
        warnings.simplefilter("ignore", RWarning)
        gathered = run_scripts(plan, runtime, copy, scratch, timeout, reader.start)
        steps, code = gathered.steps, [text_of(plan.folder / s.path) for s in plan.reached]
        trace_causes(steps, "\n".join(code))
        written = [name for name, time in change_times(copy).items() if before.get(name) != time]
        makers = makers_of(written, copy, steps)
        pairs = counterparts(written, list(before))
        unwritten = never_written(plan.reached, before, written)
        checks, numbers = check_files(plan.folder, copy, pairs, makers, steps, unwritten)
        with progress_bar("Reading models and tables", None) as bar:
            items = with_distinct_names(
                reader.items(gathered.found, bar.update) + file_items(copy, makers)
            )
        assert gathered.session is not None
        loaded = {n: v for n, v in sorted(gathered.packages.items()) if n not in BASE_PACKAGES}
        session = session_in(plan.environment, gathered.session, loaded)
        call = f"reproduce({plan.folder.name}: {', '.join(e.script for e in plan.entries):.500})"
        provenance = make_provenance(session, call=call, seed=None, data=code)
    verdict, explanation = judge(steps, checks, len(plan.not_run), gathered.was_interrupted)
    kept: dict[str, Any] = {
        f"{kind}s": {i.name: i.value for i in items if i.kind == kind and i.value is not None}
        for kind in ("model", "table", "figure", "file")
    }
    return Reproduction(
        provenance=provenance,
        paper=plan.folder.name,
        verdict=verdict,
        explanation=explanation,
        **kept,
        origins=origins_table(items),
        steps=steps_table(steps),
        repairs=repairs_table(gathered, plan),
        checks=checks,
        numbers=numbers,
        basis=plan.basis,
        packages=plan.packages,
        left_out=plan.left_out,
        not_run=tuple(plan.not_run),
    )


def _write(result: Reproduction, output: Path) -> None:
    result.report(output / "report.html")
    result.save(output / "results.rbridge")
    if result.environment is not None:
        return result.environment.save(output / "environment.lock")
    # The default R has no solution of its own, so its lock has renv's form.
    packages = {n: {"Package": n, "Version": v} for n, v in result.provenance.packages.items()}
    lock = {"R": {"Version": result.provenance.r_version}, "Packages": packages}
    return write_whole(output / "environment.lock", json.dumps(lock, indent=1).encode())
