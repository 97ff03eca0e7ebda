"""Matching rules, one a file."""

from nasion.recognition.rules.rule import Rule, Stack

__all__ = ["Rule", "Stack"]
