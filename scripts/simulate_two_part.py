"""The simulations of docs/methods/two_part.md, printed as its tables."""

import argparse

import numpy as np
import pandas as pd
from tqdm import tqdm

import rbridge as rb
from rbridge.methods import two_part

QUANTITIES = ("probability", "conditional_mean", "mean")
YEARS = (0, 2, 5)


def search(n: int, seed: int, thresholds: list[float] | None) -> tuple[np.ndarray, np.ndarray]:
    data = two_part.simulate_thresholds(n, thresholds=thresholds, seed=seed)
    found = two_part.find_thresholds(
        data,
        outcome="y",
        risk_factor="age",
        covariates=["x1", "x2", "x3"],
        bootstrap=0,
        null_draws=99,
        seed=-seed,
    )
    return np.array(found.values), np.array(data.attrs["thresholds"])


def table_1(n: int, n_sets: int) -> dict[str, float]:
    """As in the paper, each reported threshold is compared with the nearest true one."""
    seeds = range(1, n_sets + 1)
    runs = [search(n, seed, None) for seed in tqdm(seeds, f"N = {n}", disable=None)]
    gaps = [np.abs(np.subtract.outer(found, true)) for found, true in runs]
    errors = np.concatenate([gap.min(axis=1) for gap in gaps])
    misses = np.concatenate([gap.min(axis=0, initial=np.inf) for gap in gaps])
    lines = [search(n, seed, [])[0] for seed in tqdm(seeds, "Straight lines", disable=None)]
    return {
        "none found": np.mean([not len(found) for found, _ in runs]),
        **{f"within {years}": np.mean(errors <= years) for years in YEARS},
        "true ones found within 2": np.mean(misses <= 2),
        "exactly two found": np.mean([len(found) == 2 for found, _ in runs]),
        "false threshold on a line": np.mean([bool(len(found)) for found in lines]),
    }


def coverage(n: int, n_sets: int, bootstrap: int) -> pd.DataFrame:
    truth = two_part.true_curves(range(32, 80, 2))
    model = {"outcome": "score", "risk_factor": "age", "covariates": ["female", "severity"]}
    tables = [
        two_part.fit(
            two_part.simulate(n, seed=seed),
            **model,
            grid=truth.index,
            bootstrap=bootstrap,
            seed=-seed,
            n_jobs=1,
        ).recycled(truth.index)
        for seed in tqdm(range(1, n_sets + 1), "Coverage", disable=None)
    ]
    rows = {}
    for name in QUANTITIES:
        limits = [(table[f"{name}_conf_low"], table[f"{name}_conf_high"]) for table in tables]
        covered = np.array([truth[name].between(*pair) for pair in limits])
        bias = np.mean([table[name] / truth[name] - 1 for table in tables], axis=0)
        rows[name] = {
            "covered": covered.mean(),
            "its standard error": covered.mean(axis=1).std(ddof=1) / np.sqrt(n_sets),
            "at the worst age": covered.mean(axis=0).min(),
            "mean absolute bias": np.abs(bias).mean(),
            "largest bias": np.abs(bias).max(),
        }
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threshold-sets", type=int, default=250)
    parser.add_argument("--coverage-sets", type=int, default=90)
    parser.add_argument("--bootstrap", type=int, default=40)
    options = parser.parse_args()
    with rb.options(progress=False):
        found = pd.DataFrame({n: table_1(n, options.threshold_sets) for n in (100, 5000)})
        print((100 * found).round(1), flush=True)
        print((100 * coverage(1000, options.coverage_sets, options.bootstrap)).round(1))
