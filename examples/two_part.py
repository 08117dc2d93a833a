"""Thresholds of age for a score with many zeros, on simulated data shaped like the paper's.

Writes the paper's three figures, and the fitted broken lines, to the working folder.
"""

import argparse

from matplotlib import pyplot

import rbridge as rb
from rbridge.methods import two_part

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--bootstrap", type=int, default=200, help="replicates")
replicates = parser.parse_args().bootstrap

# Figure 1: two thresholds, as a GAM shows them in a small sample and in a large one.
figure, axes = pyplot.subplots(1, 2, figsize=(8.4, 3.4), layout="constrained")
for ax, n in zip(axes, (100, 5000), strict=True):
    sample = two_part.simulate_thresholds(n, thresholds=[45, 60], seed=1)
    rb.mgcv.gam("y ~ s(age) + x1 + x2 + x3", sample, method="REML").plot(axes=ax)
    found = two_part.find_thresholds(
        sample, outcome="y", risk_factor="age", covariates=["x1", "x2", "x3"], bootstrap=0, seed=1
    )
    for threshold in found.values:
        ax.axvline(threshold, color="#D55E00", linestyle="--")
    ax.set_title(f"N = {n}\nfound {found.values}, true [45, 60]")
figure.savefig("two_part_figure_1.png")

data = two_part.simulate(1379, seed=1)
fit = two_part.fit(
    data,
    outcome="score",
    risk_factor="age",
    covariates=["female", "severity"],
    bootstrap=replicates,
    seed=1,
)
print(fit, end="\n\n")
ages = [35, 55, 75]
print(fit.recycled(at=ages).iloc[:, :3].round(2))
print("The truth:", two_part.true_curves(ages).round(2), sep="\n")

suggested = fit.suggest_thresholds(bootstrap=replicates)
print("", suggested, "The true thresholds are 42 and 66.", sep="\n", end="\n\n")
print(fit.compare_thresholds({"guideline": [55], "data": suggested}).summary())

fit.plot(suggested)[0].figure.savefig("two_part_figure_2.png")
fit.plot_combined(suggested).figure.savefig("two_part_figure_3.png")
suggested.plot()[0].figure.savefig("two_part_thresholds.png")
