"""The simulation tables of docs/methods/pls_spline.md. They take about five CPU-minutes."""

import warnings

import numpy as np
import pandas as pd

import rbridge as rb
from rbridge.methods import pls_spline

COMMON = {"time": "time", "event": "event", "n_jobs": 1}
TRUE_EFFECTS = np.repeat([0.15, 0.0], [10, 190])


def noise(correlation: float, seed: int) -> dict[str, float]:
    data = pls_spline.simulate(effects=[], correlation=correlation, seed=seed)
    fit = pls_spline.fit(data, **COMMON, permutations=19, seed=seed)
    naive = rb.survival.coxph("Surv(time, event) ~ .", data[["time", "event"]].join(fit.scores))
    return {
        "overall test rejects": fit.stats.p_value <= 0.05,
        "any predictor's test rejects": fit.coefficients["p_value"].min() <= 0.05,
        "coxph's test on the scores rejects": naive.tests["p_value"].iloc[0] <= 0.05,
    }


def paper_design(seed: int) -> dict[str, float]:
    data, new = (pls_spline.simulate(seed=each) for each in (seed, -seed))
    fit = pls_spline.fit(data, **COMMON, permutations=19, bootstrap=40, seed=seed)
    true_risk = new.iloc[:, 2:].to_numpy() @ TRUE_EFFECTS
    true_survival = np.exp(-0.1 * 3**1.5 * np.exp(true_risk))
    band = fit.predict_interval(new, times=3)
    table = fit.coefficients
    covered = (table["conf_low"] < TRUE_EFFECTS) & (table["conf_high"] > TRUE_EFFECTS)
    return {
        "overall test rejects": fit.stats.p_value <= 0.05,
        "true predictors among the top ten": fit.importance(0)
        .index[:10]
        .isin(table.index[:10])
        .sum(),
        "limits cover a zero effect": covered[10:].mean(),
        "limits cover an effect of 0.15": covered[:10].mean(),
        "mean estimate of 0.15": table["estimate"][:10].mean(),
        "band covers survival at 3": (
            (band["conf_low"] < true_survival) & (true_survival < band["conf_high"])
        ).mean(),
    }


def large_sample(response: str, seed: int) -> dict[str, float]:
    effects = [0.5, 0, -0.4, 0, 0.3, 0]
    data = pls_spline.simulate(2000, n_predictors=6, effects=effects, correlation=0.5, seed=seed)
    fit = pls_spline.fit(data, **COMMON, response=response, permutations=0, seed=seed)
    times = np.array([3, 8])
    ratios = fit.predict(data.head(1) * 0, times=times, type="cumhaz") / (0.1 * times**1.5)
    return {
        **fit.coefficients["per_unit"][["x1", "x2", "x3", "x5"]],
        "cumulative hazard at 3 / truth": ratios.iloc[0],
        "cumulative hazard at 8 / truth": ratios.iloc[1],
    }


def held_out(seed: int) -> pd.DataFrame:
    models = pls_spline.compare(pls_spline.simulate(seed=seed), **COMMON, n_splits=5, seed=seed)
    return models.table[["concordance", "brier", "aic", "n_failed"]].assign(
        null_brier=models.stats.null_brier
    )


def show(title: str, runs: list[dict[str, float]]) -> None:
    means = pd.DataFrame(runs).astype(float).agg(["mean", "sem"]).T
    print(f"\n{title}, {len(runs)} data sets\n{means.round(3)}", flush=True)


def main() -> None:
    for first, correlation in ((1000, 0.0), (2000, 0.9)):
        runs = [noise(correlation, first + number) for number in range(60)]
        show(f"Noise with correlation {correlation}", runs)
    show("The paper's design", [paper_design(seed) for seed in range(1, 26)])
    for response in ("time", "deviance"):
        show(f"n = 2,000, {response}", [large_sample(response, seed) for seed in range(1, 21)])
    tables = pd.concat([held_out(seed) for seed in range(1, 11)])
    print(f"\nHeld out, 10 data sets x 5 splits\n{tables.groupby('model').mean().round(3)}")


if __name__ == "__main__":
    with rb.options(progress=False), warnings.catch_warnings():
        warnings.simplefilter("ignore", rb.RWarning)
        main()
