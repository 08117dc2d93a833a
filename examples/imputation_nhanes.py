"""The masking study and its rivals on real NHANES 2005-2006 minutes.

    python examples/imputation_nhanes.py FOLDER

FOLDER holds nhanes0506_minutes.csv.gz (CDC's PAXRAW_D columns) and nhanes0506_persons.csv.
"""

import argparse
from pathlib import Path

import pandas as pd

from rbridge.methods import imputation

parser = argparse.ArgumentParser(description="The masking study on real minutes.")
parser.add_argument("folder", type=Path)
parser.add_argument("--repeats", type=int, default=10)
parser.add_argument("--checkpoint", type=Path)
options = parser.parse_args()

people = pd.read_csv(options.folder / "nhanes0506_persons.csv")
# As in the paper, other Hispanic and other race are one category.
people["RIDRETH1"] = people["RIDRETH1"].replace({2: 5}).astype("category")
minutes = imputation.prepare(pd.read_csv(options.folder / "nhanes0506_minutes.csv.gz"), people)

# A sample of about a hundred adults is one group, so sex is a predictor and not a `by` column.
study = imputation.masking_study(
    minutes,
    target="PAXSTEP",
    predictors=[
        *("PAXINTEN", "mean_counts", "PAXDAY", "time_of_day", "RIAGENDR", "RIDRETH1", "RIDAGEMN"),
        *("BMXBMI", "BMXHT", "BMXWAIST", "BMXLEG", "WTMEC2YR"),
    ],
    cluster=["SDMVSTRA", "SDMVPSU"],
    person="SEQN",
    counts="PAXINTEN",
    weights="WTMEC2YR",
    n_hidden=8,
    n_repeats=options.repeats,
    methods=imputation.METHODS,
    bounds=(0, 200),
    seed=2016,
    checkpoint=options.checkpoint,
)
print(study)
print(study.bias.loc["arbp"].round(3).to_string())
print(study.variances())
print(study.far_recipients.to_string())
print(study.fast_walking.loc["arbp"].groupby(level="statistic").mean())
study.plot_fast_walking()[0].figure.savefig("imputation-fast.png", dpi=110)
study.plot()[0].figure.savefig("imputation-nhanes.png", dpi=110)
study.save("imputation-nhanes.rbridge")
