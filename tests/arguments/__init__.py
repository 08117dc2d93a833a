"""No argument is accepted and then ignored. Each module here has `MATRICES` for some wrappers."""

import importlib
import itertools
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tests.support import r_values


@dataclass(frozen=True)
class Argument:
    """A value that is not the default, and the same in R, such as "weights = w".

    `needs` holds other arguments without which it means nothing. They go in `r` too.
    """

    value: Any
    r: str
    needs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Matrix:
    """One function's arguments, each alone and in pairs with those in `meeting`.

    Attributes
    ----------
    numbers
        Calls the function with these further arguments, and returns a flat array.
    r_setup, r_numbers
        Plain R for the same array. Each argument's R, after a comma, takes the place of "<>".
    r_for
        Whole R expressions for the cases that the template cannot spell, by sorted names.
    refused
        The words of the ValueError for the cases that are refused, by sorted names.
    elsewhere
        Arguments that change no number, or that `numbers` always gives, each with the reason.
    """

    function: Callable
    numbers: Callable
    r_setup: str
    r_numbers: str
    arguments: dict[str, Argument]
    meeting: tuple[str, ...] = ()
    r_for: dict[tuple[str, ...], str] = field(default_factory=dict)
    refused: dict[tuple[str, ...], str] = field(default_factory=dict)
    elsewhere: dict[str, str] = field(default_factory=dict)

    def cases(self):
        pairs = itertools.combinations(sorted(self.arguments), 2)
        met = [pair for pair in pairs if set(pair) & set(self.meeting)]
        return [(), *((name,) for name in self.arguments), *met]

    def given(self, case):
        needed = {key: value for name in case for key, value in self.arguments[name].needs.items()}
        return needed | {name: self.arguments[name].value for name in case}

    def spelt_in_r(self):
        return {
            case: self.r_for.get(case)
            or self.r_numbers.replace("<>", "".join(f", {self.arguments[n].r}" for n in case))
            for case in self.cases()
            if case not in self.refused
        }

    def in_r(self):
        return r_values(self.r_setup, self.spelt_in_r())


def all_matrices():
    names = {module.name for module in pkgutil.iter_modules(__path__)} - {"test_arguments"}
    modules = (importlib.import_module(f"{__name__}.{name}") for name in sorted(names))
    return {name: matrix for module in modules for name, matrix in module.MATRICES.items()}
