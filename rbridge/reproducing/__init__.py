"""From a paper's folder to its numbers in Python."""

from rbridge.reproducing.planning import Plan, plan_reproduction
from rbridge.reproducing.reproduction import reproduce
from rbridge.reproducing.results import Reproduction

__all__ = ["Plan", "Reproduction", "plan_reproduction", "reproduce"]
