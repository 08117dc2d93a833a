"""What the checks of rows, arguments and tables add to small calls, against an earlier checkout.

    python benchmarks/checks.py EARLIER_CHECKOUT

The measure is the processor time of Python and R together. The two checkouts take short turns, so
that other work on the machine weighs on both alike.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

_N_PAIRS = 3
_N_TURNS = 15
_CALLS_IN_A_TURN = 10


def cases() -> dict[str, Callable[[], Any]]:
    import rbridge as rb

    cars = rb.datasets.load("datasets", "mtcars")
    row = cars.head(1)
    line, any_line = rb.stats.lm("mpg ~ wt + hp", cars), rb.fit("lm", "mpg ~ wt + hp", cars)
    return {
        "rb.stats.lm": lambda: rb.stats.lm("mpg ~ wt + hp", cars),
        "rb.stats.glm": lambda: rb.stats.glm("am ~ wt", cars, family="binomial"),
        "rb.fit of lm": lambda: rb.fit("lm", "mpg ~ wt + hp", cars),
        "rb.fit of rlm": lambda: rb.fit("MASS::rlm", "mpg ~ wt + hp", cars, maxit=50),
        "rb.fit of lme": lambda: rb.fit("nlme::lme", "mpg ~ wt", cars, random="~ 1 | cyl"),
        "rb.stats.lm predicts 1 row": lambda: line.predict(row),
        "rb.stats.lm predicts 32 rows": lambda: line.predict(cars),
        "rb.fit of lm predicts 1 row": lambda: any_line.predict(row),
        "rb.fit of lm predicts 32 rows": lambda: any_line.predict(cars),
    }


def take_turns() -> None:
    """Run each case that is named on the input, and answer with an empty line."""
    known = cases()
    for case in known.values():
        # A worker compiles a function once it has been asked for it 300 times.
        for _ in range(310):
            case()
    print("\t".join(known), flush=True)
    for name in sys.stdin:
        for _ in range(_CALLS_IN_A_TURN):
            known[name.strip()]()
        print(flush=True)


class Side:
    def __init__(self, checkout: Path) -> None:
        self.process = psutil.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(checkout)},
        )
        self.names = self.process.stdout.readline().strip().split("\t")

    def turn(self, name: str) -> None:
        print(name, file=self.process.stdin, flush=True)
        self.process.stdout.readline()

    def seconds(self) -> float:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(one.cpu_times()[:2]) for one in family)


def milliseconds(checkouts: list[Path]) -> dict[str, list[float]]:
    """For one call of each case, in a new process for each checkout."""
    sides = [Side(checkout) for checkout in checkouts]
    found = {}
    for name in sides[0].names:
        starts = [side.seconds() for side in sides]
        for _ in range(_N_TURNS):
            for side in sides:
                side.turn(name)
        spent = [side.seconds() - start for side, start in zip(sides, starts, strict=True)]
        found[name] = [1000 * one / (_N_TURNS * _CALLS_IN_A_TURN) for one in spent]
    for side in sides:
        side.process.communicate()
    return found


def main() -> None:
    checkouts = [Path(sys.argv[1]).absolute(), Path(__file__).absolute().parents[1]]
    pairs = [milliseconds(checkouts) for _ in range(_N_PAIRS)]
    for name in pairs[0]:
        before, now = (statistics.median(pair[name][side] for pair in pairs) for side in (0, 1))
        low, middle, high = sorted(pair[name][1] / pair[name][0] for pair in pairs)
        print(f"{name}: {now:.1f} ms against {before:.1f}, {middle:.2f}x ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main() if sys.argv[1:] else take_turns()
