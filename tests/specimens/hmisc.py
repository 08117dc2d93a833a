import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def areg_impute():
    data = marked(dataset("datasets", "airquality")).rename(columns={"Ozone": "<script>'ozone"})
    return rb.hmisc.areg_impute("~ . - Month - Day", data, n_impute=3, fweighted=0.05, seed=1)


SPECIMENS = {"AregImpute": areg_impute}
