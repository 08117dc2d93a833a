"""The methods refuse an argument that would do nothing, and things that do not belong together."""

from functools import partial
from pathlib import Path

import pytest

import rbridge as rb
from rbridge.methods import imputation, pls_spline, registry, two_part
from tests.support import dataset

RELEASED = Path(__file__).parents[1] / "stored/v1"
CURVE = {"outcome": "Ozone", "risk_factor": "Temp"}
SURVIVAL = {"time": "Temp", "event": "Month", "n_components": 1}
IMPUTED = {"target": "Ozone", "predictors": ["Wind"], "cluster": "Month"}
masking = partial(imputation.masking_study, **IMPUTED, person="Month", counts="Wind")
OWN_COVARIATES = {"probability_covariates": [], "positive_covariates": ["Day"]}

IGNORED = {
    "covariates": partial(two_part.fit, **CURVE, **OWN_COVARIATES, covariates=["Wind"]),
    "alpha": partial(two_part.find_thresholds, **CURVE, n_thresholds=1, alpha=0.2),
    "max_components": partial(pls_spline.fit, **SURVIVAL, max_components=3),
    "folds-fit": partial(pls_spline.fit, **SURVIVAL, folds=3, permutations=0),
    "folds-compare": partial(pls_spline.compare, **SURVIVAL, folds=3),
    "far_recipients": partial(imputation.impute, **IMPUTED, far_recipients="first"),
    "linear-cluster": partial(imputation.impute, **IMPUTED, linear="Month"),
    "linear-masking": partial(masking, linear="Day"),
    "bounds": partial(masking, bounds=(0, 100)),
    "pmmtype": partial(masking, methods="sqrt", pmmtype=1),
}


@pytest.mark.parametrize("case", IGNORED)
def test_an_argument_without_effect_is_refused(case):
    with pytest.raises(ValueError, match=case.split("-")[0]):
        IGNORED[case](dataset("datasets", "airquality"))


def test_thresholds_of_another_risk_factor_are_refused():
    fit, search = (rb.load(RELEASED / f"{name}.rbridge") for name in ("TwoPart", "ThresholdSearch"))
    other = search.model_copy(update={"risk_factor": "bmi"})
    for use in (fit.plot, fit.plot_combined, lambda cuts: fit.compare_thresholds({"a": cuts})):
        with pytest.raises(ValueError, match="thresholds of 'bmi'"):
            use(other)


def test_a_report_holds_only_what_belongs_to_its_cohort_or_models(tmp_path):
    registers = registry.simulate(400, n_predictors=20, baseline_risk=0.1, seed=1)
    whole, path = registers.cohort(), tmp_path / "report.html"
    review = registry.review(whole)
    cohort = review.apply(whole)
    model = registry.fit_boosting(cohort, "mof", n_trees=10, seed=1, n_jobs=1)
    validation = registry.validate(model, cohort, n_boot=1, seed=1, n_jobs=1)
    registry.write_report(path, cohort, review, validation)
    registry.write_report(path, cohort.subset(cohort.people["age"] > 50), review)

    other = registers.cohort(index_date="2017-01-01", outcomes={"mof": ["S"]})
    for result in (review, validation, rb.load(RELEASED / "RegistryRehearsal.rbridge")):
        with pytest.raises(ValueError, match="another cohort"):
            registry.write_report(path, other, result)
    with pytest.raises(ValueError, match="follow_up_years=1"):
        registry.write_report(path, registers.cohort(follow_up_years=0.5), model)
    registry.write_report(path, other, review, model, validation)
    assert "fitted to other data" in path.read_text()
