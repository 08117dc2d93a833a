from functools import cache

from rbridge.methods import risk_score
from tests.specimens import marked

NAME = "<script>'$MVPA"


@cache
def data():
    return marked(risk_score.simulate(n_per_population=120, seed=1)).rename(columns={"MVPA": NAME})


@cache
def fit():
    model = {
        "outcome": "event",
        "components": [NAME],
        "covariates": ["Age"],
        "population": "Gender",
        "winsorize": None,
    }
    return risk_score.fit(data(), **model, engine="fast", bootstrap=3, seed=1)


def study():
    sizes = {"n_datasets": 2, "n_per_population": 300, "bootstrap": 2}
    people = marked(risk_score.simulate(n_per_population=400, seed=2))
    return risk_score.simulation_study(people, **sizes, engine="fast", seed=1)


SPECIMENS = {
    "RiskScore": fit,
    "HosmerLemeshow": lambda: fit().hosmer_lemeshow(),
    "PopulationComparison": lambda: risk_score.compare_populations(fit()),
    "CrossValidatedAuc": lambda: fit().cross_validate(data(), baseline=[NAME], n_folds=2, seed=1),
    "AucGain": lambda: fit().auc_gain(data(), baseline=[NAME], n_folds=2, bootstrap=2, seed=1),
    "RiskScoreStudy": study,
}
