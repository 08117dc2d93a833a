"""This method fits a semiparametric risk score that several populations and outcomes share."""

from rbridge.methods.risk_score.auc import CrossValidatedAuc, cv_auc
from rbridge.methods.risk_score.calibration import HosmerLemeshow
from rbridge.methods.risk_score.comparison import PopulationComparison, compare_populations
from rbridge.methods.risk_score.fitting import fit
from rbridge.methods.risk_score.gain import AucGain
from rbridge.methods.risk_score.results import RiskScore
from rbridge.methods.risk_score.settings import RiskScoreMcmc
from rbridge.methods.risk_score.simulation import RiskScoreStudy, simulate, simulation_study

__all__ = [
    "AucGain",
    "CrossValidatedAuc",
    "HosmerLemeshow",
    "PopulationComparison",
    "RiskScore",
    "RiskScoreMcmc",
    "RiskScoreStudy",
    "compare_populations",
    "cv_auc",
    "fit",
    "simulate",
    "simulation_study",
]
