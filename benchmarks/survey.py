"""survey, warm, beside R, on a design that both sides have already built."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import Row, for_r, main, plain_r, warm_row

import rbridge as rb

N_ROWS = 100_000


def sample() -> pd.DataFrame:
    draws = np.random.default_rng(1)
    data = pd.DataFrame(draws.normal(size=(N_ROWS, 20))).add_prefix("x")
    return data.assign(
        y=(data.x0 + draws.normal(size=N_ROWS) > 0).astype(float),
        stratum=draws.integers(50, size=N_ROWS),
        psu=draws.integers(2, size=N_ROWS),
        group=draws.integers(100, size=N_ROWS),
        weight=draws.uniform(100, 900, N_ROWS),
    )


def measure(full: bool) -> Iterator[Row]:
    data = sample()
    design = rb.survey.Design(data, ids="psu", strata="stratum", weights="weight", nest=True)
    formula = "y ~ " + " + ".join(f"x{number}" for number in range(20))
    with tempfile.TemporaryDirectory() as folder:
        path = for_r(data, folder)
        with plain_r("survey", path, formula) as r:
            yield warm_row(
                "svyglm, 100,000 x 20",
                lambda: rb.survey.svyglm(formula, design, family="quasibinomial"),
                lambda: r("svyglm"),
            )
            yield warm_row(
                "svyby, 100,000 rows in 100 groups",
                lambda: rb.survey.svyby(["x0", "y"], "group", design),
                lambda: r("svyby"),
            )


if __name__ == "__main__":
    main(measure)
