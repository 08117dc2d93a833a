"""A run's steps, repairs and products as tables."""

import re
from typing import Any

import pandas as pd

from rbridge.reproducing.harvest import Item
from rbridge.reproducing.journal import OK, Step, first_cause
from rbridge.reproducing.planning import Plan
from rbridge.reproducing.sessions import Gathered


def origins_table(items: list[Item]) -> pd.DataFrame:
    rows = [
        (
            i.kind,
            i.name,
            i.steps[0].script,
            i.steps[0].line,
            first_cause(i.steps),
            any(s.is_random for s in i.steps),
            i.note,
        )
        for i in items
    ]
    columns = ["kind", "name", "script", "line", "may_rest_on", "unseeded", "note"]
    return pd.DataFrame(rows, columns=columns).set_index(["kind", "name"])


def steps_table(steps: list[Step]) -> pd.DataFrame:
    def row(step: Step) -> dict[str, Any]:
        cause = step.cause.place if step.cause else ""
        return {
            "script": step.script,
            "line": step.line,
            "status": step.status,
            "error": step.error,
            "seconds": step.ended - step.started,
            "follows_from": cause * (step.status != OK),
            "may_rest_on": cause * (step.status == OK),
            "unseeded": step.is_random,
            "code": re.sub(r"\.instead_of\('([\w.:]+)'\)", r"\1", step.text),
            "output": step.output,
            "warnings": "\n".join(step.warnings),
        }

    return pd.DataFrame(map(row, steps), columns=list(row(Step("", 0, "", 0))))


def repairs_table(gathered: Gathered, plan: Plan) -> pd.DataFrame:
    counts = dict.fromkeys(
        (step.script or event["script"], step.line, event["repair"], event["detail"])
        for event, step, _ in gathered.found
        if event.kind == "repair"
    )
    added = [
        ("", 0, "package", f"{name} was added, as the code asked for it.")
        for name in plan.asked_for
    ]
    return pd.DataFrame([*added, *counts], columns=["script", "line", "kind", "repair"])
