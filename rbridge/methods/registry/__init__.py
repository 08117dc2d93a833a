"""Risk prediction from coded health registers."""

from rbridge.methods.registry.build import build_cohort
from rbridge.methods.registry.cohort import Cohort
from rbridge.methods.registry.protocol import HIP_FRACTURE, MAJOR_OSTEOPOROTIC_FRACTURE, Outcome
from rbridge.methods.registry.tables import Table

__all__ = [
    "HIP_FRACTURE",
    "MAJOR_OSTEOPOROTIC_FRACTURE",
    "Cohort",
    "Outcome",
    "Table",
    "build_cohort",
]
