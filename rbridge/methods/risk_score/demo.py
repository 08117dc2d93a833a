"""What `rbridge demo` runs."""

from pathlib import Path

from rbridge import datasets
from rbridge.methods.risk_score.fitting import fit


def run(output: Path) -> None:
    """Score two blood markers against death in women and men, and save the score's curves."""
    from matplotlib.figure import Figure

    print("Fitting a risk score in R to every fifth row of survival::flchain: two serum free")
    print("light chains against death, adjusted for age, in women and men.\n")
    score = fit(
        datasets.load("survival", "flchain").iloc[::5],
        outcome="death",
        components=["kappa", "lambda"],
        covariates=["age"],
        population="sex",
        reference="M",
    )
    print(score)
    # Without pyplot, so that no window system is needed.
    figure = Figure(figsize=(8.4, 3.6), layout="constrained")
    score.plot(figure.subplots(1, 2))
    figure.suptitle("A higher score means a lower risk of death")
    figure.savefig(output, dpi=110)
    print(f"\nThe score's curves are in {output}")
