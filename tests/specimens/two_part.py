from functools import cache

from rbridge.methods import two_part
from tests.specimens import marked


@cache
def fit():
    data = marked(two_part.simulate(150, seed=1)).rename(columns={"age": "<script>'age"})
    data["person"] = data.index
    model = {"outcome": "score", "risk_factor": "<script>'age", "covariates": ["female"]}
    return two_part.fit(data, **model, k=4, grid=5, bootstrap=2, cluster="person", seed=1, n_jobs=1)


@cache
def search():
    return fit().suggest_thresholds(n_thresholds=1, bootstrap=2, null_draws=19, n_jobs=1)


def comparison():
    cuts = {"cut": [55], "found": search(), "its values": search().values}
    return fit().compare_thresholds(cuts, null_draws=19, n_jobs=1)


SPECIMENS = {"TwoPart": fit, "ThresholdSearch": search, "ThresholdComparison": comparison}
