"""What the checks of rows, arguments and tables add to a small fit, against an earlier checkout.

python benchmarks/checks.py EARLIER_CHECKOUT
"""

import json
import os
import subprocess
import sys
from pathlib import Path

_TIMING = """
import json, psutil, rbridge as rb
cars = rb.datasets.load("datasets", "mtcars")
fits = {
    "rb.stats.lm": lambda: rb.stats.lm("mpg ~ wt + hp", cars),
    "rb.stats.glm": lambda: rb.stats.glm("am ~ wt", cars, family="binomial"),
    "rb.fit of lm": lambda: rb.fit("lm", "mpg ~ wt + hp", cars),
    "rb.fit of rlm": lambda: rb.fit("MASS::rlm", "mpg ~ wt + hp", cars, maxit=50),
    "rb.fit of lme": lambda: rb.fit("nlme::lme", "mpg ~ wt", cars, random="~ 1 | cyl"),
}
line = fits["rb.stats.lm"]()
fits["predict of rb.stats.lm"] = lambda: line.predict(cars)
def spent():
    own = psutil.Process()
    return sum(sum(one.cpu_times()[:2]) for one in [own, *own.children(True)])
times = {}
for name, fit in fits.items():
    [fit() for _ in range(40)]
    start = spent()
    [fit() for _ in range(200)]
    times[name] = 5 * (spent() - start)
print(json.dumps(times))
"""


def milliseconds(checkout: Path) -> dict[str, float]:
    """Of the processor's time, in Python and R together."""
    settings = os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, "-c", _TIMING]
    return dict(json.loads(subprocess.check_output(command, cwd=checkout, env=settings)))


if __name__ == "__main__":
    checkouts = Path(sys.argv[1]).absolute(), Path(__file__).absolute().parents[1]
    turns = [[milliseconds(checkout) for checkout in checkouts] for _ in range(2)]
    for name in turns[0][0]:
        before, now = (min(turn[side][name] for turn in turns) for side in (0, 1))
        print(f"{name}: {now:.2f} ms against {before:.2f} ms, {now / before:.2f} x")
