"""From a paper's folder to its numbers in Python."""

from rbridge.reproducing.planning import Plan, plan_reproduction
from rbridge.reproducing.reproduction import reproduce
from rbridge.reproducing.results import PaperFile, Reproduction

__all__ = ["PaperFile", "Plan", "Reproduction", "plan_reproduction", "reproduce"]
