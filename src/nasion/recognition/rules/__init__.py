"""Matching rules, one a file. A model file names its own."""

from nasion.recognition.rules.distance import DistanceRule
from nasion.recognition.rules.rule import HeldOut, Rule, Stack

RULES: dict[str, type[Rule]] = {"distance": DistanceRule}

__all__ = ["RULES", "HeldOut", "Rule", "Stack"]
