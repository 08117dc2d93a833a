"""The PLS-spline paper's analysis and figures, on its simulated design.

Run `python examples/pls_spline.py [folder]`. The figures go to that folder.
"""

import sys
from pathlib import Path

import numpy as np

from rbridge.methods import pls_spline


def main(folder: Path, splits: int = 50, resamples: int = 200) -> None:
    data = pls_spline.simulate(seed=1)
    models = pls_spline.compare(data, time="time", event="event", n_splits=splits, seed=1)
    print(models, "The true model is hazard-0, a Weibull model.", sep="\n", end="\n\n")

    best_spline = models.table.loc[models.best]
    fit = pls_spline.fit(
        data,
        time="time",
        event="event",
        scale=best_spline["scale"],
        knots=int(best_spline["knots"]),
        permutations=resamples - 1,
        bootstrap=resamples,
        seed=1,
    )
    print(fit, end="\n\n")
    print("Table 1. The true effects are 0.15 for x1 to x10.", fit.importance(), sep="\n")
    print("\nSurvival, also past the five years of follow-up")
    rows, times = data.head(2), np.array([1, 5, 7])
    risk = np.exp(0.15 * rows.loc[:, "x1":"x10"].sum(axis="columns"))
    truth = np.exp(-np.outer(risk, 0.1 * times**1.5)).ravel()
    print(fit.predict_interval(rows, times=times).assign(truth=truth).round(3))

    figures = {
        "figures-1-2-comparison": models.plot()[0],
        "figure-3-correlations": fit.plot_correlations(),
        "figure-6-baselines": models.plot_baselines(),
        "table-1-importance": fit.plot(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, ax in figures.items():
        ax.figure.savefig(folder / f"{name}.png", dpi=110)
    print(f"\nThe figures are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "pls_spline_figures"))
