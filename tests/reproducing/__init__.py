"""Small papers of our own."""

import os
import subprocess
import textwrap

from tests.support import rscript


def write_paper(folder, files, committed=None):
    """`files` maps paths to text or bytes. With a day, they are in a commit of that day."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        (folder / name).write_bytes(
            textwrap.dedent(content).lstrip().encode() if is_text else content
        )
    if committed:
        times = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], f"{committed}T12:00:00Z")
        who = ["-c", "user.name=rbridge", "-c", "user.email=a@b.invalid"]
        for command in (["init", "-q"], ["add", "."], [*who, "commit", "-qm", "Paper"]):
            subprocess.run(["git", *command], cwd=folder, env=os.environ | times, check=True)
    return folder


def publish(folder, files, code="source('a.R', print.eval = TRUE)"):
    """A paper with the files that plain R writes for it."""
    rscript("-e", code, cwd=write_paper(folder, files))
    return folder


def by_line(run, column):
    return dict(zip(run.steps["line"], run.steps[column], strict=True))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failures(run):
    failed = run.steps[run.steps["status"] != "ok"]
    return list(zip(failed["script"], failed["line"], failed["error"], strict=True))
