from dataclasses import replace
from functools import cache

from rbridge.methods import registry
from tests.specimens import ROW_MARK, planted


@cache
def cohort():
    registers = registry.simulate(400, n_predictors=20, baseline_risk=0.05, seed=1)
    names = ("people", "diagnoses", "procedures", "redemptions")
    tables = {
        name: getattr(registers, name).assign(
            person_id=lambda t: ROW_MARK + t["person_id"].astype(str)
        )
        for name in names
    }
    built = registers.cohort(**tables, fall_drugs={"<script>": "N05"})
    built.x.data[:] = planted(built.x.data)
    return replace(built, people=built.people.assign(age=planted(built.people["age"])))


def lasso():
    splines = [cohort().predictors["n_exposed"].idxmax()]
    return registry.fit_lasso(cohort(), "mof", splines=splines, n_folds=3, seed=1, n_jobs=1)


@cache
def boosting():
    return registry.fit_boosting(cohort(), "mof", n_trees=20, seed=1, n_jobs=1)


SPECIMENS = {
    "RegistryReview": lambda: registry.review(cohort()),
    "RegistryLasso": lasso,
    "RegistryBoosting": boosting,
    "RegistryRehearsal": lambda: registry.rehearse(
        cohort(), prevalence=0.2, n_trees=20, seed=1, n_jobs=1
    ),
    "RegistryValidation": lambda: registry.validate(
        boosting(), cohort(), n_boot=2, seed=1, n_jobs=1
    ),
    "RiskEvaluation": lambda: registry.evaluate(
        cohort().outcomes["mof"], planted(boosting().fitted)
    ),
}
