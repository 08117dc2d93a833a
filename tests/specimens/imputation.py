import rbridge as rb
from rbridge.methods import imputation
from tests.specimens import marked
from tests.support import dataset

MODEL = {"target": "Ozone", "predictors": ["Wind"], "cluster": "Month", "seed": 1, "n_jobs": 1}


def air():
    data = marked(dataset("datasets", "airquality"))
    return data.assign(half=data["Day"].gt(15).map({True: "<script>late", False: "$early$"}))


def imputations():
    return imputation.impute(air(), **MODEL, by="half", n_impute=2)


def before_and_after():
    return imputation.analyse(imputations(), lambda d: {"wind": rb.stats.lm("Ozone ~ Wind", d)})


def masking_study():
    data = air().assign(week=lambda d: 10 * d["Month"] + d["Day"] // 7)
    settings = {"person": "week", "counts": "Wind", "n_repeats": 1, "methods": ["arbp", "sqrt"]}
    return imputation.masking_study(data, **MODEL, by="half", **settings)


SPECIMENS = {
    "Imputations": imputations,
    "Pooled": lambda: before_and_after().pooled,
    "BeforeAndAfter": before_and_after,
    "MaskingStudy": masking_study,
}
