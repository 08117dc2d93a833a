"""Where rbridge corrects or refuses what R would do, unless `rb.options(original=True)`.

`r_scripts/core/signals.R` has the same functions for R code.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rbridge.settings import current_options

_noted: ContextVar[set[str] | None] = ContextVar("rbridge_departures", default=None)


def is_original() -> bool:
    return current_options().original


def departs(name: str) -> bool:
    """Whether to make a correction. Ask only once it is known to change the result."""
    if not is_original():
        note_departures(name)
    return not is_original()


def guard(message: str) -> None:
    """Refuse input that R would take. The code that follows must be able to go on with it."""
    if not is_original():
        raise ValueError(message)


def note_departures(*names: str) -> None:
    if (noted := _noted.get()) is not None:
        noted.update(names)


def departures_so_far() -> tuple[str, ...]:
    return tuple(sorted(_noted.get() or ()))


@contextmanager
def collecting_departures() -> Iterator[None]:
    """Start a new list. What it gathers also counts for the call around it."""
    token = _noted.set(noted := set[str]())
    try:
        yield
    finally:
        _noted.reset(token)
        note_departures(*noted)
