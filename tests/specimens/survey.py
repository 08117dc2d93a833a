import pandas as pd

import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def design():
    data = marked(dataset("survey", "apiclus2"), as_is=["dnum", "snum", "fpc2"]).rename(
        columns={"ell": "<script>'ell"}
    )
    return rb.survey.Design(data, ids=["dnum", "snum"], fpc=["fpc1", "fpc2"])


def resampled():
    counts = pd.Series({"E": 4421, "H": 755, "M": 1018}).rename_axis("stype")
    drawn = rb.survey.Design(design().data, ids="dnum", weights="pw", lonely_psu="adjust")
    return drawn.as_replicates("bootstrap", replicates=10).post_stratify(counts)["api00 > 500"]


SPECIMENS = {
    "SurveyEstimate": lambda: rb.survey.svyquantile("api00", resampled(), [0.25, 0.5]),
    "SurveyBy": lambda: rb.survey.svyby("<script>'ell", "stype", design(), deff=True),
    "SurveyBy-quantile": lambda: rb.survey.svyby(
        "api00", "stype", design(), "svyquantile", quantiles=[0.5, 1]
    ),
    "SurveyTable": lambda: rb.survey.svytable(["stype", "awards"], design()),
    "SurveyTest": lambda: rb.survey.svyttest("api00 ~ awards", design()),
    "SurveyGlm": lambda: rb.survey.svyglm("enroll ~ ns(`<script>'ell`, 2)", design()),
    "SurveyCox": lambda: rb.survey.svycoxph("Surv(api00, meals > 20) ~ stype", design()),
}
