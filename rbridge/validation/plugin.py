"""The pytest plugin. pytest imports this in every project, so the rest loads on first use."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

_OPEN = pytest.StashKey[ExitStack]()
_USED = pytest.StashKey[defaultdict[Path, set[str]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rbridge", "recorded calls to R")
    group.addoption(
        "--rbridge-record", action="store_true", help="run R, and refresh the recordings"
    )
    group.addoption(
        "--rbridge-verify", action="store_true", help="run R, and fail where it has drifted"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "rbridge(folder='recordings', tolerance='numerical', max_bytes=2**30): answer the calls "
        "to R of this test and its fixtures from a folder beside the test file",
    )
    if config.getoption("rbridge_record") and config.getoption("rbridge_verify"):
        raise pytest.UsageError("Give --rbridge-record or --rbridge-verify, not both.")
    config.stash[_USED] = defaultdict[Path, set[str]](set)


# From before setup to after teardown, so that fixtures of any scope are covered.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    if (marker := item.get_closest_marker("rbridge")) is not None:
        item.stash[_OPEN] = _start(item, *marker.args, **marker.kwargs)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    with item.stash.get(_OPEN, ExitStack()):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    report = yield
    error = call.excinfo
    if error and report.failed and error.type.__module__.startswith("rbridge.validation"):
        # The message says it all, and rbridge's own frames would bury it.
        frames = error.traceback.filter(_is_users) or error.traceback
        report.longrepr = error.getrepr(style="short", tbfilter=lambda _: frames, chain=False)
    return report


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for folder, used in config.stash[_USED].items():
        if _mode(config) == "verify":
            terminalreporter.line(f"rbridge: checked {len(used)} calls in {folder} against R")
        elif _mode(config) == "record":
            terminalreporter.line(f"rbridge: recorded {len(used)} calls in {folder}")
            if unused := {path.stem for path in folder.glob("*-*.json")} - used:
                terminalreporter.line(
                    f"rbridge: this run did not use {len(unused)} more. To drop stale ones, "
                    "delete the folder and record all tests."
                )


def _start(item: pytest.Item, folder: str | Path = "recordings", **settings: Any) -> ExitStack:
    from rbridge.validation.replay import recording

    stack = ExitStack()
    started = stack.enter_context(
        recording(item.path.parent / folder, _mode(item.config), **settings)
    )
    stack.callback(item.config.stash[_USED][started.folder].update, started.used)
    return stack


def _mode(config: pytest.Config) -> Any:
    chosen = (mode for mode in ("record", "verify") if config.getoption(f"rbridge_{mode}"))
    return next(chosen, "replay")


def _is_users(entry: Any) -> bool:
    package = entry.frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in ("rbridge", "_pytest", "pluggy")
