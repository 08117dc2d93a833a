"""This method predicts risk from coded health registers, as in the revised FREM's protocol."""

from rbridge.methods.registry.boosting import RegistryBoosting, fit_boosting
from rbridge.methods.registry.build import build_cohort
from rbridge.methods.registry.cohort import Cohort
from rbridge.methods.registry.evaluation import RiskEvaluation, evaluate
from rbridge.methods.registry.lasso import RegistryLasso, fit_lasso
from rbridge.methods.registry.protocol import HIP_FRACTURE, MAJOR_OSTEOPOROTIC_FRACTURE, Outcome
from rbridge.methods.registry.rehearsal import RegistryRehearsal, rehearse
from rbridge.methods.registry.report import write_report
from rbridge.methods.registry.reviewing import RegistryReview, review
from rbridge.methods.registry.simulation import Registers, simulate
from rbridge.methods.registry.tables import Table
from rbridge.methods.registry.validation import RegistryValidation, validate

__all__ = [
    "HIP_FRACTURE",
    "MAJOR_OSTEOPOROTIC_FRACTURE",
    "Cohort",
    "Outcome",
    "Registers",
    "RegistryBoosting",
    "RegistryLasso",
    "RegistryRehearsal",
    "RegistryReview",
    "RegistryValidation",
    "RiskEvaluation",
    "Table",
    "build_cohort",
    "evaluate",
    "fit_boosting",
    "fit_lasso",
    "rehearse",
    "review",
    "simulate",
    "validate",
    "write_report",
]
