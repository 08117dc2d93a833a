"""From simulated minute records to pooled survey estimates of walking."""

import numpy as np
import pandas as pd

import rbridge as rb
from rbridge.methods import imputation

minutes, people = imputation.simulate(
    n_psus=12, people_per_psu=8, n_days=1, n_missing_psus=3, seed=1
)
people["obese"] = people["BMXBMI"] >= 30
minutes = imputation.prepare(minutes, people)

imputed = imputation.impute(
    minutes,
    target="PAXSTEP",
    # Without the analysis's outcome here, its odds ratio would be drawn towards 1.
    predictors=["PAXINTEN", "mean_counts", "BMXHT", "WTMEC2YR", "obese"],
    by="RIAGENDR",
    cluster=["SDMVSTRA", "SDMVPSU"],
    zero_when="PAXINTEN",
    seed=1,
)
print(imputed)


def design(minutes: pd.DataFrame) -> rb.survey.Design:
    """Everyone stays in the design. People without a valid day are a missing value in it."""
    table = people.join(imputation.cadence(minutes), on="SEQN")
    return rb.survey.Design(table, ids="SDMVPSU", strata="SDMVSTRA", weights="WTMEC2YR", nest=True)


def means_by_sex(minutes: pd.DataFrame) -> dict[str, rb.Result]:
    survey = design(minutes)
    # The paper found the band of 120 steps a minute and up too low after imputation.
    measures = ["steps_per_day", "minutes_1_19", "minutes_40_59", "minutes_100_119"]
    return {name: rb.survey.svyby(name, "RIAGENDR", survey, na_rm=True) for name in measures}


def obesity(minutes: pd.DataFrame) -> rb.Result:
    return rb.survey.svyglm("obese ~ steps_per_day", design(minutes), family="quasibinomial")


cadence = imputation.analyse(imputed, means_by_sex)
print(cadence)
cadence.plot()[0].figure.savefig("imputation.png", dpi=100)
print(imputation.analyse(imputed, obesity).odds_ratios({"steps_per_day": 1000}))

# The simulator knows the steps that were lost.
truth = means_by_sex(minutes.assign(PAXSTEP=minutes["true_steps"]))["steps_per_day"]
true_steps_per_day = truth.coefficients["estimate"]
print("True steps a day:", np.round(true_steps_per_day).to_dict())
true_fit = obesity(minutes.assign(PAXSTEP=minutes["true_steps"]))
true_odds_ratio = np.exp(1000 * true_fit.coefficients.loc["steps_per_day", "estimate"])
print(f"Odds ratio for 1,000 true steps a day: {true_odds_ratio:.3f}")
