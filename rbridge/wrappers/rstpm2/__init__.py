"""Flexible parametric survival models with R's package rstpm2."""

from rbridge.wrappers.rstpm2.fitting import anova, from_r, stpm2
from rbridge.wrappers.rstpm2.results import Stpm2

__all__ = ["Stpm2", "anova", "from_r", "stpm2"]
