"""Matching rules, one a file. A model file names its own."""

from nasion.recognition.rules.distance import DistanceRule
from nasion.recognition.rules.likelihood_ratio import LikelihoodRatioRule
from nasion.recognition.rules.rule import HeldOut, Rule, Stack

RULES: dict[str, type[Rule]] = {"distance": DistanceRule, "likelihood-ratio": LikelihoodRatioRule}

__all__ = ["RULES", "HeldOut", "Rule", "Stack"]
