"""Bayesian models in JAGS, through R's rjags and coda."""

from rbridge.wrappers.rjags.result import JagsDic, JagsSamples
from rbridge.wrappers.rjags.sampling import from_r, sample

__all__ = ["JagsDic", "JagsSamples", "from_r", "sample"]
