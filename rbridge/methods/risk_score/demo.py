"""`rbridge demo` runs this module."""

from pathlib import Path

import pandas as pd

from rbridge import datasets
from rbridge.methods.risk_score.fitting import fit
from rbridge.methods.risk_score.results import RiskScore

_QUESTION = """\
Can two blood tests be combined into one score that predicts death?

The data are every fifth person in R's survival::flchain, a study of people aged 50 or more.
They were followed for up to about 14 years. The tests measure two proteins, kappa and lambda.
R is fitting a curve for each, allowing for age and sex. The two curves add up to a score from
0 to 100, and a higher score is healthier. The table sorts those same people by their score.
"""


def run(output: Path) -> RiskScore:
    """Score two blood tests against death, say what the score shows, and save its curves."""
    from matplotlib.figure import Figure

    print(_QUESTION)
    people = datasets.load("survival", "flchain").iloc[::5]
    score = fit(people, outcome="death", components=["kappa", "lambda"], covariates=["age", "sex"])
    print(_by_quarter(score, people["death"]).to_string(), end="\n\n")
    print(f"R {score.provenance.r_version} fitted this to {score.stats.n_obs:,} people.")
    # Without pyplot, so that no window system is needed.
    figure = Figure(figsize=(8.4, 3.6), layout="constrained")
    for ax in score.plot(figure.subplots(1, 2)):
        ax.set_xlabel(f"{ax.get_xlabel()} in the blood (mg/dL)")
    figure.suptitle("A higher score means a lower risk of death")
    figure.savefig(output, dpi=110)
    print(f"The points that each test adds to the score are drawn in {output}")
    print("To fit a model to your own data, start from the example in the README.")
    return score


def _by_quarter(score: RiskScore, died: "pd.Series[int]") -> pd.DataFrame:
    names = ["lowest quarter", "second quarter", "third quarter", "highest quarter"]
    rows = pd.DataFrame({"score": score.score, "died": died, "risk": score.risks["death"]})
    means = rows.groupby(pd.qcut(score.score, 4, names), observed=True).mean()
    columns = {
        "mean score": means["score"].map("{:.0f}".format),
        "died": means["died"].map("{:.0%}".format),
        "predicted to die": means["risk"].map("{:.0%}".format),
    }
    return pd.DataFrame(columns).rename_axis(None)
