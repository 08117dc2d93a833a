"""gbm, and its cross-validation on all cores against R's on one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, in_turns, main, plain_r, seconds, warm_row
from scipy import special

import rbridge as rb

N_ROWS = 20_000


def simulate() -> pd.DataFrame:
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(N_ROWS, 19)).round(4)).add_prefix("x")
    risk = special.expit(data["x0"] * data["x1"] + np.sin(data["x2"]))
    return data.assign(site=random.choice(list("abcde"), N_ROWS), y=random.binomial(1, risk))


def measure(full: bool) -> Iterator[Row]:
    data = simulate()

    def boost(**options: int) -> object:
        return rb.gbm.gbm(
            "y ~ .", data, distribution="bernoulli", interaction_depth=3, seed=1, **options
        )

    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        with plain_r("gbm", Path(folder, "data.csv")) as r:
            yield warm_row(
                "gbm, 20,000 x 20, 200 trees", lambda: boost(n_trees=200), lambda: r("fit")
            )
            here, there = in_turns(
                lambda: seconds(lambda: boost(n_trees=100, cv_folds=5)),
                lambda: r("cv"),
                repeats=3 if full else 1,
            )
    detail = f"{here:.1f} s against R's {there:.1f} s with n.cores = 1"
    yield Row("gbm, 5 folds, speed-up", detail, there / here)


if __name__ == "__main__":
    main(measure)
