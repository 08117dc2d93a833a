"""JAGS, warm, beside R: two chains of a logistic model, with coda's summaries."""

from collections.abc import Iterator
from functools import partial

from harness import FOLDER, Row, main, plain_r, warm_row

import rbridge as rb

MODEL = FOLDER / "reference/logistic.bug"


def measure(full: bool) -> Iterator[Row]:
    patients = rb.datasets.load("survival", "gbsg")
    x = patients[["hormon", "meno", "grade", "nodes"]].assign(one=1)
    data = {"y": patients["status"], "x": x}
    settings = {"variables": "b", "n_iter": 1500, "n_adapt": 100, "n_burn": 100, "n_chains": 2}
    sample = partial(rb.rjags.sample, MODEL, data, modules="glm", seed=1, **settings)
    with plain_r("rjags", MODEL) as r:
        for n_jobs, cores in ((1, "one core"), (2, "two cores")):
            name = f"rjags.sample, 2 chains on {cores}"
            yield warm_row(name, partial(sample, n_jobs=n_jobs), lambda: r("sample"))


if __name__ == "__main__":
    main(measure)
